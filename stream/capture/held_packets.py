"""A stream's recent packets, which are decoded only if and when someone asks."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import av

from canthus.models.face.frames import Frame
from canthus.stream.capture.bit_rate import BitRate

MOST_HELD_S = 12.0
"""Room for key frames that are 10 s apart. Going back over more would take over a second."""
MOST_HELD_BYTES = 24_000_000
"""That long at 16 Mb/s."""


class Timed(Protocol):
    @property
    def time_s(self) -> float: ...
    @property
    def is_keyframe(self) -> bool: ...
    @property
    def packet(self) -> av.Packet[Any]: ...


class HeldPackets[P: Timed]:
    """Call `forget_before` as time goes on, and decode whenever `can_wait` is false.

    `decode` gives the frames that a packet completes. Given None, it gives those that it still
    holds, and starts afresh.
    """

    def __init__(self, decode: Callable[[P | None], Sequence[Frame]]) -> None:
        self._decode = decode
        self._packets: list[P] = []
        self._keys: list[P] = []
        self._bytes = 0
        self._next = 0
        self._has_jumped = False
        """Whether the decoder last saw another packet than the one before the next."""
        self._peeked: tuple[P, Sequence[Frame]] | None = None
        """A key frame that the decoder has just had, and need not have again to go on from it."""
        self.newest_s = -math.inf
        self._bit_rate, self.swollen_s = BitRate(), -math.inf
        """The last key frame before which the packets' sizes told of movement."""
        self.key_gap_s = 0.0
        """Between the last two key frames."""

    def __len__(self) -> int:
        return len(self._packets)

    @property
    def waiting(self) -> int:
        """How many packets are yet to be decoded."""
        return len(self._packets) - self._next

    @property
    def can_wait(self) -> bool:
        """Whether decoding can be put off: it could start again from here, and there is room."""
        return bool(self._packets) and self._packets[0].is_keyframe and not self._is_full

    @property
    def is_past_decoder(self) -> bool:
        """Whether what the decoder holds is of no more use."""
        return self._has_jumped

    @property
    def _is_full(self) -> bool:
        span_s = self.newest_s - self._packets[0].time_s
        return span_s > MOST_HELD_S or self._bytes > MOST_HELD_BYTES

    def add(self, packet: P) -> None:
        self._packets.append(packet)
        self._bytes += packet.packet.size
        self.newest_s = max(self.newest_s, packet.time_s)
        if packet.is_keyframe:
            self.key_gap_s = packet.time_s - self._keys[-1].time_s if self._keys else MOST_HELD_S
            self._keys.append(packet)
            if self._bit_rate.end_run():
                self.swollen_s = packet.time_s
        else:
            self._bit_rate.add(packet.packet.size)

    def keys(self, after_s: float, until_s: float = math.inf) -> list[P]:
        return [key for key in self._keys if after_s < key.time_s <= until_s]

    def count(self, after_s: float, until_s: float) -> int:
        return sum(after_s < packet.time_s <= until_s for packet in self._packets)

    def decode_next(self) -> Sequence[Frame]:
        packet, peeked, has_jumped = self._packets[self._next], self._peeked, self._has_jumped
        self._next, self._peeked, self._has_jumped = self._next + 1, None, False
        if peeked and peeked[0] is packet:
            return peeked[1]
        if has_jumped:
            self._decode(None)
        return self._decode(packet)

    def peek(self, key: P) -> Frame | None:
        """A key frame by itself. Decoding then goes on from the first packet that is held."""
        self._decode(None)
        self.rewind()
        if frames := self._decode(key):
            self._peeked = key, frames
        return next(iter(frames or self._decode(None)), None)

    def drain(self) -> Sequence[Frame]:
        """At the end of the stream, the frames that the decoder still holds."""
        return self._decode(None)

    def rewind(self) -> None:
        self._next, self._has_jumped, self._peeked = 0, True, None

    def forget_before(self, time_s: float) -> None:
        """Drop what the frames after this time do not need, decoded or not."""
        if keys := self.keys(-math.inf, time_s):
            self._drop(next(n for n, packet in enumerate(self._packets) if packet is keys[-1]))
        if self._packets and self._is_full:
            self._drop(self._next)

    def _drop(self, count: int) -> None:
        dropped, self._packets[:count] = self._packets[:count], []
        del self._keys[: sum(packet.is_keyframe for packet in dropped)]
        self._bytes -= sum(packet.packet.size for packet in dropped)
        self._next -= count
        if self._next < 0:
            self._next, self._has_jumped = 0, True
