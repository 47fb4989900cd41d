"""Scans of one person on other days, scans of someone else, and scans that cannot be compared."""

from dataclasses import replace

import numpy as np
import pytest
from scan_support import aligned, enrol_surface, write_scan

from canthus.app.synthetic.rescans import rescan
from canthus.gallery import Gallery
from canthus.gallery.describe.scan_probes import FoundSurface
from canthus.gallery.describe.scans import face_model, read_scan
from canthus.gallery.match.same_shape import of_one_person
from canthus.gallery.match.scan_recognizer import ScanRecognizer
from canthus.models.errors import Reason
from canthus.models.options import Options
from canthus.models.shape.depth_maps import smoothed
from canthus.models.shape.scan_alignment import faces_in_mm


def later(kit, number, expression, pitch_deg=0):
    rng = np.random.default_rng(number)
    scan = rescan(kit, kit.head(number), expression, (0, pitch_deg), rng)
    return faces_in_mm(face_model(), scan)[0].surface


def half(surface, side):
    shown = side * (np.arange(256) - 128) > 0
    return replace(surface, depth_mm=np.where(shown, surface.depth_mm, np.nan))


def told(store, surface):
    sighting = ScanRecognizer(store, Options()).sight(FoundSurface(surface))
    return sighting.person.name if sighting.person else sighting.reason or "stranger"


@pytest.mark.parametrize(("expression", "pitch_deg"), [("rest", 30), ("rest", -30), ("laugh", 0)])
def test_a_resident_on_another_day_is_never_a_stranger(kit, crowd, expression, pitch_deg):
    answers = [told(crowd.store, later(kit, n, expression, pitch_deg)) for n in range(6)]
    assert all(answer in (f"head {n}", Reason.WEAK_EVIDENCE) for n, answer in enumerate(answers))
    assert expression == "laugh" or answers.count(Reason.WEAK_EVIDENCE) <= 1


def test_what_a_scanner_adds_to_every_face_names_no_stranger(kit, tmp_path):
    pattern = smoothed(np.random.default_rng(0).standard_normal((256, 256)), 4)

    def faulty(number):
        surface = aligned(kit, number)
        return replace(surface, depth_mm=surface.depth_mm + 1.5 * pattern / pattern.std())

    with Gallery(tmp_path) as gallery:
        for number in range(10):
            enrol_surface(gallery.store, f"head {number}", faulty(number))
        answers = {told(gallery.store, faulty(number)) for number in range(200, 215)}
    assert all(answer == "stranger" or isinstance(answer, Reason) for answer in answers)


def test_scans_are_sorted_into_one_persons_and_someone_elses(kit):
    own, smiling, other = aligned(kit, 1), later(kit, 1, "smile"), aligned(kit, 2)
    assert of_one_person([own], {"a": other, "b": smiling}) == {"a": False, "b": True}
    assert of_one_person([], dict(enumerate([other, own, smiling]))) == {0: False, 1: True, 2: True}
    assert of_one_person([], {"a": own, "b": other}) == {"a": None, "b": False}
    assert of_one_person([], {"a": own}) == {"a": None}


def test_one_half_of_a_face_joins_the_other_only_through_a_whole(kit):
    whole = aligned(kit, 1)
    left, right = half(whole, -1), half(whole, 1)
    assert of_one_person([left], {"right": right}) == {"right": None}
    assert of_one_person([left], {"right": right, "whole": whole}) == {"right": True, "whole": True}


def test_real_scans_are_of_one_person_only_if_they_are(shared):
    james, fine, coarse = (
        read_scan(shared / "data/scans" / file)
        for file in (
            "menpo-james/james.obj",
            "meshmonk-demoface/DemoFace_10K.obj",
            "meshmonk-demoface/DemoFace_1K.obj",
        )
    )
    assert of_one_person([fine], {"james": james, "own": coarse}) == {"james": False, "own": True}


def test_the_other_half_of_an_enrolled_face_is_no_stranger(kit, crowd):
    whole = aligned(kit, 300)
    enrol_surface(crowd.store, "left half", half(whole, -1))
    assert told(crowd.store, half(whole, 1)) == Reason.NOT_COMPARABLE


def test_a_bare_scan_is_no_stranger_to_people_known_from_photos(kit, enrolled, tmp_path):
    with Gallery(enrolled) as gallery:
        enrol_surface(gallery.store, "head 1", aligned(kit, 1))
        (sighting,) = gallery.identify(write_scan(kit.head(300), tmp_path / "scan.ply"))
        assert (sighting.person, sighting.reason) == (None, Reason.NOT_COMPARABLE)
        assert told(gallery.store, aligned(kit, 1)) == "head 1"
