"""Which files of a folder are slices, in what order, and which belong together."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path

from natsort import natsorted

from services.core.errors import InvalidError
from services.files.formats import READERS, ome_zarr

# A word stands alone where no letter touches it: `12m` and `12_m` are marked, `12um` is not.
_MASK_WORD = r"masks?|labels?|seg|segmentation|gt|ground[ _-]?truth"
_MASK_MARK = re.compile(rf"[ _.-]*(?<![a-z])({_MASK_WORD}|m)$|^({_MASK_WORD})(?![a-z])[ _.-]*")


def is_folder(path: Path) -> bool:
    return path.is_dir() and not ome_zarr.is_store(path)


def list_files(path: Path) -> list[Path]:
    """A folder's images in natural order (2 before 10), or the one file."""
    if not path.exists():
        raise InvalidError(f"{path} does not exist")
    if not is_folder(path):
        return [path]
    shown = [each for each in path.iterdir() if not each.name.startswith(".")]
    files = [each for each in shown if each.suffix.lower() in READERS and not each.is_dir()]
    if not files:
        inner = sorted(each.name for each in shown if each.is_dir())
        advice = f"name one of its folders: {', '.join(inner[:10])}" if inner else None
        raise InvalidError(f"{path} holds no images; {advice or 'it needs ' + ', '.join(READERS)}")
    return natsorted(files, key=lambda file: (_stem(file), file.name))


def split_masks(files: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    """The files that are not named as masks, and those that are."""
    marked = {file for file in files if _unmarked(file) != _stem(file)}
    return [file for file in files if file not in marked], [f for f in files if f in marked]


def require_distinct(files: Sequence[Path]) -> None:
    """A slice that was also saved in another format must not be read twice."""
    for twins in _grouped(files, _stem).values():
        if len(twins) > 1:
            raise InvalidError(f"{twins[0]} and {twins[1].name} seem to be one slice; remove one")


def pair_files(firsts: Sequence[Path], seconds: Sequence[Path]) -> dict[Path, Path]:
    """Give each of `seconds` the one of `firsts` that it is named after, in `firsts`' order."""
    fewest = list(seconds)
    for key in (_stem, _unmarked, _to_last_digit, _numbers, _last_number):
        known, wanted = _grouped(firsts, key), _grouped(seconds, key)
        alone = [
            file
            for name, files in wanted.items()
            for file in files
            if not name or len(files) > 1 or len(known.get(name, ())) != 1
        ]
        if not alone:
            return {file: wanted[key(file)][0] for file in firsts if key(file) in wanted}
        fewest = min(fewest, alone, key=len)
    raise InvalidError(
        f"{fewest[0]} does not match exactly one file in {firsts[0].parent} by its name or number "
        f"({len(fewest)} of {len(seconds)} do not); name it like {firsts[0].name}"
    )


def named_alike(first: Path, second: Path) -> bool:
    return _to_last_digit(first) == _to_last_digit(second)


def _grouped(files: Sequence[Path], key: Callable[[Path], Hashable]) -> dict[Hashable, list[Path]]:
    groups = defaultdict(list)
    for file in files:
        groups[key(file)].append(file)
    return groups


def _stem(file: Path) -> str:
    return file.stem.casefold().removesuffix(".ome")


def _unmarked(file: Path) -> str:
    return _MASK_MARK.sub("", _stem(file))


def _to_last_digit(file: Path) -> str:
    """Without whatever a program added after the number, such as `_Simple Segmentation`."""
    return re.sub(r"(?<=\d)\D+$", "", _unmarked(file))


def _numbers(file: Path) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", _stem(file))))


def _last_number(file: Path) -> tuple[int, ...]:
    return _numbers(file)[-1:]
