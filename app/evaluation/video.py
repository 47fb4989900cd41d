"""Trials from a labelled video: the real watcher and classifier, wired together in one process."""

import statistics
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from canthus.app.evaluation.labels import SLACK_S, Label, label_key, visit_of
from canthus.app.evaluation.trials import Results, Trial
from canthus.app.fitting.site import MOST_PROBES
from canthus.gallery.describe.describer import Describer, Observation
from canthus.gallery.match.recognizer import Recognizer
from canthus.gallery.match.verdict import Comparison
from canthus.gallery.media.video import Recording
from canthus.gallery.store.store import Store
from canthus.models.errors import CanthusError, InputError
from canthus.models.face.frames import Frame
from canthus.models.face.pose import BOX_PUPILS, average_face
from canthus.models.options import Options
from canthus.models.scoring.look import Look
from canthus.stream.classifier import Classifier
from canthus.stream.events import Event, EventType
from canthus.stream.messages import AboutTrack, Advice, Reply, Request, Shortlist, TellLook, settle
from canthus.stream.sensors.colour import ColourSensor
from canthus.stream.watcher import Watcher

KEPT_LOOKS = 6


def frames_of(
    video: Path, labels: Sequence[Label], advance: Callable[[float], None]
) -> Iterator[Frame]:
    """`advance` is told each further share of the video. Labels past its end are refused."""
    last_s = max(label.start_s for label in labels)
    with Recording(video) as recording:
        length_s, done_s = recording.duration_s, 0.0
        if length_s is None or last_s <= length_s + SLACK_S:
            for frame in recording.readable_frames():
                yield frame
                advance((frame.time_s - done_s) / (length_s or float("inf")))
                done_s = frame.time_s
        if last_s > done_s + SLACK_S:
            cause = (
                f"it is {done_s or length_s:.0f} s long, but a visit is labelled at {last_s:.0f} s"
            )
            raise InputError(video, cause, "check the labels' times, which count from its start")


def try_video(
    store: Store,
    describer: Describer,
    options: Options,
    false_alarms: Sequence[float],
    video: Path,
    labels: Sequence[Label],
    advance: Callable[[float], None],
) -> Results:
    """How often a face is looked at depends on how it stands, so each rate has its own run."""
    enrolled = {label_key(person.name): person.name for person in store.people() if person.views}
    if not enrolled:
        raise CanthusError(
            f"nobody is enrolled from a picture in {store.folder}; enrol them, or give --people DIR"
        )
    folded = {key.casefold(): name for key, name in enrolled.items()}
    for label in labels:
        if label.person not in enrolled and (name := folded.get(label.person.casefold())):
            cause = f"its labels have {label.person}, and the gallery {name}"
            raise InputError(video, cause, "spell them alike, or name the stranger otherwise")
    trials = [
        Trial(
            f"{video} at {label.start_s:.1f} s",
            enrolled.get(label.person, label.person),
            label.person in enrolled,
        )
        for label in labels
    ]
    runs = [
        _Run(Recognizer(store, describer, replace(options, false_alarm=rate)), labels, trials)
        for rate in false_alarms
    ]
    min(runs, key=lambda run: run.rate).measures = True
    for frame in frames_of(video, labels, advance):
        for run in runs:
            settle(run.watcher.see(frame), run.ask)
    for run in runs:
        settle(run.watcher.close(), run.ask)
    return Results(trials, len(enrolled), false_alarms, {r.rate: r.names_on_nobody for r in runs})


def looks_in(
    describer: Describer, video: Path, labels: Sequence[Label], advance: Callable[[float], None]
) -> dict[str, list[list[Observation]]]:
    """To calibrate on: for each person, a few looks from each visit. Nothing is decided."""
    told: list[TellLook] = []

    def ask(request: Request) -> Reply:
        if isinstance(request, TellLook):
            told.append(request)
        return (
            Advice()
            if isinstance(request, AboutTrack)
            else Shortlist(people=[], models={}, revision=0)
        )

    people: dict[str, dict[int, list[Observation]]] = defaultdict(dict)
    watcher, rng = Watcher(ColourSensor(describer)), np.random.default_rng(0)
    for frame in frames_of(video, labels, advance):
        settle(watcher.see(frame), ask)
        for look in told:
            index = visit_of(labels, frame.time_s, look.moment.box)
            x, y, width, height = look.moment.box
            centre = np.array([x + width / 2, y + height / 2])
            rough = average_face(centre, width / BOX_PUPILS[0], Look.from_arrays(look.look).yaw_deg)
            if index is None or not (face := describer.finder.follow(frame, rough)):
                continue
            visits = people[labels[index].person]
            if index in visits or len(visits) < MOST_PROBES:
                kept = visits.setdefault(index, [])
                kept.append(describer.observe(frame, face))
                if len(kept) > KEPT_LOOKS:
                    del kept[rng.integers(len(kept))]
        told.clear()
    return {name: list(visits.values()) for name, visits in people.items()}


class _Run:
    """Writes into the trials what happens at one false-alarm rate."""

    def __init__(
        self, recognizer: Recognizer, labels: Sequence[Label], trials: Sequence[Trial]
    ) -> None:
        self.rate = recognizer.options.false_alarm
        self.measures = False
        """Whether this run gives the sizes, poses, ranks and scores too."""
        self.names_on_nobody = 0
        self.watcher = Watcher(ColourSensor(recognizer.describer))
        self._classifier = Classifier(recognizer)
        self._labels, self._trials = labels, trials
        self._turns_deg: dict[int, list[float]] = defaultdict(list)
        self._most_looks: dict[int, int] = defaultdict(int)

    def ask(self, request: Request) -> Reply:
        reply, events = self._classifier.handle("video", request)
        if self.measures and isinstance(request, AboutTrack):
            self._saw(request)
        for event in events:
            if event.type == EventType.IDENTIFIED:
                self._named(event)
        return reply

    def _saw(self, request: AboutTrack) -> None:
        if (index := visit_of(self._labels, request.moment.media_time, request.moment.box)) is None:
            return
        trial = self._trials[index]
        trial.pupils_px = max(trial.pupils_px or 0, request.moment.box[2] / BOX_PUPILS[0])
        if isinstance(request, TellLook):
            self._turns_deg[index].append(Look.from_arrays(request.look).turn_deg)
            trial.turn_deg = statistics.median(self._turns_deg[index])
            visit = self._classifier.visits["video"].by_track[request.track]
            if visit.comparison and visit.moment is request.moment:  # this look was compared
                self._compared(index, visit.comparison)

    def _compared(self, index: int, comparison: Comparison) -> None:
        trial, looks = self._trials[index], comparison.looks
        rank = trial.rank
        trial.compared(comparison.candidates)
        # A visit may break into several tracks. One that gave a name speaks for it, or the longest.
        if looks < self._most_looks[index] or self.rate in trial.names:
            trial.rank = rank
        self._most_looks[index] = max(looks, self._most_looks[index])

    def _named(self, event: Event) -> None:
        assert event.person and event.box and event.media_time is not None
        index = visit_of(self._labels, event.media_time, event.box)
        if index is None:
            self.names_on_nobody += 1
            return
        trial = self._trials[index]
        trial.names.setdefault(self.rate, set()).add(event.person.name)
        waited_s = max(0.0, event.media_time - self._labels[index].start_s)
        trial.seconds_to_name.setdefault(self.rate, waited_s)
        if self.measures and event.person.name == trial.person:
            trial.rank = 1
