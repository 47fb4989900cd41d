"""What pictures add to a busy camera, in process CPU time, from decoding to the album.

A camera with pictures and one without take turns on the same stretches of a scene, so that a
machine's changing load falls on both.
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
from canthus.stream.journal.journal import Journal

STRETCH_S = 10

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("scene", type=Path)
parser.add_argument("--seconds", type=int, default=60)
arguments = parser.parse_args()

with (
    tempfile.TemporaryDirectory() as folder,
    Gallery(folder) as gallery,
    Journal(folder) as journal,
):
    for person in sorted((arguments.scene / "people").iterdir()):
        gallery.enroll(person.name, person)
    sites, cpu_s, tracks = [Site(gallery, journal, k) for k in ("off", "memory")], Counter(), set()
    for start_s in [0, *range(0, arguments.seconds, STRETCH_S)]:
        if start_s == 0:  # the first round only warms up
            cpu_s.clear()
        sites.reverse()
        for site in sites:
            with Recording(arguments.scene / "scene.mp4") as video:
                began_s = time.process_time()
                events = site.watch(video.frames(start_s, start_s + STRETCH_S))
                cpu_s[site.keeping] += time.process_time() - began_s
            tracks |= {(site.album, event.track) for event in events if site.keeping == "memory"}
    held = [sum(len(one.jpeg) for one in album.snapshots(track)) for album, track in tracks]
    report(
        arguments.scene.name,
        cpu_s={keeping: round(seconds, 2) for keeping, seconds in cpu_s.items()},
        added_share=round(cpu_s["memory"] / cpu_s["off"] - 1, 3),
        visits=len(held),
        without_a_picture=held.count(0),
        mean_kb=round(sum(held) / len(held) / 1000),
    )
