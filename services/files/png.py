"""Values as PNG pictures, in maps that stay readable with any colour blindness."""

import io
from functools import cache
from typing import Literal

import numpy as np
from matplotlib import colormaps
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from dwellwise.wire.targeted import Doubt

type ColourMap = Literal["gray", "viridis", "magma", "highlight", "outline", "doubt"]

TINTS = {"highlight": (240, 228, 66), "outline": (86, 180, 233)}  # Okabe and Ito's
DOUBTS = {
    Doubt.FEATURELESS: (0, 114, 178),
    Doubt.CHANGED: (240, 228, 66),
    Doubt.UNFAMILIAR: (204, 121, 167),
    Doubt.COVERED: (213, 94, 0),
    Doubt.VANISHED: (0, 158, 115),
}


def to_png(
    values: np.ndarray, low: float, high: float, colours: ColourMap, note: str = ""
) -> bytes:
    """NaN stands for no data, and is transparent."""
    scaled = (values - np.float32(low)) * np.float32(254 / ((high - low) or 1))
    indices = np.fmax(np.clip(scaled, 0, 254) + np.float32(1.5), 0).astype(np.uint8)  # drops NaN
    picture, palette = Image.fromarray(indices), _palette(colours)
    picture.putpalette(palette.tobytes(), "RGBA")
    buffer, text = io.BytesIO(), PngInfo()
    if note:
        text.add_text("Description", note)
    # Micrographs are too noisy to shrink by enough to repay the time.
    picture.save(buffer, "PNG", pnginfo=text, compress_level=0 if colours == "gray" else 1)
    return buffer.getvalue()


@cache
def _palette(colours: ColourMap) -> np.ndarray:
    ramp = np.linspace(0, 1, 255)
    if colours in TINTS:
        entries = np.column_stack([np.tile(TINTS[colours], (255, 1)), ramp * 255])
    elif colours == "doubt":
        entries = np.zeros((255, 4))
        entries[list(DOUBTS)] = [(*each, 255) for each in DOUBTS.values()]
    else:
        entries = colormaps[colours](ramp, bytes=True)
    return np.vstack([np.zeros(4), entries]).astype(np.uint8)
