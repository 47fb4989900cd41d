"""Real clips from one camera. One signer is enrolled from their first clip, among portraits.

None of the signers was fitted on. The portraits are London's first so many.
"""

import argparse
import os
import shutil
import tempfile
from collections import Counter
from pathlib import Path

from gallery_rig import report
from scene_support import watch

from canthus.gallery import Gallery
from canthus.gallery.media.video import Recording
from canthus.models.options import MatcherName, Options

PORTRAITS = (0, 5, 12, 50)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("shared", type=Path)
parser.add_argument("--matchers", type=MatcherName, nargs="+", default=["fused", "rgd"])
parser.add_argument("--portraits", type=int, nargs="+", default=PORTRAITS)
arguments = parser.parse_args()
os.environ["CANTHUS_MODELS"] = str(arguments.shared.resolve() / "models")
portraits = sorted(arguments.shared.glob("data/london/*/*_03.jpg"))
clips = {}
for path in sorted(arguments.shared.glob("data/video/intel/signer*/*.mkv")):
    with Recording(path) as recording:
        clips[path] = list(recording.frames())

for matcher in map(MatcherName, arguments.matchers):
    folder = tempfile.mkdtemp()
    with Gallery(folder, Options(matcher)) as gallery:
        for count in arguments.portraits:
            for photo in portraits[len(gallery.people()) : count]:
                gallery.enroll(photo.parent.name, photo)
            said = Counter()
            for signer in sorted({path.parent.name for path in clips}):
                first = next(path for path in clips if path.parent.name == signer)
                assert gallery.enroll(signer, first)[0].status == "added"
                for path in (path for path in clips if path != first):
                    events = watch(gallery.recognizer(), clips[path])
                    names = {event.person.name for event in events if event.person}
                    whose = "own" if path.parent.name == signer else "strangers"
                    said[f"{whose}_clips"] += 1
                    said[f"{whose}_named"] += path.parent.name in names
                    said[f"{whose}_unknown"] += any(event.type == "unknown" for event in events)
                    said["wrong_names"] += len(names - {path.parent.name})
                gallery.forget(signer)
            del said["strangers_named"]
            report(f"{matcher}, {count} portraits", **said)
    shutil.rmtree(folder)
