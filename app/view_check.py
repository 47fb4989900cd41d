"""Says whether the faces in a camera's pictures can be recognised, and what to change if not."""

import statistics
from collections.abc import Iterator, Sequence
from fractions import Fraction

from canthus.app import mounting_check
from canthus.app.camera_check import Remark
from canthus.gallery.describe.describer import Describer
from canthus.models.face.frames import Frame
from canthus.stream.capture.cameras import Scope
from canthus.stream.sensors.sensor import is_watched, zone_mask

GOOD_PUPILS_PX = 20
LIVENESS_PUPILS_PX = 30
"""The smallest faces on which telling a head from a print has been measured."""
TURNED_DEG = 40
DARK_LEVEL = 35
_ZONE_CELLS = (180, 320)


def judge(frames: Sequence[Frame], describer: Describer, scope: Scope) -> Iterator[Remark]:
    """How the camera is mounted if that is wrong, since nothing else can be told until then."""
    if remarks := list(_mounting(frames, describer, scope)):
        yield from remarks
    else:
        yield judge_view(frames, describer, scope)


def _mounting(frames: Sequence[Frame], describer: Describer, scope: Scope) -> Iterator[Remark]:
    height, width = frames[-1].grey.shape
    is_turned = bool(scope.rotate % 180)
    remedy = mounting_check.remedy(frames, describer)
    if remedy is None:
        sent = (height, width) if is_turned else (width, height)
        if sent in mounting_check.HALF_WIDTH_SIZES and not scope.aspect:
            text = "recorders send pictures of this size squeezed to half their width"
            yield _set(text, "aspect", "16:9")
        return
    if remedy.clockwise_deg:
        lie = "upside down" if remedy.clockwise_deg == 180 else "on its side"
        yield _set(f"the picture is {lie}", "rotate", (scope.rotate + remedy.clockwise_deg) % 360)
    if remedy.shape:
        shape = Fraction(1 / remedy.shape if is_turned else remedy.shape).limit_denominator(32)
        text = "the picture is squeezed, so faces are not their true shape"
        yield _set(text, "aspect", f"{shape.numerator}:{shape.denominator}")


def _set(text: str, key: str, value: int | str) -> Remark:
    written = f'"{value}"' if isinstance(value, str) else value
    return Remark("warning", text, f"set {key} = {written}", {key: value})


def judge_view(frames: Sequence[Frame], describer: Describer, scope: Scope) -> Remark:
    """Whether the faces that a camera shows can be recognised."""
    is_zoned, mask = bool(scope.watch_zones or scope.ignore_zones), zone_mask(scope, _ZONE_CELLS)
    found = [(face, one) for one in frames for face in describer.faces(one, main_only=not is_zoned)]
    if not found:
        if statistics.fmean(frame.grey[::8, ::8].mean() for frame in frames) < DARK_LEVEL:
            return Remark(
                "warning", "the picture is nearly black", "add light, or uncover the lens"
            )
        fix = "check again while someone walks past; if they did, use a larger stream or zoom in"
        return Remark("warning", "no face was found", fix)
    if not (faces := [face for face, frame in found if is_watched(face, frame, mask)]):
        fix = "check again while someone walks past; if they did, move the zones"
        return Remark("warning", "faces were found only where the zones leave them out", fix)
    largest_px = max(face.pupils_px for face in faces)
    size = f"faces reach {largest_px:.0f} px between the pupils"
    if largest_px < GOOD_PUPILS_PX:
        width = frames[-1].grey.shape[1] * 1.5 * GOOD_PUPILS_PX / largest_px
        fix = f"use a stream about {round(width, -1):.0f} px wide, zoom in, or mount it closer"
        return Remark("warning", f"{size}, too small at this resolution", fix)
    if largest_px < scope.min_face_px:
        fix = f"lower min_face_px from {scope.min_face_px}"
        return Remark("warning", f"{size}, and all are passed over", fix)
    if scope.require_live and largest_px < LIVENESS_PUPILS_PX:
        fix = f"zoom in until they reach {LIVENESS_PUPILS_PX} px, or turn require_live off"
        return Remark("warning", f"{size}, too small to be told from a flat picture", fix)
    if (turn_deg := min(face.turn_deg for face in faces)) > TURNED_DEG:
        fix = "mount it lower, facing the way that people come"
        return Remark("warning", f"faces are turned away by {turn_deg:.0f} degrees or more", fix)
    return Remark("ok", size)
