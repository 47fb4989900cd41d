"""What quiet cameras cost over RTSP, in CPU and memory, and whether and when they name people.

SCENE also has truth.json, and sub.mp4 unless --one-stream is given. Each camera plays it from a
place of its own. CPU and memory are those of the service and its children, once every camera has
settled. A name's delay runs from the visit's first frame leaving the camera to a subscriber having
the event; `later_than_replay_s` is how much longer that is than replay's, counted in video time.
The RTSP server and what feeds it run on the same cores.
"""

import heapq
import json
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import av
import live_rig as rig
import numpy as np
import psutil
from scene_support import peer

from canthus.stream import replay, subscribe

SETTLING_S = 25
"""From the cameras coming up, for the first search of each picture."""


class Broadcast(threading.Thread):
    """Plays videos to a server over and over, each from its own place, on one clock."""

    def __init__(self, port, plays, length_s):
        super().__init__(daemon=True)
        self._port, self._plays, self._length_s = port, plays, length_s
        self.epoch_s, self.stopping = time.time() + 2, threading.Event()

    def run(self):
        with ExitStack() as stack:
            feeds = [self._packets(stack, *play) for play in self._plays]
            for due_s, sink, packet in heapq.merge(*feeds, key=lambda item: item[0]):
                if self.stopping.wait(self.epoch_s + due_s - time.time()):
                    return
                sink.mux(packet)

    def _packets(self, stack, path, video, start_s):
        source = stack.enter_context(av.open(str(video)))
        target = f"rtsp://pub:pub@127.0.0.1:{self._port}/{path}"
        sink = stack.enter_context(av.open(target, "w", "rtsp", {"rtsp_transport": "tcp"}))
        track = source.streams.video[0]
        copy = sink.add_stream_from_template(track)
        source.seek(int(start_s / track.time_base), stream=track)
        shift_s = -start_s
        while True:
            for packet in source.demux(track):
                if packet.size and packet.dts * track.time_base < self._length_s - 1e-3:
                    due_s = float(packet.dts * track.time_base) + shift_s
                    ticks = round((shift_s + 100) / track.time_base)
                    packet.pts, packet.dts = packet.pts + ticks, packet.dts + ticks
                    packet.stream = copy
                    yield due_s, sink, packet
            source.seek(0)
            shift_s += self._length_s


def settings(server, count, feeds, has_sub):
    cameras = []
    for number in range(count):
        cameras += ["[[cameras]]", f'name = "{number}"']
        cameras += [f'address = "{server.url(f"main{number % feeds}")}"']
        cameras += [f'sub_address = "{server.url(f"sub{number % feeds}")}"'] * has_sub
    return "\n".join(cameras)


def cpu_s(processes):
    return np.array([sum(process.cpu_times()[:2]) for process in processes])


def watch(folder, config, count, seconds):
    """The figures, the events with when each came, and when the watch began."""
    gallery, heard = folder / "gallery", []
    command = [sys.executable, "-m", "canthus.app", "run", "--config", config, "--gallery", gallery]
    service = psutil.Popen(command, stdout=subprocess.DEVNULL)
    try:
        events = subscribe(gallery=gallery, since=0)
        listen = lambda: [heard.append((time.time(), event)) for event in events]  # noqa: E731
        threading.Thread(target=listen, daemon=True).start()
        while len({event.camera for _, event in heard if event.type == "camera_up"}) < count:
            time.sleep(0.2)
        time.sleep(SETTLING_S)
        processes = [service, *service.children()]
        began_s, before_s, sizes_mb = time.time(), cpu_s(processes), []
        while time.time() < began_s + seconds:
            time.sleep(seconds / 8)
            sizes_mb.append([round(p.memory_full_info().pss / 1e6) for p in processes])
        spent_s, seconds = cpu_s(processes) - before_s, time.time() - began_s
        figures = {
            "cameras_per_core": round(count * seconds / spent_s.sum(), 1),
            "cores_by_process": (spent_s / seconds).round(3).tolist(),
            "most_pss_mb": max(map(sum, sizes_mb)),
            "pss_mb_by_process": max(sizes_mb, key=sum),
        }
        time.sleep(8)  # for the last visitors' names
    finally:
        service.terminate()
        service.wait()
    return figures, heard, began_s


def names(heard, visits, places, window_s, length_s, replay_s):
    """`places` has, for each camera, the wall time at which its scene began."""
    counts, delays_s, later_s = Counter(), [], []
    for camera, zero_s in places.items():
        named = [(at, e) for at, e in heard if e.camera == camera and e.type == "identified"]
        for at_s, event in named:
            there = [v for v in visits if (at_s - zero_s - v["start_s"]) % length_s < 30]
            counts["wrong"] += event.person.name not in [visit["person"] for visit in there]
        for visit in visits:
            start_s = window_s[0] + (zero_s + visit["start_s"] - window_s[0]) % length_s
            if start_s < window_s[1] and visit["person"] in replay_s:
                own = [at for at, e in named if e.person.name == visit["person"] and at > start_s]
                counts.update(named_by_replay=1, named=bool(own), twice=len(own) > 1)
                delays_s += [at_s - start_s for at_s in own[:1]]
                later_s += [
                    at_s - start_s + visit["start_s"] - replay_s[visit["person"]]
                    for at_s in own[:1]
                ]
    counts["downs"] = sum(
        e.type == "camera_down" and window_s[0] < at < window_s[1] for at, e in heard
    )
    spread = lambda values: np.percentile(values or [np.nan], [50, 100]).round(2).tolist()  # noqa: E731
    return dict(counts) | {
        "delay_s_median_most": spread(delays_s),
        "later_than_replay_s": spread(later_s),
    }


def main():
    parser = rig.scene_parser(__doc__)
    parser.add_argument("--cameras", type=int, default=16)
    parser.add_argument("--feeds", type=int, help="cameras share so many; default: one each")
    parser.add_argument("--seconds", type=float, default=76)
    parser.add_argument("--one-stream", action="store_true")
    parser.add_argument("--replayed", type=Path, help="replay's events of the scene, to save time")
    parser.add_argument("--peer", type=Path, metavar="SHARED", help="run the tuned peer afterwards")
    arguments = parser.parse_args()
    scene, count = arguments.scene, arguments.cameras
    feeds, has_sub = arguments.feeds or count, not arguments.one_stream
    truth = json.loads((scene / "truth.json").read_text())
    length_s = truth["frames"] / truth["fps"]
    visits = [visit | {"start_s": visit["boxes"][0][0]} for visit in truth["visits"]]
    starts_s = [number * length_s / feeds for number in range(feeds)]
    plays = [(f"main{n}", scene / "scene.mp4", start_s) for n, start_s in enumerate(starts_s)]
    plays += [(f"sub{n}", scene / "sub.mp4", at_s) for n, at_s in enumerate(starts_s) if has_sub]
    with rig.workspace(arguments) as folder, rig.media_server(folder) as server:
        if arguments.replayed:
            replayed = map(json.loads, arguments.replayed.read_text().splitlines())
        else:
            replayed = [e.model_dump() for e in replay(scene / "scene.mp4", folder / "gallery")]
        replay_s = {
            e["person"]["name"]: e["media_time"] for e in replayed if e["type"] == "identified"
        }
        (config := folder / "canthus.toml").write_text(settings(server, count, feeds, has_sub))
        broadcast = Broadcast(server.port, plays, length_s)
        broadcast.start()
        time.sleep(3)
        figures, heard, began_s = watch(folder, config, count, arguments.seconds)
        broadcast.stopping.set()
        broadcast.join()
    if arguments.peer:
        figures["peer_cameras_per_core"] = peer(arguments.peer, scene)["cameras_per_core"]
    places = {str(n): broadcast.epoch_s - starts_s[n % feeds] for n in range(count)}
    window_s = began_s, began_s + arguments.seconds
    rig.report(
        cameras=count, **figures, **names(heard, visits, places, window_s, length_s, replay_s)
    )


main()
