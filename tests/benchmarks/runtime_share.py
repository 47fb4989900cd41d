"""How much of the lead over the tuned peer is the inference runtime alone.

The peer is run as it is, and again with its two networks run as Canthus runs them.
"""

import argparse
import importlib
import io
import sys
from contextlib import redirect_stdout
from pathlib import Path

import av
import cv2
import numpy as np
from gallery_rig import report, timed
from scene_support import peer as run_peer
from scene_support import score

from canthus.gallery.describe import weights
from canthus.gallery.describe.embedder import SFACE_ACTIVATIONS, Embedder
from canthus.gallery.describe.yunet import YuNet
from canthus.models.face.frames import Still
from canthus.models.face.regions import Region
from canthus.models.scoring.whitening import unit

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("shared", type=Path)
parser.add_argument("scene", type=Path)
arguments = parser.parse_args()
sys.path.insert(0, str(arguments.shared / "bench"))
peer = importlib.import_module("peer")
cv2.setNumThreads(1)


class OnOpenVino(peer.Recognizer):
    def __init__(self, models, people):
        self.finder = YuNet(models / weights.DETECTOR.file)
        self.finder.SEARCH_SCORE = 0.8
        self.network = Embedder(models / weights.EMBEDDER.file, activations=SFACE_ACTIVATIONS)
        super().__init__(models, people)

    def detect(self, image, width):
        scale = width / image.shape[1]
        small = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        frame = Still.from_rgb(cv2.cvtColor(small, cv2.COLOR_BGR2RGB))
        faces = self.finder.search(frame, Region(0, 0, *frame.grey.shape[::-1]), 1.0)
        return np.float32([[*face.box, *face.points_px.ravel(), 1] for face in faces]) / scale

    def embed(self, image, face):
        return unit(self.network(self.embedder.alignCrop(image, face)[..., ::-1]))


report("as it is", **run_peer(arguments.shared, arguments.scene))
recognizer = OnOpenVino(arguments.shared / "models", arguments.scene / "people")
with av.open(arguments.scene / "scene.mp4") as video, redirect_stdout(io.StringIO()) as said:
    video.streams.video[0].codec_context.thread_count = 1
    cost = timed(lambda: peer.recognize(video.decode(video=0), recognizer, True, 0.363))
    seconds = video.duration / av.time_base
report(
    "on OpenVINO",
    cameras_per_core=round(seconds / cost["cpu_s"], 2),
    **score(arguments.shared, said.getvalue().splitlines(), arguments.scene),
)
