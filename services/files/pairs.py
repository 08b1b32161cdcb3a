"""Two stacks whose slices belong together: images and masks, or fast and slow scans."""

from pathlib import Path
from typing import NamedTuple

from services.core.errors import InvalidError
from services.files import names
from services.files.planes import Plane
from services.files.stack import planes_of


class Paired(NamedTuple):
    firsts: list[Plane]
    seconds: list[Plane]
    notes: list[str]


def pair_planes(first: Path, second: Path) -> Paired:
    """Two folders are paired by name, and anything else by position.

    Each slice of `second` needs its partner. Those of `first` that have none are left out.
    """
    first_files, second_files = _files(first, second)
    paired, groups = Paired([], [], []), [(first_files, second_files)]
    if names.is_folder(first) and names.is_folder(second):
        names.require_distinct(first_files)
        pairs = names.pair_files(first_files, second_files)
        groups = [([one], [other]) for one, other in pairs.items()]
        if unlike := [pair for pair in pairs.items() if not names.named_alike(*pair)]:
            one, other = unlike[0]
            paired.notes.append(f"paired by number, such as {other.name} with {one.name}")
        if len(pairs) < len(first_files):
            paired.notes.append(f"it covers only {len(pairs)} of the {len(first_files)} images")
    for ones, others in (map(planes_of, group) for group in groups):
        if len(ones) != len(others):
            raise InvalidError(
                f"there are {len(ones)} slices from {ones[0].file} on, but {len(others)} from "
                f"{others[0].file} on; to pair only some, use two folders with a file a slice"
            )
        paired.firsts.extend(ones)
        paired.seconds.extend(others)
    return paired


def _files(first: Path, second: Path) -> tuple[list[Path], list[Path]]:
    first_files, second_files = names.list_files(first), names.list_files(second)
    unmarked, marked = names.split_masks(first_files)
    if not first.samefile(second):
        return unmarked or marked, second_files
    if not (unmarked and marked):
        raise InvalidError(
            f"{first} is given twice; that needs a folder in which the names of the masks, "
            "and no others, end in a word such as _m or _mask"
        )
    return unmarked, marked
