"""Lays the London set's photographs on synthetic heads, which have no colour of their own."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from scipy.interpolate import RBFInterpolator

from canthus.app.fitting.heads import SAME_POINTS
from canthus.app.synthetic.facekit import FaceKit
from canthus.gallery.media.photos import read_photo
from canthus.models.arrays import Floats, Image
from canthus.models.errors import InputError
from canthus.models.shape.meshes import Mesh


@dataclass(frozen=True)
class Sitter:
    """One person's two frontal photographs."""

    neutral: Path
    points_px: Floats
    """The publishers' 189 points in the neutral one."""

    def worn(self, kit: FaceKit, head: Mesh) -> Mesh:
        """The head in the neutral photograph, warped until eyes, nose and mouth are in place."""
        marks = head.vertices[kit.landmarks[list(SAME_POINTS.values())], :2]
        warp = RBFInterpolator(marks, self.points_px[list(SAME_POINTS)], smoothing=50)
        return replace(head, paint=warp(head.vertices[:, :2]), picture=read_photo(self.neutral))

    def smiling(self, worn: Mesh) -> Mesh:
        """The same head in the smiling photograph. It has no points, so its eyes and nose are
        registered to the neutral one's."""
        assert worn.picture is not None
        assert worn.paint is not None
        smile = read_photo(self.neutral.with_stem(self.neutral.stem[:-2] + "08"))
        middle = self.points_px[:2].mean(axis=0)
        pupils_px = np.linalg.norm(self.points_px[1] - self.points_px[0])
        left, top = (middle - pupils_px * np.array([0.9, 0.6])).astype(int)
        right, bottom = (middle + pupils_px * np.array([0.9, 0.7])).astype(int)
        before, after = _detail(worn.picture)[top:bottom, left:right], _detail(smile)
        matches = cv2.matchTemplate(after, before, cv2.TM_CCOEFF_NORMED)
        near = np.zeros(matches.shape, np.uint8)
        cv2.circle(near, (int(left), int(top)), int(pupils_px / 2), (1,), cv2.FILLED)
        x, y = cv2.minMaxLoc(matches, near)[3]
        start = np.array([[1, 0, x], [0, 1, y]], np.float32)
        matrix = cv2.findTransformECC(before, after, start, cv2.MOTION_AFFINE)[1]
        paint = (worn.paint - (left, top)) @ matrix[:, :2].T + matrix[:, 2]
        return replace(worn, paint=paint, picture=smile)


def sitters(london: Path) -> list[Sitter]:
    try:
        marked = json.loads((london / "landmarks.json").read_bytes())
        return [Sitter(london / name, np.array(points)) for name, points in marked.items()]
    except OSError, ValueError, AttributeError:
        fix = "give the Face Research Lab London Set, with its landmarks.json"
        raise InputError(london, "no marked photographs could be read", fix) from None


def _detail(picture: Image) -> Floats:
    grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY).astype(np.float32)
    return np.asarray(cv2.GaussianBlur(grey, (0, 0), 1.5) - cv2.GaussianBlur(grey, (0, 0), 6))
