"""Decodes a stream only around its changes.

While nothing happens a skimmer rests: it holds the packets, and looks at key frames alone. When
one shows a change it goes back to the one before, so the watcher is given every frame in between.
It serves live cameras and recordings alike, and reads no clock.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from canthus.models.face.frames import Frame
from canthus.models.face.regions import Region
from canthus.stream.capture.held_packets import HeldPackets, Timed
from canthus.stream.sentry import Sentry
from canthus.stream.watcher import Watcher

QUIET_S = 0.35
"""Decoding goes on for this long after a change: two of a sentry's looks."""
CHECK_S = 0.9
"""The least between key frames that are looked at. In Motion JPEG every frame is one."""


@dataclass(frozen=True)
class Unchanged:
    """In place of the frames up to this time, which show nothing new."""

    time_s: float


class Skimmer[P: Timed]:
    """Call `step` while it `has_work`, and give what it yields to the watcher before going on."""

    def __init__(
        self, held: HeldPackets[P], sentry: Sentry, watcher: Watcher, done_s: float = -math.inf
    ) -> None:
        self._held, self._sentry, self._watcher = held, sentry, watcher
        self.done_s = done_s
        """The watcher has had all that it needs up to this time."""
        self.may_rest = True
        self.check_s = CHECK_S
        self.longest_gap_s = math.inf
        """A longer stretch without a key frame is decoded."""
        self.is_resting = False
        self._awake_until_s = self._checked_s = self._vouched_s = -math.inf
        self._size = (1, 1)

    @property
    def is_quiet(self) -> bool:
        """Whether nothing is going on, be it resting or not."""
        return self.done_s >= self._awake_until_s and self._watcher.is_at_rest

    @property
    def has_work(self) -> bool:
        if self.is_resting:
            return not self._can_rest() or self._vouched_s > self.done_s or bool(self._unchecked())
        return self._held.waiting > 0

    @property
    def faces(self) -> list[Region]:
        """Those that the watcher has in sight, in shares of the picture."""
        height, width = self._size
        return [
            Region(x / width, y / height, (x + w) / width, (y + h) / height)
            for x, y, w, h in self._watcher.boxes
        ]

    def vouch(self, time_s: float) -> None:
        """Another stream of this camera has shown no change up to this time."""
        if self.is_resting:
            self._vouched_s = min(time_s, self._held.newest_s)

    def wake(self, until_s: float, quiet_s: float = -math.inf) -> None:
        """Decode at least up to `until_s`. What happened probably began after `quiet_s`."""
        if self.is_resting and (keys := self._held.keys(self.done_s, quiet_s)):
            self._check(keys[-1])
        self.is_resting, self._awake_until_s = False, max(self._awake_until_s, until_s)

    def give_up_before(self, time_s: float) -> None:
        """Earlier frames are too late to be of use, and are decoded only if later ones need it."""
        self.done_s = max(self.done_s, time_s)

    def step(self) -> Iterator[Frame | Unchanged]:
        """Decodes one packet at most."""
        self.is_resting = self.is_resting and self._can_rest()
        if self.is_resting and (keys := self._unchecked()):
            self._check(keys[0])
        if self._vouched_s > self.done_s:
            self.done_s = self._vouched_s
            yield Unchanged(self.done_s)
        self._held.forget_before(self.done_s)
        if not self.is_resting and self._held.waiting:
            yield from self._show(self._held.decode_next())

    def skim(self, packets: Iterable[P]) -> Iterator[Frame | Unchanged]:
        """All of a recording. What follows its last key frame has none to be judged by."""
        for packet in packets:
            self._held.add(packet)
            while self.has_work:
                yield from self.step()
        self.may_rest = False
        while self.has_work:
            yield from self.step()
        yield from self._show(self._held.drain())

    def _show(self, frames: Iterable[Frame]) -> Iterator[Frame]:
        for frame in frames:
            if frame.time_s > self.done_s:
                self.done_s = frame.time_s
                yield frame
                self._judge(frame)

    def _can_rest(self) -> bool:
        next_s = next((key.time_s for key in self._unchecked()), self._held.newest_s)
        is_near = max(next_s - self.done_s, self._held.key_gap_s) <= self.longest_gap_s
        return self.may_rest and is_near and self._held.can_wait and self.is_quiet

    def _unchecked(self) -> list[P]:
        return self._held.keys(max(self.done_s, self._checked_s + self.check_s))

    def _check(self, key: P) -> None:
        frame, self._checked_s = self._held.peek(key), key.time_s
        is_stirred = frame is None or self._sentry.is_stirred(frame, self.faces)
        if is_stirred or self.done_s < self._held.swollen_s <= key.time_s:
            self.is_resting, self._awake_until_s = False, key.time_s + QUIET_S
        else:
            self._vouched_s = max(self._vouched_s, key.time_s)

    def _judge(self, frame: Frame) -> None:
        if not self._sentry.is_due(frame.time_s):
            return
        self._size = frame.grey.shape
        if self._sentry.is_stirred(frame, self.faces):
            self._awake_until_s = max(self._awake_until_s, frame.time_s + QUIET_S)
        self.is_resting = self._can_rest()
