"""Tables as CSV files that are safe to open in a spreadsheet."""

import csv
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

type Row = Mapping[str, object]

# A month's name opens as a date when a number follows it, as in "Sept2" or "March 1".
_PLAIN_WORDS = re.compile(
    r"(?!(true|false)$|(jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)\D*\d)[^\W\d_].*", re.I
)


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Row]) -> None:
    # Without the byte-order mark, Excel takes the file to be in the local code page.
    with path.open("w", newline="", encoding="utf-8-sig") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(columns)
        writer.writerows([_cell(row[column]) for column in columns] for row in rows)


def _cell(value: object) -> object:
    """Even in quotes, "=A1" would open as a formula, "1e5" as a number and "3-4" as a date."""
    is_risky = value and isinstance(value, str) and not _PLAIN_WORDS.fullmatch(value)
    return f"'{value}" if is_risky else value
