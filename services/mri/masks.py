"""A reusable mask from training slices, with or without a server."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from dwellwise import npy
from dwellwise.wire.kspace import MAX_TRAINING_SLICES, Assumptions, Design, MaskFormat
from services.core.errors import InvalidError
from services.core.progress import Progress
from services.files.bart import mask_files
from services.numerics.design.scales import Prior
from services.numerics.design.sequence import Designer, design_lines, mask_of


def designer_for(settings: Assumptions) -> Designer:
    return Designer(Prior(settings.smooth_phase, settings.wavelets), settings.seed)


def require_lines(lines: int, heights: Sequence[tuple[str, int]]) -> None:
    """`heights` gives each source's name and its number of lines."""
    first, height = heights[0]
    for name, other in heights:
        if other != height:
            raise InvalidError(f"{name} has {other} lines, but {first} has {height}")
    if lines > height:
        raise InvalidError(f"{lines} lines are asked for, but {first} has only {height}")


def spread(lengths: Sequence[int], most: int) -> list[list[int]]:
    """Up to `most` slices of each stack, evenly spaced and away from its often empty ends."""
    picks = [
        [length * (n + 1) // (most + 1) for n in range(most)] if length > most else [*range(length)]
        for length in lengths
    ]
    if (total := sum(map(len, picks))) > MAX_TRAINING_SLICES:
        raise InvalidError(
            f"that makes {total} training slices, and the limit is {MAX_TRAINING_SLICES}; "
            "take fewer slices of each"
        )
    return picks


def make_design(
    stacks: Sequence[Sequence[np.ndarray]],
    most_slices: int,
    settings: Assumptions,
    progress: Progress,
) -> Design:
    picks = spread([len(stack) for stack in stacks], most_slices)
    kept = [
        {number: kspace for number in numbers if (kspace := stack[number]).any()}
        for stack, numbers in zip(stacks, picks, strict=True)
    ]
    if not (kspaces := [kspace for slices in kept for kspace in slices.values()]):
        raise InvalidError("the training slices hold nothing but zeros")
    lines = design_lines(designer_for(settings), kspaces, settings.lines, progress)
    return Design(height=len(kspaces[0]), lines=lines, slices=[list(slices) for slices in kept])


def mask_file(lines: Sequence[int], height: int, format: MaskFormat) -> bytes:
    mask = mask_of(lines, height)
    return npy.dumps(mask) if format == "npy" else mask_files(mask)[format]


def write_mask(lines: Sequence[int], height: int, out: Path) -> None:
    """A .npy, or a .cfl with its .hdr."""
    formats: tuple[MaskFormat, ...] = ("npy",) if out.suffix == ".npy" else ("cfl", "hdr")
    for format in formats:
        out.with_suffix(f".{format}").write_bytes(mask_file(lines, height, format))
