"""The FastAPI application: its routes, its pages, and how errors are answered."""

import logging
from importlib.metadata import version
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, Form, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse, RedirectResponse, Response
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartParser

from canthus.app.api_keys import Role
from canthus.app.web import (
    cameras,
    compreface,
    events,
    identify,
    lookalikes,
    metrics,
    people,
    sittings,
    status,
    teaching,
    views,
    visit_log,
)
from canthus.app.web.access import STATIC, Guard, login_page, problem
from canthus.app.web.context import MAX_JSON_BYTES, MAX_PHOTO_BYTES, Context, Shared
from canthus.app.web.credentials import SESSION_S, NoKeyError
from canthus.app.web.known_fields import refuse_unknown_fields
from canthus.app.web.permissions import Permissions, for_anyone, for_every_key, for_viewers
from canthus.gallery.records import NameTakenError, NotEnrolledError
from canthus.gallery.store.database import StorageError
from canthus.models.errors import CanthusError
from canthus.stream.camera_registry import CameraConflictError, NoCameraError
from canthus.stream.teaching import ContradictedError, NoVisitError

# A photo of a stranger must not touch the disk, as larger uploads otherwise would.
MultiPartParser.spool_max_size = MAX_PHOTO_BYTES
# A client is told of its malformed upload, and should not be able to fill the log.
logging.getLogger("python_multipart").setLevel(logging.ERROR)

_STATUSES = {
    NotEnrolledError: 404,
    NoVisitError: 404,
    ContradictedError: 409,
    NameTakenError: 409,
    NoCameraError: 404,
    CameraConflictError: 409,
    StorageError: 503,
}

pages = APIRouter(include_in_schema=False)


def create_app(context: Context) -> Guard:
    app = FastAPI(
        title="Canthus",
        version=version("canthus"),
        summary="People, identification, events and cameras. Errors are JSON with a `message`.",
        docs_url=None,  # these two pages would load scripts from another site
        redoc_url=None,
        redirect_slashes=False,  # or a DELETE with an empty id is sent on to the whole collection
        max_body_size=MAX_JSON_BYTES,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        exception_handlers={
            CanthusError: _expected,
            compreface.Refusal: compreface.refused,
            HTTPException: _http_error,
            RequestValidationError: _invalid,
        },
    )
    app.state.context, app.state.notices = context, status.NoticeCount()
    context.service.notices.listen(app.state.notices.add)
    for module in (
        status,
        people,
        views,
        sittings,
        teaching,
        lookalikes,
        identify,
        events,
        visit_log,
        cameras,
    ):
        app.include_router(
            module.router, prefix="/api/v1", dependencies=[Depends(refuse_unknown_fields)]
        )
    app.include_router(compreface.router, prefix="/api/v1/recognition")
    app.include_router(teaching.links)
    app.include_router(metrics.router)
    app.include_router(pages)
    app.mount("/static", StaticFiles(directory=STATIC))
    generate, permissions = app.openapi, Permissions(app.routes)
    app.openapi = lambda: _with_security(generate(), permissions)  # type: ignore[method-assign]
    return Guard(app, context.credentials, permissions)


@pages.get("/")
@for_viewers
def console() -> Response:
    return FileResponse(STATIC / "index.html")


@pages.get("/login")
@for_anyone
def login_form() -> Response:
    return login_page()


@pages.post("/")  # the form posts to its own address, so the browser keeps the page asked for
@pages.post("/login")
@for_anyone
def log_in(request: Request, shared: Shared, key: Annotated[str, Form()] = "") -> Response:
    try:
        holder = shared.credentials.holder_of(key.strip().encode(errors="replace"))
    except NoKeyError as error:
        return login_page(str(error), 503)
    if holder is None:
        return login_page("That is not the key.", 401)
    if holder.role not in for_viewers.roles:
        return login_page("That key is only for sending photos. It does not open the console.", 403)
    response = RedirectResponse("./", 303)
    response.set_cookie(
        shared.credentials.sessions.cookie_name,
        shared.credentials.sessions.begin(holder),
        max_age=SESSION_S,
        secure=request.url.scheme == "https",
        httponly=True,
        samesite="strict",
    )
    return response


@pages.post("/logout")
@for_every_key
def log_out(request: Request, shared: Shared) -> Response:
    shared.credentials.sessions.end(request, request.state.holder)
    response = RedirectResponse("login", 303)
    response.delete_cookie(shared.credentials.sessions.cookie_name)
    return response


def _with_security(schema: dict[str, Any], permissions: Permissions) -> dict[str, Any]:
    """The guard is outside the routes, so FastAPI does not know of it."""
    schema["components"]["securitySchemes"] = {
        "key": {"type": "apiKey", "in": "header", "name": "x-api-key"},
        "bearer": {"type": "http", "scheme": "bearer"},
    }
    schema["security"] = [{"key": []}, {"bearer": []}]
    for path, operations in schema["paths"].items():
        for method, operation in operations.items():
            if (permission := permissions.of(method.upper(), path)).needs_key:
                operation["x-roles"] = [role for role in Role if role in permission.roles]
            else:
                operation["security"] = []
    return schema


async def _expected(_: Request, error: CanthusError) -> Response:
    more: dict[str, object] = {}
    if isinstance(error, NameTakenError):
        more["person"] = {"id": error.holder.id, "name": error.holder.name}
    if isinstance(error, ContradictedError):
        more["warnings"] = error.warnings
    return problem(_STATUSES.get(type(error), 400), str(error), **more)


async def _http_error(_: Request, error: HTTPException) -> Response:
    if isinstance(error.__cause__, RecursionError):
        return problem(400, "the JSON is nested too deeply; send the fields that the route takes")
    return JSONResponse({"message": error.detail}, error.status_code, error.headers)


async def _invalid(_: Request, error: RequestValidationError) -> Response:
    faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
    return problem(422, "; ".join(faults).replace("Value error, ", ""))
