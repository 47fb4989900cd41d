"""Pictures of visits and corrections, from frames to the journal's bytes."""

import io
import time
import zipfile

import numpy as np
import pytest
from PIL import Image
from scene_support import after_an_empty_room
from store_support import bytes_in
from teaching_support import Site

from canthus.app.synthetic.camera import BACKDROP
from canthus.gallery import Gallery
from canthus.gallery.records import NameTakenError
from canthus.models.errors import CanthusError
from canthus.models.face.frames import Still
from canthus.models.face.pose import average_face
from canthus.models.options import MatcherName, Options
from canthus.stream.journal import backups
from canthus.stream.journal.journal import Filters, Journal
from canthus.stream.journal.restoring import restore
from canthus.stream.pictures import album
from canthus.stream.pictures.snapshots import Snapshot, best_of, take
from canthus.stream.teaching import Claim, ContradictedError, NoVisitError

STRANGER = Claim(id=None, confirm=True)


@pytest.fixture
def site(enrolled, cast, request):
    with Gallery(enrolled, Options(MatcherName.RGD)) as gallery, Journal(enrolled) as journal:
        site = Site(gallery, journal, getattr(request, "param", "memory"))

        def frames(number, seconds=1.6, **pose):
            picture = np.asarray(Image.open(cast.photo(number, **{"yaw": 8} | pose)))
            stills = (Still.from_rgb(picture, n / 5) for n in range(round(seconds * 5)))
            return after_an_empty_room(stills, BACKDROP)

        site.frames = frames
        site.visit = lambda *who, **how: site.watch(frames(*who, **how))[-1]
        site.teach = lambda visit, claim: site.teacher.teach(gallery, visit.track, claim)
        yield site


def is_on_disk(jpeg, folder):
    """SQLite cuts a picture at the ends of its pages, so several parts are looked for."""
    held = bytes_in(folder)
    return any(jpeg[at : at + 48] in held for at in range(700, len(jpeg) - 48, 500))


def snapshot(yaw_deg=0, worth=1, size=10):
    return Snapshot(jpeg=bytes(size), points_px=[(0, 0)] * 5, yaw_deg=yaw_deg, worth=worth)


@pytest.mark.parametrize(
    ("site", "written"),
    [("memory", [False, False]), ("enrolled", [True, False]), ("all", [True, True])],
    indirect=["site"],
)
def test_pictures_reach_the_disk_only_when_asked_and_go_with_their_person(
    site, written, enrolled, tmp_path
):
    visits = [site.visit(1), site.visit(9)]
    jpegs = [site.album.jpeg(visit.track) for visit in visits]
    assert [is_on_disk(jpeg, enrolled) for jpeg in jpegs] == written
    restarted = album.Album(site.journal, site.keeping)
    assert [restarted.jpeg(visit.track) is not None for visit in visits] == written

    backups.back_up(enrolled, tmp_path / "backup.zip")
    with zipfile.ZipFile(tmp_path / "backup.zip") as archive:
        archive.extractall(tmp_path / "unpacked")
    assert not any(is_on_disk(jpeg, tmp_path / "unpacked") for jpeg in jpegs)

    token = site.album.link(visits[0].track).path.removeprefix("pictures/").removesuffix(".jpg")
    assert site.album.linked_jpeg(token) == jpegs[0]
    site.gallery.forget("Synthetic 1")
    assert not is_on_disk(jpegs[0], enrolled)
    assert site.album.linked_jpeg(token) is None
    site.album.keep(visits[0].track, [snapshot()], None)  # the rest of a visit that was under way
    assert [site.album.jpeg(visit.track) for visit in visits] == [None, jpegs[1]]

    album.Album(site.journal, site.keeping, days=1e-9).prune()
    assert not is_on_disk(jpegs[1], enrolled)


def test_memory_is_bounded_and_holds_for_a_day(site, monkeypatch):
    monkeypatch.setattr(album, "MOST_BYTES", 25)
    for track in "abc":
        site.album.keep(track, [snapshot()], None)
    assert [bool(site.album.jpeg(track)) for track in "abc"] == [False, True, True]
    tomorrow_s = time.time() + album.DAY_S + 1
    monkeypatch.setattr(time, "time", lambda: tomorrow_s)
    assert site.album.jpeg("c") is None


def test_the_best_of_every_pose_is_kept_before_a_second_of_any():
    given = [snapshot(yaw, worth) for yaw, worth in [(0, 7), (2, 9), (1, 8), (60, 1), (-40, 2)]]
    assert [one.worth for one in best_of(given)] == [9, 2, 1, 8]


@pytest.mark.parametrize("centre", [(5, 5), (320, 180), (635, 355)])
@pytest.mark.parametrize("pupils_px", [10, 64, 200])
def test_a_snapshot_stays_inside_the_frame_and_knows_its_points(centre, pupils_px):
    x, y = np.meshgrid(np.linspace(0, 255, 640), np.linspace(0, 255, 360))
    picture = np.dstack([x, y, y]).astype(np.uint8)
    face = average_face(np.array(centre), pupils_px)
    taken = take(Still.from_rgb(picture), face, 1)
    image = np.asarray(Image.open(io.BytesIO(taken.jpeg))).astype(int)
    assert max(image.shape) <= 320
    assert (image[0, 8:, 0] > image[0, :-8, 0]).all() and (image[8:, 0, 1] > image[:-8, 0, 1]).all()
    column, row = np.mean(taken.points_px, axis=0).astype(int)
    assert np.abs(image[row, column] - picture[centre[1], centre[0]]).max() < 8


def test_someone_who_stays_undecided_is_noticed_once_and_has_a_picture(site):
    site.visit(1, seconds=3), site.visit(9, seconds=3)
    assert site.heard == []
    noticed_at = []

    def frames():
        for frame in site.frames(9, seconds=5, yaw=55, pupils_px=24):
            yield frame
            noticed_at.extend(frame.time_s for one in site.heard if site.album.jpeg(one.track))

    *_, departed = site.watch(frames())
    assert [(one.kind, one.track) for one in site.heard] == [("undecided", departed.track)]
    assert 2 <= noticed_at[0] < 3


def test_a_stranger_is_enrolled_from_their_visit_and_that_is_undone(site):
    visit = site.visit(9)
    said = site.journal.visit(visit.track)
    assert [event.type for event in said] == ["unknown", "departed"]
    with pytest.raises(NameTakenError):
        site.teach(visit, Claim(name="Synthetic 1"))
    taught = site.teach(visit, Claim(name="Gran", consent="asked"))
    gran = site.gallery.person("Gran")
    assert (gran.consent, gran.views) == ("asked", taught.views) and taught.views
    assert {view.kind for view in site.journal.store.views(gran.id)} == {"frame"}
    now = site.journal.read(filters=Filters(people=["Gran"]))
    assert [(e.type, e.seq, e.corrected) for e in now] == [
        ("identified", said[0].seq, True),
        ("departed", said[1].seq, True),
    ]
    assert site.visit(9, yaw=-5).person.name == "Gran"

    site.teacher.undo(visit.track)
    assert site.journal.visit(visit.track) == said and len(site.gallery.people()) == 3
    assert site.visit(9).person is None and site.album.jpeg(visit.track)
    told = [
        (one.kind, one.person and one.person.name, one.was and one.was.name) for one in site.heard
    ]
    assert told == [("corrected", "Gran", None), ("uncorrected", None, "Gran")]
    with pytest.raises(NoVisitError):
        site.teacher.undo(visit.track)


def test_a_wrong_tap_is_warned_of_and_can_be_undone(site):
    resident, stranger = site.visit(1), site.visit(9)
    one, two = (site.gallery.person(f"Synthetic {number}") for number in (1, 2))
    for visit, claim, words in [
        (resident, Claim(id=None), "very like Synthetic 1"),
        (resident, Claim(id=two.id), "very like Synthetic 1"),
        (resident, Claim(name="New"), "very like Synthetic 1"),
        (stranger, Claim(id=two.id), "unlike Synthetic 2"),
    ]:
        with pytest.raises(ContradictedError, match=words):
            site.teach(visit, claim)
    assert site.gallery.people()[:2] == [one, two] and not site.heard

    site.teach(resident, STRANGER)
    assert [(e.type, e.person) for e in site.journal.visit(resident.track)] == [
        ("unknown", None),
        ("departed", None),
    ]
    assert site.visit(1).person is None
    assert site.teach(resident, Claim(id=one.id, confirm=True)).views  # replaces the first
    assert site.journal.store.lookalikes() == [] and site.visit(1).person.id == one.id
    site.teacher.undo(resident.track)
    assert site.journal.visit(resident.track)[-1] == resident
    assert site.gallery.person(one.id).views == 1
    assert site.teach(resident, Claim(id=one.id)).views  # nothing speaks against this one


def test_a_correction_holds_for_the_rest_of_the_visit(site):
    def frames():
        yield from site.frames(1)
        site.teach(site.journal.read()[0], STRANGER)

    identified, departed = site.watch(frames())
    assert identified.person and (departed.person, departed.corrected) == (None, True)
    site.teacher.undo(departed.track)
    assert site.journal.visit(departed.track)[-1].person == identified.person


def test_a_name_taught_during_a_visit_goes_when_that_is_undone(site):
    def frames():
        for frame in site.frames(9, seconds=7):
            if frame.time_s == 2:
                site.teach(site.journal.read()[0], Claim(name="Gran"))
                site.gallery.recognizer()
            yield frame

    events = site.watch(frames())
    assert [event.person and event.person.name for event in events] == [None, "Gran", "Gran"]
    site.teacher.undo(events[0].track)
    now = site.journal.visit(events[0].track)
    assert [(e.type, e.person) for e in now] == [("unknown", None)] * 2 + [("departed", None)]
    assert site.album.jpeg(events[0].track)


def test_a_wrong_tap_that_is_undone_during_the_visit_leaves_no_wrong_name(site):
    def frames():
        for frame in site.frames(9, seconds=9):
            if frame.time_s == 2:
                claim = Claim(id=site.gallery.person("Synthetic 2").id, confirm=True)
                site.teach(site.journal.read()[0], claim)
            if frame.time_s == 7:
                site.teacher.undo(site.journal.read()[0].track)
            site.gallery.recognizer()
            yield frame

    assert [event.type for event in site.watch(frames())] == ["unknown", "identified", "departed"]
    assert [event.person for event in site.journal.read()] == [None] * 3


def test_forgetting_reaches_corrected_visits_either_way(site):
    taught, denied = site.visit(9), site.visit(1)
    site.teach(taught, Claim(name="Gran"))
    site.teach(denied, STRANGER)
    site.gallery.forget("Gran"), site.gallery.forget("Synthetic 1")
    site.teacher.undo(denied.track)
    assert {event.type for event in site.journal.read()} == {"redacted"}
    assert [site.album.jpeg(visit.track) for visit in (taught, denied)] == [None, None]
    for table in ("corrections", "originals"):
        assert site.journal.database.rows(f"SELECT * FROM {table}") == []


def test_a_restored_correction_can_still_be_undone(site, enrolled, tmp_path):
    visit = site.visit(9)
    site.teach(visit, Claim(name="Gran"))
    backups.back_up(enrolled, tmp_path / "backup.zip")
    restore(tmp_path / "new", tmp_path / "backup.zip")
    with Gallery(tmp_path / "new", site.gallery.options) as gallery, Journal(gallery) as journal:
        restored = Site(gallery, journal)
        with pytest.raises(CanthusError, match="no longer held"):
            restored.teacher.teach(gallery, visit.track, Claim(name="Other"))
        restored.teacher.undo(visit.track)
        assert journal.visit(visit.track)[-1] == visit and len(gallery.people()) == 3


@pytest.mark.parametrize("site", ["enrolled"], indirect=True)
def test_visits_pictures_and_corrections_follow_a_merge(site):
    named, taught = site.visit(1), site.visit(9)
    site.teach(taught, Claim(name="Gran"))
    site.gallery.merge("Gran", into="Synthetic 1")
    heir = site.gallery.merge("Synthetic 1", into="Synthetic 2")
    late = site.journal.append([named.model_copy(update={"track": "under way"})])
    assert late[0].person.id == heir.id
    assert len(site.journal.read(filters=Filters(people=[heir.id]))) == site.journal.count() == 5
    assert site.album.jpeg(named.track) and album.Album(site.journal).jpeg(taught.track)
    site.teacher.undo(taught.track)
    assert site.gallery.person(heir.id).views == 2
    assert album.Album(site.journal).jpeg(taught.track) is None  # a stranger's again
    site.gallery.forget(heir.id)
    assert site.album.jpeg(named.track) is None
