"""The classifier's process, the same for live cameras and for replay."""

import logging
import time
from dataclasses import replace

from canthus.gallery.describe.describer import Describer
from canthus.gallery.match.recognizer import Recognizer
from canthus.gallery.store import calibrations
from canthus.gallery.store.database import StorageError
from canthus.gallery.store.store import Store
from canthus.stream.keys import Keys, Role
from canthus.stream.messages import MAX_MESSAGE_BYTES
from canthus.stream.processes.control import Quit
from canthus.stream.processes.parent import Parent
from canthus.stream.processes.switchboard import Switchboard
from canthus.stream.sockets import Listener

log = logging.getLogger(__name__)

_POLL_MS = 100


def main(parent: Parent) -> None:
    task = parent.task
    assert task.gallery
    store = Store(task.gallery, create=False)
    describer = Describer.load(task.options)
    if remark := calibrations.outdated(store, describer.key):
        log.warning("%s", remark)
    options = replace(task.options, matcher=describer.name)
    recognizer = Recognizer(store, describer, options, background=task.live)
    recognizer.warm_up()
    board = Switchboard(recognizer, options, parent.report, task.pictures)
    endpoints = [task.bus, *([task.listen] if task.listen else [])]
    with Listener(endpoints, Keys.at(task.keys), Role.WORKER, MAX_MESSAGE_BYTES) as bus:
        parent.beat(describer.name)
        turned_s = kept_up_since_s = time.monotonic()
        is_wanted = True
        while is_wanted and not parent.gone.is_set():
            called = bus.socket.poll(_POLL_MS)
            _refresh(recognizer)
            now_s = time.monotonic()
            while not parent.orders.empty():
                order = parent.orders.get()
                is_wanted &= not isinstance(order, Quit)
                board.obey(order)
            if called:
                peer, message = bus.receive()
                bus.send(peer, board.answer(peer, message, now_s).encode())
            # After a stall of our own, the workers only seem silent: they are waiting for us.
            if now_s > turned_s + 1:
                kept_up_since_s = now_s
            elif task.live and now_s > kept_up_since_s + 1:
                board.give_up_on_the_silent(now_s)
            turned_s = now_s
            parent.beat(describer.name)
        board.close()


def _refresh(recognizer: Recognizer) -> None:
    try:
        recognizer.refresh()
    except StorageError as error:  # the journal still checks that whoever is named is enrolled
        log.error("%s", error)
