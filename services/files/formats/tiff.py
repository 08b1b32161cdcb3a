"""TIFF: plain, BigTIFF, ImageJ and OME."""

import io
import math
import re
import struct
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image
from tifffile import COMPRESSION, PHOTOMETRIC, TiffFile, TiffPage, TiffPageSeries

from dwellwise.wire.base import MAX_SLICES
from services.core.errors import InvalidError
from services.files.formats.tiff_headers import read_header
from services.files.planes import (
    MOST_SAMPLES,
    Header,
    Plane,
    Raw,
    require_sane,
    slice_axis_notes,
)

GREY_OR_RGB = (
    PHOTOMETRIC.MINISWHITE,
    PHOTOMETRIC.MINISBLACK,
    PHOTOMETRIC.RGB,
    PHOTOMETRIC.PALETTE,
)
# tifffile tells these codecs how much to decode.
BOUNDED = (
    *("NONE", "LZW", "ADOBE_DEFLATE", "DEFLATE", "PACKBITS", "LZMA", "ZSTD", "ZSTD_DEPRECATED"),
    *("CCITTRLE", "CCITTFAX3", "CCITTFAX4"),
)
# These believe each strip's own header instead, which Pillow can read beforehand.
PICTURES = ("JPEG", "PNG", "JPEG2000", "JPEG_2000_LOSSY", "APERIO_JP2000_RGB", "APERIO_JP2000_YCBC")


def read(file: Path) -> list[Plane]:
    with _open(file) as tiff:
        _require_whole(tiff)
        _require_few_slices(tiff)
        header, all_series = read_header(tiff), tiff.series[:]
        notes = []
        if all_series[0].kind == "ome" and len(all_series) > 1:
            notes.append(f"only the first of its {len(all_series)} images is read")
            all_series = all_series[:1]
        for series in all_series:
            lengths = zip(series.axes, series.shape, strict=True)
            notes += slice_axis_notes([each for each in lengths if each[0] not in "YXS"])
        header = replace(header, notes=(*header.notes, *notes))
        if all_series[0].is_truncated:
            return _planes_behind_one_page(file, all_series[0], header)
        # A writer that appends page by page makes a series of each, and tifffile groups plain pages
        # by their encoding. Only OME-XML can put pages in another order than the file's.
        pages = [page for series in all_series for page in series]
        held = [page.aspage() for page in pages if page is not None]
        promised = max(len(pages), (tiff.imagej_metadata or {}).get("images", 0))
        if len(held) < promised:
            raise InvalidError(f"it is truncated: {len(held)} of its {promised} planes are there")
        if all_series[0].kind != "ome":
            held.sort(key=lambda page: page.index)
        planes = [_plane(file, page, header) for page in held if not page.is_reduced]
        if not planes:
            raise InvalidError("it holds only thumbnails")
        if tiff.is_shaped and len(planes) == 1 and held[0].axes == "SYX":
            return _unstack(planes[0])
        return planes


def _open(file: Path) -> TiffFile:
    # A file of an OME set must give its own pages only, or its folder would repeat the whole set.
    return TiffFile(file, _multifile=False)


def _require_whole(tiff: TiffFile) -> None:
    """tifffile only logs a broken chain of pages, and goes on with those before the break."""
    if len(tiff.pages) and (end := tiff.pages.next_page_offset):
        tiff.filehandle.seek(end)
        if tiff.filehandle.read(tiff.tiff.offsetsize) == struct.pack(tiff.tiff.offsetformat, 0):
            return
    raise InvalidError(f"it is truncated or damaged after {len(tiff.pages)} pages")


def _require_few_slices(tiff: TiffFile) -> None:
    """Before tifffile makes a list as long as the OME-XML promises."""
    xml = tiff.ome_metadata or ""

    def numbers(attribute: str, text: str) -> list[int]:
        return [int(each) for each in re.findall(rf"""\b{attribute}\s*=\s*["']\s*(\d+)""", text)]

    sizes = (math.prod(numbers("Size[ZTC]", each)) for each in re.findall(r"Pixels\s[^>]*", xml))
    promised = max(sum(sizes), sum(numbers("PlaneCount", xml)))
    if len(tiff.pages) > MAX_SLICES or promised > MAX_SLICES * MOST_SAMPLES:
        raise InvalidError(f"it has more than {MAX_SLICES} slices")


def _plane(file: Path, page: TiffPage, header: Header) -> Plane:
    jpeg = page.compression == COMPRESSION.JPEG  # whose YCbCr is decoded to RGB
    if page.dtype is None or page.imagedepth > 1 or page.samplesperpixel > MOST_SAMPLES:
        raise InvalidError(f"a page of shape {page.shape} is not one grey or RGB image")
    if page.photometric not in GREY_OR_RGB and not jpeg:
        raise InvalidError(f"its colours are {PHOTOMETRIC(page.photometric).name}; save it as grey")
    if (codec := COMPRESSION(page.compression).name) not in (*BOUNDED, *PICTURES):
        raise InvalidError(f"it is compressed with {codec}; save it with LZW, Deflate or none")
    decode = partial(_decode, file, page.offset, page.index)
    shape, samples = (page.imagelength, page.imagewidth), page.samplesperpixel
    plane = Plane(file, shape, page.dtype, decode, header, samples)
    if page.is_tiled:
        tile = page.tiledepth * page.tilelength, page.tilewidth
        require_sane(tile, samples * page.dtype.itemsize, "a tile")
    if max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=False))) > (
        page.parent.filehandle.size
    ):
        raise InvalidError(f"it is truncated in page {page.index + 1}")
    return plane


def _decode(file: Path, offset: int, index: int) -> Raw:
    with _open(file) as tiff:
        tiff.filehandle.seek(offset)
        page = TiffPage(tiff, index)
        if COMPRESSION(page.compression).name in PICTURES:
            _require_fitting_strips(page)
        return _raw(page, page.asarray())


def _require_fitting_strips(page: TiffPage) -> None:
    most = page.tilelength * page.tilewidth or page.rowsperstrip * page.imagewidth
    file = page.parent.filehandle
    for offset, size in zip(page.dataoffsets, page.databytecounts, strict=False):
        if not offset or not size:  # left out of a sparse file
            continue
        file.seek(offset)
        with Image.open(io.BytesIO(file.read(size)), formats=("JPEG", "PNG", "JPEG2000")) as strip:
            if math.prod(strip.size) > most or getattr(strip, "n_frames", 1) > 1:
                raise InvalidError("it holds a picture that is larger than its page says")


def _raw(page: TiffPage, pixels: np.ndarray) -> Raw:
    palette = page.colormap if page.photometric == PHOTOMETRIC.PALETTE else None
    if palette is not None:
        # The standard has 16-bit entries, but some writers store 8-bit ones.
        palette = (palette.T >> (8 if palette.max() > 255 else 0)).astype(np.uint8)
    return Raw(
        np.moveaxis(pixels, 0, -1) if page.axes == "SYX" else pixels,
        palette,
        white_is_zero=page.photometric == PHOTOMETRIC.MINISWHITE,
        lossy=page.compression == COMPRESSION.JPEG,
    )


def _planes_behind_one_page(file: Path, series: TiffPageSeries, header: Header) -> list[Plane]:
    """Above 4 GB, ImageJ describes the first plane only, and the others' pixels follow it."""
    page = series.keyframe
    first, count = _plane(file, page, header), math.prod(series.shape) // page.size
    if page.dataoffsets[0] + count * page.nbytes > page.parent.filehandle.size:
        raise InvalidError(f"it is truncated: its header promises {count} planes")
    dtype = first.dtype.newbyteorder(page.parent.byteorder)

    def decode(index: int) -> Raw:
        pixels = np.fromfile(
            file, dtype, page.size, offset=page.dataoffsets[0] + index * page.nbytes
        )
        return _raw(page, pixels.reshape(page.shape))

    return [replace(first, decode=partial(decode, index)) for index in range(count)]


def _unstack(plane: Plane) -> list[Plane]:
    """tifffile's `imwrite` stores an array of 3 or 4 slices as one page of colour planes."""
    pixels = plane.decode().pixels
    if np.array_equal(pixels[..., 0], pixels[..., 1]) and np.array_equal(
        pixels[..., 0], pixels[..., min(2, pixels.shape[-1] - 1)]
    ):
        return [plane]
    note = f"its {pixels.shape[-1]} colour planes differ, and are read as slices"
    header = replace(plane.header, notes=(*plane.header.notes, note))

    def decode(index: int) -> Raw:
        return Raw(plane.decode().pixels[..., index])

    return [
        replace(plane, decode=partial(decode, index), header=header)
        for index in range(pixels.shape[-1])
    ]
