"""Refuses query parameters and form fields that a route would otherwise pass over in silence."""

from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any, get_args, get_origin

from fastapi import HTTPException, Request, params
from fastapi.dependencies.models import Dependant
from starlette.datastructures import ImmutableMultiDict


async def refuse_unknown_fields(request: Request) -> None:
    """A dependency for whole routers. A JSON body's model has to forbid extra fields itself."""
    fields = list(_fields(request.scope["route"].dependant))
    query = {f.alias: f.field_info for f in fields if isinstance(f.field_info, params.Query)}
    form = {f.alias: f.field_info for f in fields if isinstance(f.field_info, params.Form)}
    _check("query parameter", request.query_params, query)
    if form:
        _check("form field", await request.form(), form)


def _fields(dependant: Dependant) -> Iterator[Any]:
    yield from (*dependant.query_params, *dependant.body_params)
    for dependency in dependant.dependencies:
        yield from _fields(dependency)


def _check(kind: str, given: ImmutableMultiDict[str, Any], known: dict[str, Any]) -> None:
    for name in given:
        if name not in known:
            near = get_close_matches(name.lower(), known, n=1)
            takes = f"this route takes {', '.join(known) or 'none'}"
            fix = f"did you mean {near[0]}?" if near else takes
            raise HTTPException(422, f"there is no {kind} {name[:80]!r}; {fix}")
        if len(given.getlist(name)) > 1 and not _is_list(known[name].annotation):
            raise HTTPException(422, f"the {kind} {name} is given more than once; give one")


def _is_list(annotation: Any) -> bool:
    return get_origin(annotation) is list or any(map(_is_list, get_args(annotation)))
