"""The room that a slice takes in the store."""

import numpy as np

from dwellwise.wire.forecasts import ForecastRequest, PixelType
from dwellwise.wire.instruments import Capabilities, Simulated
from services.results.forecast.spending import Spending

QUESTION_BYTES = 2500  # its row, and half a block at the end of its answer's file


def pixel_type(request: ForecastRequest, instrument: Capabilities) -> PixelType:
    if request.pixel_type or not instrument.detector_range:
        return request.pixel_type or "float32"
    low, high = instrument.detector_range
    if isinstance(instrument, Simulated):
        return "uint8" if (low, high) == (0, 255) else "float32"
    if low % 1 or high % 1 or not 1 < high - low < 2**16:
        return "float32"
    return "uint8" if high - low < 2**8 else "uint16"


def stored_bytes(spending: Spending, pixels: PixelType) -> float:
    """Noise hardly compresses, so a lit pixel keeps its size."""
    answers = spending.lit_pixels * np.dtype(pixels).itemsize
    return answers + spending.kept_bytes + spending.commands * QUESTION_BYTES
