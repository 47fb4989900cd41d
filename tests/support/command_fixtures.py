"""The command line, run in the test's own process."""

import json
import sys
from typing import NamedTuple

import pytest


class Outcome(NamedTuple):
    status: int
    out: str
    errors: list[str]

    @property
    def records(self):
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture
def canthus(monkeypatch, capsys, tmp_path):
    """Runs a command in this process, which spares the imports."""
    from canthus.app import cli

    monkeypatch.setenv("CANTHUS_GALLERY", str(tmp_path / "gallery"))

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["canthus", *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            cli.main()
        out, err = capsys.readouterr()
        return Outcome(ending.value.code, out, err.splitlines())

    return run
