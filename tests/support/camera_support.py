"""A real RTSP server on loopback, and cameras that stream a video to it over and over."""

import contextlib
import signal
import socket
import subprocess
import threading
import time
from fractions import Fraction
from urllib.parse import quote

import av
import numpy as np

PASSWORD = "S3cr#t@w0rd"
_CONFIG = """
logLevel: error
api: false
metrics: false
pprof: false
playback: false
rtmp: false
hls: false
webrtc: false
srt: false
rtsp: true
rtspTransports: [{transport}]
rtspEncryption: "{encryption}"
rtspAddress: 127.0.0.1:{port}
rtspsAddress: 127.0.0.1:{tls_port}
rtspServerCert: "{certificate}"
rtspServerKey: "{key}"
rtpAddress: 127.0.0.1:{rtp_port}
rtcpAddress: 127.0.0.1:{rtcp_port}
writeQueueSize: 4096
authInternalUsers:
- {{user: pub, pass: pub, ips: [127.0.0.1], permissions: [{{action: publish}}]}}
- {{user: cam, pass: "{password}", ips: [127.0.0.1], permissions: [{{action: read}}]}}
paths:
  all_others: {{}}
"""


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, timeout_s=90.0):
    """The first true value that `condition` gives."""
    deadline_s = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline_s, "waited in vain"
        time.sleep(0.02)
    return value


def write_blank_video(path, size=(320, 180), seconds=2, fps=25, key_every=10):
    """An empty room whose brightness counts the frames."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", fps, {"preset": "ultrafast", "g": str(key_every)})
        stream.codec_context.width, stream.codec_context.height = size
        for number in range(round(seconds * fps)):
            picture = np.full((size[1], size[0], 3), 60 + number % 100, np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        container.mux(stream.encode())
    return path


class MediaServer:
    def __init__(self, program, folder, transport="tcp", certificate=None):
        """With a certificate, whose key lies beside it as .key, it serves `tls_url` too."""
        self.port, self.tls_port, self._transport = free_port(), free_port(), transport
        self._program, self._config = program, folder / f"mediamtx-{self.port}.yml"
        rtp_port = free_port() // 2 * 2
        config = _CONFIG.format(
            port=self.port,
            tls_port=self.tls_port,
            rtp_port=rtp_port,
            rtcp_port=rtp_port + 1,
            password=PASSWORD,
            transport=transport,
            encryption="optional" if certificate else "no",
            certificate=certificate,
            key=certificate and certificate.with_suffix(".key"),
        )
        self._config.write_text(config)
        self._streams = {}
        self.process = None

    def url(self, path="door", password=PASSWORD):
        login = "" if password is None else f"cam:{quote(password, safe='')}@"
        return f"rtsp://{login}127.0.0.1:{self.port}/{path}"

    def tls_url(self, path="door"):
        return self.url(path).replace("rtsp:", "rtsps:").replace(str(self.port), str(self.tls_port))

    def start(self):
        self.process = subprocess.Popen([self._program, self._config], stdout=subprocess.DEVNULL)
        wait_until(self._listening)

    def _listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def kill(self):
        self.process.kill()
        self.process.wait()

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    def show(self, video, path="door", start_s=0.0):
        """Stream `video` at `path`, in place of what was there."""
        if path in self._streams:
            self._streams.pop(path).stop()
        target = f"rtsp://pub:pub@127.0.0.1:{self.port}/{path}"
        self._streams[path] = stream = _Stream(video, target, start_s, self._transport)
        stream.start()
        return stream

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        for stream in self._streams.values():
            stream.stop()


class _Stream(threading.Thread):
    def __init__(self, video, target, start_s, transport):
        super().__init__(daemon=True)
        self._transport = transport
        self._video, self._target, self._start_s = str(video), target, start_s
        self._stopping = threading.Event()
        self.live = threading.Event()
        self.rounds = 0

    def stop(self):
        self._stopping.set()
        self.join()

    def run(self):
        while not self._stopping.wait(0.05):
            with contextlib.suppress(av.FFmpegError, OSError):
                self._send()
            self.live.clear()

    def _send(self):
        options = {"rtsp_transport": self._transport, "timeout": "3000000"}
        with (
            av.open(self._video) as source,
            av.open(self._target, "w", "rtsp", options=options) as sink,
        ):
            track = source.streams.video[0]
            copy = sink.add_stream_from_template(track)
            period = 1 / Fraction(track.guessed_rate)
            source.seek(int(self._start_s / track.time_base), stream=track)
            sent, began_s = 0, time.monotonic()
            while True:
                for packet in source.demux(track):
                    if packet.size == 0:
                        continue
                    if self._stopping.wait(began_s + float(sent * period) - time.monotonic()):
                        return
                    lead = packet.pts - packet.dts if packet.dts is not None else 0
                    packet.dts = round(sent * period / track.time_base)
                    packet.pts, packet.stream = packet.dts + lead, copy
                    sink.mux(packet)
                    sent += 1
                    self.live.set()
                self.rounds += 1
                source.seek(0)
