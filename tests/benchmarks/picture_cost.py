"""The share of a busy camera's process CPU time that goes on pictures, from decoding to the album.

Each step that handles a picture is timed where it runs. The difference between two whole runs
would not do: on a shared machine they differ by more than pictures cost.
"""

import argparse
import tempfile
import time
from collections import Counter
from pathlib import Path

from gallery_rig import report
from teaching_support import Site

from canthus.gallery import Gallery
from canthus.gallery.media.video import Recording
from canthus.stream import visit
from canthus.stream.camera_visits import Visits
from canthus.stream.followed import Followed
from canthus.stream.journal.journal import Journal
from canthus.stream.pictures import snapshots
from canthus.stream.watcher import Watcher

cpu_s = Counter()


def time_calls(owner, name, step):
    work = getattr(owner, name)

    def timed(*given):
        began_s = time.process_time()
        done = work(*given)
        cpu_s[step] += time.process_time() - began_s
        return done

    setattr(owner, name, timed)


def take_and_pack(*given, take=snapshots.take):
    """Packs each once more, to stand for its part of a request."""
    return snapshots.Snapshot.model_validate_json(take(*given).encode())


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("scene", type=Path)
parser.add_argument("--keeping", default="memory")
arguments = parser.parse_args()

snapshots.take = take_and_pack
time_calls(Watcher, "_snapshot", "taking")
time_calls(Followed, "keep_sight", "taking")
time_calls(visit, "best_of", "choosing")
time_calls(Visits, "_tell_snapshots", "passing on and keeping")

with (
    tempfile.TemporaryDirectory() as folder,
    Gallery(folder) as gallery,
    Journal(folder) as journal,
):
    for person in sorted((arguments.scene / "people").iterdir()):
        gallery.enroll(person.name, person)
    site = Site(gallery, journal, arguments.keeping)
    for end_s in (10, float("inf")):  # the first round only warms up
        cpu_s.clear()
        began_s = time.process_time()
        with Recording(arguments.scene / "scene.mp4") as video:
            tracks = {event.track for event in site.watch(video.frames(0, end_s))}
        whole_s = time.process_time() - began_s
    held = [sum(len(one.jpeg) for one in site.album.snapshots(track)) for track in tracks]
    report(
        f"{arguments.scene.name}, {arguments.keeping}",
        cpu_s=round(whole_s, 2),
        pictures_s={step: round(seconds, 3) for step, seconds in cpu_s.items()},
        share=round(cpu_s.total() / whole_s, 3),
        visits=len(held),
        without_a_picture=held.count(0),
        mean_kb=round(sum(held) / len(held) / 1000),
    )
