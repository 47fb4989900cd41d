"""Who gets in: whoever has a key with the right role, from this site or from no site at all."""

import html
from pathlib import Path

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from canthus.app.api_keys import Role
from canthus.app.web.credentials import Credentials, NoKeyError
from canthus.app.web.permissions import Permission, Permissions

STATIC = Path(__file__).with_name("static")

_HEADERS = {
    "content-security-policy": (
        "default-src 'self'; img-src 'self' blob: data:; style-src 'self' 'unsafe-inline'; "
        "base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "cache-control": "no-store",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
}


def login_page(problem: str = "", status: int = 200) -> Response:
    page = (STATIC / "login.html").read_text("utf-8")
    return HTMLResponse(page.replace("{problem}", html.escape(problem)), status)


def is_cross_site(request: Request) -> bool:
    """Programs send neither header. Browsers send the first only to localhost or over TLS."""
    if site := request.headers.get("sec-fetch-site"):
        following_a_link = (
            request.method == "GET"
            and request.headers.get("sec-fetch-mode") == "navigate"
            and request.scope["path"] in {"/", "/login"}
        )
        return site not in {"same-origin", "none"} and not following_a_link
    if origin := request.headers.get("origin"):
        return origin.partition("://")[2].lower() != request.headers.get("host", "").lower()
    return False


class Guard:
    """Stands before all routes, so that none can forget the key, and no body is read without it."""

    def __init__(self, app: ASGIApp, credentials: Credentials, permissions: Permissions) -> None:
        self._app, self._credentials, self._permissions = app, credentials, permissions

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        too_large: Response | None = None
        permission = self._permissions.of(scope["method"], scope["path"])
        shared = (
            {"cross-origin-resource-policy": "cross-origin"} if permission.from_any_site else {}
        )

        async def send_with_headers(message: Message) -> None:
            nonlocal too_large
            if message["type"] == "http.response.start":
                if message["status"] == 413:  # the framework says this one in plain text
                    too_large = problem(413, "that is too large; send fewer or smaller files")
                    message["headers"] = too_large.raw_headers
                MutableHeaders(scope=message).update(_HEADERS | shared)
            elif too_large:
                message["body"] = too_large.body
            await send(message)

        refusal = self._refusal(Request(scope), permission)
        await (refusal or self._app)(scope, receive, send_with_headers)

    def _refusal(self, request: Request, permission: Permission) -> Response | None:
        is_page = request.scope["path"] == "/"
        if permission.needs_key:
            try:
                holder = request.state.holder = self._credentials.holder(request)
            except NoKeyError as error:
                return login_page(str(error), 503) if is_page else problem(503, str(error))
            if holder is None:
                message = "the key is missing or wrong; send it in x-api-key or as a bearer token"
                response = login_page(status=401) if is_page else problem(401, message)
                response.headers["www-authenticate"] = "Bearer"
                return response
            if holder.role not in permission.roles:
                wanted = " or ".join(role for role in Role if role in permission.roles)
                return problem(403, f"this key's role is {holder.role}, and that needs {wanted}")
        if is_cross_site(request) and not permission.from_any_site:
            return problem(403, "requests from other sites are refused")
        return None


def problem(status: int, message: str, **more: object) -> Response:
    """Every error has this shape, which is also the one that CompreFace's clients expect."""
    text = message.encode(errors="backslashreplace").decode()
    return JSONResponse({"message": text, **more}, status)
