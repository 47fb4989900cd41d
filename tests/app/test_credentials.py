"""Sessions that end, and a key that changes or is saved by Windows."""

import httpx
import pytest
from store_support import visit
from web_support import Cameraless

from canthus.app.api_keys import ApiKeys, Role
from canthus.app.web.server import serving
from canthus.models.errors import InputError

OLD, NEW = "the key that was there first", "the kéy that came after it"
STREAM = "/api/v1/events/stream"


@pytest.fixture
def service(tmp_path):
    service = Cameraless(tmp_path)
    (tmp_path / "api.key").write_text(OLD)
    with service.journal:
        yield service


def keyed(key):
    return {"x-api-key": key.encode()}


def log_in(url, key):
    return {
        "cookie": httpx.post(f"{url}/login", data={"key": key}).headers["set-cookie"].split(";")[0]
    }


def status(url, headers):
    return httpx.get(f"{url}/api/v1/events", headers=headers, timeout=60).status_code


def test_logging_out_ends_that_session_and_its_streams_for_good(service):
    with serving(service, "127.0.0.1:0") as url:
        ended, other = log_in(url, OLD), log_in(url, OLD)
        with httpx.stream("GET", url + STREAM, headers=ended, timeout=60) as tab:
            assert tab.is_success
            httpx.post(f"{url}/logout", headers=ended)
            service.journal.append([visit()])
            assert b"data:" not in tab.read()
        assert (status(url, ended), status(url, other)) == (401, 200)
    with serving(service, "127.0.0.1:0") as url:
        assert (status(url, ended), status(url, other)) == (401, 200)
    assert other["cookie"].partition("=")[2] not in (service.gallery / "sessions.json").read_text()


def test_a_changed_key_takes_effect_at_once(service):
    with serving(service, "127.0.0.1:0") as url:
        session = log_in(url, OLD)
        with httpx.stream("GET", url + STREAM, headers=keyed(OLD), timeout=60) as stream:
            assert stream.is_success
            (service.gallery / "api.key").write_text(NEW, "utf-8")
            service.journal.append([visit()])
            assert b"data:" not in stream.read()
        assert [status(url, one) for one in (keyed(OLD), session)] == [401, 401]
        assert [status(url, one) for one in (keyed(NEW), log_in(url, NEW))] == [200, 200]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_a_key_is_read_however_it_was_saved(service, encoding):
    (service.gallery / "api.key").write_bytes(f" {NEW}\r\n\r\n".encode(encoding))
    with serving(service, "127.0.0.1:0") as url:
        assert status(url, keyed(NEW)) == 200


def test_an_unusable_key_lets_nobody_in_and_says_why(service, caplog):
    file = service.gallery / "api.key"
    with serving(service, "127.0.0.1:0") as url:
        for content, cause in (
            (b"", "empty"),
            (b"k\xe9y", "not UTF-8"),
            (b"a\nb", "several lines"),
        ):
            file.write_bytes(content)
            for answer in (
                httpx.get(f"{url}/metrics", headers=keyed(OLD)),
                httpx.get(url),
                httpx.post(f"{url}/login", data={"key": ""}),
            ):
                assert answer.status_code == 503 and cause in answer.text
            assert caplog.text.count(cause) == 1
        assert httpx.get(f"{url}/livez").is_success
    with pytest.raises(InputError, match="several lines"), serving(service, "127.0.0.1:0"):
        pass


def test_a_revoked_key_ends_its_logins_and_streams_and_no_others(service):
    keys = ApiKeys(service.gallery)
    key, kept = keys.create("tablet", Role.VIEWER), keys.create("phone", Role.VIEWER)
    with serving(service, "127.0.0.1:0") as url:
        session, other = log_in(url, key), log_in(url, kept)
        with (
            httpx.stream("GET", url + STREAM, headers=session, timeout=60) as tab,
            httpx.stream("GET", url + STREAM, headers=keyed(key), timeout=60) as program,
        ):
            assert tab.is_success and program.is_success
            keys.revoke("tablet")
            service.journal.append([visit()])
            assert b"data:" not in tab.read() + program.read()
        keys.create("tablet", Role.ADMIN)  # the same name revives nothing
        assert [status(url, one) for one in (keyed(key), session)] == [401, 401]
        assert [status(url, one) for one in (keyed(kept), other, keyed(OLD))] == [200] * 3
        assert httpx.delete(f"{url}/api/v1/people/x", headers=other).status_code == 403


def test_every_route_refuses_the_roles_that_it_does_not_name(service):
    keys = ApiKeys(service.gallery)
    secrets = {role: keys.create(role, role) for role in (Role.VIEWER, Role.IDENTIFY_ONLY)}
    with serving(service, "127.0.0.1:0") as url, httpx.Client(base_url=url, timeout=60) as client:
        allowed = {role: set() for role in secrets}
        for path, operations in (
            client.get("/openapi.json", headers=keyed(OLD)).json()["paths"].items()
        ):
            for method, operation in operations.items():
                for role, secret in secrets.items() if "x-roles" in operation else ():
                    with client.stream(method, path, headers=keyed(secret)) as answer:
                        assert (answer.status_code != 403) == (role in operation["x-roles"])
                        if answer.status_code != 403:
                            allowed[role].add((method, path))
        assert client.post("/login", data={"key": secrets[Role.IDENTIFY_ONLY]}).status_code == 403
    beyond_reading = {path for method, path in allowed[Role.VIEWER] if method != "get"}
    assert beyond_reading == {"/api/v1/visits/{track}/link"}
    assert ("get", STREAM) in allowed[Role.VIEWER]
    assert ("post", "/api/v1/identify") in allowed[Role.IDENTIFY_ONLY]
    asked = {path.rpartition("/")[2] for _, path in allowed[Role.IDENTIFY_ONLY]}
    assert asked <= {"identify", "recognize", "verify"}


def test_keys_are_made_listed_and_revoked_from_the_command_line(service, canthus):
    def run(*words):
        return canthus("api-keys", *words, "--gallery", service.gallery)

    key = run("create", "hall.tablet", "--role", "viewer").out.strip()
    (file,) = (service.gallery / "api-keys").iterdir()
    assert key not in file.read_text() and file.stat().st_mode & 0o077 == 0
    assert '"name": "hall.tablet", "role": "viewer"' in run("list").out
    for name, cause in (("hall.tablet", "has this name already"), ("../up", "not a name")):
        with pytest.raises(InputError, match=cause):
            ApiKeys(service.gallery).create(name, Role.ADMIN)
    with serving(service, "127.0.0.1:0") as url:
        assert status(url, keyed(key)) == 200
        assert status(url, keyed(file.read_text().strip())) == 401
        run("revoke", "hall.tablet")
        assert status(url, keyed(key)) == 401
