"""Template rows by pose, and what is allowed for, on made-up vectors."""

from dataclasses import replace

import numpy as np
import pytest

from canthus.gallery import parameters
from canthus.models.face.condition import Condition
from canthus.models.face.sides import sides_of
from canthus.models.scoring.decision import Calibration
from canthus.models.scoring.evidence import Evidence
from canthus.models.scoring.look import Look, Origin
from canthus.models.scoring.population import fit_population
from canthus.models.scoring.scorer import TemplateTable, template_of
from canthus.models.scoring.whitening import unit

pytestmark = pytest.mark.quick

AXES = np.eye(8, dtype="f4")


def look(vector, yaw_deg=0, **more):
    return Look({"appearance": vector}, more.pop("detail_px", 60), yaw_deg, abs(yaw_deg), **more)


def measured(probe, *people, population=None):
    table = TemplateTable([template_of(Evidence(looks)) for looks in people], population)
    return table.measure(Evidence([probe]).summary())


@pytest.mark.parametrize("seed", range(5))
def test_rows_of_one_yaw_to_either_side_give_the_cosine_with_their_mean(seed):
    probe, left, right, other = unit(np.random.default_rng(seed).normal(size=(4, 300))).astype("f4")
    found = measured(look(probe), [look(left, -40), look(right, 40)], [look(other)])
    expected = [probe @ unit(left + right), probe @ other]
    assert found.similarities["appearance"] == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize(
    ("pose", "nearest"),
    [({}, 0), ({"yaw_deg": -75}, 1), ({"yaw_deg": 75}, 1), ({"condition": Condition(35)}, 2)],
)
def test_the_row_nearest_the_probe_s_pose_weighs_most(pose, nearest):
    person = [look(AXES[0]), look(AXES[1], 75), look(AXES[2], condition=Condition(35))]
    cosines = [measured(look(axis, **pose), person).similarities["appearance"][0] for axis in AXES]
    assert np.argmax(cosines) == nearest and cosines[nearest] > 0.8


def test_only_a_template_that_may_be_from_a_camera_has_an_allowance_for_it():
    kinds = [{}, {"origin": Origin.SCAN, "detail_px": 25}, {"origin": Origin.FRAME}]
    kinds += [{"detail_px": 25}]
    found = measured(look(AXES[0]), *([look(AXES[1], **kind)] for kind in kinds))
    allowance = Calibration.from_arrays(parameters.load("calibration_rgd")).score(found).allowance
    assert list(allowance[:2]) == [0, 0] and all(allowance[2:] > 2)


def test_a_covered_template_has_that_allowance_only_against_a_covered_face():
    masked = [look(AXES[1], condition=Condition(covered=1))]
    probes = look(AXES[0]), look(AXES[0], condition=Condition(covered=1))
    assert [measured(probe, masked).enrolled.from_camera[0] for probe in probes] == [0, 1]


def test_a_cut_is_allowed_for_only_when_both_faces_are_cut():
    people = [[look(AXES[1], condition=Condition(cut=cut))] for cut in (0, 1)]
    calibration = Calibration.from_arrays(parameters.load("calibration_rgd"))
    whole, tight = (
        calibration.score(measured(look(AXES[0], condition=Condition(cut=cut)), *people)).allowance
        for cut in (0, 1)
    )
    assert [*whole, tight[0]] == [0, 0, 0] and tight[1] > 2


def test_faces_overlap_only_near_one_thin_part_of_the_population():
    components = np.array([0] * 16 + [1, 1, 2, 2, 3])
    population = fit_population({"appearance": AXES[components]}, components)
    assert list(population.is_thin) == [False, True, True], "nobody is a component alone"
    people = [[look(unit(AXES[n] + AXES[7]))] for n in range(3)]
    overlaps = [measured(look(AXES[n]), *people, population=population).overlap for n in range(3)]
    assert np.array(overlaps) == pytest.approx(np.diag([0, 1, 1]), abs=1e-3)


def test_a_likely_overlap_costs_as_much_as_a_certain_one():
    components = np.array([0] * 16 + [1, 1])
    population = fit_population({"appearance": AXES[components]}, components)
    people = [[look(unit(share * AXES[1] + AXES[0]))] for share in (9, 1, 0.9)]
    overlaps = measured(look(AXES[1]), *people, population=population).overlap
    assert list(overlaps[:2]) == [1, 1] and 0.1 < overlaps[2] < 0.6


def test_one_clear_look_outweighs_covered_ones_and_many_lift_the_doubt():
    looks = [look(AXES[0], condition=Condition(covered=1))] * 2 + [look(AXES[1])] * 10
    assert Evidence(looks[:3]).summary().channels["appearance"][1] > 0.9
    assert [Evidence(looks[:count]).weakness(60) for count in (3, 12)] == ["covered", None]


def test_a_large_look_whose_points_missed_the_face_leaves_small_profiles_as_they_were():
    evidence = Evidence([look(AXES[0], 70, detail_px=18)] * 4)
    before = evidence.summary()
    evidence.add(look(AXES[1], condition=Condition(covered=0.4, tilted=0.55)))
    after = evidence.summary()
    assert after.looks == 5 and after.channels["appearance"][0] > 0.99
    assert after.traits.turn == pytest.approx(before.traits.turn, rel=0.1)


def test_a_look_crosses_the_bus_whole():
    sent = look(AXES[0], -30, condition=Condition(12.5, 0.25, 0.5, 0.75, 0.3))
    assert replace(Look.from_arrays(sent.arrays()), channels={}) == replace(sent, channels={})


@pytest.mark.parametrize(
    ("pose", "sides"),
    [((5, 0), ("front",)), ((-40, 0), ("left",)), ((75, 25), ("right_profile", "above"))],
)
def test_sides(pose, sides):
    assert sides_of(*pose) == sides
