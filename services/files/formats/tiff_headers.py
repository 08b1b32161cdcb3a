"""Pixel size, data bar and dwell time from a TIFF's metadata.

The bare resolution tags are never used: microscopes fill them with their monitor's resolution.
"""

from dataclasses import replace
from typing import Any
from xml.etree import ElementTree

from tifffile import TiffFile, TiffPage

from services.files.planes import Header, sized, slice_axis_notes
from services.files.units import nanometres

ZEISS_REFERENCE_WIDTH = 1024
FINEST_PRINT_NM = 1e4  # 2540 dots an inch


def read_header(tiff: TiffFile) -> Header:
    page, header = tiff.pages.first, Header()
    if fei := tiff.fei_metadata:
        header = _fei(fei, page)
    elif zeiss := tiff.sem_metadata:
        header = _zeiss(zeiss, page)
    # A program that saved the file later knows of any resizing, and of the user's own calibration.
    if tiff.ome_metadata:
        later = _ome(tiff.ome_metadata)
    elif tiff.imagej_metadata:
        later = _imagej(tiff.imagej_metadata, page)
    else:
        return header
    size = later.pixel_size_nm or header.pixel_size_nm
    return replace(header, pixel_size_nm=size, notes=header.notes + later.notes)


def _fei(sections: dict[str, Any], page: TiffPage) -> Header:
    def number(section: str, key: str) -> float:
        value = sections.get(section, {}).get(key)
        return value if isinstance(value, int | float) else 0  # unused keys are left empty

    width, height = number("Image", "ResolutionX"), number("Image", "ResolutionY")
    if width not in (0, page.imagewidth):
        resized = f"it was scanned {width} pixels wide and changed since, so its scale is unknown"
        return Header(data_bar=None, notes=(resized,))
    # Where both are given, the scan's height also tells whether the bar was cropped off since.
    bar = max(page.imagelength - height, 0) if height else number("PrivateFei", "DatabarHeight")
    passes = max(number("Scan", "Integrate"), 1) * max(number("EScan", "LineIntegration"), 1)
    rolling_average = number("Scan", "Average") > 1
    dwell_ns = 0 if rolling_average else round(number("Scan", "Dwelltime") * 1e9 * passes, 3)
    header = sized(number("Scan", "PixelWidth") * 1e9, number("Scan", "PixelHeight") * 1e9)
    return replace(header, data_bar=int(bar), dwell_ns=dwell_ns or None)


def _zeiss(entries: dict[str, Any], page: TiffPage) -> Header:
    if len(named := entries.get("ap_image_pixel_size", ())) == 3:
        size = nanometres(*named[1:])
    elif len(unnamed := entries[""]) > 3:
        # In metres, and for 1024 columns whatever was stored, as RosettaSciIO documents.
        size = unnamed[3] * 1e9 * ZEISS_REFERENCE_WIDTH / page.imagewidth
    else:
        size = None
    return replace(sized(size, size), data_bar=None)


def _ome(xml: str) -> Header:
    pixels = ElementTree.fromstring(xml).find(".//{*}Pixels")
    if pixels is None:
        return Header()
    notes: tuple[str, ...] = ()
    if len({each.get("FileName") for each in pixels.iterfind(".//{*}UUID")}) > 1:
        lengths = [(axis, int(pixels.get(f"Size{axis}", 1))) for axis in "ZT"]
        notes = slice_axis_notes([*lengths, ("C", len(pixels.findall("{*}Channel")) or 1)])
        notes += ("its OME-XML links several files; only their own pages are read, in name order",)
    x, y = (
        nanometres(pixels.get(f"PhysicalSize{axis}"), pixels.get(f"PhysicalSize{axis}Unit", "µm"))
        for axis in "XY"
    )
    return sized(x, y, *notes)


def _imagej(entries: dict[str, Any], page: TiffPage) -> Header:
    def side(tag: str, unit: object) -> float | None:
        pixels, length = page.tags.valueof(tag, (0, 0))
        return nanometres(length / pixels, unit) if pixels else None

    unit = entries.get("unit")
    x, y = side("XResolution", unit), side("YResolution", entries.get("yunit", unit))
    if x and x > FINEST_PRINT_NM and unit in ("inch", "cm"):
        return Header(notes=(f"its scale in {unit} is a screen's or a printer's, and is ignored",))
    return sized(x, y)
