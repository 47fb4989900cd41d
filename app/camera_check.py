"""Watches a camera for a few seconds for `doctor` and the console, and says how it went."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from canthus.models.errors import CanthusError
from canthus.models.face.frames import Frame
from canthus.stream.capture import tls
from canthus.stream.capture.cameras import Camera

FRAMES_A_SECOND = 2.0
LIVENESS_FPS = 8
"""A face's movement is sampled this often."""
_COUNTING_S = 1.5
_FAILURES = (CanthusError, OSError, UnicodeError)
"""The last is for a host's name that cannot be looked up."""


@dataclass(frozen=True)
class Remark:
    status: Literal["ok", "warning", "error"]
    text: str
    fix: str | None = None
    settings: dict[str, int | str] = field(default_factory=dict)
    """The camera's settings that would mend it, if any would."""


@dataclass(frozen=True)
class Footage:
    frames: list[Frame]
    """None came if it is empty."""
    remarks: list[Remark]
    """On the connection."""


def film(camera: Camera, seconds: float, on_frame: Callable[[Frame], object] = id) -> Footage:
    """It mostly waits, and looks for no face."""
    try:
        frames = _frames(camera, seconds, on_frame)
    except _FAILURES as error:
        return Footage([], [_failure(camera, error)])
    size = _size(frames[-1])
    remarks = [Remark("ok", f"{camera.shown} sends pictures of {size}")]
    if camera.size and camera.size != size and not (camera.rotate or camera.aspect):
        fix = "`v4l2-ctl --list-formats-ext` lists its sizes"
        remarks.append(Remark("warning", f"it does not offer {camera.size}", fix))
    if camera.require_live:
        remarks += _too_slow_for_liveness(camera)
    if sub := camera.sub_camera():
        remarks.append(_sub_stream(sub, frames[-1]))
    return Footage(frames, remarks)


def _frames(
    camera: Camera,
    seconds: float,
    on_frame: Callable[[Frame], object] = id,
    rate: float = FRAMES_A_SECOND,
) -> list[Frame]:
    from canthus.stream.capture.sources import camera_frames  # a web server may never need FFmpeg

    if camera.scheme in tls.PLAIN_SCHEMES:  # a source would pass on only the words of a refusal
        camera.check()
        tls.check(camera)
    return camera_frames(camera, seconds, rate, on_frame)


def _failure(camera: Camera, error: Exception) -> Remark:
    from canthus.stream.capture.opening import explained

    cause, fix = explained(error, opened=False)
    trust = {"certificate": error.fingerprint} if isinstance(error, tls.Untrusted) else {}
    return Remark("error", f"{camera.shown}: {cause}", fix, dict(trust))


def _size(frame: Frame) -> str:
    height, width = frame.grey.shape
    return f"{width}x{height}"


def _too_slow_for_liveness(camera: Camera) -> list[Remark]:
    try:
        frames = _frames(camera, _COUNTING_S, rate=4 * LIVENESS_FPS)
    except _FAILURES as error:
        return [_failure(camera, error)]
    if (fps := len(frames) / _COUNTING_S) >= LIVENESS_FPS:
        return []
    text = f"{fps:.0f} pictures a second are too few to tell a face from a flat picture"
    return [Remark("warning", text, f"have it send {LIVENESS_FPS}, or turn require_live off")]


def _sub_stream(sub: Camera, main: Frame) -> Remark:
    from canthus.stream.capture.scout import show_one_view

    try:
        frame = _frames(sub, 0)[0]
    except _FAILURES as error:
        failure = _failure(sub, error)
        return Remark(
            "error", f"its sub stream fails: {failure.text}", failure.fix, failure.settings
        )
    text = f"its sub stream sends pictures of {_size(frame)}"
    if frame.grey.size >= main.grey.size:
        fix = "give the large stream as `address`, and the small one as `sub_address`"
        return Remark("warning", f"{text}, which are no smaller", fix)
    if not show_one_view(main.grey, frame.grey):
        fix = "check that both addresses are of one channel, or check again when nobody is near"
        return Remark("warning", f"{text}, which seem to show another view", fix)
    return Remark("ok", text)
