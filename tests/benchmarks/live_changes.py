"""How soon someone who is standing in view is named, once they have been enrolled.

The camera shows one of the scene's enrolment photos, which is enrolled and forgotten in turn.
Renaming and forgetting take no time, since names are looked up whenever events are read.
"""

import math
import random
import time
from fractions import Fraction

import live_rig as rig
import numpy as np
from service_support import Running

from canthus.gallery import Gallery
from canthus.gallery.media.photos import read_photo
from canthus.stream.capture.encoding import Encoder

FPS = 15

parser = rig.scene_parser(__doc__)
parser.add_argument("--rounds", type=int, default=5)
arguments = parser.parse_args()
photo, rng = min((arguments.scene / "people").glob("*/*")), random.Random(0)

with rig.workspace() as folder, rig.media_server(folder) as server:
    picture = read_photo(photo)[::2, ::2]
    with Encoder(folder / "still.mp4", Fraction(1, FPS)) as encoder:
        for number in range(FPS):
            sway_px = round(4 * math.sin(math.tau * number / FPS))  # or it would be a portrait
            encoder.write(np.roll(picture, sway_px, axis=1), number / FPS)
    server.show(folder / "still.mp4")
    with (
        Gallery(folder / "gallery") as gallery,
        Running("run", server.url(), "--gallery", folder / "gallery") as run,
    ):
        run.expect("unknown")
        named_s = []
        for number in range(arguments.rounds):
            time.sleep(rng.uniform(2, 4))  # until the visit has settled again
            gallery.enroll(f"Guest {number}", photo)
            enrolled_s = time.monotonic()
            run.expect("identified", name=f"Guest {number}")
            named_s.append(round(time.monotonic() - enrolled_s, 2))
            gallery.forget(f"Guest {number}")
    rig.report(named_after_enrolment_s=named_s)
