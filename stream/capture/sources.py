"""Live cameras: only the newest frame, for ever, whatever the camera does."""

import itertools
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, Self

import av

from canthus.gallery.media.video_frame import VideoFrame
from canthus.models.errors import CanthusError, InputError
from canthus.models.face.frames import Frame
from canthus.stream.capture.cameras import Camera
from canthus.stream.capture.opening import OPEN_TIMEOUT_S, OpenStream, explained, open_stream

PICTURE_TIMEOUT_S = 20.0
"""Longer than cameras go between key frames."""
RETRY_S = (0.25, 0.5, 1.0, 2.0)
"""The waits between attempts. The last is kept up, so a camera is seen soon after its return."""
STALE_S = 0.5
"""Packets that have waited this long are dropped undecoded when the next key frame comes."""
MAX_PACKETS = 1000
MOST_FRAMES = 60
"""That `camera_frames` holds: about 190 MB at 1080p."""


class SourceDown(InputError):
    """The camera gives no pictures at present. The text never holds its password."""


@dataclass(frozen=True)
class Shot:
    frame: VideoFrame
    time: datetime
    """When the frame reached this machine."""
    connection: int
    """Changes when the camera has been reconnected to."""

    @property
    def age_s(self) -> float:
        return (datetime.now(UTC) - self.time).total_seconds()


@dataclass(frozen=True)
class _Arrival:
    packet: "av.Packet[Any]"
    stream: OpenStream
    connection: int
    at_s: float


class LiveSource:
    """A thread receives packets and nothing more, so the camera is never kept waiting.

    The caller decodes them and gets the newest picture. If even decoding is too slow, whole runs
    of packets between key frames are dropped, so the delay stays bounded.
    """

    def __init__(
        self, camera: Camera, wake: Callable[[], None] = lambda: None, *, insist: bool = False
    ) -> None:
        """`wake` is called from the receiving thread whenever there is news.

        With `insist`, the first attempt is made even if the password has been refused before.
        """
        self.camera, self._wake, self._insist = camera, wake, insist
        self.received = 0
        self._returned = 0
        self._started_s = self._pictured_s = time.monotonic()
        self._last_time_s = -1.0
        self._waiting: deque[_Arrival] = deque()
        self._trouble: SourceDown | None = None
        self._changed = threading.Condition()
        self._closed = threading.Event()
        threading.Thread(target=self._receive, name="camera", daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._closed.set()

    @property
    def has_news(self) -> bool:
        """Whether `newest` has packets to decode, or a failure to raise."""
        return bool(self._waiting or self._trouble)

    @property
    def dropped(self) -> int:
        """How many frames have been passed over."""
        with self._changed:
            return self.received - self._returned - len(self._waiting)

    def newest(self, timeout_s: float) -> Shot | None:
        """The newest picture not yet returned, or None. Raises SourceDown once for each failure."""
        with self._changed:
            self._changed.wait_for(lambda: self.has_news, timeout_s)
            trouble, self._trouble = self._trouble, None
            if trouble:
                raise trouble
            arrivals, self._waiting = self._waiting, deque()
        picture = None
        for arrival in arrivals:
            try:
                decoded = arrival.stream.decoder.decode(arrival.packet)
            except av.FFmpegError:  # the decoder recovers at the next key frame
                continue
            picture = decoded[-1] if decoded else picture
        if picture is None:
            if arrivals and time.monotonic() > self._pictured_s + PICTURE_TIMEOUT_S:
                cause = "its video cannot be decoded"
                raise SourceDown(self.camera.shown, cause, "set it to H.264 or H.265, up to 8K")
            return None
        self._returned += 1
        self._pictured_s = now_s = time.monotonic()
        arrival = arrivals[-1]
        # Cameras' own stamps jump, drift or are missing, so frames are timed by their arrival.
        self._last_time_s = max(arrival.at_s - self._started_s, self._last_time_s + 1e-3)
        arrived = datetime.now(UTC) - timedelta(seconds=now_s - arrival.at_s)
        return Shot(arrival.stream.frame(picture, self._last_time_s), arrived, arrival.connection)

    def _receive(self) -> None:
        failures = 0
        for connection in itertools.count():
            before = self.received
            trouble = self._receive_until_trouble(connection)
            failures = 0 if self.received > before + 1 else failures + 1
            if trouble:
                with self._changed:
                    self._waiting.clear()
                    self._trouble = SourceDown(self.camera.shown, *trouble)
                    self._changed.notify()
                self._wake()
            if self._closed.wait(RETRY_S[min(failures, len(RETRY_S) - 1)] if trouble else 0):
                return

    def _receive_until_trouble(self, connection: int) -> tuple[str, str] | None:
        """The cause and the fix. A file that has played to its end has no trouble."""
        before = self.received
        try:
            insist = self._insist and connection == 0
            with open_stream(self.camera, self._closed, insist=insist) as stream:
                self._queue(stream, connection)
        except Exception as error:  # whatever a camera sends, it is tried again
            return explained(error, opened=self.received > before)
        if self.camera.is_file and self.received > before + 1:
            return None
        return "the stream ended", "check the camera and the network"

    def _queue(self, stream: OpenStream, connection: int) -> None:
        self._pictured_s = time.monotonic()
        for packet in stream.packets:
            if self._closed.is_set():
                return
            now_s = time.monotonic()
            with self._changed:
                stale = self._waiting and self._waiting[0].at_s < now_s - STALE_S
                if (packet.is_keyframe and stale) or len(self._waiting) >= MAX_PACKETS:
                    self._waiting.clear()
                self._waiting.append(_Arrival(packet, stream, connection, now_s))
                self.received += 1
                self._changed.notify()
            self._wake()


def camera_frames(
    source: Camera | str,
    seconds: float = 5.0,
    rate: float = 4.0,
    on_frame: Callable[[Frame], object] = lambda _: None,
) -> list[Frame]:
    """What a camera sees for a few seconds from its first picture, at `rate` frames a second.

    A longer watch is sampled more thinly, so that its frames span all of it.
    """
    camera = Camera.parse(source) if isinstance(source, str) else source
    period_s = max(1 / rate, seconds / (MOST_FRAMES - 1))
    frames: list[Frame] = []
    deadline_s = time.monotonic() + OPEN_TIMEOUT_S + PICTURE_TIMEOUT_S
    with LiveSource(camera, insist=True) as live:
        while time.monotonic() < deadline_s:
            try:
                shot = live.newest(timeout_s=0.1)
            except SourceDown:
                if not frames:
                    raise
                break
            if shot and not frames:
                deadline_s = time.monotonic() + seconds
            if shot and (not frames or shot.frame.time_s >= frames[-1].time_s + period_s):
                frames.append(shot.frame)
                on_frame(shot.frame)
    if not frames:
        raise CanthusError(f"{camera.shown}: no picture came; check it with `canthus doctor`")
    return frames
