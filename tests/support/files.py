"""Small files, written as microscopes and programs write them."""

import numpy as np
import pytest
import tifffile
from PIL import Image

from harness.servers import ROOT

DATA = ROOT.parent / "shared" / "data"
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="the public data sets are absent")


def noise(*shape, dtype=np.uint8, seed=0):
    top = 60_000 if np.dtype(dtype) == np.uint16 else 250
    return (np.random.default_rng(seed).random(shape) * top).astype(dtype)


def png(path, pixels, palette=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    picture = Image.fromarray(pixels)
    if palette is not None:
        picture.putpalette(np.ravel(palette).tolist())
    picture.save(path)
    return path


def _with_text(path, pixels, tag, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    data = text.encode("latin-1")
    tifffile.imwrite(path, pixels, metadata=None, extratags=[(tag, "B", len(data), data, True)])
    return path


def fei(path, pixels, scanned, bar="", pixel_m=5e-9, dwell_s=1e-7):
    text = (
        f"[Scan]\r\nDwelltime={dwell_s}\r\nPixelWidth={pixel_m}\r\nPixelHeight={pixel_m}\r\n"
        f"[Image]\r\nResolutionX={scanned[1]}\r\nResolutionY={scanned[0]}\r\n"
        f"[PrivateFei]\r\nDatabarHeight={bar}\r\n"
    )
    return _with_text(path, pixels, 34682, text)


def zeiss(path, pixels, named=""):
    text = f"0\r\n0\r\n0\r\n2.000000e-009\r\nAP_PIXEL_SIZE\r\nPixel Size = 2.000 nm\r\n{named}"
    return _with_text(path, pixels, 34118, text)
