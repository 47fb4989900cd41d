"""Enrolment refuses a scan of someone else, and says when it could not tell."""

import numpy as np
import pytest
from scan_support import write_scan

from canthus.gallery import Gallery
from canthus.models.errors import Reason

UNCHECKED = "could not be compared"


@pytest.fixture
def gallery(enrolled):
    with Gallery(enrolled) as gallery:
        yield gallery


def test_james_does_not_take_another_face(shared, gallery):
    scans = shared / "data/scans"
    other = scans / "meshmonk-demoface/DemoFace_10K.obj"
    together = gallery.enroll("James", other, scans / "menpo-james/james.obj")
    assert [verdict.reason for verdict in together] == [Reason.SOMEONE_ELSE, None]
    assert [verdict.reason for verdict in gallery.enroll("James", other)] == [Reason.SOMEONE_ELSE]
    assert gallery.person("James").scans == 1
    assert gallery.identify(other)[0].person is None


def test_a_shape_and_a_picture_are_added_with_a_word_of_doubt(kit, cast, gallery, tmp_path):
    head = kit.head(1)
    first = write_scan(head, tmp_path / "first.ply")
    smiling = kit.pulling(head, "smile", np.random.default_rng(0))
    second = write_scan(smiling, tmp_path / "second.ply")
    verdicts = [
        *gallery.enroll(cast.name(1), first),
        *gallery.enroll("Ann", first),
        *gallery.enroll("Ann", second),
        *gallery.enroll("Ann", cast.photo(9)),
    ]
    assert {verdict.status for verdict in verdicts} == {"added"}
    assert [UNCHECKED in verdict.message for verdict in verdicts] == [True, False, False, True]
