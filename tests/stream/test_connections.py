"""Cameras over TLS, over UDP, one picture at a time and on USB, against real servers."""

import base64
import io
import ssl
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import islice
from urllib.parse import quote

import av
import pytest
from camera_support import MediaServer
from PIL import Image

from canthus.app.camera_check import film
from canthus.models.errors import InputError
from canthus.stream.capture import opening, polling, tls
from canthus.stream.capture.cameras import Camera
from canthus.stream.capture.sources import camera_frames

LOGIN = "cam:p@dmin"
"""Escaped, it holds "%40d", which FFmpeg takes for the number in a run of pictures."""


def first_picture(address, **settings):
    return camera_frames(Camera(name="door", address=address, **settings), seconds=0)[0]


def fingerprint(path):
    return tls.fingerprint(ssl.PEM_cert_to_DER_cert(path.read_text()))


@pytest.fixture(scope="module")
def certificates(program, tmp_path_factory):
    """An authority, what it signed for 127.0.0.1, and a camera's own: expired and misnamed."""
    folder = tmp_path_factory.mktemp("certificates")

    def make(name, subject, days, signer, *extensions):
        new = f"req -new -newkey rsa:2048 -nodes -keyout {name}.key -out {name}.csr -subj {subject}"
        sign = f"x509 -req -in {name}.csr -out {name}.pem -days {days} -copy_extensions copy"
        for line in (new + "".join(f" -addext {e}" for e in extensions), f"{sign} {signer}"):
            command = [program("openssl"), *line.split()]
            subprocess.run(command, cwd=folder, check=True, capture_output=True)
        return folder / f"{name}.pem"

    by_authority = "-CA authority.pem -CAkey authority.key"
    return {
        "authority": make(
            "authority", "/CN=ca", 2, "-key authority.key", "basicConstraints=CA:true"
        ),
        "signed": make("signed", "/CN=door", 2, by_authority, "subjectAltName=IP:127.0.0.1"),
        "elsewhere": make("elsewhere", "/CN=x", 2, by_authority, "subjectAltName=DNS:x.example"),
        "own": make("own", "/CN=192.0.2.64", -1, "-key own.key"),
    }


@contextmanager
def snapshots(kind="JPEG", certificate=None):
    """A camera whose every answer is one picture, each redder than the last."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append(self.headers)
            picture = io.BytesIO()
            if (
                self.headers["authorization"]
                == f"Basic {base64.b64encode(LOGIN.encode()).decode()}"
            ):
                server.red += server.step
                Image.new("RGB", (320, 240), (server.red, 30, 30)).save(picture, kind)
            self.send_response(200 if picture.tell() else 401)
            self.send_header("WWW-Authenticate", 'Basic realm="camera"')
            self.send_header("Content-Type", f"image/{kind.lower()}")
            body = picture.getvalue()
            if "chunked" in self.path:
                self.send_header("Transfer-Encoding", "chunked")
                body = b"%x\r\n%b\r\n0\r\n\r\n" % (len(body), body)
            elif "unmeasured" not in self.path:
                self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.handle_error = [], lambda *_: None
        server.red, server.step = 0, 10
        if certificate:
            server.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            server.context.load_cert_chain(certificate, certificate.with_suffix(".key"))
            server.socket = server.context.wrap_socket(server.socket, server_side=True)
        scheme = "https" if certificate else "http"
        server.url = f"{scheme}://{quote(LOGIN, ':')}@127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server
        server.shutdown()


def test_a_cameras_own_certificate_is_trusted_only_when_it_is_given(
    program, tmp_path, certificates, blank_video, monkeypatch
):
    own = certificates["own"]
    (der := tmp_path / "own.cer").write_bytes(ssl.PEM_cert_to_DER_cert(own.read_text()))
    (windows := tmp_path / "own.crt").write_bytes(own.read_bytes().replace(b"\n", b"\r\n"))
    with MediaServer(program("mediamtx"), tmp_path, certificate=own) as server:
        server.show(blank_video).live.wait(30)
        with pytest.raises(InputError, match=r"certificate is not trusted \(self.signed") as caught:
            first_picture(server.tls_url())
        assert f'certificate = "{fingerprint(own)}"' in caught.value.fix
        (remark,) = film(Camera(name="door", address=server.tls_url()), 0).remarks
        assert remark.settings == {"certificate": fingerprint(own)}
        with pytest.raises(InputError, match="not the one that was trusted"):
            first_picture(server.tls_url(), certificate=fingerprint(certificates["signed"]))
        typed = fingerprint(own).lower().replace(":", "")
        for trust in ({"certificate": typed}, *({"certificate_file": f} for f in (der, windows))):
            assert first_picture(server.tls_url(), **trust).grey.shape == (180, 320)
        monkeypatch.setattr(tls, "TIMEOUT_S", 1.0)
        with pytest.raises(InputError, match="no secure connection"):
            first_picture(server.url().replace("rtsp:", "rtsps:"))


def test_the_systems_authorities_are_trusted_or_else_one_that_is_named(
    program, tmp_path, certificates, blank_video, monkeypatch
):
    authority, signed = certificates["authority"], certificates["signed"]
    with (
        MediaServer(program("mediamtx"), tmp_path, certificate=signed) as server,
        snapshots(certificate=signed) as web,
        snapshots(certificate=certificates["elsewhere"]) as misnamed,
    ):
        server.show(blank_video).live.wait(30)
        for address in (server.tls_url(), web.url):
            with pytest.raises(InputError, match="unable to get local issuer"):
                first_picture(address)
            assert first_picture(address, certificate_file=authority).grey.size
        monkeypatch.setenv("SSL_CERT_FILE", str(authority))
        for address in (server.tls_url(), web.url):
            assert first_picture(address).grey.size
        with pytest.raises(InputError, match="mismatch"):
            first_picture(misnamed.url)
        assert misnamed.requests == []


def test_a_certificate_that_changes_while_a_camera_is_open_is_sent_nothing(
    certificates, monkeypatch
):
    own, other = certificates["own"], certificates["elsewhere"]
    monkeypatch.setenv("http_proxy", "http://127.0.0.1:9")  # nor is a proxy
    monkeypatch.delenv("no_proxy", raising=False)
    with snapshots(certificate=own) as server:
        camera = Camera(name="door", address=server.url, certificate=fingerprint(own), fps=60)
        with opening.open_stream(camera, threading.Event(), insist=True) as stream:
            assert len(list(islice(stream.packets, 3))) == 3
            assert {r["host"] for r in server.requests} == {f"127.0.0.1:{server.server_port}"}
            server.context.load_cert_chain(other, other.with_suffix(".key"))
            server.requests.clear()
            with pytest.raises((av.FFmpegError, OSError)):
                next(stream.packets)
        assert server.requests == []


def test_a_camera_that_offers_only_udp_is_watched_unless_tcp_is_demanded(
    program, tmp_path, blank_video
):
    with MediaServer(program("mediamtx"), tmp_path, transport="udp") as server:
        server.show(blank_video).live.wait(30)
        for transport in ("auto", "udp"):
            assert first_picture(server.url(), transport=transport).grey.shape == (180, 320)
        with pytest.raises(InputError, match="TCP"):
            first_picture(server.url(), transport="tcp")


@pytest.mark.parametrize(
    ("path", "kind"),
    [
        ("/snap.jpg", "JPEG"),
        ("/cgi?cmd=Snap", "JPEG"),
        ("/latest.png", "PNG"),
        ("/chunked.jpg", "JPEG"),
        ("/unmeasured.jpg", "JPEG"),
        ("/unmeasured", "JPEG"),
    ],
)
def test_an_address_that_gives_one_picture_is_asked_again_and_again(path, kind):
    with snapshots(kind) as server:
        camera = Camera(name="door", address=server.url + path, fps=60)
        with opening.open_stream(camera, threading.Event(), insist=True) as stream:
            packets = list(islice(stream.packets, 4))
            frames = [stream.frame(stream.decoder.decode(packet)[0], 0) for packet in packets]
    assert all(packet.is_keyframe for packet in packets)
    reds = [frame.rgb(0, 0, 320, 240)[9, 9, 0] for frame in frames]
    assert reds == pytest.approx([server.red - 10 * n for n in (3, 2, 1, 0)], abs=4)


def test_a_picture_that_never_changes_is_refused_as_a_still_until_it_does(monkeypatch):
    monkeypatch.setattr(polling, "STILL_AFTER_S", 0.3)
    with snapshots() as server:
        server.step = 0
        with pytest.raises(InputError, match="one still picture"):
            first_picture(server.url)
        server.red = 200  # between two connections, and for good
        assert first_picture(server.url).rgb(0, 0, 8, 8)[0, 0, 0] == pytest.approx(200, abs=4)


def test_a_camera_too_slow_to_show_that_a_face_is_live_is_warned_of():
    with snapshots() as server:
        slow = film(Camera(name="door", address=server.url, fps=2, require_live=True), 0)
    assert "pictures a second are too few" in slow.remarks[-1].text


def test_a_usb_camera_is_asked_for_its_size_compressed_if_it_can(monkeypatch, blank_video):
    """No test machine has one, so FFmpeg's driver is stood in for, by one without Motion JPEG."""
    asked, real_open = [], av.open

    def open_device(address, mode, kind, options, timeout):
        asked.append(
            (address, kind, *map(options.get, ("video_size", "framerate", "input_format")))
        )
        if "input_format" in options:
            raise av.ArgumentError(22, "Invalid argument")
        return real_open(blank_video)

    monkeypatch.setattr(av, "open", open_device)
    monkeypatch.setattr(opening.sys, "platform", "linux")
    camera = Camera(name="desk", address="2", size="1280x720", fps=15)
    with opening.open_stream(camera, threading.Event(), insist=True) as stream:
        assert next(stream.packets).is_keyframe
    assert asked == [("/dev/video2", "v4l2", "1280x720", "15", kind) for kind in ("mjpeg", None)]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"size": "1280x720"}, "for USB cameras"),
        ({"address": "0", "size": "big"}, "such as"),
        ({"certificate": "door.pem"}, "certificate_file"),
        ({"address": "rtsps://door.example", "transport": "udp"}, "only rtsp"),
        ({"aspect": "16:0"}, "such as"),
        ({"aspect": "100:1"}, "such as"),
        ({"rotate": 45}, "0, 90, 180 or 270"),
    ],
)
def test_a_setting_that_cannot_hold_is_refused(settings, cause):
    with pytest.raises(ValueError, match=cause):
        Camera(**{"name": "door", "address": "rtsp://door.example"} | settings)
