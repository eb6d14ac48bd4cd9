"""Reads a mask file as one integer per pixel, without interpreting the values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from vizaug.core.errors import InputError
from vizaug.core.limits import check_allocation
from vizaug.io.decoding import read_raster
from vizaug.io.raster import NumpyArray, Raster, Volume, to_contiguous
from vizaug.io.source import File, file_path, prefix_errors

# (R, G, B), or premultiplied (R, G, B, A), so that all fully transparent pixels are one colour.
Colour = tuple[int, ...]
# A grey level times this is its packed colour.
PACKED_GREY = 0x010101

# Resampling tools leave ids such as 0.996 and 2.004.
_ROUNDING_TOLERANCE = 0.02
_DARK_GREY_LIMIT = 32


@dataclass(frozen=True, eq=False)
class RawMask:
    """A mask's stored values, with the EXIF `orientation` applied.

    Attributes:
        values: (H, W) greys, palette indices or packed colours (see `pack_colour`); or (D1, D2, D3) ids.
        is_colour: The values are packed colours.
        palette: The packed colour of each index.
        lossy: The compression has changed the values.
        ignore: The value that the file itself declares to be no class.
        names: The file's own name for each value. Another file may number the same names differently.
        is_one_bit: The file has one bit a pixel, so its 1 is white.
    """

    name: str
    values: NumpyArray
    is_colour: bool = False
    palette: NumpyArray | None = None
    lossy: bool = False
    orientation: int = 1
    ignore: int | None = None
    names: Mapping[int, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    is_one_bit: bool = False

    @cached_property
    def runs(self) -> tuple[NumpyArray, NumpyArray, NumpyArray]:
        """Run-length encoding: the distinct values, each run's index among them, and each run's length.

        Masks have far fewer runs than pixels, which makes counting and lookups fast.
        """
        flat = self.values.reshape(-1)
        is_edge = np.ones(flat.size + 1, bool)
        np.not_equal(flat[1:], flat[:-1], out=is_edge[1:-1])
        edges = np.flatnonzero(is_edge)
        distinct, indices = np.unique(flat[edges[:-1]], return_inverse=True)
        return distinct, indices, np.diff(edges)

    @property
    def distinct(self) -> NumpyArray:
        """The values that occur, sorted."""
        return self.runs[0]

    @property
    def counts(self) -> NumpyArray:
        """How many pixels have each of the `distinct` values."""
        return np.bincount(self.runs[1], self.runs[2])

    @property
    def palette_entries(self) -> set[tuple[int, int]]:
        """The index and packed colour of each palette entry in use."""
        if self.palette is None:
            return set()
        return set(zip(self.distinct.tolist(), self.palette[self.distinct].tolist(), strict=True))

    def lookup(self, table: NumpyArray) -> NumpyArray:
        """Replaces each pixel by a row of `table`, which has one row for each `distinct` value."""
        distinct, indices, lengths = self.runs
        if np.array_equal(table, distinct):  # most masks store their class ids, and copying is faster
            return self.values.astype(table.dtype, order="C")
        return np.repeat(table[indices], lengths, axis=0).reshape(self.values.shape + table.shape[1:])

    def as_colours(self) -> Self:
        """Converts greys or palette indices to packed colours."""
        if self.is_colour:
            return self
        if self.palette is not None:
            table = self.palette[self.distinct]
        elif self.distinct.min() < 0 or self.distinct.max() > 255:
            raise InputError("It holds ids, but the other masks hold colours. Save them all in one way.")
        else:
            table = self.distinct.astype(np.uint32) * np.uint32(PACKED_GREY)
        return replace(self, values=self.lookup(table), is_colour=True, palette=None)


def read_mask(file: File) -> RawMask:
    raster = read_raster(file)
    with prefix_errors(file_path(file)):
        return _from_raster(raster, file_path(file))


def volume_to_raw_mask(volume: Volume, name: str) -> RawMask:
    with prefix_errors(name):
        if len(volume.voxels) > 1:
            raise InputError(
                f"It has {len(volume.voxels)} channels, but a volume's mask has one id a voxel. "
                "If they are one-hot planes, save their argmax."
            )
        if volume.lossy:
            raise InputError("Lossy compression has changed its ids. Export it again without JPEG.")
        voxels = to_contiguous(volume.voxels[0])
        ids = to_integer_ids(voxels)
    notes = volume.notes
    if voxels.dtype.kind == "f" and (ids != voxels).any():
        notes += ("Its values are nearly whole numbers, and were rounded to ids.",)
    return RawMask(name, ids, ignore=volume.ignore, names=volume.segments, notes=notes)


def pack_colour(colours: NumpyArray | Sequence[int]) -> NumpyArray:
    """(..., 3) or (..., 4) colours as uint32: 0xRRGGBB, with 255 - alpha in the top byte."""
    bands = np.asarray(colours, np.uint8)
    packed = np.zeros((*bands.shape[:-1], 4), np.uint8)
    for band in range(3):  # one band at a time is several times faster than NumPy's loop over three values
        packed[..., 2 - band] = bands[..., band]
    if bands.shape[-1] == 4:
        packed[..., 3] = 255 - bands[..., 3]
    return packed.view("<u4")[..., 0]


def unpack_colour(value: int) -> Colour:
    blue, green, red, transparency = value.to_bytes(4, "little")
    return (red, green, blue, 255 - transparency) if transparency else (red, green, blue)


def colour_name(value: int) -> str:
    return "transparent" if value >> 24 == 255 else "#" + bytes(unpack_colour(value)).hex()


def to_integer_ids(values: NumpyArray) -> NumpyArray:
    """Converts to integers in native byte order. Floats must be nearly whole."""
    if values.dtype.kind != "f":
        if values.dtype.kind == "u" and values.itemsize == 8 and values.max() >= 2**63:
            raise InputError("Its ids do not fit in int64. Number the classes from 0.")
        return np.ascontiguousarray(values, values.dtype.newbyteorder("="))
    if not np.isfinite(values).all() or float(np.abs(values).max()) >= 2**31:
        raise InputError("It holds NaN, infinite or huge values. Give those pixels an ignore id.")
    rounded = values.round()
    # Ids divided by 255 are near 0 as well, but rounding would erase them.
    if np.abs(values - rounded).max() > _ROUNDING_TOLERANCE or (values.any() and not rounded.any()):
        raise InputError(
            f"It holds fractions, from {values.min():g} to {values.max():g}, but ids are whole numbers. "
            "Threshold probabilities, undo any division by 255, and resize masks with nearest."
        )
    return rounded.astype(np.int32, order="C")


def _from_raster(raster: Raster, name: str) -> RawMask:
    if raster.is_stack:
        raise InputError(
            f"This TIFF is a stack of {raster.pixels.shape[2]} pages, but a picture's mask has one. "
            "If the pages are one-hot planes, save their argmax."
        )
    raster, ignore = _fill_missing(raster)
    pixels = to_integer_ids(raster.apply_orientation())
    check_allocation(4 * pixels.shape[0] * pixels.shape[1], "The mask")
    mask = RawMask(
        name,
        pixels[..., 0],
        lossy=raster.lossy,
        orientation=raster.orientation,
        ignore=ignore,
        notes=raster.notes,
    )
    if raster.palette is not None and raster.palette.tolist() == [[0], [255]]:
        mask = replace(mask, is_one_bit=True)
    if raster.palette is not None and raster.palette.shape[1] > 1:
        palette = pack_colour(_premultiply(raster.palette))
        mask = replace(mask, values=np.ascontiguousarray(mask.values), palette=palette)
        return _restore_greys(mask, palette)
    if pixels.shape[2] in (2, 4):
        pixels = _drop_redundant_channels(pixels)
    bands = pixels.shape[2]
    if bands == 1 or (bands == 3 and all(np.array_equal(pixels[..., 0], pixels[..., b]) for b in (1, 2))):
        return replace(mask, values=np.ascontiguousarray(pixels[..., 0]))
    if bands > 4 or (bands != 3 and (pixels.max() == 1 or not raster.alpha)):
        raise InputError(
            f"It has {bands} bands, but a mask has one id or one colour a pixel. "
            "If the bands are one-hot planes, save their argmax."
        )
    pixels = _to_uint8(pixels)
    colours = pixels[..., [0, 0, 0, 1]] if bands == 2 else pixels
    return replace(mask, values=pack_colour(_premultiply(colours)), is_colour=True)


def _fill_missing(raster: Raster) -> tuple[Raster, int | None]:
    """Gives all pixels without data one id, and returns that too."""
    if raster.missing is None or raster.pixels.shape[2] > 1:
        return raster, None
    pixels, declared = raster.pixels, raster.no_data
    if declared is not None and declared.is_integer() and abs(declared) < 2**31:
        ignore = int(declared)
    elif raster.missing.any() and raster.palette is None:
        ignore = -1
    else:
        return raster, None
    if (pixels[raster.missing] != ignore).any() and raster.palette is None:
        pixels = pixels.astype(np.promote_types(pixels.dtype, np.int32))
        pixels[raster.missing] = ignore
    return replace(raster, pixels=pixels), ignore


def _restore_greys(mask: RawMask, palette: NumpyArray) -> RawMask:
    """Restores grey ids that a GIF writer or PNG optimiser turned into a palette. Other masks are kept."""
    used = palette[mask.distinct]
    greys = (used & 255).astype(np.uint8)
    is_compacted = mask.distinct[-1] == len(used) - 1 and len(set(greys)) == len(used)
    is_grey = (used == greys * np.uint32(PACKED_GREY)).all()
    if is_compacted and is_grey and ((greys > 0) & (greys < _DARK_GREY_LIMIT)).any():
        return replace(mask, values=mask.lookup(greys), palette=None)
    return mask


def _drop_redundant_channels(pixels: NumpyArray) -> NumpyArray:
    """Drops the alpha channel if it is redundant, or the colours if only alpha varies."""
    colours, alpha = pixels[..., :-1], pixels[..., -1]
    opaque = alpha.max()
    if opaque == 1:  # one-hot planes, not alpha
        return pixels
    if alpha.min() == opaque or np.array_equal(alpha, np.where(colours.any(axis=2), opaque, 0)):
        return colours
    return pixels[..., -1:] if (colours == colours[0, 0]).all() else pixels


def _to_uint8(colours: NumpyArray) -> NumpyArray:
    if colours.min() >= 0 and colours.max() <= 255:
        return colours.astype(np.uint8, copy=False)
    if colours.dtype == np.uint16 and not (colours % 257).any():
        return (colours // 257).astype(np.uint8)
    raise InputError("Its colours do not fit in 8 bits. Save it as 8-bit RGB, or as one band of ids.")


def _premultiply(colours: NumpyArray) -> NumpyArray:
    if colours.shape[-1] == 3:
        return colours
    alpha = colours[..., 3:]
    visible = ((colours[..., :3].astype(np.uint16) * alpha + 127) // 255).astype(np.uint8)
    return np.concatenate([visible, alpha], axis=-1)
