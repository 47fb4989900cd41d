"""`canthus bench` takes every measure. How fast anything is, is not asserted."""

from service_support import finished

from canthus.gallery import Gallery


def test_every_measure_gives_its_figures_and_the_gallery_is_only_read(enrolled, cast):
    with Gallery(enrolled) as gallery:
        before = gallery.people()
    run = finished("bench", cast.video(1, 9), "--gallery", enrolled, "--people", 20, "--cameras", 1)
    assert run.status == 0, run.notes
    figures = {figure["name"]: figure["value"] for figure in run.events}
    measures = {figure["measure"] for figure in run.events}
    assert measures == {"speed", "stages", "empty", "start", "cores", "live", "galleries"}
    assert figures["identified"] == figures["20 people: identified"] == 1
    shares = [figure["value"] for figure in run.events if figure["unit"].startswith("% of the CPU")]
    assert 99 < sum(shares) < 101
    with Gallery(enrolled) as gallery:
        assert gallery.people() == before


def test_a_missing_video_gets_one_line(tmp_path):
    run = finished("bench", tmp_path / "gone.mp4", "--only", "speed", "--matcher", "rgd")
    assert run.status == 1 and "gone.mp4" in run.notes[-1] and run.events == []
