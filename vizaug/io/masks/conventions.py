"""Assigns ids to mask colours: by a known data set's convention if they follow one, else by counting."""

from collections.abc import Collection

from vizaug.io.masks.raw_mask import colour_name, unpack_colour
from vizaug.io.masks.scheme import LabelScheme
from vizaug.io.raster import NumpyArray

VOC_VOID = 0xE0E0C0

HISDB_BACKGROUND = 1
HISDB_FLAGS = {2: "comment", 4: "decoration", 8: "main text"}
_HISDB_BOUNDARY = 0x800000
_HISDB_FOREGROUND = range(2, 16, 2)
# Background candidates, the likeliest first: transparent, black, white, and 0 in matplotlib's viridis.
_BACKGROUNDS = (0xFF000000, 0x000000, 0xFFFFFF, 0x440154)
# A channel with no value above this holds ids, and not a display colour.
_MAX_CHANNEL_ID = 63


def infer_colour_scheme(colours: Collection[int], is_exact: bool) -> LabelScheme:
    """Infers the scheme for packed colours. Conventions are tried only if the values are exact."""
    for try_convention in (_try_hisdb, _try_one_channel, _try_one_hot, _try_voc):
        if is_exact and (scheme := try_convention(colours)):
            return scheme
    background = next((colour for colour in _BACKGROUNDS if colour in colours), None)
    ids = {colour: id_ for id_, colour in enumerate(sorted(set(colours) - {background}), start=1)}
    return _build_scheme(ids if background is None else {background: 0, **ids})


def is_voc_palette(palette: NumpyArray) -> bool:
    """Whether it is Pascal VOC's, as most labelling tools write. If so, its indices are real ids."""
    return bool(palette[1:4].tolist() == [voc_colour(id_) for id_ in (1, 2, 3)])


def _build_scheme(ids: dict[int, int], ignore: int | None = None) -> LabelScheme:
    by_id = sorted(ids.items(), key=lambda item: item[1])
    classes = {id_: colour_name(colour) if id_ else "background" for colour, id_ in by_id if id_ != ignore}
    return LabelScheme("color", classes, ignore=ignore, colors={unpack_colour(c): id_ for c, id_ in by_id})


def _try_hisdb(colours: Collection[int]) -> LabelScheme | None:
    """DIVA-HisDB: the id is the blue channel's bit flags. The red boundary flag is ignored."""
    codes = {colour & ~_HISDB_BOUNDARY for colour in colours if colour}
    has_boundary = any(colour & _HISDB_BOUNDARY for colour in colours)
    if not codes <= {HISDB_BACKGROUND, *_HISDB_FOREGROUND}:
        return None
    if not has_boundary and (0 in colours or HISDB_BACKGROUND not in codes):
        return None
    classes = {
        code: " + ".join(name for flag, name in HISDB_FLAGS.items() if code & flag) or "background"
        for code in sorted({HISDB_BACKGROUND, *codes})
    }
    table = {unpack_colour(red | code): code for code in classes for red in (0, _HISDB_BOUNDARY)}
    return LabelScheme("hisdb", classes, colors={(0, 0, 0): HISDB_BACKGROUND, **table})  # black is padding


def _try_one_channel(colours: Collection[int]) -> LabelScheme | None:
    """CARLA, for one, writes ids into red and leaves the other bands at 0."""
    for shift in (0, 8, 16):
        if not any(colour & ~(_MAX_CHANNEL_ID << shift) for colour in colours):
            return _build_scheme({colour: colour >> shift for colour in colours})
    return None


def _try_one_hot(colours: Collection[int]) -> LabelScheme | None:
    """One-hot planes stored as RGB. The id is the channel, counted from 1 if some pixels have none."""
    planes = (0x010000, 0x000100, 0x000001)
    if not set(colours) <= {0, *planes}:
        return None
    return _build_scheme({colour: id_ for id_, colour in enumerate((0, *planes) if 0 in colours else planes)})


def _try_voc(colours: Collection[int]) -> LabelScheme | None:
    """Pascal VOC's colours, saved as RGB, get the ids that they have in its palette."""
    table = {voc_colour(id_): id_ for id_ in (*range(21), 255)}
    if 0 not in colours or not all(colour in table for colour in colours):
        return None
    return _build_scheme({colour: table[colour] for colour in colours}, 255 if VOC_VOID in colours else None)


def voc_colour(id_: int) -> int:
    """Pascal VOC's colour: the id's bits go to red, green and blue in turn, from the top bit down."""
    return sum((id_ >> bit & 1) << (23 - 8 * (bit % 3) - bit // 3) for bit in range(8))
