"""Light-normalised descriptions of a frontal picture: Gabor magnitudes and gradient histograms.

A face is nearly symmetric, so both describe a half face. The halves are averaged, each by how well
the camera saw it, and a head turned left then compares with one turned right.
"""

import math

import cv2
import numpy as np

from canthus.models.arrays import Floats, Image, Ints
from canthus.models.face.gradients import DIRECTIONS, direction_planes

WIDTH, HEIGHT = 88, 104
"""The size at which a frontal picture is read: 1.5 mm to the pixel."""
CELL = 8
WAVELENGTHS = (4.0, 6.5, 10.5)
ORIENTATIONS = 8
HALF_SWITCH_DEG, HIDDEN_SHARE = 26.0, 0.15
"""The far half counts less as the head turns, and from 45 degrees not at all."""
_HALF, _MARGIN = WIDTH // 2, 4
_PADDED = (HEIGHT + 2 * _MARGIN, 56)


def _pooling(size: int, step: int, offset: int, length: int) -> Floats:
    """(cells, length) Gaussian weights over samples taken every `step` pixels from `-offset`."""
    at = np.arange(length) * step - offset
    centres = np.arange(CELL / 2 - 0.5, size, CELL)[:, None]
    weights = np.exp(-((at - centres) ** 2) / (2 * (0.55 * CELL) ** 2)) * (at >= 0) * (at < size)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)


def _gabor_bank() -> tuple[Floats, Ints, Ints]:
    """The filters' frequency responses, each cut to the quarter of the spectrum around its peak.

    The magnitude of a response is smooth, so half the resolution loses nothing, and the inverse
    transform costs a quarter. Returns the responses, and the rows and columns that they cover.
    """
    responses, rows, columns = [], [], []
    for wavelength in WAVELENGTHS:
        for angle in np.arange(ORIENTATIONS) * np.pi / ORIENTATIONS:
            peak = np.array([np.sin(angle), np.cos(angle)]) / wavelength
            down, across = (
                round(centre * size) + np.arange(-size // 4, size // 4)
                for centre, size in zip(peak, _PADDED, strict=True)
            )
            v, u = down[:, None] / _PADDED[0], across / _PADDED[1]
            sharpness = -2 * (np.pi * wavelength / 2) ** 2
            band = np.exp(sharpness * ((v - peak[0]) ** 2 + (u - peak[1]) ** 2))
            responses.append(band - np.exp(sharpness * (v**2 + u**2 + peak @ peak)))
            rows.append(down[:, None] % _PADDED[0])
            columns.append(across[None] % _PADDED[1])
    return np.array(responses, np.float32), np.array(rows), np.array(columns)


_RESPONSES, _ROWS, _COLUMNS = _gabor_bank()
_BANDS = _ROWS * _PADDED[1] + _COLUMNS
_GABOR_DOWN = _pooling(HEIGHT, 2, _MARGIN, _PADDED[0] // 2)
_GABOR_ACROSS = _pooling(_HALF, 2, _MARGIN, _PADDED[1] // 2)
_DOWN, _ACROSS = _pooling(HEIGHT, 1, 0, HEIGHT), _pooling(_HALF, 1, 0, _HALF)
_CELLS = len(_DOWN) * len(_ACROSS)
GABOR_SIZE = len(_RESPONSES) * _CELLS
APPEARANCE_SIZE = GABOR_SIZE + DIRECTIONS * _CELLS


def _levelled(energy: Floats, axis: int) -> Floats:
    """Each cell's energies as shares of their total, except where there is hardly any."""
    total = np.sqrt((energy**2).sum(axis=axis, keepdims=True))
    usual = total.mean(axis=(-2, -1), keepdims=True)
    return np.asarray(np.sqrt(energy / (total + 0.3 * usual + 1e-6)))


def gabor_magnitudes(grey: Image) -> Floats:
    """Of the left half of a (HEIGHT, WIDTH) picture."""
    half = np.log(grey[:, : _PADDED[1] - _MARGIN].astype(np.float32) + 10)
    padded = cv2.copyMakeBorder(half, _MARGIN, _MARGIN, _MARGIN, 0, cv2.BORDER_REPLICATE)
    bands = np.fft.fft2(padded).ravel()[_BANDS] * _RESPONSES
    pooled = _GABOR_DOWN @ np.abs(np.fft.ifft2(bands)) @ _GABOR_ACROSS.T
    return _levelled(pooled.reshape(len(WAVELENGTHS), ORIENTATIONS, *pooled.shape[1:]), 1).ravel()


def gradient_histograms(grey: Image) -> Floats:
    """Of the left half of a (HEIGHT, WIDTH) picture."""
    half = cv2.GaussianBlur(grey[:, : _HALF + 6].astype(np.float32), (0, 0), 0.7)
    planes = direction_planes(half * np.float32(40 / (half.std() + 2)))[:, :_HALF]
    rows = (_DOWN @ planes.reshape(HEIGHT, -1)).reshape(len(_DOWN), _HALF, DIRECTIONS)
    return _levelled(np.moveaxis(_ACROSS @ rows, 2, 0), 0).ravel()


def appearance(frontal: Image, yaw_deg: float) -> Floats:
    """(APPEARANCE_SIZE,) Gabor magnitudes, then gradient histograms."""
    grey = cv2.resize(frontal, (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA)
    left = 1 / (1 + math.exp(-yaw_deg / HALF_SWITCH_DEG))
    left = min(max((left - HIDDEN_SHARE) / (1 - 2 * HIDDEN_SHARE), 0), 1)
    halves = [
        np.float32(share) * np.concatenate([gabor_magnitudes(half), gradient_histograms(half)])
        for share, half in ((left, grey), (1 - left, grey[:, ::-1]))
        if share
    ]
    return np.asarray(np.sum(halves, axis=0), np.float32)


def sharpness(frontal: Image) -> float:
    """The logarithm of fine detail over coarse, down the middle of the face."""
    middle = cv2.blur(frontal[30:130, 20:-20].astype(np.float32), (5, 1))
    fine, coarse = (cv2.GaussianBlur(middle, (1, 0), 0, sigmaY=sigma) for sigma in (1.2, 4.0))
    return math.log((np.abs(middle - fine).mean() + 0.01) / (np.abs(fine - coarse).mean() + 0.5))
