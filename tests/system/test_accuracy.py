"""Accuracy may not fall below the committed baseline.

The shipped parameters were fitted on these people, so the counts here only catch a change for the
worse. The published figures come from tests/benchmarks/scenes.py.
"""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from scene_support import score
from service_support import finished

from canthus.gallery import Gallery
from canthus.models.options import MatcherName, Options
from canthus.stream import replay

BASELINE = json.loads(Path(__file__).with_name("accuracy_baseline.json").read_text())


@pytest.fixture(scope="module")
def crossings(shared, tmp_path_factory):
    """A short scene in which people walk across the room in front of each other."""
    scene = tmp_path_factory.mktemp("crossings")
    film = [sys.executable, shared / "bench/make_scene.py", shared / "data/london/plan.json", scene]
    how = ["--crossing", "--visits", "24", "--gap", "1.0", "--size", "1280x720", "--seed", "3"]
    subprocess.run([*film, *how], check=True)
    return scene


@pytest.mark.parametrize("case", BASELINE)
def test_a_scene_is_read_as_well_as_the_baseline(shared, weights, tmp_path, case, request):
    name, matcher = case.split()
    scene = request.getfixturevalue(name) if name == "crossings" else shared / "scenes" / name
    common = ("--gallery", tmp_path, "--matcher", matcher)
    assert finished("enroll", "--from", scene / "people", *common).status == 0
    events = finished("replay", scene / "scene.mp4", "--jobs", 1, *common).events
    found, limits = score(shared, map(json.dumps, events), scene), BASELINE[case]
    worse = [key for key, least in limits["at_least"].items() if found[key] < least]
    worse += [key for key, most in limits["at_most"].items() if found[key] > most]
    assert worse == [], found


@pytest.mark.parametrize("matcher", [MatcherName.RGD, MatcherName.FUSED])
@pytest.mark.parametrize("signer", [f"signer{number}" for number in range(1, 6)])
def test_a_signer_is_named_in_their_other_clips_and_nobody_else_is(
    shared, weights, tmp_path, matcher, signer
):
    clips = sorted(shared.glob("data/video/intel/signer*/*.mkv"))
    own = [clip for clip in clips if clip.parent.name == signer]
    with Gallery(tmp_path / "gallery", Options(matcher)) as gallery:
        assert [verdict.status for verdict in gallery.enroll(signer, own[0])] == ["added"]
    clips.remove(own[0])
    events = replay(clips, tmp_path / "gallery", Options(matcher), jobs=1)
    named = sorted(Path(event.camera).name for event in events if event.type == "identified")
    assert named == [clip.name for clip in own[1:]]
