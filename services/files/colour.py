"""From what a file stores to one number a pixel: a grey level, or a label."""

from collections.abc import Callable
from functools import reduce

import numpy as np

from services.core.arrays import require_finite
from services.core.errors import InvalidError
from services.files.planes import Raw

type Note = Callable[[str], None]

MOST_ANNOTATION = 0.1  # the share of a grey image that coloured borders, rulers and text may cover
COLOUR_LABELS_FROM = 1 << 24  # so that no colour can be taken for a grey level


def colour_label(rgb: int) -> int:
    """The label of a mask's pixels that have the colour 0xRRGGBB."""
    red, green, blue = rgb.to_bytes(3)
    return red if red == green == blue else COLOUR_LABELS_FROM + rgb


def label_name(label: int) -> str:
    is_colour = COLOUR_LABELS_FROM < label < 2 * COLOUR_LABELS_FROM
    return f"#{label - COLOUR_LABELS_FROM:06x}" if is_colour else str(label)


def grey_levels(raw: Raw, note: Note) -> np.ndarray:
    pixels, alpha = _split_alpha(raw.pixels)
    if alpha is not None and alpha.min() != alpha.max():
        note("its transparency is ignored")
    if raw.lossy:
        note("JPEG compression has changed its noise")
    if raw.palette is not None:
        _allow_annotations(_coloured(raw.palette)[pixels], note)
        pixels = raw.palette.min(axis=-1)[pixels]
    elif pixels.ndim == 3:
        _allow_annotations(_coloured(pixels), note)
        pixels = reduce(np.minimum, np.moveaxis(pixels, -1, 0))  # `min` is slow along a short axis
    elif raw.white_is_zero and pixels.dtype.kind == "u":
        note("it stores white as 0, and is inverted to look as it is shown")
        pixels = ~pixels
    require_finite(pixels, "the image")
    return pixels.astype(np.uint8) if pixels.dtype == bool else pixels


def labels(raw: Raw, note: Note) -> np.ndarray:
    """A mask's own values: a palette's indices, and 0 where nothing was painted."""
    if raw.lossy:
        raise InvalidError("JPEG compression blurs a mask's labels; save masks as PNG or TIFF")
    pixels, alpha = _split_alpha(raw.pixels)
    require_finite(pixels, "the mask")
    if pixels.dtype.kind == "f":
        if (pixels % 1).any():
            raise InvalidError("a mask holds whole numbers, and this has fractions; threshold it")
        pixels = pixels.astype(np.int64)
    if raw.palette is not None:
        _require_plain_background(pixels, raw.palette, raw.transparent)
    if pixels.ndim == 3:
        pixels = _labels_of_colours(pixels, note)
    if pixels.dtype == bool:
        pixels = pixels.astype(np.uint8)
    return pixels if alpha is None else _painted(pixels, alpha, note)


def _split_alpha(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    if pixels.ndim == 2:
        return pixels, None
    samples = pixels.shape[-1]
    alpha = pixels[..., -1] if samples in (2, 4) else None
    return pixels[..., 0] if samples < 3 else pixels[..., :3], alpha


def _coloured(rgb: np.ndarray) -> np.ndarray:
    return (rgb[..., 0] != rgb[..., 1]) | (rgb[..., 1] != rgb[..., 2])


def _allow_annotations(coloured: np.ndarray, note: Note) -> None:
    if (share := np.count_nonzero(coloured) / coloured.size) > MOST_ANNOTATION:
        raise InvalidError(
            f"{share:.0%} of its pixels are coloured, so the detector's levels are unknown; "
            "save it as grey, without a colour table"
        )
    if share:
        note("a few coloured pixels are taken for annotations, and read as their darkest channel")


def _labels_of_colours(rgb: np.ndarray, note: Note) -> np.ndarray:
    coloured = _coloured(rgb)
    if not coloured.any():
        return rgb[..., 0]
    if rgb.dtype != np.uint8:
        raise InvalidError(f"a mask in colour must have 8 bits a channel, and this is {rgb.dtype}")
    note("each colour is a label of its own, and black is 0")
    red, green, blue = (rgb[..., channel].astype(np.int32) for channel in range(3))
    return np.where(coloured, COLOUR_LABELS_FROM + (red << 16 | green << 8 | blue), red)


def _painted(values: np.ndarray, alpha: np.ndarray, note: Note) -> np.ndarray:
    """A layer from a painting program: the colour under a transparent pixel means nothing."""
    if alpha.min() == alpha.max():
        untouched = alpha.max() == 0 and values.min() == values.max()
        return np.zeros_like(values) if untouched else values
    painted = alpha > alpha.max() / 2  # a brush's soft edge is cut at half its strength
    if not values[painted].any():
        return painted.astype(np.uint8) * np.uint8(255)  # the paint is black
    if not values[painted].all():
        note("black paint and unpainted pixels are both read as 0")
    return np.where(painted, values, 0)


def _require_plain_background(
    indices: np.ndarray, palette: np.ndarray, transparent: tuple[int, ...]
) -> None:
    """Programs that choose a palette by themselves may give the paint the index 0."""
    inverting_table = np.array_equal(palette[:, 0], np.arange(255, -1, -1))  # ImageJ's, for masks
    blank = transparent or tuple(np.flatnonzero(~palette.any(axis=1)))
    if 0 not in blank and not inverting_table and np.isin(indices, blank).any():
        raise InvalidError(
            "its palette draws index 0 as paint and another as black or transparent, so either "
            "could be the background; save the mask as grey, with 0 for the background"
        )
