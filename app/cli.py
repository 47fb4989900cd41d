"""The `canthus` command: gathers the commands, and turns expected failures into one line."""

import atexit
import gc
import importlib
import os
import pkgutil
import sys
from typing import Annotated

import typer

from canthus.app import commands, output
from canthus.models.errors import CanthusError

# In the order that a new user meets them. The other modules' commands follow.
_FIRST = ("demo", "enroll", "identify", "replay", "live", "events", "people")


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"canthus {version('canthus')}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Say which enrolled person has just arrived. To see it work, run `canthus demo`."""


def build() -> typer.Typer:
    # Plain help appears at once. Plain tracebacks show no local variables, and so no passwords.
    app = typer.Typer(
        callback=_root,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    found = [module.name for module in pkgutil.iter_modules(commands.__path__)]
    for name in dict.fromkeys([*_FIRST, *found]):
        importlib.import_module(f"{commands.__name__}.{name}").register(app)
    return app


def main() -> None:
    # The matrices are small, so more threads only spin: enrolment took half as much CPU again.
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ.setdefault(variable, "1")
    atexit.register(gc.freeze)  # collecting numba's objects would hold the exit up for 0.2 s
    output.set_up()
    try:
        build()(prog_name="canthus")
    except (CanthusError, OSError) as error:
        output.error(error)
        sys.exit(1)
    except MemoryError:
        output.error("the memory ran out; give smaller files, or close other programs")
        sys.exit(1)
