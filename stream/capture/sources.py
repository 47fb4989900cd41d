"""One stream of a live camera: received for ever, whatever the camera does."""

import itertools
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import av

from canthus.gallery.media.video_frame import VideoFrame
from canthus.models.errors import CanthusError, InputError
from canthus.models.face.frames import Frame
from canthus.stream.capture.cameras import Camera
from canthus.stream.capture.held_packets import HeldPackets
from canthus.stream.capture.opening import OPEN_TIMEOUT_S, OpenStream, explained, open_stream

PICTURE_TIMEOUT_S = 20.0
"""Longer than cameras go between key frames."""
RETRY_S = (0.25, 0.5, 1.0, 2.0)
"""The waits between attempts. The last is kept up, so a camera is seen soon after its return."""
STALE_S = 3.0
"""Packets that nobody has collected for this long are dropped when the next key frame comes."""
MAX_PACKETS = 1000
NAP_S = 0.2
"""Packets that are not wanted yet are read in batches, since each wake-up costs more than a read.
A socket's buffer holds this much."""
MOST_JITTER_S = 0.5
"""How long before it was read a packet may be taken to have come."""
MEMORY = 50
"""The number of packets over which the cost of decoding and the damage are averaged."""
MOST_FRAMES = 60
"""That `camera_frames` holds: about 190 MB at 1080p."""


class SourceDown(InputError):
    """The camera gives no pictures at present. The text never holds its password."""


@dataclass(frozen=True, eq=False)
class Arrival:
    packet: av.Packet[Any]
    stream: OpenStream
    round: int
    time_s: float
    """Cameras' own stamps jump, drift or are missing, so frames are timed by their arrival."""
    is_keyframe: bool


class LiveSource:
    """A thread receives packets and nothing more, so the camera is never kept waiting.

    One other thread collects them into `held`, and decodes those that it wants.
    """

    def __init__(
        self,
        camera: Camera,
        wake: Callable[[], None] = lambda: None,
        origin_s: float | None = None,
        *,
        insist: bool = False,
    ) -> None:
        """`wake` is called from the receiving thread whenever there is news.

        Times count from `origin_s` on the monotonic clock, or from now. With `insist`, the first
        attempt is made even if the password has been refused before.
        """
        self.camera, self._wake, self._insist = camera, wake, insist
        self._origin_s = time.monotonic() if origin_s is None else origin_s
        self.held: HeldPackets[Arrival] = HeldPackets(self._decode)
        self.picture: VideoFrame | None = None
        """The last that was decoded, unless the decoder has been freed since."""
        self._last_size: tuple[int, ...] = ()
        self.trouble: SourceDown | None = None
        """Why it has failed, until it gives a picture again."""
        self.rounds = self.picture_round = 0
        """How often a file has been played to its end, and how often before `picture`."""
        self.received = self.decoded = self.lost = 0
        """Counts of packets. The lost ones were never collected."""
        self.decoding_s = self.damaged_share = 0.0
        """Of a packet, lately."""
        self._last: Arrival | None = None
        self._used: OpenStream | None = None
        self._failed_s, self._blind_since_s = -math.inf, math.inf
        self._news: deque[Arrival | SourceDown] = deque()
        self._changed = threading.Condition()
        self._has_rung = self._restarting = False
        self._closed, self._wanted = threading.Event(), threading.Event()
        self._wanted.set()
        threading.Thread(target=self._receive, name="camera", daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._closed.set()

    @property
    def now_s(self) -> float:
        return time.monotonic() - self._origin_s

    @property
    def is_up(self) -> bool:
        return bool(self.picture or self._last_size) and self.trouble is None

    @property
    def size(self) -> tuple[int, ...]:
        """The height and width of its last picture."""
        return self.picture.grey.shape if self.picture else self._last_size

    @property
    def has_news(self) -> bool:
        return self._has_rung

    def restart(self) -> None:
        """Have a file play from its start."""
        self._restarting = True

    def want(self, every_packet: bool) -> None:
        """Otherwise only key frames and failures are news, and packets come up to `NAP_S` late."""
        if every_packet != self._wanted.is_set():
            (self._wanted.set if every_packet else self._wanted.clear)()
            self._has_rung |= every_packet

    def free_decoder(self) -> None:
        """For a long rest. Decoding then goes on from the first packet that is held."""
        if self._used:
            self._used.renew_decoder()
            self._last_size = self.size
            self._used = self._last = self.picture = None
            self.held.rewind()

    def collect(self) -> None:
        with self._changed:
            news, self._news, self._has_rung = self._news, deque(), False
        for item in news:
            if isinstance(item, SourceDown):
                self.trouble, self._failed_s = item, self.held.newest_s
                self._blind_since_s = math.inf
            else:
                self.held.add(item)

    def newest(self, timeout_s: float) -> VideoFrame | None:
        """The newest picture not yet returned, or None. Raises SourceDown once for each failure."""
        with self._changed:
            self._changed.wait_for(lambda: self._has_rung, timeout_s)
        picture, trouble = self.picture, self.trouble
        self.collect()
        self.held.forget_before(self.held.newest_s)
        while self.held.waiting:
            self.held.decode_next()
        if self.trouble and self.trouble is not trouble:
            raise self.trouble
        return None if self.picture is picture else self.picture

    def _decode(self, arrival: Arrival | None) -> list[VideoFrame]:
        last, self._last = arrival or self._last, arrival
        if last is None:
            return []
        began_s, decoder, self._used = time.perf_counter(), last.stream.decoder, last.stream
        try:
            pictures = decoder.decode(arrival.packet if arrival else None)
            is_damaged = any(picture.decode_error_flags for picture in pictures)
        except av.FFmpegError:  # the decoder recovers at the next key frame
            pictures, is_damaged = [], True
        frames = [last.stream.frame(picture, last.time_s) for picture in pictures]
        if arrival is None:
            decoder.flush_buffers()
        else:
            self.decoded += 1
            spent_s = time.perf_counter() - began_s
            self.decoding_s += (spent_s - self.decoding_s) / min(self.decoded, MEMORY)
            self.damaged_share += (is_damaged - self.damaged_share) / MEMORY
        self._note(last, frames)
        return frames

    def _note(self, arrival: Arrival, frames: list[VideoFrame]) -> None:
        if frames:
            self.picture, self.picture_round = frames[-1], arrival.round
        if arrival.time_s <= self._failed_s:  # it came before the failure
            return
        self._blind_since_s = min(self._blind_since_s, arrival.time_s)
        if frames:
            self.trouble, self._blind_since_s = None, math.inf
        elif arrival.time_s > self._blind_since_s + PICTURE_TIMEOUT_S:
            cause = "its video is damaged, or of a kind that cannot be decoded"
            fix = "check the network, and set it to H.264 or H.265, up to 8K"
            self.trouble, self._blind_since_s = SourceDown(self.camera.shown, cause, fix), math.inf

    def _receive(self) -> None:
        failures = 0
        for connection in itertools.count():
            before = self.received
            trouble = self._receive_until_trouble(connection)
            failures = 0 if self.received > before + 1 else failures + 1
            if trouble:
                self._tell(SourceDown(self.camera.shown, *trouble), is_urgent=True)
            if self._closed.wait(RETRY_S[min(failures, len(RETRY_S) - 1)] if trouble else 0):
                return

    def _receive_until_trouble(self, connection: int) -> tuple[str, str] | None:
        """The cause and the fix. A file that has played to its end has no trouble."""
        before = self.received
        try:
            insist = self._insist and connection == 0
            with open_stream(self.camera, self._closed, insist=insist) as stream:
                for packet, time_s in self._timed(stream):
                    self.received += 1
                    is_key = packet.is_keyframe
                    arrival = Arrival(packet, stream, self.rounds, time_s, is_key)
                    self._tell(arrival, is_urgent=is_key or self._wanted.is_set())
        except Exception as error:  # whatever a camera sends, it is tried again
            return explained(error, opened=self.received > before)
        if self._restarting or (self.camera.is_file and self.received > before + 1):
            self._restarting, self.rounds = False, self.rounds + 1
            return None
        return "the stream ended", "check the camera and the network"

    def _timed(self, stream: OpenStream) -> Iterator[tuple[av.Packet[Any], float]]:
        """A packet that had to be waited for came just now. Others are spaced as stamped."""
        time_s = asked_s = self.now_s
        stamp_s = math.nan
        for packet in stream.packets:
            if self._closed.is_set() or self._restarting:
                return
            now_s, before_s = self.now_s, stamp_s
            stamp_s = math.nan if packet.dts is None else packet.dts * float(packet.time_base or 0)
            period_s = stamp_s - before_s if stamp_s > before_s else 0.0
            was_awaited = now_s - asked_s >= period_s / 2
            spaced_s = min(max(time_s + period_s, now_s - MOST_JITTER_S), now_s)
            time_s = max(now_s if was_awaited else spaced_s, time_s + 1e-4)
            yield packet, time_s
            if was_awaited and 0 < period_s < NAP_S / 2:
                self._wanted.wait(NAP_S)
            asked_s = self.now_s

    def _tell(self, item: Arrival | SourceDown, *, is_urgent: bool) -> None:
        with self._changed:
            oldest = self._news[0] if self._news else None
            is_stale = isinstance(oldest, Arrival) and oldest.time_s < self.now_s - STALE_S
            is_key = isinstance(item, Arrival) and item.is_keyframe
            if (is_key and is_stale) or len(self._news) >= MAX_PACKETS:
                self.lost += len(self._news)
                self._news.clear()
            self._news.append(item)
            rings, self._has_rung = is_urgent and not self._has_rung, is_urgent or self._has_rung
            if rings:
                self._changed.notify()
        if rings:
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
                frame = live.newest(timeout_s=0.1)
            except SourceDown:
                if not frames:
                    raise
                break
            if frame and not frames:
                deadline_s = time.monotonic() + seconds
            if frame and (not frames or frame.time_s >= frames[-1].time_s + period_s):
                frames.append(frame)
                on_frame(frame)
    if not frames:
        raise CanthusError(f"{camera.shown}: no picture came; check it with `canthus doctor`")
    return frames
