"""The demo: a server of its own, three policies on the synthetic tissue, a table and a picture."""

import secrets
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from matplotlib.figure import Figure
from pydantic import SecretStr
from rich.console import Console
from rich.table import Table

from app.cli.progress import progress_bar
from app.server import serving_in_background
from app.settings import Settings
from dwellwise import Client, DwellwiseError, Session
from dwellwise.wire.instruments import Hazard, Noise, Simulated
from services.core.geometry import Rect
from services.numerics.quality import Figures, Judge
from services.simulators.hazards import Block
from services.simulators.tissue import SyntheticTissue

HAZARDS = [
    Hazard(kind="resin", at=0),
    Hazard(kind="charging", at=1, row=200, column=300),
    Hazard(kind="debris", at=2, row=250, column=750),
]
FULL_SCANS = 600


def run(picture: Path, slices: int, hazards: bool) -> None:
    sem = Simulated(hazards=HAZARDS if hazards else [])
    console, key = Console(), secrets.token_urlsafe()
    console.print(f"Acquiring {slices} slices of synthetic tissue on a simulated SEM.")
    table = Table("policy", "scans a pixel", "error on targets", "questions", "beam time saved")
    with tempfile.TemporaryDirectory() as folder:
        settings = Settings(
            data_dir=Path(folder),
            database_url=None,
            api_key=SecretStr(key),
            host="127.0.0.1",
            port=0,
        )
        with serving_in_background(settings) as url, Client(url, key) as client:
            if sys.stdout.isatty():  # a log must not hold an admin's link
                link = url + client.sign_in_link()
                console.print(f"Dashboard: {link}", markup=False, soft_wrap=True)
            for policy in ("uniform", "interval", "targeted"):
                session = client.create_session(
                    name=f"Demo: {policy}",
                    policy=policy,
                    slices=slices,
                    full_scans=FULL_SCANS,
                    instrument=sem.model_dump(mode="json"),
                )
                figures = _acquire(session, sem, policy, slices)
                table.add_row(
                    policy,
                    f"{figures.mean_scans:.1f}",
                    f"{figures.target_error:.4f}",
                    f"{figures.questions_per_slice:.0f} a slice",
                    f"{figures.beam_speedup:.1f}×",
                )
            _draw(session, slices - 1).savefig(picture)
            for event in session.events():
                if event.kind == "warning":
                    console.print(f"Slice {event.slice}: {event.message}.", markup=False)
            console.print(table)
            console.print(
                "The last column compares with uniform scanning at the same error on targets."
            )
            console.print(
                "This tissue is synthetic. docs/benchmarks.md has figures for real tissue."
            )
            console.print(f"Wrote {picture}", markup=False)
            if sys.stdin and sys.stdin.isatty() and sys.stdout.isatty():
                with suppress(KeyboardInterrupt, EOFError):
                    input("The dashboard stays open. Press Enter to stop, and discard its data. ")


def _acquire(session: Session, sem: Simulated, policy: str, slices: int) -> Figures:
    with progress_bar(f"{policy:8}") as advance:
        info = session.wait(lambda info: advance(info.slices_done / slices))
    if info.state != "finished" or info.usage is None:
        raise DwellwiseError(f"the {policy} session is {info.state}: {info.reason}")
    tissue, frame = SyntheticTissue(sem.seed), Rect(0, sem.height, 0, sem.width)
    block = Block(sem, tissue)
    block.is_swept = True
    judge = Judge(sem, FULL_SCANS, Noise())
    for n in range(slices):
        targets = tissue.targets(n, frame) & ~block.resin(n, frame)
        judge.add(block.window(n, frame), targets, session.image(n), session.scans(n))
    return judge.figures(info.usage.questions)


def _draw(session: Session, slice: int) -> Figure:
    figure = Figure((16, 4.4), layout="constrained")
    figure.suptitle("The targeted policy on synthetic tissue")
    panels = (
        ("Image", session.image(slice), "gray", "linear", 0, 255),
        ("Dose (scans)", session.scans(slice), "magma", "log", 1, FULL_SCANS),
        ("Posterior probability of a target", session.posterior(slice), "viridis", "linear", 0, 1),
    )
    for axes, (title, values, colours, norm, low, high) in zip(
        figure.subplots(1, 3), panels, strict=True
    ):
        figure.colorbar(axes.imshow(values, colours, norm, vmin=low, vmax=high), shrink=0.8)
        axes.set_title(title)
        axes.set_axis_off()
    return figure
