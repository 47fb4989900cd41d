"""The classifier's end of the bus, fed what a real worker sends, and then worse."""

import gc
import json
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from canthus.gallery.describe.describer import Describer
from canthus.gallery.match.recognizer import Recognizer
from canthus.gallery.media.video import Recording
from canthus.gallery.store.store import Store
from canthus.models.options import MatcherName, Options
from canthus.stream.messages import REPLIES, Hello, Status, settle
from canthus.stream.processes.control import Malformed
from canthus.stream.processes.switchboard import CLAIM_S, SILENCE_S, Switchboard
from canthus.stream.sensors.colour import ColourSensor
from canthus.stream.watcher import Watcher

OPTIONS = Options(MatcherName.RGD)


def greet(board, peer, now_s=0.0):
    return board.answer(peer, Hello(v=2, camera="door", token=peer.decode()).encode(), now_s).kind


@pytest.fixture(scope="module")
def recognizer(_three_enrolled):
    with Store(_three_enrolled) as store:
        yield Recognizer(store, Describer.load(OPTIONS), OPTIONS)


@pytest.fixture(scope="module")
def requests(recognizer, cast):
    """The first of each kind that a worker sends about an enrolled visitor."""
    board, sent = Switchboard(recognizer, OPTIONS, lambda _: None), {}
    greet(board, b"a")

    def ask(request):
        sent.setdefault(request.kind, request.encode())
        return REPLIES.validate_json(board.answer(b"a", request.encode(), 0.0).encode())

    ask(Status(up=True))
    watcher = Watcher(ColourSensor(recognizer.describer))
    with Recording(cast.video(1)) as recording:
        for frame in recording.frames():
            settle(watcher.see(frame), ask)
    settle(watcher.close(), ask)
    assert set(sent) == {"status", "ask_shortlist", "look", "departure"}
    return sent


def test_a_silent_worker_loses_its_camera_and_its_visits_end(recognizer, requests):
    told = []
    board = Switchboard(recognizer, OPTIONS, lambda output: told.extend(output.items))
    assert greet(board, b"a") == "ack"
    for kind in ("status", "look", "look", "status"):
        board.answer(b"a", requests[kind], 1.0)
    assert greet(board, b"b", 1.0 + CLAIM_S / 2) == "refusal"
    board.give_up_on_the_silent(1.0 + SILENCE_S)
    assert len(told) == 2
    board.give_up_on_the_silent(1.1 + SILENCE_S)
    assert [event.type for event in told] == ["camera_up", "identified", "departed", "camera_down"]
    assert "given up on" in board.answer(b"a", requests["look"], 20.0).cause
    assert greet(board, b"b", 20.0) == "ack"


def test_a_model_crosses_the_bus_once_for_each_revision_of_the_gallery(recognizer, requests):
    board, ask = Switchboard(recognizer, OPTIONS, print), json.loads(requests["ask_shortlist"])
    greet(board, b"a")
    first = board.answer(b"a", requests["ask_shortlist"], 0.0)
    assert list(first.models) == first.people and len(first.people) == 3
    for revision, sent in ((first.revision, first.people[2:]), (first.revision - 1, first.people)):
        again = json.dumps(ask | {"held": first.people[:2], "revision": revision})
        assert list(board.answer(b"a", again.encode(), 0.0).models) == sent


def test_short_visits_leave_nothing_behind_even_if_they_never_end(recognizer, requests):
    board = Switchboard(recognizer, OPTIONS, lambda _: None)
    greet(board, b"a")
    track = json.loads(requests["look"])["track"].encode()

    def objects_after(visits):
        for number in visits:
            for kind in ("look", "departure")[: 1 + number % 2]:
                board.answer(b"a", requests[kind].replace(track, b"%d" % number), 0.0)
        gc.collect()
        return sys.getallocatedblocks()

    full = objects_after(range(700))
    # Pydantic's bounded cache of strings may take one object a visit. A kept visit takes dozens.
    assert objects_after(range(700, 1400)) < full + 2 * 700


def _places(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from _places(value[key])


_ODD = [
    None,
    True,
    -1,
    0,
    1e-300,
    2e-6,
    1e300,
    10**30,
    "",
    "x",
    "AAAA",
    "AAAAAA==",
    [],
    {},
    {"x": ""},
]
_TIMES = ["9999-12-31T23:59:59-23:00", "0001-01-01T00:00:00+23:00", "2027-01-01T00:00:00"]


@pytest.mark.filterwarnings("ignore:Generating overly large repr")
@settings(max_examples=400)
@given(st.data())
def test_no_spoilt_request_brings_the_classifier_down(recognizer, requests, data):
    kind = data.draw(st.sampled_from(sorted(requests)))
    request = json.loads(requests[kind])
    places = list(_places(request))
    holder, key = places[data.draw(st.integers(0, len(places) - 1))]
    holder[key] = data.draw(st.sampled_from(_TIMES if key == "time" else _ODD))
    reports = []
    board = Switchboard(recognizer, OPTIONS, reports.append)
    greet(board, b"a")

    reply = board.answer(b"a", json.dumps(request).encode(), 0.0)
    assert (reply.kind == "refusal") == (reports == [Malformed()])
    assert board.answer(b"a", requests["look"], 0.0).kind == (
        "refusal" if request.get("is_last") and reply.kind == "ack" else "advice"
    )
    board.close()
    assert all(type(report).model_validate_json(report.model_dump_json()) for report in reports)
