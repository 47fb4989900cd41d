"""The whole pipeline on people who do not exist: scans in, a film through it, events out."""

import os
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

from canthus.app import output
from canthus.app.synthetic.film import film, one_by_one
from canthus.app.synthetic.heads import head
from canthus.gallery import Gallery
from canthus.models.errors import CanthusError
from canthus.models.options import MatcherName, Options
from canthus.stream import replay
from canthus.stream.capture.encoding import check_video_path

RESIDENTS = {"Synthetic 1": 1, "Synthetic 2": 2, "Synthetic 3": 3}
STRANGER = 9
OPTIONS = Options(MatcherName.RGD)
VIDEO_NAME = "canthus-demo.mp4"


def show(out: Path | None, http: str | None, gallery: Path | None) -> None:
    if not http:
        check_video_path(out := out or _default_video())
    output.note("The people in this demo are synthetic. The first run also compiles some code.")
    with tempfile.TemporaryDirectory(prefix="canthus-demo-") as scratch:
        gallery = gallery or Path(scratch, "gallery")
        _enrol(gallery, Path(scratch))
        output.note("Filming the three of them, and a stranger who comes in third")
        people = [(name, head(seed), True) for name, seed in RESIDENTS.items()]
        people.insert(2, ("stranger", head(STRANGER), False))
        video = film(Path(scratch, "hall.mp4"), one_by_one(people, seconds=2.5))
        if http:
            _serve(gallery, video, http)
        elif out:
            _replay(gallery, video, out)
    _say_what_next()


def _enrol(folder: Path, scratch: Path) -> None:
    with Gallery(folder, OPTIONS) as gallery:
        for name, seed in RESIDENTS.items():
            scan = head(seed).write(scratch / f"synthetic-{seed}.obj")
            (verdict,) = gallery.enroll(name, scan)
            if verdict.status == "refused":
                raise CanthusError(verdict.message)
            output.note(f"Enrolled {name} from a textured 3D scan")


def _replay(gallery: Path, video: Path, out: Path) -> None:
    output.note("Watching the film with --matcher rgd")
    with replay(video, gallery, OPTIONS, jobs=1, annotate=out) as events:
        for event in events:
            output.event(event)
    output.note(f"The film, with boxes, rays and names: {out}")


def _serve(gallery: Path, video: Path, http: str) -> None:
    from canthus.app.serving import serve
    from canthus.app.settings import Settings
    from canthus.stream.capture.cameras import Camera

    output.note("Playing the film over and over as a camera. Ctrl-C stops it.")
    camera = Camera(name="hall", address=str(video))
    serve(Settings(gallery=gallery, matcher=OPTIONS.matcher, cameras=[camera], http=http), typed=1)


def _default_video() -> Path:
    if os.access(".", os.W_OK):
        return Path(VIDEO_NAME)
    return Path(tempfile.mkdtemp(prefix="canthus-"), VIDEO_NAME)


def _say_what_next() -> None:
    canthus = sys.argv[0]
    if Path(canthus).name != "canthus" or shutil.which("canthus") == canthus:
        canthus = "canthus"
    output.note("")
    output.note("Now with your own photos, recording and camera:")
    for arguments in (
        """enroll "Your Name" photo1.jpg photo2.jpg""",
        "replay video.mp4",
        "run rtsp://camera.example/stream --http 127.0.0.1:8080",
    ):
        output.note(f"  {shlex.quote(canthus)} {arguments}")
