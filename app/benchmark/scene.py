"""What is measured on: a video with its gallery, an empty room, and a crowd of nobodies."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from canthus.app.synthetic.camera import Light, Pose, photograph
from canthus.app.synthetic.film import GRAIN, film, one_by_one
from canthus.app.synthetic.heads import head
from canthus.gallery import Gallery
from canthus.gallery.describe.describer import Describer
from canthus.gallery.describe.templates import TemplateMaker
from canthus.gallery.media.video import Recording
from canthus.gallery.records import View, new_id
from canthus.gallery.store.store import Store
from canthus.models.errors import CanthusError
from canthus.models.options import Options
from canthus.models.scoring.evidence import Evidence
from canthus.models.scoring.look import Look
from canthus.models.scoring.scorer import template_of
from canthus.models.scoring.whitening import unit
from canthus.stream.capture.encoding import Encoder

SIZE, VISITORS, VISIT_S = (1280, 720), 6, 3.0
EMPTY_S, EMPTY_FPS = 30, 15
PHOTO_YAWS_DEG = (0, -10, 10, -20, 20)


@dataclass
class Scene:
    """Makes each file in `scratch` when it is first needed. The user's gallery is only read."""

    scratch: Path
    options: Options
    own_video: Path | None = None
    own_gallery: Path | None = None

    @cached_property
    def describer(self) -> Describer:
        describer = Describer.load(self.options)
        describer.warm_up()
        return describer

    @cached_property
    def video(self) -> Path:
        """Without the user's, synthetic people of whom every other one is enrolled."""
        if self.own_video:
            return self.own_video
        people = [(str(n), head(n), n % 2 == 0) for n in range(VISITORS)]
        return film(self.scratch / "hall.mp4", one_by_one(people, SIZE, VISIT_S), SIZE)

    @cached_property
    def gallery(self) -> Path:
        if self.own_gallery:
            return self.own_gallery
        with Gallery(self.scratch / "gallery", self.matched) as gallery:
            for number in range(0, VISITORS, 2):
                gallery.enroll(f"Synthetic {number}", self.photo(number))
        return self.scratch / "gallery"

    @property
    def matched(self) -> Options:
        """The options with `auto` settled, so that nothing is downloaded or said twice."""
        return Options(self.describer.name, self.options.false_alarm)

    @cached_property
    def empty_room(self) -> Path:
        """The video's first picture, with a sensor's noise."""
        with Recording(self.video) as recording:
            frame = next(recording.frames())
            room = frame.rgb(0, 0, *frame.grey.shape[::-1])
        (height, width), rng = room.shape[:2], np.random.default_rng(0)
        grain = rng.normal(0, GRAIN, (height + 64, width + 64, 1)).astype(np.int8).repeat(3, 2)
        path = self.scratch / "empty.mp4"
        with Encoder(path, Fraction(1, EMPTY_FPS)) as encoder:
            for number, (y, x) in enumerate(rng.integers(64, size=(EMPTY_S * EMPTY_FPS, 2))):
                noise = grain[y : y + height, x : x + width]
                encoder.write(cv2.add(room, noise, dtype=cv2.CV_8U), number / EMPTY_FPS)
        return path

    def photo(self, number: int, yaw_deg: float = 0) -> Path:
        path = self.scratch / f"synthetic-{number}-{yaw_deg}.jpg"
        if not path.exists():
            Image.fromarray(photograph(head(number), Pose(yaw_deg), Light(), 120)).save(path)
        return path

    def newcomer(self) -> list[Path]:
        return [self.photo(VISITORS + 1, yaw_deg) for yaw_deg in PHOTO_YAWS_DEG]

    def fill(self, store: Store, people: int) -> None:
        """Bring a gallery up to `people`: first with copies of the scene's, then with nobodies.

        A nobody has random vectors and a synthetic head's ray model, and costs what a person does.
        """
        maker, present = TemplateMaker(self.describer), len(store.people())
        with Store(self.gallery) as source:
            for person in source.people()[present:people]:
                views = source.views(person.id)
                store.add(person.name, views, [], maker.templates([*map(maker.observe, views)], []))
                present += 1
        if present >= people:
            return
        with Gallery(self.scratch / "nobody", self.matched) as lender:
            lender.enroll("nobody", self.photo(VISITORS))
            views = [view for person in lender.people() for view in lender.store.views(person.id)]
        if not views:
            raise CanthusError("no face was found in a synthetic photo; run `canthus doctor`")
        seen = maker.observe(views[0])
        templates, look = maker.templates([seen], []), self.describer.look(seen)
        for number in range(present, people):
            rng = np.random.default_rng(number)
            channels = {
                name: unit(rng.standard_normal(len(vector), np.float32))
                for name, vector in look.channels.items()
            }
            for name, rows in template_of(Evidence([Look(channels, look.detail_px, 0, 0)])).items():
                templates[self.describer.template_keys[name]] = rows
            blank = View(new_id(), "", np.zeros_like(views[0].image), views[0].points_px)
            store.add(f"Nobody {number}", [blank], [], templates)
