"""The benchmark's results, as files and as text."""

from collections.abc import Sequence
from pathlib import Path

from dwellwise import Client
from dwellwise.localisation import gains
from dwellwise.wire.interval import PAPER_COST_WEIGHT, PAPER_SCANS
from dwellwise.wire.localisations import Gains
from dwellwise.wire.scorers import ScorerInfo
from services.benchmark import figures
from services.benchmark.table import Method
from services.files.tables import Row, write_csv

# Heading, column and format. The paper's figure follows in brackets where it has one.
SHOWN = (
    ("Method", "method", ""),
    ("Slices", "slices", "d"),
    ("Mean scans", "mean_scans", ".0f"),
    ("Error", "target_error", ".3f"),
    ("PSNR, dB", "psnr_db", ".1f"),
    ("Beam speed-up", "beam_speedup", ".2f"),
    ("Clock speed-up", "clock_speedup", ".2f"),
    ("Unscanned", "unscanned", ".0%"),
    ("Quality", "quality", ""),
    ("Accuracy", "accuracy", ".2%"),
    ("Jaccard", "jaccard", ".1%"),
)


def svm_gains(client: Client, scorer: ScorerInfo) -> Gains:
    """Of the paper's four question types, with the channels that training fitted."""
    types = [
        {"cost": each["scans"], "channel": {"kind": "gaussian"} | each["channel"]}
        for each in scorer.summary["types"]
        if each["scans"] in PAPER_SCANS
    ]
    return gains(client, types=types, cost_weight=PAPER_COST_WEIGHT)


def write_results(out: Path, results: Sequence[tuple[Method, Row]]) -> None:
    rows = [row for _, row in results]
    write_csv(out / "table.csv", list(rows[0]), rows)
    figures.error_against_dose(results).savefig(out / "error-against-dose.png")


def markdown(rows: Sequence[Row]) -> str:
    def cell(row: Row, column: str, spec: str) -> str:
        own, paper = row[column], row.get(f"paper_{column}")
        if isinstance(own, bool):
            return "yes" if own else "no"
        return ("" if own is None else format(own, spec)) + (f" ({paper:{spec}})" if paper else "")

    columns = [[head, "---", *(cell(row, *how) for row in rows)] for head, *how in SHOWN]
    padded = [[text.ljust(max(map(len, column))) for text in column] for column in columns]
    return "\n".join(f"| {' | '.join(line)} |" for line in zip(*padded, strict=True))
