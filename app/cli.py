"""The `canthus` command: gathers the commands, and turns expected failures into one line."""

import atexit
import gc
import importlib
import os
import pkgutil
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from canthus.app import commands, output
from canthus.app.arguments import with_settings, without_addresses
from canthus.models.errors import CanthusError

# In the order that a new user meets them. The other modules' commands follow.
_FIRST = ("demo", "enroll", "identify", "replay", "live", "events", "people")


class _Discreet(TyperGroup):
    """Keeps passwords out of usage errors, which quote what they did not expect."""

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except Exception as error:
            if isinstance(message := vars(error).get("message"), str):
                vars(error)["message"] = output.without_secrets(message)
            raise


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
        cls=_Discreet,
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
    _wrap_commands(app)
    return app


def _wrap_commands(app: typer.Typer) -> None:
    for command in app.registered_commands:
        assert command.callback
        command.callback = without_addresses(with_settings(command.callback))
    for group in app.registered_groups:
        assert group.typer_instance
        _wrap_commands(group.typer_instance)


@contextmanager
def _exit_at_signals() -> Iterator[None]:
    """As Ctrl-C does, so that every scratch copy is removed. One that is ignored stays so."""
    numbers = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]
    heeded = [number for number in numbers if signal.getsignal(number) == signal.SIG_DFL]
    for number in heeded:
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        for number in heeded:
            signal.signal(number, signal.SIG_DFL)


def main() -> None:
    # The matrices are small, so more threads only spin: enrolment took half as much CPU again.
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ.setdefault(variable, "1")
    atexit.register(gc.freeze)  # collecting numba's objects would hold the exit up for 0.2 s
    output.set_up()
    try:
        with _exit_at_signals():
            build()(prog_name="canthus")
    except (CanthusError, OSError) as error:
        output.error(error)
        sys.exit(1)
    except MemoryError:
        output.error("the memory ran out; give smaller files, or close other programs")
        sys.exit(1)
