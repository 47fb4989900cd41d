"""The web application on a real socket, with no cameras behind it."""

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
