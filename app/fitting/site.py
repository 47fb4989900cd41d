"""Calibrates on a user's own pictures: for their site, or for an embedder of their own."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from canthus.app.fitting.samples import PUPILS_RANGE_PX
from canthus.app.fitting.trials import Subject, ray_scores, run_trials
from canthus.gallery.matcher import Matcher, Observation
from canthus.gallery.photos import read_photo
from canthus.gallery.recognizer import calibration_key
from canthus.gallery.store import Store
from canthus.gallery.templates import TemplateMaker
from canthus.models.calibration import fit_calibration
from canthus.models.degrade import degrade
from canthus.models.errors import CanthusError
from canthus.models.evidence import RAYS
from canthus.models.frames import Still
from canthus.models.options import EvidenceName

FEWEST_PEOPLE, MOST_PEOPLE, MOST_PHOTOS = 20, 150, 8
COPIES, VISITS = 2, 12


def recalibrate(store: Store, matcher: Matcher, people: Mapping[str, Sequence[Path]]) -> int:
    """Store a calibration in place of the shipped one. Returns how many people it rests on.

    Each person's most frontal photo stands for their enrolment. The others, as they are and as a
    distant camera would show them, stand for visits. Only aggregates are kept.
    """
    rng = np.random.default_rng(0)
    found = (
        _subject(matcher, photos[:MOST_PHOTOS], rng)
        for photos in list(people.values())[:MOST_PEOPLE]
    )
    subjects = [subject for subject in found if subject]
    if len(subjects) < FEWEST_PEOPLE:
        raise CanthusError(
            f"only {len(subjects)} people have two photos with a face in them; "
            f"calibrating takes {FEWEST_PEOPLE} or more"
        )
    scores = ray_scores(TemplateMaker(matcher), subjects)
    trials, _ = run_trials(
        subjects, matcher.look, lambda seen: scores[id(seen.frontal)], VISITS, rng
    )
    calibration = fit_calibration(trials, (*matcher.channel_sizes, RAYS))
    store.put_setting(calibration_key(matcher, EvidenceName.ALL), calibration.arrays())
    return len(subjects)


def _subject(matcher: Matcher, photos: Sequence[Path], rng: np.random.Generator) -> Subject | None:
    groups: list[list[Observation]] = []
    for path in photos:
        frame = Still.from_rgb(read_photo(path))
        for face in matcher.faces(frame, main_only=True)[:1]:
            groups.append([matcher.observe(frame, face)])
            for size in np.exp(rng.uniform(*np.log(PUPILS_RANGE_PX), COPIES)):
                copy, expected = degrade(frame, face, min(size, face.pupils_px), rng)
                if again := matcher.finder.follow(copy, expected):
                    groups[-1].append(matcher.observe(copy, again))
    groups.sort(key=lambda looks: looks[0].face.turn_deg)
    return Subject(groups[0][:1], groups[1:]) if len(groups) > 1 else None
