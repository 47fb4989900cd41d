"""The web application and a webhook's receiver, on real sockets."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


@pytest.fixture
def web(enrolled, monkeypatch):
    """An HTTP client that has the key. Its `service` has the journal, and three people."""
    import httpx
    from web_support import KEY, Cameraless

    from canthus.app.web.server import serving

    monkeypatch.setenv("CANTHUS_API_KEY", KEY)
    service = Cameraless(enrolled)
    with (
        service.journal,
        serving(service, "127.0.0.1:0") as url,
        httpx.Client(base_url=url, headers={"x-api-key": KEY}, timeout=120) as client,
    ):
        client.service = service
        yield client


@pytest.fixture
def endpoint():
    """A webhook's receiver. Its `status` is a number, or a function of the event and the path."""

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            body, status = self.rfile.read(int(self.headers["content-length"])), server.status
            status = status(json.loads(body), self.path) if callable(status) else status
            server.times_s.append(time.time())
            (server.accepted if status == 204 else server.refused).append(
                (body, dict(self.headers))
            )
            self.send_response(status)
            for header in server.headers.items():
                self.send_header(*header)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.accepted, server.refused, server.times_s = [], [], []
        server.status, server.headers = 204, {}
        server.url = f"http://127.0.0.1:{server.server_port}/private-path"
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield server
        server.shutdown()
