"""Whether scans are of one person, for enrolment and for following a face in depth frames."""

from collections.abc import Mapping, Sequence

from canthus.gallery.describe.scans import describe_surface, shape_model
from canthus.models.scan_matching import ScanTemplate, shape_score
from canthus.models.shape.surface import Surface

SAME_SHAPE_SCORE = 2.3
"""One stranger in a hundred scores more, and a person's own laugh seldom scores less."""


def is_same_shape(first: ScanTemplate, second: ScanTemplate) -> bool | None:
    """None if the two show too little of the same part of the face to tell."""
    score = shape_score(shape_model(), first, second)
    return None if score is None else score >= SAME_SHAPE_SCORE


def of_one_person[Key](
    stored: Sequence[Surface], offered: Mapping[Key, Surface]
) -> dict[Key, bool | None]:
    """For each offered scan: True if it is of the same person as the others, False if it is of
    someone else, and None if there is no other scan that it can be compared with.

    The person's scans grow from the stored ones, or else from the offered one that is like most
    others, the first of equals. So a wide laugh can join through a smile.
    """
    if not offered or len(stored) + len(offered) == 1:
        return dict.fromkeys(offered)
    waiting = {key: describe_surface(surface) for key, surface in offered.items()}
    joined = [describe_surface(surface) for surface in stored]
    answers: dict[Key, bool | None] = dict.fromkeys(offered)
    if not joined:
        allies = {
            key: sum(
                bool(is_same_shape(one, other)) for other in waiting.values() if other is not one
            )
            for key, one in waiting.items()
        }
        first = max(allies, key=allies.__getitem__)
        joined, answers[first] = [waiting.pop(first)], True if allies[first] else None
    while joined:
        member = joined.pop()
        for key in list(waiting):
            if (same := is_same_shape(member, waiting[key])) is not None:
                answers[key] = same
            if same:
                joined.append(waiting.pop(key))
    return answers
