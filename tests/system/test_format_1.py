"""Every release must open data/format-1.zip whole. It holds synthetic people. Never remake it."""

import zipfile
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest
from store_support import visit

from canthus.gallery import Gallery
from canthus.models.options import MatcherName, Options
from canthus.stream.journal.journal import Journal
from canthus.stream.journal.restoring import restore

FIXTURE = Path(__file__).parents[1] / "data/format-1.zip"


@pytest.fixture(params=["unpacked", "restored"])
def folder(request, tmp_path):
    if request.param == "restored":
        restore(tmp_path, FIXTURE)
    else:
        with zipfile.ZipFile(FIXTURE) as archive:
            archive.extractall(tmp_path)
    return tmp_path


def test_the_people_are_whole_and_are_recognised(folder):
    with Gallery(folder, Options(MatcherName.RGD)) as gallery:
        store, (scanned, pictured) = gallery.store, gallery.people()
        assert [(p.name, p.views, p.scans, p.consent, p.expires) for p in gallery.people()] == [
            ("Synthetic 1", 1, 1, "not needed: synthetic", None),
            ("Synthétique 二", 1, 0, None, datetime(2999, 1, 1, tzinfo=UTC)),
        ]
        assert (scanned.sides, pictured.sides) == (("front", "left", "right"), ("front",))
        (scan,), (lookalike,) = store.scans(scanned.id), store.lookalikes()
        assert scan.surface.texture.shape == (256, 256, 3)
        assert 25 < scan.surface.endocanthion_distance_mm < 45
        assert (lookalike.person_id, list(lookalike.arrays["vector"])) == (
            pictured.id,
            [0, 1, 2, 3],
        )
        assert list(store.setting("format-1")["vector"]) == [0, 1, 2]
        assert "forgotten" in [change.action for change in store.changes()]
        for person in (scanned, pictured):  # the stored templates are stale, and are rebuilt
            (face,) = gallery.identify(np.fliplr(store.views(person.id)[0].image))
            assert face.person.id == person.id


def test_the_events_are_whole_and_go_on(folder, request):
    with Journal(folder) as journal:
        events = journal.read()
        assert [(e.seq, e.type, e.camera, e.person and e.person.name) for e in events] == [
            (1, "camera_up", "door", None),
            (2, "identified", "door", "Synthetic 1"),
            (3, "departed", "door", "Synthetic 1"),
            (4, "redacted", "", None),
            (5, "unknown", "door", None),
            (6, "departed", "door", None),
            (7, "camera_down", "door", None),
            (8, "identified", "hall", "Synthétique 二"),
        ]
        named = events[1]
        assert named.time == datetime(2027, 1, 2, 9, 30, 1, tzinfo=UTC)
        assert (named.box, named.evidence) == ((10, 20, 30, 40), {"score": 9.5})
        assert (events[2].duration, events[5].reason) == (2.0, "too_small")
        assert [event.seq for event in journal.open_visits()] == [5, 8]
        assert journal.positions() == {"mqtt": 5}
        # A backup alone cannot say which numbers were given out after it was made.
        seq = journal.append([visit()])[0].seq
        assert seq > 10**12 if request.node.callspec.id == "restored" else seq == 9
