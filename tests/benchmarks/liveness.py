"""How often real faces, synthetic heads and simulated prints are called live, flat or neither.

Each clip goes through the watcher and the classifier. The thresholds were set on prints of the
odd-numbered people of the London set with seeds under 1000, so these are of the even-numbered, and
of frames of the real clips. `--other-half` uses the odd-numbered instead.
"""

import argparse
import json
import os
import statistics
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
from gallery_rig import report
from print_support import Photo, Print, through_h264
from stage_support import Stage, restless_head

from canthus.gallery import Gallery
from canthus.gallery.media.photos import read_photo
from canthus.gallery.media.video import Recording
from canthus.stream.capture.cameras import Scope

WITHIN_S, LARGE_PX = 2.0, 29.5
CUTS = (["03", "08"], ["03", "08"] * 2, ["08", "03", "04"], ["03", "08", "03", "08", "03"])

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("shared", type=Path)
parser.add_argument(
    "parts", nargs="+", choices=["real", "heads", "prints", "hands", "cuts", "long"]
)
parser.add_argument("--count", type=int, default=500, help="of each simulated kind")
parser.add_argument("--other-half", action="store_true")
arguments = parser.parse_args()
os.environ["CANTHUS_MODELS"] = str(arguments.shared.resolve() / "models")
london, clips = arguments.shared / "data/london", arguments.shared / "data/video/intel"
pupils = {
    k[:3]: np.array(v[:2]) for k, v in json.loads((london / "landmarks.json").read_text()).items()
}
people = [person for person in sorted(pupils) if int(person) % 2 == arguments.other_half]
room = read_photo(arguments.shared / "bench/room.jpg")


def watched(frames, require_live):
    """For each face: its median size, when it was first live, and whether it was ever flat."""
    stage, faces = Stage(recognizer, Scope(require_live=require_live)), {}
    for frame in frames:
        stage.show([frame])
        for track in stage.watcher._tracker.tracks:
            seen = faces.setdefault(track, [])
            seen.append(
                (frame.time_s - track.started_s, track.face.pupils_px, track.liveness.verdict)
            )
    return [
        (
            statistics.median(size_px for _, size_px, _ in seen),
            next((after_s for after_s, _, verdict in seen if verdict), None),
            any(verdict is False for *_, verdict in seen),
        )
        for track, seen in faces.items()
        if stage.watcher._sensor.is_real(track)
    ]


def report_faces(what, named_clips):
    for require_live in (False, True):
        faces = [
            (name, *face) for name, clip in named_clips for face in watched(clip, require_live)
        ]
        for label, low, high in (("30 px or more", LARGE_PX, 999), ("25 to 29 px", 24.5, LARGE_PX)):
            some = [face for face in faces if low <= face[1] < high]
            times_s = [live_s for _, _, live_s, _ in some if live_s is not None]
            report(
                f"{what}, {label}",
                require_live=require_live,
                faces=len(some),
                live_in_time=sum(live_s <= WITHIN_S for live_s in times_s),
                live_at_last=len(times_s),
                median_s=times_s and round(statistics.median(times_s), 2),
                ever_flat=sum(face[3] for face in some),
                late=[name for name, _, live_s, _ in some if live_s is None or live_s > WITHIN_S],
            )


def real_clips():
    for path in sorted([*clips.glob("*/*.mkv"), *clips.glob("*/*.gif")]):
        with Recording(path) as recording:
            yield path.stem, list(recording.frames())


def portrait(person, view):
    left, right = pupils[person]
    rgb = read_photo(london / person / f"{person}_{view}.jpg")
    return Photo(rgb, (left + right) / 2, np.linalg.norm(right - left))


def frame_of_a_clip(rng):
    with Recording(rng.choice(sorted(clips.glob("*/*.mkv")))) as recording:
        frame = next(recording.frames())
        face = recognizer.describer.faces(frame, main_only=True)[0]
        rgb = frame.rgb(0, 0, *frame.grey.shape[::-1])
    return Photo(rgb, face.points_px[:2].mean(axis=0), face.pupils_px)


def report_prints(kind):
    said = {False: Counter(), True: Counter()}
    for number in range(arguments.count):
        rng = np.random.default_rng(seed := 1000 + number)
        person, pupils_px = people[number % len(people)], 20 * 6 ** rng.random()
        views = CUTS[number % len(CUTS)] if kind == "cuts" else [rng.choice(["03", "08"])]
        photos = [portrait(person, view) for view in views]
        if kind == "prints" and pupils_px < 40 and number % 3 == 0:
            photos = [frame_of_a_clip(rng)]
        seconds = 20.0 if kind == "long" else 3.0
        frames = Print(photos, pupils_px, seed, seconds, hand=kind == "hands", room=room).frames()
        for require_live, counts in said.items():
            faces = watched(frames, require_live)
            counts["live"] += (is_live := any(live_s is not None for _, live_s, _ in faces))
            counts["flat"] += not is_live and any(is_flat for *_, is_flat in faces)
            counts["untracked"] += not faces
    for require_live, counts in said.items():
        report(kind, require_live=require_live, clips=arguments.count, **counts)


with tempfile.TemporaryDirectory() as folder, Gallery(folder) as gallery:
    recognizer = gallery.recognizer()
    for part in arguments.parts:
        if part == "real":
            report_faces("real clips", list(real_clips()))
        elif part == "heads":
            films = [(n, restless_head(n, 32 + n % 5 * 8, 2.2)) for n in range(arguments.count)]
            report_faces("synthetic heads", [(n, through_h264(film, 10)) for n, film in films])
        else:
            report_prints(part)
