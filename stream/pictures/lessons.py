"""What a visit's snapshots would teach the gallery, and what speaks against a claim about them."""

import hashlib
import math
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from canthus.gallery import Gallery
from canthus.gallery.describe.describer import Describer
from canthus.gallery.enrol.linking import SAME_PERSON_SCORE
from canthus.gallery.enrol.views import SMALLEST_PUPILS_PX, Offer, cropped_view, offered_view
from canthus.gallery.match.verdict import verdict
from canthus.gallery.media.photos import read_photo
from canthus.gallery.records import Person, Upload
from canthus.models.errors import InputError
from canthus.models.face.frames import Still
from canthus.models.face.pose import Face
from canthus.models.scoring.decision import Outcome
from canthus.models.scoring.evidence import Evidence
from canthus.stream.pictures.snapshots import Snapshot

STRONG_MARGIN = 1.5
"""In standard deviations past the threshold. A wrong name seldom clears it by much, since the
scores of strangers thin out quickly. So correcting a narrow one needs no second word."""


def offer_of(gallery: Gallery, snapshots: Sequence[Snapshot]) -> Offer:
    """The views that are fit to enrol, which may be none."""
    maker, views = gallery.template_maker(), []
    digest = hashlib.sha256(b"".join(snapshot.jpeg for snapshot in snapshots)).hexdigest()
    for frame, face in map(_opened, snapshots):
        if face.pupils_px >= SMALLEST_PUPILS_PX:
            with suppress(InputError):
                view = cropped_view(frame, face, digest, "frame")
                views.append(offered_view("the visit", view, maker))
    return Offer(digest, views, is_vouched=True)


def objections(
    gallery: Gallery, snapshots: Sequence[Snapshot], claimed: Person | None, ignored_id: str | None
) -> list[str]:
    """Strong evidence that the face is not `claimed`, or with None, that it is no stranger's.

    A likeness to the person with `ignored_id` does not count.
    """
    if not snapshots:
        return []
    recognizer, faces = gallery.recognizer(), [*map(_opened, snapshots)]
    comparison = recognizer.compare(
        _evidence(recognizer.describer, faces), {}, faces[0][1].pupils_px
    )
    said, standing = verdict(comparison, final=True), comparison.standing
    if said.outcome is Outcome.NAMED and said.best:
        like = said.best.person
        is_other = like.id not in (ignored_id, claimed and claimed.id)
        if is_other and standing.best >= standing.threshold + STRONG_MARGIN:
            harm = "who may then be given the wrong name" if claimed else "who may then go unnamed"
            return [f"this face is very like {like.name}, {harm}"]
    if claimed and claimed.views and said.outcome is Outcome.STRANGER:
        theirs = (one.evidence for one in comparison.candidates if one.person.id == claimed.id)
        score = next((its["score"] - its["gallery"] for its in theirs), -math.inf)
        if score < SAME_PERSON_SCORE:
            return [f"this face is unlike {claimed.name}, whose name a stranger may then get"]
    return []


def add_lookalike(gallery: Gallery, snapshots: Sequence[Snapshot], person_id: str) -> str:
    """Keep this face from that person's name. Returns the look-alike's id."""
    recognizer = gallery.recognizer()
    evidence = _evidence(recognizer.describer, [*map(_opened, snapshots)])
    return recognizer.add_lookalike(person_id, evidence).id


def _evidence(describer: Describer, faces: Sequence[tuple[Still, Face]]) -> Evidence:
    return Evidence(describer.look(describer.observe(frame, face)) for frame, face in faces)


def _opened(snapshot: Snapshot) -> tuple[Still, Face]:
    picture = read_photo(Upload("the visit's picture", snapshot.jpeg))
    return Still.from_rgb(picture), Face(np.array(snapshot.points_px))
