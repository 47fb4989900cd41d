"""Decides whether a camera's certificate is trusted, before any password is sent to it.

A certificate from an authority is checked again by FFmpeg as it connects. A camera's own is
trusted for being that very certificate: most are self-signed, name another address and have
expired, and FFmpeg cannot overlook those two without overlooking everything. So it reaches such a
camera through a tunnel on loopback, each of whose connections is checked here.
"""

import base64
import hashlib
import selectors
import socket
import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

from canthus.models.errors import InputError
from canthus.stream.capture.cameras import Camera

PLAIN_SCHEMES = {"rtsps": "rtsp", "https": "http", "rtmps": "rtmp"}
TIMEOUT_S = 8.0
_CIPHERS = "DEFAULT:@SECLEVEL=1"
"""Python's own list leaves out the RSA key exchange and 1024-bit keys, which cameras still use."""
_CHUNK_BYTES = 1 << 16
"""More than a TLS record, so that none is left half read where a selector cannot see it."""
_WAKE_S = 0.5
"""How soon a tunnel notices that it has been closed."""


class Untrusted(InputError):
    """The camera showed a certificate that nothing vouches for."""

    def __init__(self, camera: Camera, cause: str, certificate: bytes) -> None:
        self.fingerprint = fingerprint(certificate)
        fix = f'if this one is the camera\'s own, set certificate = "{self.fingerprint}"'
        super().__init__(camera.shown, cause, fix)


def fingerprint(certificate: bytes) -> str:
    """Of DER bytes, as browsers and `openssl x509 -fingerprint -sha256` show it."""
    return hashlib.sha256(certificate).digest().hex(":").upper()


@contextmanager
def secured(camera: Camera, address: str) -> Iterator[tuple[str, dict[str, str]]]:
    """The address and the options with which FFmpeg may open the camera, until this is left."""
    if camera.scheme not in PLAIN_SCHEMES or not check(camera):
        # Also for a plain address, which may redirect to a secure one.
        authorities = camera.certificate_file or _system_authorities()
        yield address, {"tls_verify": "1"} | ({"ca_file": str(authorities)} if authorities else {})
        return
    closed, parts = threading.Event(), urlsplit(address)
    listener = socket.create_server(("127.0.0.1", 0))
    login, at, place = parts.netloc.rpartition("@")
    near = f"{PLAIN_SCHEMES[parts.scheme]}://{login}{at}127.0.0.1:{listener.getsockname()[1]}"
    rest = address.removeprefix(f"{parts.scheme}://{parts.netloc}")
    threading.Thread(target=_accept, args=(listener, camera, closed), daemon=True).start()
    try:
        # A proxy from the environment would be sent the plain request, password and all.
        yield near + rest, {"headers": f"Host: {place}\r\n", "http_proxy": "", "tls_verify": "1"}
    finally:
        closed.set()


def check(camera: Camera) -> bool:
    """Whether it shows the very certificate that its settings give, and not just an authority's.

    Raises Untrusted if it shows neither.
    """
    with _connect(camera, _context()) as connection:
        shown = connection.getpeercert(binary_form=True) or b""
    if _is_own(camera, shown):
        return True
    if camera.certificate:
        raise Untrusted(camera, "its certificate is not the one that was trusted", shown)
    try:
        _connect(camera, _verifying_context(camera)).close()
    except ssl.SSLCertVerificationError as error:
        cause = f"its certificate is not trusted ({error.verify_message.rstrip('.')})"
        raise Untrusted(camera, cause, shown) from None
    return False


def _is_own(camera: Camera, shown: bytes) -> bool:
    if not camera.certificate_file:
        return fingerprint(shown) == camera.certificate
    kept = camera.certificate_bytes()
    return kept == shown or b"-%b-" % base64.b64encode(shown) in b"".join(kept.split())


def _system_authorities() -> Path | None:
    """The FFmpeg in PyAV's wheels looks for them only where its own build machine had them."""
    paths = ssl.get_default_verify_paths()
    bundles = [paths.cafile, paths.capath and f"{paths.capath}/ca-certificates.crt"]
    return next((Path(bundle) for bundle in bundles if bundle and Path(bundle).is_file()), None)


def _context() -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.set_ciphers(_CIPHERS)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


def _verifying_context(camera: Camera) -> ssl.SSLContext:
    """It trusts what FFmpeg will, and can say why it does not."""
    context = _context()
    context.check_hostname = True
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if authorities := camera.certificate_file or _system_authorities():
        try:
            context.load_verify_locations(authorities)
        except ssl.SSLError:
            cause = "its certificate_file holds neither its own certificate nor an authority's"
            raise InputError(camera.shown, cause, "save either in it, as PEM") from None
    return context


def _connect(camera: Camera, context: ssl.SSLContext) -> ssl.SSLSocket:
    _, host, port = camera.origin
    with socket.create_connection((host, port), TIMEOUT_S) as plain:
        try:
            return context.wrap_socket(plain, server_hostname=host)
        except ssl.SSLCertVerificationError:
            raise
        except OSError as error:
            why = str(getattr(error, "reason", None) or "no answer").lower().replace("_", " ")
            fix = "check that this is the camera's port for TLS, of version 1.2 or later"
            raise InputError(camera.shown, f"no secure connection was made ({why})", fix) from None


def _readable(*sockets: socket.socket) -> list[socket.socket]:
    with selectors.PollSelector() as selector:
        for each in sockets:
            selector.register(each, selectors.EVENT_READ, each)
        return [key.data for key, _ in selector.select(_WAKE_S)]


def _accept(listener: socket.socket, camera: Camera, closed: threading.Event) -> None:
    with listener, suppress(OSError):
        while not closed.is_set():
            if _readable(listener):
                near = listener.accept()[0]
                threading.Thread(target=_carry, args=(near, camera, closed), daemon=True).start()


def _carry(near: socket.socket, camera: Camera, closed: threading.Event) -> None:
    """FFmpeg meets any failure as a closed connection. The next attempt's check names it."""
    with near, suppress(OSError, InputError), _connect(camera, _context()) as far:
        if not _is_own(camera, far.getpeercert(binary_form=True) or b""):
            return
        near.settimeout(TIMEOUT_S)
        while not closed.is_set():
            for source in _readable(near, far):
                # What has come may be TLS's own talk, with nothing in it to wait for.
                source.settimeout(0)
                try:
                    data = source.recv(_CHUNK_BYTES)
                except ssl.SSLWantReadError:
                    continue
                finally:
                    source.settimeout(TIMEOUT_S)
                if not data:
                    return
                (far if source is near else near).sendall(data)
