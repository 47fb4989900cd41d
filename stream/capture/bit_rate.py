"""Notices movement in the sizes of packets, without decoding them.

At a variable bit rate, whatever moves makes the frames between key frames larger. At a constant
one it does not, and nothing is noticed.
"""

import statistics
from collections import deque

SMOOTHING = 0.2
"""Over about five packets, since an encoder's rate control swings from one to the next."""
SWELL = 1.8
"""How many times the usual peak tells of movement. Constant bit rates reached 1.36."""
LEAST_BYTES = 100
"""What a small head adds to a frame. In a picture with no noise, the usual is next to nothing."""
RUNS_KEPT, FEWEST_RUNS = 15, 2


class BitRate:
    """A run is the packets from one key frame to the next."""

    def __init__(self) -> None:
        self._level = self._peak = 0.0
        self._peaks: deque[float] = deque(maxlen=RUNS_KEPT)

    def add(self, size: int) -> None:
        """Of a packet that is no key frame."""
        self._level += SMOOTHING * (size - self._level)
        self._peak = max(self._peak, self._level)

    def end_run(self) -> bool:
        """Whether it swelled past what is usual."""
        peak, self._peak, self._level = self._peak, 0.0, 0.0
        is_known = len(self._peaks) >= FEWEST_RUNS
        has_swollen = is_known and peak > SWELL * statistics.median_low(self._peaks) + LEAST_BYTES
        self._peaks.extend([peak] if peak else [])
        return has_swollen
