"""The voxel size of a TIFF stack, from OME or ImageJ metadata."""

import math
from unicodedata import normalize
from xml.etree.ElementTree import ParseError

import tifffile
from defusedxml import ElementTree

_PREFIXES = {
    "Y": 24, "Z": 21, "E": 18, "P": 15, "T": 12, "G": 9, "M": 6, "k": 3, "h": 2, "da": 1, "": 0, "d": -1,
    "c": -2, "m": -3, "μ": -6, "u": -6, "n": -9, "p": -12, "f": -15, "a": -18, "z": -21, "y": -24,
}  # fmt: skip
_INCH = 25.4
# OME's symbols, whose case matters: Mm is not mm.
_MILLIMETRES = {f"{prefix}m": 10.0 ** (power + 3) for prefix, power in _PREFIXES.items()} | {
    "Å": 1e-7, "thou": _INCH / 1000, "pt": _INCH / 72, "li": _INCH / 12, "in": _INCH, "ft": 12 * _INCH,
    "yd": 36 * _INCH, "mi": 63360 * _INCH, "ua": 1.495978707e14, "ly": 9.4607304725808e18,
    "pc": 3.085677581491367e19,
}  # fmt: skip
# In ImageJ the unit is typed by hand.
_SPELLED_OUT = {
    "micron": "μm", "micrometer": "μm", "nanometer": "nm", "millimeter": "mm", "centimeter": "cm",
    "meter": "m", "angstrom": "Å", "inch": "in", "inche": "in", "\\u00b5m": "μm", "\\u03bcm": "μm",
    "\\u00c5": "Å", "\\u212b": "Å",
}  # fmt: skip
_RESOLUTION_UNITS = {tifffile.RESUNIT.INCH: "in", tifffile.RESUNIT.CENTIMETER: "cm"}

Lengths = list[tuple[float, str]]


def voxel_spacing(file: tifffile.TiffFile, page: tifffile.TiffPage) -> list[float] | None:
    """Returns the (depth, height, width) spacing in millimetres, or as written if the unit is no length."""
    try:
        lengths = _read_ome(file.ome_metadata or "", page) if file.is_ome else _read_imagej(file, page)
    except (LookupError, ValueError, TypeError, ZeroDivisionError, ParseError):
        return None
    units = [_to_symbol(unit) for _, unit in lengths]
    if len(set(units)) > 1 and not set(units) <= _MILLIMETRES.keys():
        return None
    spacing = [size * _MILLIMETRES.get(unit, 1) for (size, _), unit in zip(lengths, units, strict=True)]
    return spacing if all(0 < step < math.inf for step in spacing) else None


def _read_ome(xml: str, page: tifffile.TiffPage) -> Lengths:
    """Uses the deepest image of the page's size, since a file may also hold others, such as an overview."""
    images = [
        pixels.attrib
        for pixels in ElementTree.fromstring(xml).findall("{*}Image/{*}Pixels")
        if (int(pixels.get("SizeY")), int(pixels.get("SizeX"))) == (page.imagelength, page.imagewidth)
    ]
    image = max(images, key=lambda image: int(image["SizeZ"]))
    return [(float(image[f"PhysicalSize{a}"]), image.get(f"PhysicalSize{a}Unit", "μm")) for a in "ZYX"]


def _read_imagej(file: tifffile.TiffFile, page: tifffile.TiffPage) -> Lengths:
    metadata = file.imagej_metadata or {}
    # ImageJ omits a spacing of 1, and y and z units that equal the x unit.
    depth = metadata.get("spacing", 1) if "unit" in metadata else metadata["spacing"]
    unit = str(metadata.get("unit", _RESOLUTION_UNITS.get(page.tags.valueof("ResolutionUnit"), "")))
    x_resolution, y_resolution = page.resolution
    return [
        (abs(float(depth)), str(metadata.get("zunit", unit))),
        (1 / y_resolution, str(metadata.get("yunit", unit))),
        (1 / x_resolution, unit),
    ]


def _to_symbol(unit: str) -> str:
    unit = normalize("NFKC", unit.strip())  # Unicode has two each of μ and Å
    return _SPELLED_OUT.get(unit.lower().replace("metre", "meter").removesuffix("s"), unit)
