"""The decision rule, on simulated scores."""

import numpy as np
import pytest

from canthus.gallery import parameters
from canthus.models.scoring.calibration import Trials, fit_calibration
from canthus.models.scoring.decision import (
    Calibration,
    Measures,
    Outcome,
    Standing,
    against_cohort,
    on_another_day,
    small_gallery_penalty,
    spare_penalty,
)
from canthus.models.scoring.evidence import Evidence
from canthus.models.scoring.look import Look, Traits

pytestmark = pytest.mark.quick


@pytest.fixture(params=["fused", "sface", "rgd", "rays"])
def shipped(request):
    return Calibration.from_arrays(parameters.load(f"calibration_{request.param}"))


def test_the_threshold_rises_with_gallery_looks_and_strictness(shipped):
    base = shipped.threshold(0.003, 1, 50)
    assert shipped.threshold(0.003, 1, 1) < base < shipped.threshold(0.003, 1, 10_000)
    assert shipped.threshold(0.01, 1, 50) < base < shipped.threshold(0.003, 100, 50)


@pytest.mark.parametrize(
    ("rate", "looks", "people"), [(0.003, 1, 1), (1e-6, 40, 10_000), (0.5, 3, 7)]
)
def test_confidence_at_the_threshold_is_one_minus_the_rate(shipped, rate, looks, people):
    score = shipped.threshold(rate, looks, people)
    assert shipped.false_alarm(score, looks, people) == pytest.approx(rate, rel=1e-4)


def simulated(rng, count):
    """Poor views make strangers score higher and wider."""
    poor, own = rng.random(count), rng.random(count) < 0.05
    scores = (
        0.1 * poor + 0.08 * np.exp(poor / 2) * rng.standard_normal(count) + own * (0.7 - 0.3 * poor)
    )
    measures = Measures({"appearance": scores}, poor[:, None], Traits(*[0] * 8), np.zeros(count))
    return Trials(measures, own, np.ones(count, int), np.arange(count), np.full(count, -1))


def test_a_fitted_calibration_keeps_its_rate_in_good_and_poor_views():
    rng = np.random.default_rng(0)
    calibration, fresh = (
        fit_calibration(simulated(rng, 40_000), ("appearance",)),
        simulated(rng, 400_000),
    )
    named = calibration.score(fresh.measures).totals > calibration.threshold(0.01, 1, 1)
    for views in (fresh.measures.traits[:, 0] < 0.3, fresh.measures.traits[:, 0] > 0.7):
        assert 0.007 < named[views & ~fresh.own].mean() < 0.012


def test_a_gallery_that_scores_high_all_round_lowers_the_best_and_never_raises_it():
    scores = np.random.default_rng(1).normal(size=50)
    assert against_cohort(scores) == pytest.approx(scores)
    assert against_cohort(0.5 * scores - 2) == pytest.approx(0.5 * scores - 2)
    assert against_cohort(2 * scores + 3).max() < 4


def test_only_small_galleries_are_held_to_a_large_one_s_threshold():
    portrait, frame = small_gallery_penalty(1.5, 1, np.array([0, 1]))
    assert portrait == 1.5 and 0 < frame < 1
    assert 0 < small_gallery_penalty(1.5, 6, 0) < 1
    assert small_gallery_penalty(0.5, 100, 0) == 0


def test_only_a_view_with_much_to_spare_pays_a_share_of_it():
    assert list(spare_penalty(np.array([5, 7.5, 12]), 4.5)) == pytest.approx([0, 0, 1.35])


def test_less_is_counted_on_from_a_profile_or_at_night():
    front, profile = (on_another_day(8, (degrees / 90) ** 2, 0.3) for degrees in (10, 75))
    assert (front, profile) == pytest.approx((7.2, 4.4))
    assert on_another_day(8, 0, 0.7) == pytest.approx(3.6)


def test_a_face_is_no_stranger_while_one_enrolled_person_might_have_scored_so_low():
    assert Standing(2.0, 1.5, 4.3, 3.5, 8, 1.3, shortfall=2).outcome(2) == Outcome.OPEN


@pytest.mark.parametrize(
    ("best", "runner_up", "own_mean", "outcome"),
    [
        (6.0, 2.0, 8, Outcome.NAMED),
        (6.0, 5.5, 8, Outcome.AMBIGUOUS),
        (4.0, 2.0, 8, Outcome.CLOSE),
        (2.0, 1.5, 8, Outcome.STRANGER),
        (2.0, 1.5, 4, Outcome.OPEN),
        (0.5, 0.0, 4, Outcome.OPEN),
    ],
)
def test_outcomes(best, runner_up, own_mean, outcome):
    assert Standing(best, runner_up, 4.3, 3.5, own_mean, 1.3).outcome(2) == outcome


def look(axis, detail_px=40, yaw_deg=0):
    return Look({"appearance": np.eye(2, dtype="f4")[axis]}, detail_px, yaw_deg, abs(yaw_deg))


def test_a_stare_from_one_angle_does_not_drown_a_look_from_another():
    x, y = Evidence([look(0)] * 100 + [look(1, yaw_deg=25)]).summary().channels["appearance"]
    assert 2 < x / y < 4


def test_a_clear_look_outweighs_several_tiny_ones():
    x, y = Evidence([look(0, detail_px=12)] * 4 + [look(1)]).summary().channels["appearance"]
    assert y > x
