"""`canthus replay` and `canthus subscribe`."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated
from zoneinfo import ZoneInfo

import typer

from canthus.app import output
from canthus.app.arguments import (
    ConfigOption,
    GalleryOption,
    gallery_folder,
    matching,
    moment,
)
from canthus.app.commands.keys import KeysOption
from canthus.app.commands.live import camera_named, settings_of
from canthus.gallery.location import existing_or_empty

if TYPE_CHECKING:
    from canthus.stream.events import Event

_SUBSCRIBER_GRACE_S = 5.0
SkimOption = Annotated[
    bool, typer.Option("--skim", help="Decode only key frames, and all frames around each change.")
]
JobsOption = Annotated[
    int | None,
    typer.Option(min=1, metavar="N", help="How many workers. Default: one for each core."),
]
DaskOption = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's cluster.")
]


def _start(text: str) -> datetime:
    """Unlike `moment`, it leaves a time with no offset for --zone to place."""
    if not 1970 < moment(text).year < 8000:
        raise typer.BadParameter(f"{text!r} is not the time of a recording")
    return datetime.fromisoformat(text)


def _zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except KeyError, ValueError, OSError:
        raise typer.BadParameter(f"there is no zone {name!r}; name it like Europe/Paris") from None


StartOption = Annotated[
    datetime | None,
    typer.Option(parser=_start, metavar="TIME", help="When the first recording began."),
]
ZoneOption = Annotated[
    ZoneInfo | None,
    typer.Option(parser=_zone, metavar="NAME", help="The recorder's time zone. Default: yours."),
]


@contextmanager
def showing_share(description: str) -> Iterator[Callable[[float], None]]:
    """A bar on a terminal. Yields a function that sets it, from 0 to 1."""
    shown = 0.0

    def show(share: float) -> None:
        nonlocal shown
        advance(share - shown)
        shown = share

    with output.progress(description, 1.0) as advance:
        yield show


def register(app: typer.Typer) -> None:
    app.command()(replay)
    app.command()(subscribe)


@matching
def replay(
    context: typer.Context,
    videos: Annotated[
        list[Path],
        typer.Argument(metavar="VIDEO...", help="Videos, folders of them, or folders of frames."),
    ],
    config: ConfigOption = None,
    camera: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Apply this camera's mounting, zones and the like."),
    ] = None,
    start: StartOption = None,
    zone: ZoneOption = None,
    gallery: GalleryOption = None,
    annotate: Annotated[
        Path | None,
        typer.Option(metavar="OUT.mp4", help="Write the video with faces, rays and names drawn."),
    ] = None,
    publish: Annotated[
        str | None,
        typer.Option(metavar="ENDPOINT", help="Wait for a subscriber there, and serve the events."),
    ] = None,
    keys: KeysOption = None,
    skim: SkimOption = False,
    jobs: JobsOption = None,
    checkpoint: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Keep finished work there, and resume from it."),
    ] = None,
    dask: DaskOption = None,
) -> None:
    """Print the events of recordings, as fast as possible."""
    from canthus.stream.archive import replays

    settings = settings_of(context, config, None)
    scope = None if camera is None else camera_named(camera, settings)
    folder = gallery_folder(settings.gallery)
    with (
        output.Failures() as failures,
        existing_or_empty(folder) as present,
        _publishing(publish, settings.keys, present) as announce,
        showing_share("Replaying") as show,
        replays.replay(
            videos,
            folder,
            settings.options,
            scope=scope,
            start=start,
            zone=zone,
            skim=skim,
            jobs=jobs,
            annotate=annotate,
            checkpoint=checkpoint,
            dask=dask,
            on_error=failures.add,
            on_progress=show,
        ) as run,
    ):
        for event in run:
            output.event(event)
            announce(event)
        if whose := run.summary.whose_times():
            output.note(whose)
        if resumed := run.summary.resumed:
            output.note(f"{resumed} of {run.summary.pieces} pieces were already done")


@contextmanager
def _publishing(
    endpoint: str | None, keys: Path | None, gallery: Path
) -> Iterator[Callable[[Event], None]]:
    if endpoint is None:
        yield lambda event: None
        return
    from canthus.gallery.store.store import Store
    from canthus.stream.journal.publisher import Publisher, ReplayFeed
    from canthus.stream.keys import Keys

    def announce(event: Event) -> None:
        feed.add(event)
        publisher.wake()

    with (
        Store(gallery) as store,
        Publisher(feed := ReplayFeed(store), [endpoint], Keys.at(keys)) as publisher,
    ):
        output.note(f"waiting for a subscriber: canthus subscribe {endpoint}")
        publisher.subscribed.wait()
        yield announce
        feed.ended = True
        publisher.close(linger_s=_SUBSCRIBER_GRACE_S)


def subscribe(
    endpoint: Annotated[
        str | None, typer.Argument(help="Default: the service that is using the gallery.")
    ] = None,
    since: Annotated[
        int | None,
        typer.Option(
            min=0, metavar="SEQ", help="Start after this event; 0 for all. Default: from now."
        ),
    ] = None,
    camera: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this camera. Repeatable.")
    ] = None,
    person: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this person. Repeatable.")
    ] = None,
    kind: Annotated[
        list[str] | None,
        typer.Option("--type", metavar="TYPE", help="Only this type, as `identified`. Repeatable."),
    ] = None,
    gallery: GalleryOption = None,
    keys: KeysOption = None,
) -> None:
    """Print the events of a running service or replay: each once, in order."""
    from canthus.stream.journal import subscriber

    with subscriber.subscribe(
        endpoint,
        gallery=gallery_folder(gallery),
        since=since,
        cameras=camera or (),
        people=person or (),
        types=kind or (),
        keys=keys,
    ) as events:
        while True:
            try:
                for event in events:
                    if sys.stdout.isatty():
                        output.event(event)
                    else:
                        batch = [event, *islice(events, events.pending)]
                        output.lines(each.model_dump_json() for each in batch)
                return
            except subscriber.MissedEvents as missed:
                output.note(f"warning: {missed}")
