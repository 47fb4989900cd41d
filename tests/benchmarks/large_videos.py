"""How replay's cost grows with the frame, and with the faces in it. The people are synthetic."""

import tempfile
from pathlib import Path

from gallery_rig import portrait, report

from canthus.app.benchmark.measures import decoding_s
from canthus.app.synthetic.camera import Light, Pose, Shot
from canthus.app.synthetic.film import Walk, film
from canthus.app.synthetic.heads import head
from canthus.gallery import Gallery
from canthus.stream import replay

SECONDS, PUPILS_PX = 6, 30
CASES = [((1280, 720), 2), ((3840, 2160), 2), ((1920, 1080), 2), ((1920, 1080), 20)]


def walkers(size, count):
    """All at once, on a grid of five by four, and coming closer."""
    for number in range(count):
        x, y = (number % 5 + 0.4) / 5 * size[0], (number // 5 + 0.3) / 4 * size[1]
        far = Shot((x, y), 0.8 * PUPILS_PX, Pose(-10), Light())
        near = Shot((x + 60, y + 20), 1.2 * PUPILS_PX, Pose(10), Light())
        yield Walk(str(number), head(number), 1, SECONDS, far, near)


with tempfile.TemporaryDirectory() as scratch:
    folder = Path(scratch)
    with Gallery(folder / "gallery") as gallery:
        for number in range(20):
            portrait(number).save(folder / f"{number}.jpg")
            gallery.enroll(str(number), folder / f"{number}.jpg")
    for size, count in CASES:
        video = film(folder / f"{size[0]}-{count}.mp4", list(walkers(size, count)), size)
        run = replay(video, folder / "gallery", jobs=1)
        named = {event.person.name for event in run if event.type == "identified"}
        report(
            f"{size[0]}x{size[1]}, {count} faces",
            named=len(named),
            cameras_per_core=round(run.summary.video_s / run.summary.cpu_s, 1),
            decoding_alone=round(run.summary.video_s / decoding_s(video), 1),
            megabits_per_s=round(video.stat().st_size * 8e-6 / run.summary.video_s, 2),
            worker_mb=run.summary.peak_mb["worker 1"],
        )
