"""A face as a camera saw it, for a person to look at and for the gallery to learn from."""

from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from canthus.stream.record import Record

if TYPE_CHECKING:
    from canthus.models.face.frames import Frame
    from canthus.models.face.pose import Face

SIDE_PUPILS, PUPILS_PX = 5.0, 64.0
"""Head and shoulders, with room to cut a level view from it at a view's full size."""
JPEG_QUALITY = 90
MAX_JPEG_BYTES = 400_000
"""More than a snapshot of pure noise takes."""
MOST_SNAPSHOTS, MOST_OF_ONE_POSE, POSE_STEP_DEG = 6, 2, 20.0
"""Of one visit. Looks from one direction share their errors, so few of them are worth keeping."""
_Number = Annotated[float, Field(ge=-1e4, le=1e4)]


class Snapshot(Record):
    jpeg: Annotated[bytes, Field(max_length=MAX_JPEG_BYTES, repr=False)]
    points_px: Annotated[list[tuple[_Number, _Number]], Field(min_length=5, max_length=5)]
    """The face's five points in the picture."""
    yaw_deg: _Number
    worth: _Number
    """How good a look it is, beside the others of its visit."""


def take(frame: Frame, face: Face, worth: float) -> Snapshot:
    """It stays inside the frame, and a small face is not enlarged."""
    import cv2  # the service's parent holds snapshots, and need not load this
    import numpy as np

    from canthus.models.face.frames import warp
    from canthus.models.face.pose import similarity

    scale, whole = min(1.0, PUPILS_PX / face.pupils_px), np.array(frame.grey.shape[::-1])
    size = np.minimum(SIDE_PUPILS * face.pupils_px, whole)
    corner = np.clip(face.centre_px - size / 2, 0, whole - size).round()
    matrix = similarity(scale, -scale * complex(*corner))
    width, height = (max(1, int(side * scale)) for side in size)
    bgr = cv2.cvtColor(warp(frame, matrix, width, height, colour=True), cv2.COLOR_RGB2BGR)
    jpeg = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1].tobytes()
    points_px = face.moved(matrix).points_px.tolist()
    return Snapshot(jpeg=jpeg, points_px=points_px, yaw_deg=face.yaw_deg, worth=worth)


def best_of(snapshots: Iterable[Snapshot]) -> list[Snapshot]:
    """The best first, and the best of every pose before the second of any."""
    taken, ranked = Counter[int](), list[tuple[int, Snapshot]]()
    for snapshot in sorted(snapshots, key=lambda one: -one.worth):
        taken[pose := round(snapshot.yaw_deg / POSE_STEP_DEG)] += 1
        if taken[pose] <= MOST_OF_ONE_POSE:
            ranked.append((taken[pose], snapshot))
    return [snapshot for _, snapshot in sorted(ranked, key=lambda pair: pair[0])[:MOST_SNAPSHOTS]]
