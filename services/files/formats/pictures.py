"""PNG, BMP and JPEG. Their resolution is a printer's, so they give no pixel size."""

from functools import partial
from pathlib import Path

import imagecodecs
import numpy as np
from PIL import Image

from services.core.errors import InvalidError
from services.files.planes import Plane, Raw

Image.MAX_IMAGE_PIXELS = None  # Pillow's limit is below a large slice; `Plane` has its own

FORMATS = ("PNG", "BMP", "JPEG")
PNG_BIT_DEPTH_AT = 24  # in the IHDR chunk, which the PNG standard puts first


def read(file: Path) -> list[Plane]:
    with Image.open(file, formats=FORMATS) as picture:
        if getattr(picture, "n_frames", 1) > 1:
            raise InvalidError("it is an animation; save it as a TIFF stack")
        if picture.mode == "CMYK":
            raise InvalidError("it is in CMYK colour; save it as grey")
        shape, is_png = (picture.height, picture.width), picture.format == "PNG"
        samples = len(picture.getbands())
    with file.open("rb") as stream:
        deep = is_png and stream.read(PNG_BIT_DEPTH_AT + 1)[-1] == 16
    dtype = np.dtype(np.uint16 if deep else np.uint8)
    decode = partial(_decode_deep if deep else _decode, file)
    return [Plane(file, shape, dtype, decode, samples=samples)]


def _decode(file: Path) -> Raw:
    with Image.open(file, formats=FORMATS) as picture:
        pixels = np.asarray(picture)
        if picture.mode != "P":
            return Raw(pixels, lossy=picture.format == "JPEG")
        picture.apply_transparency()
        rgba = np.array(picture.getpalette("RGBA"), np.uint8).reshape(-1, 4)
        return Raw(pixels, rgba[:, :3], tuple(np.flatnonzero(rgba[:, 3] == 0)))


def _decode_deep(file: Path) -> Raw:
    """Pillow would cut 16-bit colour or alpha down to 8 bits."""
    return Raw(imagecodecs.png_decode(file.read_bytes()))
