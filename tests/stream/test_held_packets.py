"""Held packets give the right frames whatever is skipped, and stay bounded."""

from dataclasses import dataclass
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from canthus.stream.capture.held_packets import MOST_HELD_BYTES, MOST_HELD_S, HeldPackets

pytestmark = pytest.mark.quick


@dataclass
class Timed:
    time_s: float
    is_keyframe: bool
    packet: SimpleNamespace


class Decoder:
    """Like a real one, it needs every packet since a key frame, and a fresh start after a jump."""

    expected = None

    def __call__(self, packet):
        if packet is None:
            self.expected = None
            return []
        assert packet.time_s == self.expected or (self.expected is None and packet.is_keyframe)
        self.expected = packet.time_s + 1
        return [packet.time_s]


@given(st.integers(1, 9), st.lists(st.sampled_from("aaadpfr"), max_size=80))
def test_the_decoder_is_never_given_a_packet_that_it_could_not_decode(key_every, moves):
    held, count = HeldPackets(Decoder()), 0
    for move in moves:
        if move == "a":
            held.add(Timed(count, count % key_every == 0, SimpleNamespace(size=1)))
            count += 1
        elif move == "d" and held.waiting:
            assert held.decode_next() == [count - held.waiting - 1]
        elif move == "f":
            held.forget_before(count - 3)
        elif move == "p" and held.can_wait:
            key = held.keys(-1)[-1]
            assert held.peek(key) == key.time_s
        elif move == "r" and held.can_wait:
            held.rewind()


@pytest.mark.parametrize(("key_every", "size"), [(10, 1), (60, 1), (10**6, 1), (10, 5_000_000)])
def test_what_is_held_is_bounded_however_far_apart_key_frames_are(key_every, size):
    held, decoded = HeldPackets(Decoder()), 0
    for second in range(200):
        held.add(Timed(second, second % key_every == 0, SimpleNamespace(size=size)))
        held.forget_before(second)
        while held.waiting and not held.can_wait:
            decoded += len(held.decode_next())
            held.forget_before(second)
        assert len(held) <= MOST_HELD_S + 1 and len(held) * size <= MOST_HELD_BYTES
    assert (decoded == 0) == (key_every == 10 and size == 1)


def test_decoding_goes_on_from_a_key_frame_that_was_peeked_at_without_decoding_it_again():
    decoder, given = Decoder(), []
    held = HeldPackets(lambda packet: given.append(packet and packet.time_s) or decoder(packet))
    for second in range(6):
        held.add(Timed(second, second % 3 == 0, SimpleNamespace(size=1)))
    assert held.peek(held.keys(0)[0]) == 3
    held.forget_before(3)
    assert [held.decode_next() for _ in range(held.waiting)] == [[3], [4], [5]]
    assert given == [None, 3, 4, 5]
