"""Runs a service, or workers alone, in the foreground until told to stop."""

import logging
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext

from canthus.app import output
from canthus.app.arguments import gallery_folder
from canthus.app.integrations import attached
from canthus.app.settings import Settings
from canthus.gallery.describe.weights import BackgroundFetch
from canthus.models.errors import CanthusError
from canthus.models.options import MatcherName
from canthus.stream.journal.journal import Journal
from canthus.stream.keys import Keys
from canthus.stream.processes.children import RepeatedLogFilter
from canthus.stream.processes.control import Task
from canthus.stream.processes.supervisor import Supervisor
from canthus.stream.service import Service, Site
from canthus.stream.sockets import check_endpoint, check_platform

log = logging.getLogger(__name__)


class _Stop:
    """A plain flag, since a signal handler may not take a lock."""

    asked = False


@contextmanager
def _stop_signals() -> Iterator[_Stop]:
    stop = _Stop()

    def ask(*_: object) -> None:
        stop.asked = True

    wanted = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    heeded = [s for s in wanted if s == signal.SIGTERM or signal.getsignal(s) != signal.SIG_IGN]
    before = {number: signal.signal(number, ask) for number in heeded}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _fetching_weights(
    settings: Settings, on_arrival: Callable[[], None]
) -> AbstractContextManager[object]:
    """Call it before any child starts, since it notes which weights are there."""
    if settings.matcher is MatcherName.RGD:
        return nullcontext()
    return BackgroundFetch(lambda _: on_arrival())


def serve(settings: Settings, *, quiet: bool = False) -> None:
    """Watch the cameras and print the events, until a signal comes or the output is closed."""
    check_platform()
    site = Site(
        gallery=gallery_folder(settings.gallery),
        options=settings.options,
        cameras=settings.cameras,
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
    with _stop_signals() as stop, Journal(site.gallery) as journal:
        printer = _Printer(service, journal, stop)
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
            while not stop.asked and not service.failed.wait(0.05):
                pass
        printer.finish()


class _Printer(threading.Thread):
    """Follows the journal like any subscriber, so a slow reader of the output holds nothing up."""

    def __init__(self, service: Service, journal: Journal, stop: _Stop) -> None:
        super().__init__(name="printer", daemon=True)
        self._service, self._journal, self._stop_flag = service, journal, stop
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
                    self._stop_flag.asked = True
                else:
                    log.error("events can no longer be printed (%s); all else goes on", error)
                return

    def finish(self) -> None:
        self._finishing = True
        if self.is_alive():
            self.join(0.5)
        if self.is_alive():  # on a pipe that nobody reads, and Python would wait to flush it
            os._exit(0)


def work(settings: Settings) -> None:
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
    with _stop_signals() as stop, _fetching_weights(settings, lambda: None):
        supervisor = Supervisor(task, settings.stuck_after_s)
        try:
            for camera in settings.cameras:
                supervisor.add_camera(camera)
            while not stop.asked:
                supervisor.turn()
        finally:
            supervisor.stop()
