"""What teaching gains: a scene's later visits, before and after each person's first is taught.

Everyone is enrolled from one frontal photo, which PHOTO picks out of their folder. FITS is what
`python -m canthus.app.fitting` wrote: parameters fitted on the odd people score the even ones, and
the other way round. Strangers' visits all count, wherever they fall.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from gallery_rig import report
from teaching_support import Site

from canthus.gallery import Gallery
from canthus.gallery.media.video import Recording
from canthus.stream.journal.journal import Journal
from canthus.stream.teaching import Claim

SCORED_ON = {"odd": "even", "even": "odd"}


def watch(site):
    with Recording(arguments.scene / "scene.mp4") as video:
        return [event.model_dump(mode="json") for event in site.watch(video.frames())]


def one_fold(scored):
    sys.path.insert(0, str(arguments.shared / "bench"))
    from score import fold_of, score, visit_of

    visits = json.loads((arguments.scene / "truth.json").read_text())["visits"]
    firsts = {v["person"]: at for at, v in reversed([*enumerate(visits)]) if v["enrolled"]}
    later = {"visits": [v for at, v in enumerate(visits) if at not in firsts.values()]}

    def alerts(site, events):
        """Visits that were told of while they were in view, and how."""
        ends = {e["track"]: e["media_time"] for e in events if e["type"] == "departed"}
        whose = {e["track"]: visit_of(e, visits) for e in events}
        noticed = {whose.get(notice.track) for notice in site.heard}
        called = {
            whose[e["track"]]
            for e in events
            if e["type"] == "unknown" and e["media_time"] < ends[e["track"]]
        }
        counted = {at for at, visit in enumerate(visits) if fold_of(visit) == scored}
        strangers = {at for at in counted if not visits[at]["enrolled"]}
        return {
            "stranger_visits": len(strangers),
            "called_unknown_in_view": len(strangers & called),
            "called_or_noticed_in_view": len(strangers & (called | noticed)),
            "enrolled_visits": len(counted - strangers),
            "enrolled_noticed": len((counted - strangers) & noticed),
        }

    def scored_later(events):
        return score(
            [e for e in events if visit_of(e, visits) not in firsts.values()], later, scored
        )

    with (
        tempfile.TemporaryDirectory() as folder,
        Gallery(folder) as gallery,
        Journal(folder) as journal,
    ):
        for name in firsts:
            gallery.enroll(name, *(arguments.scene / "people" / name).glob(arguments.photo))
        site = Site(gallery, journal)
        before, views, warnings = watch(site), 0, 0
        ends = sorted((e for e in before if e["type"] == "departed"), key=lambda e: e["duration"])
        tracks = {visit_of(event, visits): event["track"] for event in ends}
        report(f"{scored} people, alerts", **alerts(site, before))
        for name, at in firsts.items():
            if at in tracks:
                claim = Claim(id=gallery.person(name).id, confirm=True)
                warnings += len(site.teacher.check(gallery, tracks[at], claim).warnings)
                views += site.teacher.teach(gallery, tracks[at], claim).views
        report(f"{scored} people, one photo", **scored_later(before))
        taught = {"people": len(firsts), "views_added": views, "warnings": warnings}
        report(f"{scored} people, taught", **scored_later(watch(site)), **taught)


parser = argparse.ArgumentParser(description=__doc__)
for name in ("shared", "fits", "scene"):
    parser.add_argument(name, type=Path)
parser.add_argument("--photo", default="*+0+0.jpg")
parser.add_argument("--scored", choices=SCORED_ON, help="One fold, with the parameters in use.")
arguments = parser.parse_args()
os.environ["CANTHUS_MODELS"] = str(arguments.shared.resolve() / "models")

if arguments.scored:
    one_fold(arguments.scored)
else:
    for fold, other in SCORED_ON.items():
        fitted = {"CANTHUS_PARAMETERS": str(arguments.fits.resolve() / fold)}
        subprocess.run(
            [sys.executable, *sys.argv, "--scored", other], env=os.environ | fitted, check=True
        )
