"""Keeps a webhook's place in the journal when its settings are edited."""

import logging
import re
from collections.abc import Mapping

from canthus.stream.journal.journal import Journal

_log = logging.getLogger(__name__)


def carry_over(journal: Journal, hosts: Mapping[str, str]) -> None:
    """Give each new webhook the position of one at its host that has left the settings.

    `hosts` has the host of every webhook in the settings, by name. An unnamed webhook is called
    "webhook HOST (DIGEST OF ITS URL)", so a mended token or path makes it look new.
    """
    saved = journal.positions()
    left = [name for name in saved if name.startswith("webhook ") and name not in hosts]
    new = [name for name in hosts if name not in saved]
    for host in {hosts[name] for name in new}:
        heirs = [name for name in new if hosts[name] == host]
        at_host = re.compile(rf"webhook {re.escape(host)} \([0-9a-f]{{8}}\)")
        # Those that got furthest were in use last. Which became which cannot be told, so all
        # start from the earliest: a repeat does less harm than a loss.
        former = sorted(filter(at_host.fullmatch, left), key=saved.__getitem__)[-len(heirs) :]
        if former:
            for name in heirs:
                journal.set_position(name, saved[former[0]])
                new.remove(name)
            for name in former:
                journal.drop_position(name)
                left.remove(name)
    for name in left if new else ():
        if (pending := journal.last_seq() - saved[name]) > 0:
            text = '%s has left the settings %d events behind; another takes over with name = "%s"'
            _log.warning(text, name, pending, name.removeprefix("webhook "))
