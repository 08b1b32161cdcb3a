"""How soon the dashboard shows a picture, and what watching costs an acquisition (Linux).

    python -m benchmarks.dashboard [first] [answer] [watchers]

It starts a server of its own, and drives the chromium on PATH.
"""

import os
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from playwright.sync_api import BrowserContext, Page, sync_playwright

from dwellwise import Client, Session
from dwellwise.wire.sessions import Question
from harness.servers import KEY, ServerProcess, external
from services.core.geometry import Rect
from services.simulators.tissue import SyntheticTissue

BLOCK = SyntheticTissue(0).window(0, Rect(0, 1024, 0, 1024))
ANSWERS = 12
PAIRS = 4
WATCHED_S = 10

# Notes when the viewer's canvas first gets a tile after each call of `arm`.
PROBE = """
window.arm = () => { window.drawnAt = undefined; };
const draw = CanvasRenderingContext2D.prototype.drawImage, seen = new WeakSet();
CanvasRenderingContext2D.prototype.drawImage = function (source, ...rest) {
    if (source instanceof HTMLCanvasElement && source.width > 1 && !seen.has(source)) {
        seen.add(source);
        requestAnimationFrame(() => { window.drawnAt ??= Date.now() / 1000; });
    }
    return draw.call(this, source, ...rest);
};
"""


def scan(question: Question) -> np.ndarray:
    rows, columns = np.arange(question.top, question.bottom), np.arange(question.a, question.b)
    truth = BLOCK.take(rows, 0, mode="wrap").take(columns, 1, mode="wrap")
    noise = np.random.default_rng(question.id).standard_normal(truth.shape, np.float32)
    return (truth + noise * np.float32(130 / question.scans**0.5)) * question.lit()


def drawn_at(page: Page) -> float:
    return page.wait_for_function("() => window.drawnAt").json_value()


def settle(page: Page) -> None:
    page.locator(".viewer[aria-busy=false]").wait_for()


def first(client: Client, browser: BrowserContext, server: ServerProcess) -> None:
    """From the start of loading the page, with none of its pictures in the server's cache."""
    cases = {
        "2,000 slices": {"policy": "uniform", "slices": 2000, "instrument": external(192, 256)},
        "64 megapixels": {
            "scorer": "builtin:synthetic",
            "instrument": external(8192, 8192, masks=True),
        },
    }
    for name, settings in cases.items():
        session = client.create_session(**settings)
        session.answer_all(scan)
        with browser.new_page() as page:
            began = time.time()
            page.goto(f"{server.url}/#/sessions/{session.id}")
            first_s = drawn_at(page) - began
            settle(page)
            print(f"{name}: first picture {first_s:.2f} s, whole {time.time() - began:.2f} s")


def answer(client: Client, browser: BrowserContext, server: ServerProcess) -> None:
    """From sending an answer, on an instrument that takes the time that it declares."""
    instrument = external(768, 1024, masks=True)
    session = client.create_session(scorer="builtin:synthetic", slices=99, instrument=instrument)
    delays: list[float] = []
    with browser.new_page() as page:
        page.goto(f"{server.url}/#/sessions/{session.id}")
        page.get_by_label("Outline the questions").uncheck()  # so that only the image counts
        while len(delays) < ANSWERS:
            question = session.questions().questions[0]
            pixels = scan(question)
            time.sleep(0.05 + question.lit().sum() * question.scans * 50e-9)
            settle(page)
            page.evaluate("arm()")
            began = time.time()
            session.answer(question, pixels)
            delays.append(drawn_at(page) - began)
    session.cancel()
    print(
        f"an answer on screen: median {statistics.median(delays):.2f} s, worst {max(delays):.2f} s"
    )


def watchers(client: Client, browser: BrowserContext, server: ServerProcess) -> None:
    """The simulator never waits for a beam, so every delay counts in full."""
    session = client.create_session(slices=100_000)
    costs: dict[int, list[np.ndarray]] = {0: [], 5: []}
    while session.info().slices_done < 3:
        time.sleep(0.5)
    for count in [0, 5, 5, 0] * (PAIRS // 2):
        pages = [browser.new_page() for _ in range(count)]
        for page in pages:
            page.goto(f"{server.url}/#/sessions/{session.id}")
            drawn_at(page)
        time.sleep(2)
        costs[count].append(cost_of_a_question(session, server.process.pid))
        for page in pages:
            page.close()
    session.cancel()
    alone, watched = np.array(costs[0]), np.array(costs[5])
    slower, dearer = watched.mean(0) / alone.mean(0) - 1
    print(f"five dashboards: {slower:.1%} slower, with {dearer:.1%} more of the server's CPU")
    print(f"s a question: {alone[:, 0].round(3)} alone, {watched[:, 0].round(3)} watched")


def cost_of_a_question(session: Session, pid: int) -> np.ndarray:
    """In seconds on the clock, and seconds of the server's CPU."""

    def read() -> np.ndarray:
        ticks = sum(map(int, Path(f"/proc/{pid}/stat").read_text().split()[13:15]))
        questions = session.info().usage.questions
        return np.array([time.perf_counter(), ticks / os.sysconf("SC_CLK_TCK"), questions])

    before = read()
    time.sleep(WATCHED_S)
    spent = read() - before
    return spent[:2] / spent[2]


def main(measurements: list[Callable[[Client, BrowserContext, ServerProcess], None]]) -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        server = ServerProcess(Path(folder))
        server.start()
        try:
            flags = ["--disable-background-networking", "--disable-gpu"]
            chromium = playwright.chromium.launch(
                executable_path=shutil.which("chromium"), args=flags
            )
            browser = chromium.new_context(viewport={"width": 1360, "height": 900})
            browser.add_init_script(PROBE)
            with Client(server.url, KEY) as client:
                with browser.new_page() as page:
                    page.goto(server.url + client.sign_in_link())
                    page.get_by_text("No sessions yet").wait_for()
                for measure in measurements:
                    measure(client, browser, server)
        finally:
            server.kill()


if __name__ == "__main__":
    known = {each.__name__: each for each in (first, answer, watchers)}
    main([known[name] for name in sys.argv[1:] or known])
