"""Tells which of the offered views show one person.

The group grows from the stored views, or from the frontal view most like the others, by always
taking in the likest. So a profile joins through a half turn.
"""

from collections.abc import Mapping, Sequence

from canthus.models.arrays import Floats
from canthus.models.scoring.decision import Calibration
from canthus.models.scoring.evidence import Evidence, Summary
from canthus.models.scoring.look import HALF_TURN_DEG, Look
from canthus.models.scoring.scorer import TemplateTable, template_of

SAME_PERSON_SCORE = 2.3
"""A picture that scores less against a person's others is refused. One stranger's in a hundred
scores more."""
_SAMPLE = 20


def scores_of_picture(calibration: Calibration, table: TemplateTable, picture: Summary) -> Floats:
    """Against each template. Two pictures can share a camera only if both may be from one."""
    scores = calibration.score(table.measure(picture))
    return scores.totals - float(picture.traits.from_camera) * scores.allowance


def linked(
    calibration: Calibration, stored: Sequence[Look], offered: Mapping[str, Look]
) -> set[str]:
    """The ids of the offered views that belong. None, if all that there is are profiles."""
    waiting = {id: Evidence([look]).summary() for id, look in offered.items()}
    group, accepted = Evidence(stored), set[str]()
    anchors = [id for id, look in offered.items() if look.turn_deg <= HALF_TURN_DEG]
    if anchors and not stored:
        sample = [template_of(Evidence([look])) for look in list(offered.values())[:_SAMPLE]]
        table = TemplateTable(sample)
        allies = {
            id: (scores_of_picture(calibration, table, waiting[id]) >= SAME_PERSON_SCORE).sum()
            for id in anchors
        }
        accepted.add(first := max(allies, key=allies.__getitem__))
        group.add(offered[first])
    while len(group) and (left := [id for id in waiting if id not in accepted]):
        table = TemplateTable([template_of(group)])
        scores = {id: scores_of_picture(calibration, table, waiting[id])[0] for id in left}
        if scores[best := max(scores, key=scores.__getitem__)] < SAME_PERSON_SCORE:
            break
        accepted.add(best)
        group.add(offered[best])
    return accepted


def shows_two_people(
    calibration: Calibration, looks: Mapping[str, Look], in_time: Sequence[str]
) -> bool:
    """Whether the views of a video, whose ids are `in_time`, show a second face more than once.

    A hand before the mouth is unlike the bare face too. But it passes, and gives poorer views than
    those on either side of it.
    """
    own = linked(calibration, [], looks)
    places = [place for place, id in enumerate(in_time) if id in own]

    def is_passing(id: str) -> bool:
        place = in_time.index(id)
        before, after = [at for at in places if at < place], [at for at in places if at > place]
        beside = [looks[in_time[at]].weight for at in before[-1:] + after[:1]]
        return len(beside) == 2 and looks[id].weight < min(beside)

    others = linked(calibration, [], {id: look for id, look in looks.items() if id not in own})
    return len(others) > 1 and not all(map(is_passing, others))
