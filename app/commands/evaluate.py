"""`canthus eval`."""

from typing import Any

import typer
from typer.core import TyperGroup

DEFAULT = "site"


class _DefaultingGroup(TyperGroup):
    """Lets `canthus eval PATH` stand for `canthus eval site PATH`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if args and args[0] not in (*self.commands, *ctx.help_option_names):
            args = [DEFAULT, *args]
        return super().parse_args(ctx, args)


group = typer.Typer(
    cls=_DefaultingGroup,
    no_args_is_help=True,
    help="Measure accuracy. `canthus eval PATH` does it on your own labelled photos or video.",
)


def register(app: typer.Typer) -> None:
    app.add_typer(group, name="eval")
