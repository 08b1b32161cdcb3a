"""What a k-space session knows of its image, as arrays and as pictures."""

import numpy as np

from dwellwise.wire.kspace import KspaceRequest, Layer
from services.files.png import to_png
from services.mri.masks import designer_for
from services.numerics.design.reconstruction import reconstruct
from services.numerics.design.scales import BRIGHT
from services.numerics.design.sequence import Belief

DECADES = 4  # of k-space's magnitude in a picture


def layer_of(settings: KspaceRequest, belief: Belief, layer: Layer) -> np.ndarray:
    """In the answers' own units."""
    designer = designer_for(settings)
    match layer:
        case "image":
            return reconstruct(belief.kspace * belief.unit, belief.mask, designer.prior)
        case "mean":
            return belief.mean * belief.unit
        case "deviation":
            return designer.deviation(belief)
        case "kspace":
            return belief.kspace * belief.unit


def picture_of(values: np.ndarray, layer: Layer) -> bytes:
    """Magnitudes from zero to the bright level. K-space's are logarithmic, and clear where zero."""
    magnitudes = np.abs(values) / (np.abs(values).max() or 1)
    if layer == "kspace":
        return to_png(
            np.log10(np.where(magnitudes > 0, magnitudes, np.nan)), -DECADES, 0, "viridis"
        )
    bright = float(np.percentile(magnitudes, BRIGHT)) or 1
    return to_png(magnitudes, 0, bright, "magma" if layer == "deviation" else "gray")


def gains_of(belief: Belief) -> list[float | None]:
    return [
        None if taken else gain
        for taken, gain in zip(belief.mask, belief.gains.tolist(), strict=True)
    ]
