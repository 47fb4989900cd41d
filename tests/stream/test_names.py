"""Who is named and who is not, on real faces, under both matchers."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image
from scene_support import (
    HALF_TURNED,
    PROFILE,
    SMILING,
    London,
    after_an_empty_room,
    at_night,
    filmed,
    verdicts,
    watch,
)

from canthus.gallery.describe.describer import Describer
from canthus.gallery.describe.weights import locate
from canthus.gallery.enrol.enrolment import Enroller
from canthus.gallery.match.recognizer import Recognizer
from canthus.gallery.media.video import Recording
from canthus.gallery.store.store import Store
from canthus.models.face.frames import Still
from canthus.models.options import EmbeddingName, EvidenceName, Options, SvmName
from canthus.stream.classifier import Classifier
from canthus.stream.messages import Moment, TellLook

RESIDENTS, STRANGER = ["001", "004", "006"], "012"


@pytest.fixture(scope="module")
def london(shared):
    return London(shared)


@pytest.fixture(scope="module", params=["rgd", "fused"])
def describer(request, shared):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CANTHUS_MODELS", str(shared / "models"))
        return Describer(locate(False) if request.param == "fused" else None)


@pytest.fixture(scope="module")
def gallery_of(describer, london, tmp_path_factory):
    stores = []

    def make(people):
        stores.append(Store(tmp_path_factory.mktemp("gallery")))
        enroller = Enroller(stores[-1], describer)
        for person in people:
            assert enroller.enrol(person, [london.path(person)])[0].status == "added"
        return Recognizer(stores[-1], describer, Options())

    yield make
    for store in stores:
        store.close()


@pytest.fixture(scope="module")
def recognizer(gallery_of):
    return gallery_of(RESIDENTS)


def observed(describer, picture):
    frame = Still.from_rgb(picture[60:340, 200:440])
    return [describer.observe(frame, face) for face in describer.faces(frame, main_only=True)[:1]]


@pytest.mark.parametrize("night", [False, True], ids=["day", "night"])
def test_a_hundred_strangers_pass_three_one_or_no_residents_unnamed(
    describer, recognizer, gallery_of, london, night
):
    rng, seen = np.random.default_rng(0), []
    for person in sorted(set(london.people) - set(RESIDENTS)):
        picture = london.picture((person, SMILING, 320, 200, rng.uniform(20, 45)))
        seen += observed(describer, at_night(picture, rng) if night else picture)
    assert len(seen) > 90
    for gallery in (recognizer, gallery_of(RESIDENTS[:1]), gallery_of([])):
        assert [sighting.person for one in seen if (sighting := gallery.sight(one)).person] == []


def test_one_good_match_among_eleven_poor_ones_names_nobody(describer, recognizer, london):
    stranger, resident = (
        describer.look(observed(describer, london.picture((person, SMILING, 320, 200, 40)))[0])
        for person in (STRANGER, RESIDENTS[0])
    )
    fluke = replace(
        stranger,
        channels={k: 0.55 * v + 0.85 * resident.channels[k] for k, v in stranger.channels.items()},
    )

    def told(looks):
        classifier, events = Classifier(recognizer), []
        for number, look in enumerate(looks):
            moment = Moment(media_time=number / 5, time=None, box=(0, 0, 90, 120))
            request = TellLook(
                track="t", started_s=0, moment=moment, is_real=True, errors={}, look=look.arrays()
            )
            events += classifier.handle("test", request)[1]
        return verdicts(events)

    assert told([fluke, fluke]) == [RESIDENTS[0]]
    assert not any(told([stranger] * 5 + [fluke] + [stranger] * 6))


def test_a_clear_stranger_is_unknown_once(recognizer, london):
    events = watch(
        recognizer, filmed(lambda t: london.picture((STRANGER, SMILING, 200 + 40 * t, 200, 45)), 3)
    )
    assert [event.type for event in events] == ["unknown", "departed"]


@pytest.mark.parametrize("person", RESIDENTS)
def test_a_resident_who_enters_side_on_is_never_unknown(recognizer, london, person):
    def picture_at(t):
        view = PROFILE if t < 2 else HALF_TURNED if t < 2.4 else SMILING
        return london.picture((person, view, 200 + 40 * t, 200, 36))

    assert verdicts(watch(recognizer, filmed(picture_at, 4))) == [person]


def test_two_enrolled_look_alikes_are_warned_of_and_neither_is_named(describer, gallery_of, london):
    recognizer = gallery_of(RESIDENTS)
    (verdict,) = Enroller(recognizer.store, describer).enrol("twin", [london.path("001", SMILING)])
    assert verdict.status == "added" and "looks very like 001" in verdict.message
    both = [london.picture(("001", view, 320, 200, 40)) for view in ("03", SMILING)]
    recognizer.refresh()
    looks = [describer.look(observed(describer, picture)[0]) for picture in both]
    between = replace(
        looks[0],
        channels={k: (v + looks[1].channels[k]) / 1.7 for k, v in looks[0].channels.items()},
    )
    moment = Moment(media_time=0, time=None, box=(0, 0, 90, 120))
    classifier = Classifier(recognizer)
    request = TellLook(
        track="t", started_s=0, moment=moment, is_real=True, errors={}, look=between.arrays()
    )
    events = [
        *classifier.handle("c", request)[1],
        *classifier.handle("c", request)[1],
        *classifier.close_camera("c"),
    ]
    assert [(event.type, event.reason) for event in events] == [("departed", "ambiguous")]


@pytest.mark.parametrize("name", ["bottle-detection.mp4", "car-detection.mp4"])
def test_things_without_a_face_give_no_verdict(recognizer, shared, name):
    with Recording(shared / "data/video/no_faces" / name) as recording:
        assert verdicts(watch(recognizer, recording.frames())) == []


def test_enrolment_refuses_each_unfit_file_with_its_reason(
    describer, gallery_of, london, shared, tmp_path
):
    front = london.picture(("001", "03", 320, 200, 60))
    pictures = {
        None: front,
        "someone_else": london.picture((STRANGER, "03", 320, 200, 60)),
        "several_faces": london.picture(
            ("001", "03", 170, 200, 50), (STRANGER, "03", 470, 200, 50)
        ),
        "too_small": london.picture(("001", "03", 320, 200, 15)),
        "blurred": cv2.GaussianBlur(front, (0, 0), 5),
        "no_face": cv2.imread(str(shared / "bench/room.jpg")),
    }
    paths = [london.path("001", SMILING)]
    for reason, picture in pictures.items():
        paths.append(tmp_path / f"{reason}.png")
        Image.fromarray(picture).save(paths[-1])
    store = gallery_of([]).store
    assert [verdict.reason for verdict in Enroller(store, describer).enrol("A", paths)] == [
        None,
        *pictures,
    ]
    assert store.person("A").views == 2


def test_an_approaching_face_is_named_soon_after_it_is_usable(recognizer, london):
    def pupils_px(t):
        return 8 + 40 * t / 8

    events = watch(
        recognizer, filmed(lambda t: london.picture(("004", SMILING, 320, 200, pupils_px(t))), 8)
    )
    assert verdicts(events) == ["004"]
    assert pupils_px(events[0].media_time) < 24


def test_side_views_get_the_right_name_or_none(describer, recognizer, london):
    sightings = {
        person: recognizer.sight(seen)
        for person in [*RESIDENTS, *london.people[20:50]]
        for seen in observed(describer, london.picture((person, PROFILE, 320, 200, 30)))
    }
    assert len(sightings) >= 15 and set(sightings) & set(RESIDENTS)
    for person, sighting in sightings.items():
        assert sighting.person is None or sighting.person.name == person
        assert sighting.person or sighting.reason or person not in RESIDENTS


def test_someone_who_comes_and_stands_still_is_named_within_a_second_and_once(recognizer, london):
    picture = london.picture(("006", SMILING, 400, 220, 35))
    identified, departed = watch(recognizer, after_an_empty_room(filmed(lambda t: picture, 20)))
    assert identified.person.name == "006" and identified.media_time < 1
    assert departed.duration > 18


def test_two_people_who_cross_keep_their_names(recognizer, london):
    def picture_at(t):
        return london.picture(
            ("001", SMILING, 80 + 120 * t, 200, 30), ("004", SMILING, 560 - 120 * t, 210, 36)
        )

    events = watch(recognizer, filmed(picture_at, 4))
    assert sorted(verdicts(events)) == ["001", "004"]
    left_at = {e.person.name: e.box[0] for e in events if e.type == "departed" and e.person}
    assert left_at["004"] < 150 and left_at["001"] > 400


def test_two_people_whose_tracks_swap_arrive_and_leave_once(recognizer, london):
    def picture_at(t):
        left, right = ("001", "004") if t < 2 else ("004", "001")
        return london.picture((left, SMILING, 180, 200, 40), (right, SMILING, 460, 200, 40))

    events = watch(recognizer, after_an_empty_room(filmed(picture_at, 9)))
    for person, last_side in (("001", 1), ("004", -1)):
        arrival, departure = (event for event in events if event.person.name == person)
        assert (arrival.type, departure.type) == ("identified", "departed")
        assert arrival.track == departure.track and departure.duration > 8
        assert np.sign(departure.box[0] - 280) == last_side


@pytest.mark.parametrize("mirror_x", [480, 310], ids=["far", "near"])
def test_a_passing_mirror_image_neither_ends_nor_repeats_a_visit(recognizer, london, mirror_x):
    def picture_at(t):
        mirror = [("001", "03", mirror_x, 200, 30)] * (3 <= t < 4)
        return london.picture(("001", SMILING, 150, 200, 40), *mirror)

    arrival, departure = watch(recognizer, after_an_empty_room(filmed(picture_at, 14)))
    assert arrival.track == departure.track and departure.duration > 13
    assert departure.person.name == "001" and departure.box[0] < 200


@pytest.mark.parametrize("gap_s", [0, 0.6, 3])
def test_a_stranger_in_the_place_of_a_resident_does_not_inherit_the_name(recognizer, london, gap_s):
    def picture_at(t):
        person = "001" if t < 2 else STRANGER if t >= 2 + gap_s else None
        return london.picture(*([(person, SMILING, 320, 200, 40)] if person else []))

    events = watch(recognizer, after_an_empty_room(filmed(picture_at, 7 + gap_s)))
    assert verdicts(events) == ["001", None]


@pytest.mark.parametrize("svm", SvmName)
@pytest.mark.parametrize("embedding", EmbeddingName)
def test_the_paper_s_vector_alone_ranks_the_enrolment_photos_first(
    describer, recognizer, london, embedding, svm
):
    options = Options(embedding=embedding, svm=svm, evidence=EvidenceName.RAYS)
    alone = Recognizer(recognizer.store, describer, options)
    for person in RESIDENTS:
        (seen,) = observed(describer, london.picture((person, "03", 320, 200, 55)))
        best = alone.sight(seen).candidates[0]
        assert best.person.name == person and "appearance" not in best.evidence
