"""`canthus keys`: who may connect over the network."""

from pathlib import Path
from typing import Annotated

import typer

from canthus.app import output
from canthus.app.arguments import GalleryOption
from canthus.stream.keys import Keys, Role

KeysOption = Annotated[
    Path | None,
    typer.Option(
        "--keys",
        metavar="DIR",
        help="The folder of network keys. Default: CANTHUS_KEYS, else your settings folder.",
    ),
]
_Key = Annotated[str, typer.Argument(help="What `canthus keys show` prints on the other host.")]
_Name = Annotated[str, typer.Argument(help="Your name for the other host.")]


def register(app: typer.Typer) -> None:
    group = typer.Typer(
        help="Say who may connect over the network.", no_args_is_help=True, rich_markup_mode=None
    )
    for command in (show, allow, revoke, trust):
        group.command()(command)
    group.command("list")(list_allowed)
    app.add_typer(group, name="keys")


def show(keys: KeysOption = None, gallery: GalleryOption = None) -> None:
    """Print this host's public key, making it if there is none."""
    print(Keys.at(keys).public().hex())


def allow(
    name: _Name,
    key: _Key,
    role: Annotated[Role, typer.Option(help="Whether it may send faces, or receive events.")],
    keys: KeysOption = None,
    gallery: GalleryOption = None,
) -> None:
    """On the classifier's host: let another host in. A running service sees it in a second."""
    Keys.at(keys).allow(name, role, key)
    output.note(f"{name} may connect as a {role}")


def revoke(name: _Name, keys: KeysOption = None, gallery: GalleryOption = None) -> None:
    """Shut a host out again, also if it is connected."""
    Keys.at(keys).revoke(name)
    output.note(f"{name} may no longer connect")


def trust(key: _Key, keys: KeysOption = None, gallery: GalleryOption = None) -> None:
    """On a worker's or subscriber's host: speak only to the classifier that holds this key."""
    Keys.at(keys).trust(key)
    output.note("that classifier is now the one trusted")


def list_allowed(keys: KeysOption = None, gallery: GalleryOption = None) -> None:
    """List the hosts that are let in."""
    allowed = Keys.at(keys).allowed()
    for entry in allowed:
        output.result(vars(entry), f"{entry.name:20} {entry.role:10} {entry.key}")
    if not allowed:
        output.note("no other host is allowed; see `canthus keys allow`")
