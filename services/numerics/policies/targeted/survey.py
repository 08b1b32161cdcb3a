"""What a sector's survey says of its levels, and of whether the scorer knows its tissue at all."""

import numpy as np

from dwellwise.wire.targeted import Doubt
from services.core.canvas import Canvas
from services.core.geometry import unbin
from services.numerics import bins
from services.numerics.scorers.shading import evened
from services.numerics.scorers.texture import Texture
from services.numerics.scorers.views import Levels, View, measure_levels, view_of


def tissue_levels(
    canvas: Canvas, scans: int, lit: np.ndarray | None, ground: np.ndarray, texture: Texture
) -> tuple[np.ndarray, Levels]:
    """They leave empty areas out. If the training slices were as empty, all is familiar."""
    image, tissue = canvas.image(), np.isin(ground, (Doubt.FAMILIAR, Doubt.CHANGED))
    levels = measure_levels(image, scans, lit)
    if not levels.contrast or not tissue.any() or (tissue == (ground != Doubt.UNJUDGED)).all():
        return ground, levels
    clear = tissue & ~bins.grown(~tissue, 2)
    clear = clear if clear.any() else tissue
    if (ground == Doubt.FEATURELESS).mean() > 0.25:
        cells = view_of(canvas, levels).pixels
        alone = texture.strangeness(cells, bins.in_cells(clear, cells.shape))
        if texture.strangeness(cells) < min(alone - 0.5, 1):
            return np.minimum(ground, np.uint8(Doubt.FAMILIAR)), levels
    return ground, measure_levels(image, scans, unbin(clear, bins.BIN_PX, image.shape))


def is_foreign(view: View, doubt: np.ndarray, texture: Texture) -> bool:
    """Whether all that the network takes for familiar is, taken together, another tissue."""
    known = ~bins.grown(~np.isin(doubt, (Doubt.FAMILIAR, Doubt.CHANGED, Doubt.VANISHED)), 2)
    if np.count_nonzero(known) < np.count_nonzero(doubt == Doubt.UNFAMILIAR) / 2:
        return True
    if texture.strangeness(view.pixels) <= 1:
        return False
    where = bins.in_cells(known, view.pixels.shape)
    return texture.strangeness(evened(view).pixels, where) > 1
