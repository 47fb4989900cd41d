"""Which cameras give up their room, and which move to another worker."""

from dataclasses import dataclass

import pytest
from hypothesis import given
from hypothesis import strategies as st

from canthus.stream.processes.load import CALM_REVIEWS, LADEN, Governor, Move, best_move

pytestmark = pytest.mark.quick


@dataclass
class Quiet:
    key_gap_s: float = 2.0
    decoding_load: float = 0.08
    has_room: bool = True

    @property
    def saving(self):
        return self.decoding_load


def settle(cameras, other_load, governor=None):
    """Each review's load, when the worker has this much else to do."""
    governor, loads = governor or Governor(), []
    for _ in range(4 * CALM_REVIEWS):
        loads.append(min(1, other_load + sum(c.decoding_load for c in cameras if c.has_room)))
        governor.review(loads[-1], cameras)
    return loads


def test_every_frame_is_decoded_while_there_is_room():
    cameras = [Quiet() for _ in range(10)]
    settle(cameras, 0.05)
    assert all(camera.has_room for camera in cameras)


def test_only_as_many_fall_back_as_it_takes_and_they_return_when_there_is_room_again():
    cameras, governor = [Quiet() for _ in range(8)], Governor()
    loads = settle(cameras, 0.4, governor)
    assert sum(camera.has_room for camera in cameras) == 4 and len(set(loads[1:])) == 1
    settle(cameras, 0.0, governor)
    assert all(camera.has_room for camera in cameras)


def test_the_camera_whose_key_frames_are_furthest_apart_falls_back_last():
    cameras = [Quiet(10.0), *(Quiet() for _ in range(19))]
    assert settle(cameras, 0.2)[-1] < 0.9 and cameras[0].has_room


@pytest.mark.parametrize(
    ("workers", "movable", "move"),
    [
        ([{"a": 0.4, "b": 0.4}, {"c": 0.05}], "ab", Move("a", 1)),
        ([{"a": 0.4, "b": 0.4}, {"c": 0.05}], "bc", Move("b", 1)),
        ([{"a": 0.4, "b": 0.4}, {"c": 0.05}], "c", None),
        ([{"a": 0.1, "b": 0.2}, {}], "ab", None),
        ([{"a": 0.9}, {"b": 0.1}], "ab", None),
        ([{"a": 0.1}, {"b": 0.6, "c": 0.3, "d": 0.02}], "bcd", Move("c", 0)),
    ],
)
def test_a_camera_moves_when_that_eases_a_laden_worker(workers, movable, move):
    assert best_move(workers, list(movable)) == move


@given(st.lists(st.lists(st.floats(0.01, 0.6), max_size=12), min_size=2, max_size=4))
def test_moves_come_to_an_end_and_never_make_the_busiest_busier(loads):
    workers = [{f"{w}-{n}": load for n, load in enumerate(own)} for w, own in enumerate(loads)]
    names, most = [name for own in workers for name in own], max(map(sum, loads))
    for _ in range(3 * len(names) + 1):
        if (move := best_move(workers, names)) is None:
            break
        holder = next(own for own in workers if move.camera in own)
        assert sum(holder.values()) >= LADEN
        workers[move.worker][move.camera] = holder.pop(move.camera)
    assert move is None and max(sum(own.values()) for own in workers) <= most + 1e-9
