"""Films a quiet scene again, as speed.py and quiet_cameras.py take it, in one of three ways.

h265 changes the codec. night is grey, dark and noisy, with a burnt-in clock. brief keeps one second
of each visit, and cuts out the rest of it.
"""

import argparse
import json
import shutil
from pathlib import Path

import av
import cv2
import numpy as np
from recoding import Recoder

KEPT_S = (1.5, 2.5)
"""Of a visit, from its start."""


def at_night(picture, time_s, rng):
    grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
    noise = 6 * rng.standard_normal(grey.shape, np.float32)
    grey = np.clip(0.4 * grey + noise, 0, 255).astype(np.uint8)
    clock = f"02:{int(time_s) // 60:02}:{int(time_s) % 60:02}"
    cv2.putText(grey, clock, (40, 70), cv2.FONT_HERSHEY_SIMPLEX, 1.6, 255, 3)
    return cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)


def is_cut(time_s, visits):
    spans = [(visit["boxes"][0][0], visit["boxes"][-1][0]) for visit in visits]
    ages_s = [time_s - start_s for start_s, end_s in spans if start_s <= time_s <= end_s]
    return not all(KEPT_S[0] <= age_s < KEPT_S[1] for age_s in ages_s)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("way", choices=["h265", "night", "brief"])
parser.add_argument("scene", type=Path)
parser.add_argument("out", type=Path)
arguments = parser.parse_args()
way, scene, out = arguments.way, arguments.scene, arguments.out
truth, rng = json.loads((scene / "truth.json").read_text()), np.random.default_rng(0)
shutil.copytree(scene / "people", out / "people")
fps, codec, new_times_s = truth["fps"], "libx265" if way == "h265" else "libx264", {}
with av.open(str(scene / "scene.mp4")) as source, Recoder(out, fps, codec) as recoder:
    for number, frame in enumerate(source.decode(video=0)):
        time_s = round(number / fps, 3)
        if not (way == "brief" and is_cut(time_s, truth["visits"])):
            picture = frame.to_ndarray(format="rgb24")
            recoder.write(at_night(picture, time_s, rng) if way == "night" else picture)
            new_times_s[time_s] = round(len(new_times_s) / fps, 3)
for visit in truth["visits"]:
    visit["boxes"] = [[new_times_s[at], *box] for at, *box in visit["boxes"] if at in new_times_s]
truth |= {"frames": len(new_times_s), "visits": [v for v in truth["visits"] if v["boxes"]]}
(out / "truth.json").write_text(json.dumps(truth))
