"""Many instruments and dashboards at once, and the death of each part under that load (Linux).

    python -m benchmarks.facility STACK SCORER [--replicas] [--rectangles]

STACK holds images/ and masks/. SCORER names a scorer on the server at DWELLWISE_URL, from which it
is copied to servers of the benchmark's own. `--replicas` needs PostgreSQL and nginx.
"""

import argparse
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from benchmarks.facility.microscopes import Block, Microscope
from benchmarks.facility.readers import Readers
from benchmarks.facility.site import SCORER, OneMachine, Replicated
from benchmarks.targeted import load
from dwellwise import Client
from harness.servers import KEY, eventually

OUTAGE_S = 3


def next_cut(microscopes: list[Microscope], count: int = 1) -> float:
    """Waits until each has cut again, which takes steps of the server's, and gives the time."""
    before = [len(each.block.cuts) for each in microscopes]
    eventually(
        lambda: all(
            len(m.block.cuts) >= n + count for m, n in zip(microscopes, before, strict=True)
        )
    )
    return time.monotonic()


def kill_in_turn(site: Replicated, client: Client, microscopes: list[Microscope]) -> None:
    def outage(part: str, kill: Callable[[], object], replace: Callable[[], object]) -> None:
        marks = [len(each.block.cuts) for each in microscopes]
        kill()
        time.sleep(OUTAGE_S)
        began = time.monotonic()
        marks_then = [len(each.block.cuts) for each in microscopes]
        replace()
        next_cut(microscopes)
        cuts = [[at for _, at in each.block.cuts] for each in microscopes]
        back_s = max(each[mark] for each, mark in zip(cuts, marks_then, strict=True)) - began
        slowest_s = max(
            np.diff(each[mark - 1 :]).max() for each, mark in zip(cuts, marks, strict=True)
        )
        print(
            f"{part} killed: all had finished a slice {back_s:.1f} s after its replacement was "
            f"launched; the slowest slice took {slowest_s:.1f} s"
        )

    outage("replica", site.replicas[0].kill, site.replicas[0].start)
    path = f"{microscopes[0].session.path}/exports"
    job = f"/jobs/{client.connection.post(path, {'format': 'ome.tif'})['id']}"
    eventually(lambda: client.connection.get(job)["progress"] > 0)
    outage("worker", lambda: site.cluster.kill(site.worker), site.cluster.start_worker)
    eventually(lambda: client.connection.get(job)["state"] not in ("queued", "running"))
    print("its export: {state} at attempt {attempt}".format(**client.connection.get(job)))
    outage("database", site.postgres.kill, site.postgres.start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stack", type=Path)
    parser.add_argument("scorer")
    parser.add_argument("--replicas", action="store_true")
    parser.add_argument("--rectangles", action="store_true")
    parser.add_argument("--cut-s", type=float, default=0, help="how long a cut takes")
    parser.add_argument("--instruments", type=int, default=8)
    parser.add_argument("--readers", type=int, default=20)
    parser.add_argument("--seconds", type=float, default=40)
    options = parser.parse_args()
    images, masks = load(options.stack)
    with Client() as source:
        path = f"/scorers/{source.scorer(options.scorer).id}/weights"
        weights = source.connection.request("GET", path).content

    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        site = (Replicated if options.replicas else OneMachine)(home, stack)
        site.adopt(weights)
        client = stack.enter_context(Client(site.url, KEY))

        def microscope(number: int) -> Microscope:
            block = Block(images, 9 * number, not options.rectangles, options.cut_s)
            made = Microscope(client, site.url, f"sem-{number}", block, SCORER)
            stack.callback(made.stop)
            return made

        microscopes = [first := microscope(0)]
        began = next_cut(microscopes, 2) - 0.5
        cpu_s = site.cpu_s()
        slices = first.slices_between(began, next_cut(microscopes, 8))
        cpu_s = (site.cpu_s() - cpu_s) / len(slices) / images[0].size * 1e6
        print(
            f"alone: scanning {(alone := first.duty(slices)):.0%} of the time, {cpu_s:.2f} CPU s/MP"
        )

        microscopes += map(microscope, range(1, options.instruments))
        watched = [
            (
                client.create_key(f"reader-{n}", "viewer").key,
                microscopes[n % len(microscopes)].session.id,
            )
            for n in range(options.readers)
        ]
        readers = Readers(site.url, watched)
        began, cpu_s = next_cut(microscopes), site.cpu_s()
        time.sleep(options.seconds)
        ended = next_cut(microscopes, 2)
        cores = (site.cpu_s() - cpu_s) / (ended - began)
        spans = [each.slices_between(began, ended) for each in microscopes]
        kept = [each.duty(span) / alone for each, span in zip(microscopes, spans, strict=True)]
        print(f"together: each keeps {min(kept):.0%} to {max(kept):.0%}, on {cores:.2f} cores")
        if options.replicas:
            kill_in_turn(site, client, microscopes)

        readings = [each[1:] for each in readers.stop() if began <= each[0] <= ended]
        for kind in ("data", "picture", "failed", "all"):
            times = [1000 * took for what, took in readings if kind in (what, "all")] or [0]
            median, p99 = np.percentile(times, [50, 99])
            count = np.count_nonzero(times)
            print(f"reads, {kind}: {count}, median {median:.0f} ms, 99th percentile {p99:.0f} ms")
        faults = Counter[str]()
        for each in microscopes:
            each.stop()
        for each in microscopes:
            faults.update(each.faults())
        print(dict(faults))
        for name, span in (("alone", slices), ("together", spans[0])):
            f = first.judge(images, masks, span)
            print(f"the first, {name}: beam {f.beam_speedup:.1f}, clock {f.clock_speedup:.1f}")


if __name__ == "__main__":
    main()
