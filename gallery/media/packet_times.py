"""Sane times for a recording's packets and frames, whatever their own stamps do."""

import heapq
import math

JITTER_S = 1.0
"""A stamp that is set back by less came late or early, and the time lent to it is taken back."""
LONGEST_PAUSE_S = 120.0
"""A camera that reconnects or restarts is back by then. After more, the stream's clock was set."""
_LEAST_STEP_S = 0.001
"""Events tell their times to the millisecond."""


class PacketClock:
    """Times packets, in the order of the file, from the start of the recording.

    Jumps are looked for in the decoding stamps, which B-frames do not shuffle. Across a jump,
    and where stamps are missing, time goes on by one frame.

    Args:
        period_s: The time of one frame.
        longest_pause_s: A longer step forward is a jump.
    """

    def __init__(self, period_s: float, longest_pause_s: float) -> None:
        self._offset_s, self._period_s, self._longest_pause_s = 0.0, period_s, longest_pause_s
        self._stamp_s: float | None = None
        self._latest_s, self._lent_s = -period_s, 0.0
        self._step_s = period_s
        """The last sane step. A jump misleads FFmpeg's guess at the rate."""
        self.earliest_to_come_s = -math.inf
        """Neither the last packet nor any later one is shown before this."""
        self.jumps = 0

    def time_of(self, shown_s: float | None, decoded_s: float | None, *, is_key: bool) -> float:
        """The time of the next packet, from its presentation and decoding stamps."""
        if shown_s is None and decoded_s is None:
            time_s = self.earliest_to_come_s = self._latest_s + self._period_s
        else:
            shown_s = decoded_s or 0.0 if shown_s is None else shown_s
            if decoded_s is not None:
                if self._follow(decoded_s) and is_key:  # what starts here may be shuffled otherwise
                    self._offset_s = self._latest_s + self._step_s - shown_s
                self.earliest_to_come_s = decoded_s + self._offset_s
            time_s = shown_s + self._offset_s
        self._latest_s = max(self._latest_s, time_s)
        return time_s

    def _follow(self, stamp_s: float) -> bool:
        """Mends the step to this decoding stamp, and says whether it was a jump."""
        last_s, self._stamp_s = self._stamp_s, stamp_s
        if last_s is None:
            return False
        if 0 < (step_s := stamp_s - last_s) <= JITTER_S:
            self._step_s = step_s
        if is_jump := not -JITTER_S < step_s <= self._longest_pause_s:
            self._offset_s = self.earliest_to_come_s + self._step_s - stamp_s
            self._lent_s, self.jumps = 0.0, self.jumps + 1
        elif step_s <= 0 or self._lent_s:
            spare_s = step_s - (min(step_s, self._period_s) / 2 if step_s > 0 else self._period_s)
            taken_back_s = min(self._lent_s, spare_s)
            self._offset_s -= taken_back_s
            self._lent_s -= taken_back_s
        return is_jump


class FrameTimes:
    """Hands the times of the packets that went into a decoder to the frames that come out.

    Frames come out in the order in which they are shown, so each takes the earliest time left.
    That is its own packet's, and it is also right for AVI files and raw streams, whose packets
    do not tell of B-frames.
    """

    def __init__(self) -> None:
        self._waiting: list[float] = []
        self._last_s = -math.inf

    def add(self, time_s: float) -> None:
        heapq.heappush(self._waiting, time_s)

    def take(self, count: int, held: int) -> list[float]:
        """Times for `count` frames, from a decoder that holds back at most `held` more."""
        while len(self._waiting) > count + held:  # packets that gave no frame
            heapq.heappop(self._waiting)
        times_s = []
        for _ in range(count):
            time_s = heapq.heappop(self._waiting) if self._waiting else max(self._last_s, 0)
            self._last_s = time_s if time_s > self._last_s else self._last_s + _LEAST_STEP_S
            times_s.append(self._last_s)
        return times_s
