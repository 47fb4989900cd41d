"""Who gets in: whoever has the key, from this site or from no site at all."""

import hmac
import time
from pathlib import Path

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

STATIC = Path(__file__).with_name("static")
SESSION_S = 14 * 86_400
OPEN_PATHS = {"/healthz", "/login"}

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


class Key:
    """The API key, and the console's sessions, which end when the key changes."""

    def __init__(self, secret: str) -> None:
        self._secret = secret.encode()
        # Browsers share cookies between ports, so two services on one host need two names.
        self.cookie = f"canthus_{self._signed('cookie')[:8]}"

    def matches(self, offered: str) -> bool:
        return hmac.compare_digest(offered.strip().encode(errors="replace"), self._secret)

    def new_session(self) -> str:
        ends = str(int(time.time()) + SESSION_S)
        return f"{ends}.{self._signed(ends)}"

    def admits(self, request: Request) -> bool:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        ends, _, signature = request.cookies.get(self.cookie, "").partition(".")
        return (
            self.matches(request.headers.get("x-api-key", ""))
            or (scheme.lower() == "bearer" and self.matches(token))
            or (
                hmac.compare_digest(signature.encode(), self._signed(ends).encode())
                and int(ends) > time.time()
            )
        )

    def _signed(self, text: str) -> str:
        return hmac.digest(self._secret, f"session {text}".encode(), "sha256").hex()


def login_page(problem: str = "", status: int = 200) -> Response:
    page = (STATIC / "login.html").read_text("utf-8")
    return HTMLResponse(page.replace("{problem}", problem), status)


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

    def __init__(self, app: ASGIApp, key: Key) -> None:
        self._app, self._key = app, key

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        too_large: Response | None = None

        async def send_with_headers(message: Message) -> None:
            nonlocal too_large
            if message["type"] == "http.response.start":
                if message["status"] == 413:  # the framework says this one in plain text
                    too_large = problem(413, "that is too large; send fewer or smaller files")
                    message["headers"] = too_large.raw_headers
                MutableHeaders(scope=message).update(_HEADERS)
            elif too_large:
                message["body"] = too_large.body
            await send(message)

        refusal = self._refusal(Request(scope))
        await (refusal or self._app)(scope, receive, send_with_headers)

    def _refusal(self, request: Request) -> Response | None:
        path = request.scope["path"]
        if path not in OPEN_PATHS and not self._key.admits(request):
            message = "the key is missing or wrong; send it in x-api-key or as a bearer token"
            response = login_page(status=401) if path == "/" else problem(401, message)
            response.headers["www-authenticate"] = "Bearer"
            return response
        if is_cross_site(request):
            return problem(403, "requests from other sites are refused")
        return None


def problem(status: int, message: str, **more: object) -> Response:
    """Every error has this shape, which is also the one that CompreFace's clients expect."""
    text = message.encode(errors="backslashreplace").decode()
    return JSONResponse({"message": text, **more}, status)
