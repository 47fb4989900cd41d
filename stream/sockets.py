"""The two ends of a ZeroMQ conversation, closed to strangers whatever the address.

An ipc:// socket admits its owner alone. A tcp:// socket speaks CURVE and admits listed keys.
"""

import hashlib
import logging
import math
import os
import platform
import socket
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

import zmq
from zmq.utils import z85

from canthus.models.errors import CanthusError, InputError
from canthus.stream.keys import Keys, Role

log = logging.getLogger(__name__)

MAX_IPC_PATH_BYTES = 100
_DOMAIN = "canthus"
_KEYS_KEPT_S = 1.0
_FAILURES = (
    zmq.EVENT_DISCONNECTED
    | zmq.EVENT_HANDSHAKE_FAILED_AUTH
    | zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL
    | zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL
)


class Disconnected(CanthusError):
    """The other end is away. Calling again makes a new connection."""


class KeyRefused(Disconnected):
    """The other end is there, and does not allow our key."""


def check_platform() -> None:
    if platform.system() == "Windows":
        raise CanthusError(
            "cameras, replays and events need Unix sockets and signals, which Windows lacks; "
            "run Canthus under WSL 2 or in Docker"
        )


def private_temp_folder() -> Path:
    """The same one for all of this user's processes."""
    folder = Path(tempfile.gettempdir(), f"canthus-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    if folder.lstat().st_uid != os.getuid():
        raise InputError(folder, "it belongs to another user", "set TMPDIR to a private folder")
    return folder


def events_endpoint(gallery: Path) -> str:
    """Where the service of this gallery publishes its events to its owner."""
    return local_endpoint(gallery, "events.sock")


def local_endpoint(gallery: Path, name: str) -> str:
    """A socket in the gallery's folder, or in a private one if that path is too long."""
    check_platform()
    path = gallery.resolve() / name
    if len(os.fsencode(path)) > MAX_IPC_PATH_BYTES:
        path = private_temp_folder() / f"{hashlib.sha256(os.fsencode(path)).hexdigest()[:16]}.sock"
    return f"ipc://{path}"


def check_endpoint(endpoint: str) -> str:
    scheme, _, place = endpoint.partition("://")
    host, _, port = place.rpartition(":")
    if scheme == "tcp" and host and port.isdecimal() and 0 < int(port) < 2**16:
        return endpoint
    # A socket named with "@" has no file, and so no owner.
    if scheme == "ipc" and place[:1] not in "@*" and len(os.fsencode(place)) <= MAX_IPC_PATH_BYTES:
        return endpoint
    fix = f"write tcp://HOST:PORT, or ipc://PATH with a path of up to {MAX_IPC_PATH_BYTES} bytes"
    raise InputError(endpoint, "not an endpoint", fix)


class _AllowList:
    """The keys that hold a role. It is read again every second, so a revoked key is cut off."""

    def __init__(self, keys: Keys, role: Role) -> None:
        self._keys, self._role = keys, role
        self._own = z85.encode(keys.public())
        self._listed, self._read_at = self._read(), time.monotonic()

    def _read(self) -> set[bytes]:
        listed = [entry.key for entry in self._keys.allowed() if entry.role is self._role]
        return {z85.encode(bytes.fromhex(key)) for key in listed}

    def __contains__(self, key: bytes) -> bool:
        if time.monotonic() > self._read_at + _KEYS_KEPT_S:
            try:
                self._listed = self._read()
            except CanthusError as error:
                log.error("%s. No other host is let in until then.", error)
                self._listed = set()
            self._read_at = time.monotonic()
        return key == self._own or key in self._listed

    def callback(self, _domain: str, key: bytes) -> bool:
        """Called by the authenticator at each handshake."""
        if key not in self:
            log.warning("refused a %s whose key is not allowed (see `canthus keys`)", self._role)
        return key in self


class Listener:
    """A ROUTER socket that answers REQ clients, and DEALER ones that frame messages likewise."""

    def __init__(self, endpoints: Sequence[str], keys: Keys, role: Role, max_bytes: int) -> None:
        self._allowed: _AllowList | None = None
        with ExitStack() as stack:
            self._context = stack.enter_context(zmq.Context())
            self.socket = stack.enter_context(self._context.socket(zmq.ROUTER))
            self.socket.linger = 200
            self.socket.maxmsgsize = max_bytes
            self.socket.sndhwm = self.socket.rcvhwm = 4  # an honest peer has one message in flight
            # A bind keeps the options of its moment, so the local ones go before CURVE is set.
            for endpoint in sorted({check_endpoint(endpoint) for endpoint in endpoints}):
                try:
                    if endpoint.startswith("ipc://"):
                        self._bind_local(Path(endpoint.removeprefix("ipc://")), stack)
                    else:
                        self._bind_network(endpoint, keys, role, stack)
                except (zmq.ZMQError, OSError) as error:
                    cause = f"cannot listen there ({os.strerror(error.errno or 0).lower()})"
                    raise InputError(endpoint, cause, "choose another address") from None
            self.close = stack.pop_all().close

    def _bind_local(self, path: Path, stack: ExitStack) -> None:
        # ZeroMQ would delete whatever is at the path, be it a file or another service's socket.
        if path.exists() and not path.is_socket():
            raise InputError(path, "a file is in the socket's place", "choose another path")
        with socket.socket(socket.AF_UNIX) as probe:
            if probe.connect_ex(os.fspath(path)) == 0:
                raise InputError(path, "another program listens there", "choose another path")
        with suppress(zmq.ZMQError):  # not on every system; it covers the moment before chmod
            self.socket.setsockopt(zmq.IPC_FILTER_UID, os.getuid())
        self.socket.bind(f"ipc://{path}")
        path.chmod(0o600)
        stack.callback(path.unlink, missing_ok=True)

    def _bind_network(self, endpoint: str, keys: Keys, role: Role, stack: ExitStack) -> None:
        if self._allowed is None:
            from zmq.auth.thread import ThreadAuthenticator  # brings in asyncio

            self._allowed, authenticator = (
                _AllowList(keys, role),
                ThreadAuthenticator(self._context),
            )
            authenticator.configure_curve_callback(_DOMAIN, self._allowed)
            authenticator.start()
            stack.callback(authenticator.stop)
            self.socket.curve_server = True
            self.socket.curve_secretkey = keys.secret()
            # Without these two, every key is let in whenever the authenticator is not running.
            self.socket.zap_domain = _DOMAIN.encode()
            self.socket.setsockopt(zmq.ZAP_ENFORCE_DOMAIN, 1)
            self.socket.tcp_keepalive, self.socket.tcp_keepalive_idle = 1, 30
        self.socket.ipv6 = "[" in endpoint
        self.socket.bind(endpoint.replace("//localhost:", "//127.0.0.1:"))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def receive(self) -> tuple[bytes, bytes]:
        """The sender and its message, which is empty if misframed or sent with a revoked key."""
        peer, *frames = self.socket.recv_multipart(copy=False)
        is_sound = len(frames) == 2 and not len(frames[0]) and self._still_allowed(frames[1])
        return peer.bytes, frames[1].bytes if is_sound else b""

    def _still_allowed(self, frame: zmq.Frame) -> bool:
        if self._allowed is None:
            return True
        try:
            return str(frame.get("User-Id")).encode() in self._allowed
        except zmq.ZMQError:  # it came through the owner's local socket, which takes no key
            return True

    def send(self, peer: bytes, message: bytes) -> None:
        self.socket.send_multipart([peer, b"", message])


class Line:
    """A DEALER socket with one call in flight, so that nothing stale can queue up behind it."""

    def __init__(self, endpoint: str, keys: Keys, max_bytes: int) -> None:
        self.endpoint = check_endpoint(endpoint)
        self._max_bytes = max_bytes
        networked = endpoint.startswith("tcp://")
        self._curve = (keys.secret(), keys.public(), keys.server()) if networked else None
        self._socket: zmq.Socket[bytes] | None = None

    def _connect(self) -> zmq.Socket[bytes]:
        dealer: zmq.Socket[bytes] = zmq.Context.instance().socket(zmq.DEALER)
        self._socket = dealer
        dealer.linger = 0
        dealer.maxmsgsize = self._max_bytes
        if self._curve:
            dealer.curve_secretkey, dealer.curve_publickey, dealer.curve_serverkey = self._curve
            dealer.ipv6 = "[" in self.endpoint
            dealer.connect_timeout = 1000  # or the system would wait ever longer for a cut link
        # The default address holds the descriptor's number, which a closing socket may still use.
        self._monitor = dealer.get_monitor_socket(_FAILURES, f"inproc://{os.urandom(8).hex()}")
        self._poller = zmq.Poller()
        self._poller.register(dealer, zmq.POLLIN)
        self._poller.register(self._monitor, zmq.POLLIN)
        try:
            dealer.connect(self.endpoint)
        except zmq.ZMQError:
            self.close()
            raise InputError(self.endpoint, "cannot be connected to", "name its host") from None
        return dealer

    @property
    def sockets(self) -> list[zmq.Socket[bytes]]:
        """When one of these can be read, `receive` has something to say."""
        return [self._socket, self._monitor] if self._socket else []

    def send(self, message: bytes, timeout_s: float = math.inf) -> None:
        dealer = self._socket or self._connect()
        self._deadline_s = time.monotonic() + timeout_s
        with suppress(zmq.Again):  # it has been turned away already, as the monitor will say
            dealer.send_multipart([b"", message], zmq.NOBLOCK)

    def receive(self, wait_s: float = 0.0) -> bytes | None:
        """The answer, or None if it may yet come."""
        assert self._socket
        try:
            ready = self._poller.poll(math.ceil(wait_s * 1000))
            if ready and self._socket.poll(0):
                return b"".join(self._socket.recv_multipart())
            if ready or time.monotonic() >= self._deadline_s:
                raise self._failure() if ready else Disconnected(f"{self.endpoint} does not answer")
        except BaseException:  # a late answer must not be taken for that of the next call
            self.close()
            raise
        return None

    def call(self, message: bytes, timeout_s: float) -> bytes:
        self.send(message, timeout_s)
        while (answer := self.receive(timeout_s)) is None:
            pass
        return answer

    def _failure(self) -> Disconnected:
        event = int.from_bytes(self._monitor.recv_multipart()[0][:2], "little")
        if event == zmq.EVENT_HANDSHAKE_FAILED_AUTH:
            return KeyRefused(
                f"{self.endpoint} does not allow this host's key; "
                "give the output of `canthus keys show` to `canthus keys allow` there"
            )
        if event != zmq.EVENT_DISCONNECTED and self._curve:
            return Disconnected(
                f"{self.endpoint} did not prove itself; "
                "give the output of `canthus keys show` there to `canthus keys trust` here"
            )
        return Disconnected(f"{self.endpoint} closed the connection")

    def close(self) -> None:
        if self._socket is not None:
            self._socket.monitor(None, 0)
            self._monitor.close(0)
            self._socket.close()
            self._socket = None
