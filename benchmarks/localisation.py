"""Times a localisation's step, in process and over HTTP: `python benchmarks/localisation.py`."""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from dwellwise import Client
from dwellwise.localisation import Localisation
from dwellwise.wire.localisations import LocalisationRequest
from services.localisation.search import Search
from services.numerics.policies.interval.greedy import choose

SEPARATIONS = {4: 0.5, 20: 0.8, 40: 0.85, 60: 0.9}  # by cost; about those of the paper's SVM
SENSOR = {
    "cost_weight": 4.5e-4,
    "types": [
        {"cost": cost, "channel": {"kind": "gaussian", "mean0": 0, "sd0": 1, "mean1": d, "sd1": 1}}
        for cost, d in SEPARATIONS.items()
    ],
}
QUESTIONS = 80  # a search, as in the paper's best row


def sensor(positions: int, rng: np.random.Generator):
    start, end = np.sort(rng.integers(positions, size=2))
    means = list(SEPARATIONS.values())
    return lambda a, b, k: rng.normal(means[k - 1] * (a <= start and end <= b))


def in_process(positions: int, searches: int) -> list[float]:
    search, times = Search(LocalisationRequest(positions=positions, **SENSOR)), []
    for seed in range(searches):
        posterior, measure = search.prior(), sensor(positions, np.random.default_rng(seed))
        for _ in range(QUESTIONS):
            began = time.perf_counter()
            (a, b, _), k, _ = choose(search.types, lambda k, p=posterior: p.nearest(k.best_u))
            posterior = posterior.updated(a, b, search.types[k - 1].channel, measure(a, b, k))
            times.append(time.perf_counter() - began)
    return times


def over_http(client: Client, positions: int, searches: int) -> list[float]:
    times = []
    for seed in range(searches):
        stop, measure = {"questions": QUESTIONS}, sensor(positions, np.random.default_rng(seed))
        localisation = Localisation.create(client, positions=positions, stop=stop, **SENSOR)
        question = localisation.info().question
        while question:
            y, began = measure(question.a, question.b, question.k), time.perf_counter()
            question = localisation.answer(question, y).question
            times.append(time.perf_counter() - began)
    return times


def report(what: str, times: list[float]) -> None:
    median, slow = statistics.median(times) * 1e3, np.quantile(times, 0.95) * 1e3
    print(f"{what}: median {median:.3f} ms, 95th percentile {slow:.3f} ms")


def main() -> None:
    report("choose and update, 32 positions", in_process(32, 20))
    report("choose and update, 1,024 positions", in_process(1024, 2))
    with tempfile.TemporaryDirectory() as folder:
        command = [Path(sys.executable).with_name("dwellwise"), "serve", "--port", "0"]
        with subprocess.Popen(
            [*command, "--data-dir", folder], stdout=subprocess.PIPE, text=True
        ) as server:
            try:
                url = next(word for word in server.stdout.readline().split() if "://" in word)
                with Client(url) as client:
                    report("answer over HTTP, 32 positions", over_http(client, 32, 10))
                    report("answer over HTTP, 1,024 positions", over_http(client, 1024, 1))
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
