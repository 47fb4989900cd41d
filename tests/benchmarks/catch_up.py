"""How long a subscriber takes to catch up on a long journal, by library and by command."""

import argparse
import subprocess
import time
from itertools import islice

import live_rig as rig
import psutil
from service_support import CANTHUS, Running
from store_support import add_person, visit

from canthus.stream import subscribe
from canthus.stream.archive.pipeline import peak_mb
from canthus.stream.journal.journal import Journal

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--events", type=int, default=1_000_000)
count = parser.parse_args().events


def through_the_library(gallery):
    cpu_s = time.process_time()
    with subscribe(gallery=gallery, since=0) as events:
        for seq, event in enumerate(islice(events, count), start=1):
            assert event.seq == seq
        return peak_mb(psutil.Process()), time.process_time() - cpu_s


def through_the_command(gallery):
    command = [*CANTHUS, "subscribe", "--since", "0", "--gallery", gallery]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as subscriber:
        assert sum(1 for _ in islice(subscriber.stdout, count)) == count
        process = psutil.Process(subscriber.pid)
        used = peak_mb(process), sum(process.cpu_times()[:2])
        subscriber.kill()
    return used


with rig.workspace() as folder, Journal(folder / "gallery") as journal:
    people = [add_person(journal.store, f"Person {n}", n) for n in range(50)]
    kinds = [visit(p, f"cam{n % 8}", type="departed") for n, p in enumerate(people + [None] * 50)]
    journal.append(kinds)
    copy = "INSERT INTO events SELECT NULL, time, type, camera, person, body FROM events LIMIT ?"
    while (held := journal.last_seq()) < count:
        journal.database.rows(copy, count - held)
    journal.store.remove_views(list(journal.store.view_owners()))  # they are noise, not faces
    options = ("--listen", f"ipc://{folder}/bus", "--gallery", folder / "gallery")
    with Running("classifier", *options) as run:
        next(subscribe(gallery=folder / "gallery", since=0))
        time.sleep(3)
        service = psutil.Process(run.process.pid)
        for way in (through_the_library, through_the_command):
            began_s, service_cpu_s = time.monotonic(), sum(service.cpu_times()[:2])
            memory_mb, cpu_s = way(folder / "gallery")
            rig.report(
                way=way.__name__,
                events=count,
                seconds=round(time.monotonic() - began_s, 1),
                subscriber_cpu_s=round(cpu_s, 1),
                service_cpu_s=round(sum(service.cpu_times()[:2]) - service_cpu_s, 1),
                subscriber_process_mb=memory_mb,
                service_mb=peak_mb(service),
            )
