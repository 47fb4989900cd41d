"""The CPU that a whole live service spends on an empty room, beside only receiving and decoding it.

Both read the same RTSP stream at the same time. The room is the scene's first frame, with noise.
"""

import time

import av
import live_rig as rig
import numpy as np
import psutil
from service_support import Running

FPS, NOISE = 25, 3

parser = rig.scene_parser(__doc__)
parser.add_argument("--seconds", type=float, default=20)
parser.add_argument("--bit-rate", type=int, default=4_000_000)
arguments = parser.parse_args()


def film_empty_room(path):
    with av.open(arguments.scene / "scene.mp4") as scene, av.open(path, "w") as video:
        room, rng = next(scene.decode(video=0)), np.random.default_rng(0)
        stream = video.add_stream("libx264", FPS, {"preset": "veryfast", "bf": "0"})
        encoder, planes = stream.codec_context, room.to_ndarray(format="yuv420p")
        encoder.width, encoder.height = room.width, room.height
        encoder.bit_rate = arguments.bit_rate
        for _ in range(2 * FPS):
            noisy = planes + rng.integers(-NOISE, NOISE + 1, planes.shape, np.int8)
            frame = av.VideoFrame.from_ndarray(noisy.clip(0, 255).astype(np.uint8), "yuv420p")
            video.mux(stream.encode(frame))
        video.mux(stream.encode())
    return path


with rig.workspace(arguments) as folder, rig.media_server(folder) as server:
    server.show(film_empty_room(folder / "empty.mp4"))
    with Running("run", server.url(), "--gallery", folder / "gallery") as run:
        run.expect("camera_up")
        time.sleep(3)
        processes = {"parent": psutil.Process(run.process.pid), **run.children()}
        with av.open(server.url(), options={"rtsp_transport": "tcp"}) as plain:
            plain.streams.video[0].codec_context.thread_count = 1
            before_s = {name: sum(p.cpu_times()[:2]) for name, p in processes.items()}
            began_s, decoding_s = time.monotonic(), time.thread_time()
            for _ in plain.decode(video=0):
                if time.monotonic() > began_s + arguments.seconds:
                    break
            decoding_s = time.thread_time() - decoding_s
        spent_s = {name: sum(p.cpu_times()[:2]) - before_s[name] for name, p in processes.items()}
    rig.report(
        events=[event["type"] for event in run.events],
        decoding_cpu_s=round(decoding_s, 2),
        service_cpu_s={name: round(cpu_s, 2) for name, cpu_s in spent_s.items()},
        times_decoding=round(sum(spent_s.values()) / decoding_s, 2),
    )
