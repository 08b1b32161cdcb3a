"""Lengths, in the spellings of ImageJ, OME-XML, OME-Zarr and Zeiss."""

import unicodedata

_SPELLINGS = {
    1e-3: ("pm", "picometer"),
    1e-1: ("å", "a", "\\u00c5", "\\u212b", "angstrom"),
    1e0: ("nm", "nanometer", "nanometre"),
    1e3: ("μm", "um", "\\u00b5m", "micron", "micrometer", "micrometre"),
    1e6: ("mm", "millimeter", "millimetre"),
    1e7: ("cm", "centimeter", "centimetre"),
    2.54e7: ("in", "inch", "inche"),
    1e9: ("m", "meter", "metre"),
}
_NANOMETRES = {name: size for size, names in _SPELLINGS.items() for name in names}


def nanometres(length: float | str | None, unit: object) -> float | None:
    """None where there is no length, or the unit is not one of length (such as `pixel`)."""
    # NFKC makes the micro sign a Greek mu, and the ångström sign a letter.
    name = unicodedata.normalize("NFKC", str(unit)).lower().strip().removesuffix("s")
    return float(length) * _NANOMETRES[name] if length and name in _NANOMETRES else None
