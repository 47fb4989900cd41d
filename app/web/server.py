"""Runs the web application in a thread beside the service."""

import logging
import os
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager

import uvicorn

from canthus.app.web.application import create_app
from canthus.app.web.context import Context
from canthus.app.web.credentials import Credentials, Key
from canthus.models.errors import InputError
from canthus.stream.service import Service

_STOP_WAIT_S = 0.4

_log = logging.getLogger(__name__)


@contextmanager
def serving(service: Service, address: str) -> Iterator[str]:
    """Yields the console's URL once it is listening. Port 0 takes any free one."""
    with _listen(address) as listener:
        host, port = listener.getsockname()[:2]
        url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        credentials = Credentials(service.gallery)
        with closing(Context(service, credentials)) as context:
            config = uvicorn.Config(
                create_app(context),
                lifespan="off",
                ws="none",
                log_config=None,
                log_level="error",
                access_log=False,  # URLs can hold names
                server_header=False,
            )
            server = uvicorn.Server(config)
            thread = threading.Thread(target=server.run, args=[[listener]], name="web", daemon=True)
            thread.start()
            _log.info("the console is at %s and %s", url, _whereabouts(credentials.key))
            try:
                yield url
            finally:
                context.stopping.set()
                server.should_exit = True
                thread.join(_STOP_WAIT_S)


def _listen(address: str) -> socket.socket:
    host, _, port = address.rpartition(":")
    if not port.isdecimal() or int(port) > 65535 or "/" in host:
        raise InputError(address, "this is not HOST:PORT", "write it like 127.0.0.1:8080")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host.strip("[]") or "127.0.0.1", int(port)), family=family)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such host"
        fix = "choose another address for --http"
        raise InputError(address, f"cannot listen here ({cause.lower()})", fix) from None
    # Connections inherit this. Without it, each small answer waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _whereabouts(key: Key) -> str:
    """Words that tell the user where the key is. Only a terminal is shown the key itself."""
    if key.file and sys.stderr.isatty():
        return f"its key is {key.secret()}"
    return f"its key is in {key.file or 'CANTHUS_API_KEY'}"
