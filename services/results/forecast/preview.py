"""A rehearsed slice's image and dose, side by side."""

import io

import numpy as np
lazy from matplotlib.colors import LogNorm
lazy from matplotlib.figure import Figure  # it would add a tenth to the server's start
lazy from matplotlib.ticker import LogLocator, NullLocator

from dwellwise.wire.instruments import Capabilities
from services.core.canvas import Canvas


def draw_preview(canvas: Canvas, instrument: Capabilities, full_scans: int) -> bytes:
    unscanned = canvas.scans == 0
    image = np.ma.array(canvas.image(), mask=unscanned)
    dwell_us = np.ma.array(canvas.scans * instrument.dwell_us(1), mask=unscanned)
    low, high = np.percentile(image.data, [0.5, 99.5])
    rows, columns = image.shape
    figure = Figure((12, 0.5 + 5.4 * np.clip(rows / columns, 0.3, 1.3)), 150, layout="constrained")
    left, right = figure.subplots(1, 2)
    left.imshow(image, cmap="gray", vmin=low, vmax=high)
    left.set_title(f"Simulated image, {columns} × {rows} pixels")
    scale = LogNorm(instrument.dwell_us(min(1, full_scans / 2)), instrument.dwell_us(full_scans))
    dose = right.imshow(dwell_us, cmap="magma", norm=scale, interpolation="nearest")
    right.set_title(f"Dose, {instrument.dwell_us(canvas.scans.mean()):.3g} µs on average")
    bar = figure.colorbar(dose, shrink=0.85, label="µs a pixel", format="%g")
    bar.locator, bar.minorlocator = LogLocator(subs=(1, 2, 5)), NullLocator()
    for axes in (left, right):
        axes.set_axis_off()
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png")
    return buffer.getvalue()
