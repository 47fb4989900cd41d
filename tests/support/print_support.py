"""Films a printed photo in someone's hands: waved, tilted, brought closer, bent and with glare."""

import io
import math
from dataclasses import dataclass, field

import av
import cv2
import numpy as np

from canthus.app.synthetic.camera import Pose
from canthus.gallery.media.video_frame import VideoFrame
from canthus.models.face.pose import PUPILS_MM

GRID_PX = 8
"""The sheet's geometry is worked out this far apart, and interpolated."""
SHUTTER_S = 1 / 120


@dataclass
class Photo:
    rgb: np.ndarray
    eyes_px: tuple[float, float]
    pupils_px: float


@dataclass
class Wave:
    """A seeded, smooth wander of about this size, at up to this many cycles a second."""

    rng: np.random.Generator
    size: float
    hertz: float = 1.0

    def __post_init__(self):
        self._rates = self.rng.uniform(0.2, 1, 3) * self.hertz * 2 * math.pi
        self._phases = self.rng.uniform(0, 2 * math.pi, 3)

    def __call__(self, time_s):
        return self.size * float(np.sin(self._rates * time_s + self._phases).sum()) / 2


@dataclass
class Print:
    """A life-size print, which is `pupils_px` at its farthest. The rest is drawn from the seed.

    With more than one photo, it cuts from each to the next. A `hand` passes in front of it.
    """

    photos: list[Photo]
    pupils_px: float
    seed: int
    seconds: float = 3.0
    bend_mm: float = 20.0
    """The most that it sags, 100 mm from its middle."""
    glare: bool = True
    hand: bool = False
    room: np.ndarray | None = field(default=None, repr=False)

    def __post_init__(self):
        self._rng = rng = np.random.default_rng(self.seed)
        self.fps, self.crf = int(rng.choice([10, 15, 25])), int(rng.integers(20, 31))
        self._closer = rng.uniform(1, 1.6) if rng.random() < 0.5 else 1.0
        self.side = 16 * math.ceil(self.pupils_px * self._closer * 6.5 / 16)
        self._distance_mm = rng.uniform(500, 1200) * math.sqrt(60 / self.pupils_px)
        vigour = rng.uniform(0.03, 0.3) if rng.random() < 0.25 else 1.0  # some are held steady
        self._place = [Wave(rng, vigour * rng.uniform(5, most), 1.3) for most in (60, 40)]
        self._turn = [Wave(rng, vigour * rng.uniform(2, most)) for most in (25, 18, 12)]
        self._sag = rng.uniform(-0.6, 0.6) * self.bend_mm
        self._flex = Wave(rng, vigour * rng.uniform(0, 0.3) * self.bend_mm)
        self._ripple = Wave(rng, vigour * rng.uniform(0, 0.1) * self.bend_mm)
        self._crease = rng.choice([0, math.pi / 2]) + rng.normal(0, 0.4)
        self._shine = [Wave(rng, 70), Wave(rng, 70)], rng.uniform(12, 60, 2), rng.uniform(40, 200)
        self._light = rng.uniform(0.6, 1.1), Wave(rng, rng.uniform(0, 0.2)), Wave(rng, 0.2)
        self._noise, self._hand_s = rng.uniform(1, 5), rng.uniform(0.6, 2.5)
        self._textures = [self._texture(photo) for photo in self.photos]

    def pictures(self):
        side = self.side
        room = np.full((side, side, 3), 150, np.uint8) if self.room is None else self.room
        room = cv2.resize(room, (side, side), interpolation=cv2.INTER_AREA)
        grain = (
            self._rng.normal(0, self._noise, (side + 32, side + 32, 1)).astype("i1").repeat(3, 2)
        )
        for number in range(round(self.seconds * self.fps)):
            time_s = number / self.fps
            picture = cv2.addWeighted(
                self._draw(room, time_s), 0.5, self._draw(room, time_s + SHUTTER_S / 2), 0.5, 0
            )
            if self.hand:
                self._draw_hand(picture, time_s)
            y, x = self._rng.integers(32, size=2)
            yield cv2.add(picture, grain[y : y + side, x : x + side], dtype=cv2.CV_8U)

    def frames(self):
        return through_h264(self.pictures(), self.fps, self.crf)

    def _texture(self, photo):
        """The photo at little more than the camera's resolution, and its pixels per mm."""
        scale = min(1.0, 1.2 * self.pupils_px * self._closer / photo.pupils_px)
        rgb = cv2.resize(photo.rgb, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        return rgb, np.multiply(photo.eyes_px, scale), scale * photo.pupils_px / PUPILS_MM

    def _on_sheet(self, time_s):
        """Where each ray of the grid meets the sheet, in mm from the middle of the face."""
        cells = (np.arange(self.side // GRID_PX) + 0.5) * GRID_PX - self.side / 2
        focal_px = self.pupils_px * self._distance_mm / PUPILS_MM
        rays = np.dstack([*np.meshgrid(cells, cells), np.full((len(cells),) * 2, focal_px)])
        distance_mm = self._distance_mm / (1 + (self._closer - 1) * time_s / self.seconds)
        rotation = Pose(*(wave(time_s) for wave in self._turn)).rotation
        eye = -np.array([*(wave(time_s) for wave in self._place), distance_mm]) @ rotation
        rays, depth_mm = rays @ rotation, 0.0
        for _ in range(4):
            reach = (depth_mm - eye[2]) / rays[..., 2]
            x, y = eye[0] + reach * rays[..., 0], eye[1] + reach * rays[..., 1]
            across = np.clip((x * math.cos(self._crease) + y * math.sin(self._crease)) / 100, -2, 2)
            depth_mm = (self._sag + self._flex(time_s)) * across**2
            depth_mm = depth_mm + self._ripple(time_s) * np.sin(math.pi * across)
        return x.astype("f4"), y.astype("f4")

    def _draw(self, room, time_s):
        shown = min(int(time_s / self.seconds * len(self.photos)), len(self.photos) - 1)
        texture, (left, top), px_per_mm = self._textures[shown]
        x, y = self._on_sheet(time_s)
        gain, flicker, slope = self._light
        light = gain * (1 + flicker(time_s)) * np.exp(slope(time_s) * np.clip(x / 100, -2, 2))
        (at_x, at_y), (wide, high), strength = self._shine
        shine = np.exp(-(((x - at_x(time_s)) / wide) ** 2) - ((y - at_y(time_s)) / high) ** 2)
        x, y, light, shine = (
            cv2.resize(plane.astype("f4"), room.shape[:2])
            for plane in (x, y, light, shine * strength * self.glare)
        )
        columns, rows = x * np.float32(px_per_mm), (y + 30) * np.float32(px_per_mm)
        sheet = cv2.remap(
            texture,
            columns + float(left),
            rows + float(top),
            cv2.INTER_LINEAR,
            None,
            cv2.BORDER_REPLICATE,
        )
        sheet = cv2.multiply(sheet, cv2.merge([light] * 3), dtype=cv2.CV_8U)
        sheet = cv2.add(sheet, cv2.merge([cv2.convertScaleAbs(shine)] * 3))
        return cv2.copyTo(sheet, ((abs(x) < 105) & (abs(y) < 148)).view("u1"), room.copy())

    def _draw_hand(self, picture, time_s):
        """Four spread fingers and a palm, which cross the picture and come back."""
        unit = 1.2 * self.pupils_px
        wrist = self.side / 2 + unit * np.array(
            [2.2 * math.cos(math.pi * time_s / self._hand_s), 1.7]
        )
        for lean in (-0.36, -0.12, 0.12, 0.36):
            tip = wrist + 2.2 * unit * np.array([math.sin(lean), -math.cos(lean)])
            for colour, width in (((120, 80, 66), 0.3), ((200, 150, 125), 0.22)):
                ends = (np.rint(end * 16).astype(int).tolist() for end in (wrist, tip))
                cv2.line(picture, *ends, colour, round(width * unit), cv2.LINE_AA, 4)
        cv2.circle(picture, wrist.astype(int).tolist(), round(0.7 * unit), (200, 150, 125), -1)


def through_h264(pictures, fps, crf=26):
    """The frames that a camera's encoder and our decoder make of RGB pictures."""
    options = {"preset": "veryfast", "crf": str(crf), "g": str(2 * fps), "bf": "0", "threads": "1"}
    with av.open(file := io.BytesIO(), "w", "mp4") as video:
        stream = video.add_stream("libx264", fps, options=options)
        for number, picture in enumerate(pictures):
            if not number:
                stream.codec_context.height, stream.codec_context.width = picture.shape[:2]
            video.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        video.mux(stream.encode())
    with av.open(io.BytesIO(file.getvalue())) as video:
        return [VideoFrame(frame, n / fps) for n, frame in enumerate(video.decode(video=0))]
