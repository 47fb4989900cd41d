"""`canthus api-keys`: who may use the console and the API, and for what."""

from pathlib import Path
from typing import Annotated

import typer

from canthus.app import output
from canthus.app.api_keys import ApiKeys, Role
from canthus.app.arguments import GalleryOption, gallery_folder

_Name = Annotated[str, typer.Argument(help="Your name for whoever holds it, such as hall-tablet.")]


def register(app: typer.Typer) -> None:
    group = typer.Typer(
        help="Make and revoke keys to the console and the API.",
        no_args_is_help=True,
        rich_markup_mode=None,
    )
    for name, command in (("create", create), ("list", list_keys), ("revoke", revoke)):
        group.command(name)(command)
    app.add_typer(group, name="api-keys")


def create(
    name: _Name,
    role: Annotated[Role, typer.Option(help="What its holder may do.")],
    gallery: GalleryOption = None,
) -> None:
    """Make a key and print it. It works at once, and cannot be shown again."""
    print(_keys(gallery).create(name, role))
    output.note(f"that is the {role} key of {name}; keep it now, since only its hash is stored")


def list_keys(gallery: GalleryOption = None) -> None:
    """List the keys by name, with their roles."""
    from canthus.app.results import stamp

    keys = _keys(gallery).all()
    for key in keys:
        record = {"name": key.name, "role": key.role, "made_at": stamp(key.made_at)}
        output.result(record, f"{key.name:24} {key.role:14} {key.made_at.astimezone():%Y-%m-%d}")
    if not keys:
        output.note("there is only the main key; see `canthus api-keys create`")


def revoke(name: _Name, gallery: GalleryOption = None) -> None:
    """End a key at once, with its console logins and live streams."""
    _keys(gallery).revoke(name)
    output.note(f"the key of {name} no longer works")


def _keys(gallery: Path | None) -> ApiKeys:
    """Refuses a folder that holds no gallery, where a key would open nothing."""
    from canthus.gallery.store.store import Store

    with Store(gallery_folder(gallery), create=False) as store:
        return ApiKeys(store.folder)
