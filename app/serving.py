"""Runs a service, or workers alone, in the foreground until told to stop."""

import logging
import os
import sys
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, nullcontext
from functools import partial

from canthus.app import output
from canthus.app.arguments import gallery_folder
from canthus.app.integrations import attached
from canthus.app.settings import Settings
from canthus.app.signals import Asked, heeding_signals
from canthus.gallery.describe.weights import BackgroundFetch
from canthus.models.errors import CanthusError
from canthus.models.options import MatcherName
from canthus.stream.capture.cameras import Camera
from canthus.stream.journal.journal import Journal
from canthus.stream.keys import Keys
from canthus.stream.processes.children import RepeatedLogFilter
from canthus.stream.processes.control import Task
from canthus.stream.processes.placement import Placement
from canthus.stream.processes.supervisor import Supervisor
from canthus.stream.processes.swap import Swap
from canthus.stream.service import Service, Site
from canthus.stream.sockets import check_endpoint, check_platform

log = logging.getLogger(__name__)


type Reread = Callable[[], Settings] | None
"""Gives the settings as their file now has them. None if there is no file."""


def _reload(started: Settings, reread: Reread, watch: Callable[[list[Camera]], None]) -> None:
    """A file with a mistake in it changes nothing."""
    if reread is None:
        log.warning("SIGHUP has the settings read again, but no file was given with --config")
        return
    try:
        settings = reread()
        watch(settings.cameras)
    except CanthusError as error:
        log.error("%s. The settings stay as they were.", error)
        return
    log.info("the settings were read again, and their cameras are in force")
    if waiting := [k for k, value in settings if k != "cameras" and value != getattr(started, k)]:
        log.warning("a restart is needed for the change to %s", ", ".join(waiting))


def _fetching_weights(
    settings: Settings, on_arrival: Callable[[], None]
) -> AbstractContextManager[object]:
    """Call it before any child starts, since it notes which weights are there."""
    if settings.matcher is MatcherName.RGD:
        return nullcontext()
    return BackgroundFetch(lambda _: on_arrival())


def serve(
    settings: Settings, reread: Reread = None, *, typed: int = 0, quiet: bool = False
) -> None:
    """Watch the cameras and print the events, until a signal comes or the output is closed.

    The last `typed` cameras are the command line's.
    """

    def by_origin(cameras: list[Camera]) -> tuple[list[Camera], list[Camera]]:
        return cameras[: len(cameras) - typed], cameras[len(cameras) - typed :]

    check_platform()
    from_settings, typed_cameras = by_origin(settings.cameras)
    site = Site(
        gallery=gallery_folder(settings.gallery),
        options=settings.options,
        cameras=from_settings,
        typed_cameras=typed_cameras,
        listen=settings.listen and check_endpoint(settings.listen),
        publish=settings.publish,
        keys=settings.keys,
        retention_days=settings.retention_days,
        stuck_after_s=settings.stuck_after_s,
        pictures=settings.pictures,
        picture_days=settings.picture_days,
    )
    service = Service(site)

    def switch() -> None:
        log.info("more weights have arrived, so the classifier starts again to use them")
        service.reload_matcher()

    fetching = _fetching_weights(settings, switch)
    with heeding_signals() as asked, Journal(site.gallery) as journal:
        printer = _Printer(service, journal, asked)
        # The integrations outlast the service, so that they pass on its closing events.
        with ExitStack() as afterwards, service, fetching:
            integrations = attached(
                service, settings.http, settings.mqtt, settings.webhooks, settings.public_url
            )
            afterwards.enter_context(integrations)
            if not journal.store.people():
                log.warning("nobody is enrolled yet; `canthus enroll` takes effect at once")
            if not quiet:
                printer.start()
            while not asked.stop and not service.failed.wait(0.05):
                if asked.take_reload():
                    _reload(settings, reread, lambda new: service.registry.give(*by_origin(new)))
        printer.finish()


class _Printer(threading.Thread):
    """Follows the journal like any subscriber, so a slow reader of the output holds nothing up."""

    def __init__(self, service: Service, journal: Journal, asked: Asked) -> None:
        super().__init__(name="printer", daemon=True)
        self._service, self._journal, self._asked = service, journal, asked
        self._position = journal.last_seq()
        self._finishing = False

    def run(self) -> None:
        log_filter, last_round = RepeatedLogFilter(), False
        while not last_round:
            last_round = self._finishing
            if not self._service.wait_for_events(self._position, 0 if last_round else 0.1):
                continue
            try:
                for entry in self._journal.search(since=self._position):
                    output.entry(entry)
                    self._position = entry.seq
            except CanthusError as error:
                log_filter.log(str(error), logging.ERROR)
                self._service.failed.wait(1.0)
            except OSError as error:
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
                if isinstance(error, BrokenPipeError):
                    self._asked.stop = True
                else:
                    log.error("events can no longer be printed (%s); all else goes on", error)
                return

    def finish(self) -> None:
        self._finishing = True
        if self.is_alive():
            self.join(0.5)
        if self.is_alive():  # on a pipe that nobody reads, and Python would wait to flush it
            os._exit(0)


def work(settings: Settings, reread: Reread = None) -> None:
    """Watch cameras for a classifier elsewhere."""
    check_platform()
    if not settings.connect:
        raise CanthusError("no classifier is named; give its address with --connect")
    if not settings.cameras:
        raise CanthusError("no camera is named; give its address, or a settings file with --config")
    if check_endpoint(settings.connect).startswith("tcp://"):
        Keys.at(settings.keys).server()
    task = Task(connect=settings.connect, options=settings.options, keys=settings.keys)
    # A worker that is turned away for its weights starts again, and so finds those that arrive.
    with heeding_signals() as asked, _fetching_weights(settings, lambda: None):
        supervisor = Supervisor(task, settings.stuck_after_s)
        try:
            _watch(supervisor.placement, settings.cameras)
            while not asked.stop:
                supervisor.turn()
                if asked.take_reload():
                    _reload(settings, reread, partial(_watch, supervisor.placement))
        finally:
            supervisor.stop()


def _watch(placement: Placement, cameras: list[Camera]) -> None:
    """Have its workers watch just these."""
    for camera in cameras:
        camera.check()
    Swap.between(placement.cameras, {camera.name: camera for camera in cameras}).apply(placement)
