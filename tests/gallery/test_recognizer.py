"""Look-alikes, rebuilding and enrolment's slips, on synthetic people."""

import threading

import numpy as np
import pytest
from camera_support import wait_until

from canthus.gallery import Gallery
from canthus.gallery.describe import channels
from canthus.gallery.describe.describer import Describer
from canthus.gallery.describe.templates import TemplateMaker
from canthus.gallery.match import ray_scoring
from canthus.gallery.match.recognizer import Recognizer
from canthus.gallery.media.photos import read_photo
from canthus.models.face.frames import Still
from canthus.models.options import EmbeddingName, MatcherName, Options, SvmName
from canthus.models.scoring.evidence import Evidence

RGD = Options(MatcherName.RGD)


@pytest.fixture
def gallery(enrolled):
    with Gallery(enrolled, RGD) as gallery:
        yield gallery


def evidence_of(recognizer, photo):
    frame, describer = Still.from_rgb(read_photo(photo)), recognizer.describer
    return Evidence([describer.look(describer.observe(frame, describer.faces(frame)[0]))])


def said(recognizer, photo):
    """A name, a reason, or None for a stranger."""
    (face,) = recognizer.identify(read_photo(photo))
    return face.person.name if face.person else face.reason


def test_a_lookalike_vetoes_its_own_person_and_nobody_else(gallery, cast):
    recognizer, one = gallery.recognizer(), gallery.person("Synthetic 1")
    for number in (1, 2):
        photo = cast.photo(number, 10)
        assert said(recognizer, photo) == cast.name(number)
        recognizer.add_lookalike(one.id, evidence_of(recognizer, photo))
    assert said(recognizer, cast.photo(1, 10)) != "Synthetic 1"
    assert said(recognizer, cast.photo(2, 10)) == "Synthetic 2"


def test_enrolling_someone_retires_the_lookalikes_that_are_them(gallery, cast):
    recognizer, one = gallery.recognizer(), gallery.person("Synthetic 1")
    for number in (9, 5, 1):
        recognizer.add_lookalike(one.id, evidence_of(recognizer, cast.photo(number, 10)))
    _, *others = (lookalike.id for lookalike in gallery.store.lookalikes())
    gallery.enroll("Synthetic 9", cast.photo(9))
    gallery.enroll("Synthetic 1", cast.photo(1, -10))
    assert [lookalike.id for lookalike in gallery.store.lookalikes()] == others
    assert said(recognizer, cast.photo(9, 10)) == "Synthetic 9"


def test_a_lookalike_outlasts_a_change_of_matcher(gallery, cast, weights):
    recognizer, photo = gallery.recognizer(), cast.photo(1, 10)
    with Gallery(gallery, Options(MatcherName.FUSED)) as fused:
        assert said(fused.recognizer(), photo) == "Synthetic 1"
        recognizer.add_lookalike(gallery.person("Synthetic 1").id, evidence_of(recognizer, photo))
        assert said(fused.recognizer(), photo) != "Synthetic 1"


def test_a_scan_without_colour_changes_no_threshold(gallery, cast):
    def allowance():
        (face,) = gallery.identify(cast.photo(1, 10))
        return face.candidates[0].evidence["gallery"]

    before = allowance()
    assert gallery.enroll("Synthetic 1", cast.scan(1, ".stl"))[0].status == "added"
    assert allowance() == pytest.approx(before, abs=0.05)


def test_changing_one_channel_rebuilds_that_one_alone(gallery, cast, weights, monkeypatch):
    fused = Options(MatcherName.FUSED)
    Recognizer(gallery.store, Describer.load(fused), fused)
    monkeypatch.setattr(channels.Appearance, "fingerprint", lambda _: b"fitted again")
    with monkeypatch.context() as patch:
        patch.setattr(channels.NetworkChannel, "read", None)
        patch.setattr(TemplateMaker, "svm", None)
        recognizer = Recognizer(gallery.store, Describer.load(fused), fused)
    assert len(gallery.store.template_owners(recognizer.describer.template_keys["appearance"])) == 3
    assert said(recognizer, cast.photo(2, 10)) == "Synthetic 2"


def test_while_someone_is_rebuilt_others_are_named_and_nobody_is_a_stranger(
    gallery, cast, monkeypatch
):
    one, rebuild, go = gallery.person("Synthetic 1"), TemplateMaker.rebuild, threading.Event()
    gallery.store.database.rows("DELETE FROM templates WHERE person = ?", one.id)
    monkeypatch.setattr(TemplateMaker, "rebuild", lambda *work: go.wait(60) and rebuild(*work))
    recognizer = Recognizer(gallery.store, Describer.load(RGD), RGD, background=True)
    photos, revision = [cast.photo(number, 5) for number in (1, 2, 9)], recognizer.revision
    meanwhile = [said(recognizer, photo) for photo in photos]
    go.set()
    assert meanwhile == ["not_comparable", "Synthetic 2", "not_comparable"]
    wait_until(lambda: recognizer.refresh() or recognizer.revision != revision)
    assert [said(recognizer, photo) for photo in photos] == ["Synthetic 1", "Synthetic 2", None]


@pytest.mark.parametrize("choice", [{"svm": SvmName.PAIRWISE}, {"embedding": EmbeddingName.LLE}])
def test_one_person_too_many_for_an_embedding_stops_nothing(
    gallery, cast, monkeypatch, caplog, choice
):
    monkeypatch.setattr(ray_scoring, "SMALL_GALLERY", 3)
    options = Options(MatcherName.RGD, **choice)
    running = Recognizer(gallery.store, Describer.load(RGD), options)
    gallery.enroll("Synthetic 9", cast.photo(9))
    for recognizer in (running, Recognizer(gallery.store, running.describer, options)):
        assert said(recognizer, cast.photo(9, 10)) == "Synthetic 9"
    assert "is for up to 3 people" in caplog.text


def test_a_refused_photo_given_twice_is_refused_twice(gallery, cast):
    verdicts = gallery.enroll("Synthetic 1", *[cast.photo(9)] * 2, *[cast.photo(1, 10)] * 2)
    assert [verdict.status for verdict in verdicts] == ["refused", "refused", "added", "repeat"]


def test_a_face_in_the_last_of_thirty_seconds_at_a_camera_is_enrolled(gallery, cast):
    face = read_photo(cast.photo(9))
    wall = np.full((64, 64, 3), 128, np.uint8)
    frames = (Still.from_rgb(face if n > 116 else wall, 5 + n / 4) for n in range(120))
    assert [verdict.status for verdict in gallery.enroll("Late", frames)] == ["added"]
