"""Infers a LabelScheme from the values in masks."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import pairwise

import numpy as np

from vizaug.core.errors import InputError
from vizaug.io.masks.analysis import PHOTO_WARNING, MaskAnalysis, analyse_mask
from vizaug.io.masks.colour_distance import NOISE_TOLERANCE, distance_to_blends, to_colour_space, vector_norm
from vizaug.io.masks.conventions import VOC_VOID, infer_colour_scheme, is_voc_palette
from vizaug.io.masks.raw_mask import PACKED_GREY, RawMask, unpack_colour
from vizaug.io.masks.scheme import LabelScheme, MaskKind, default_class_name
from vizaug.io.source import prefix_errors

# Greys this far apart, such as 0, 128 and 255, were chosen for display, so 255 is a class.
_VISIBLE_STEP = 40


def infer_scheme(
    masks: Iterable[RawMask],
    kind: MaskKind | None = None,
    on_error: Callable[[InputError], None] | None = None,
) -> LabelScheme:
    """Infers one scheme for all the masks. They are read one at a time, so pass a generator for many.

    `kind` overrides the detected kind. If `on_error` is given, it is called for each file that is not a mask,
    and that file is skipped.
    """
    by_number: list[MaskAnalysis] = []
    by_colour: list[MaskAnalysis] = []
    palette: set[tuple[int, int]] = set()
    needs_colours, has_greys, non_colour_file = False, False, ""
    segments: set[tuple[int, str]] = set()
    declared_ignore_ids: set[int] = set()
    is_one_white = True  # every 1 is in a file of one bit a pixel
    for mask in masks:
        try:
            with prefix_errors(mask.name):
                numbers, colours = analyse_ids_and_colours(mask)
        except InputError as error:
            if on_error is None:
                raise
            on_error(error)
            continue
        needs_colours |= numbers is None
        has_greys |= mask.palette is None and bool(mask.distinct.any())
        by_number += [numbers] if numbers else []
        by_colour += [colours] if colours else []
        non_colour_file = non_colour_file if colours else mask.name
        palette |= mask.palette_entries
        segments |= mask.names.items()
        declared_ignore_ids |= set() if mask.ignore is None else {mask.ignore}
        is_one_white &= mask.is_one_bit or 1 not in mask.distinct
    if not by_number and not by_colour:
        raise InputError("There are no masks to work out the classes from. Give at least one.")

    # PNG optimisers give each file a different palette, and then only the colours agree between files.
    has_colours = needs_colours
    needs_colours |= len(dict(palette)) < len(palette)
    needs_colours |= has_greys and any(
        colour == PACKED_GREY * (colour & 255) != PACKED_GREY * index for index, colour in palette if index
    )
    if kind is not None:
        palette = set() if needs_colours or kind != "palette" else palette
        needs_colours = kind in ("color", "hisdb")
        if has_colours and not needs_colours:
            raise InputError(f"The masks hold colours, so they cannot be read as {kind!r}. Choose 'color'.")
    if needs_colours:
        if non_colour_file:
            raise InputError(
                f"{non_colour_file}: It holds ids, but other masks hold colours. Save them in one way."
            )
        merged = merge_analyses(by_colour, is_colour=True)
        scheme = infer_colour_scheme(merged.classes, is_exact=merged.damage != "noisy")
        if (kind, scheme.kind) == ("color", "hisdb"):
            scheme = infer_colour_scheme(merged.classes, is_exact=False)
    else:
        merged = merge_analyses(by_number, is_colour=False)
        scheme = _build_id_scheme(sorted(merged.classes), dict(palette), declared_ignore_ids)
        scheme = _name_segments(scheme, segments) if segments else scheme
        if kind == "binary":
            remap = {value: int(value != 0) for value in sorted({0, *merged.classes})}
            scheme = LabelScheme(kind, {0: "background", 1: "foreground"}, remap=remap)
        elif merged.classes == {0, 1, 255} and is_one_white and kind is None:
            scheme = LabelScheme("binary", {0: "background", 255: "foreground"}, remap={1: 255, 255: 255})
        elif merged.classes == {0, 1, 255} and not any({1, 255} <= ids.classes for ids in by_number):
            merged = replace(merged, doubt="No mask has both 1 and 255: if both mean the object, merge them.")
    if kind == "hisdb" != scheme.kind:
        raise InputError("The masks' colours are not those of DIVA-HisDB. Choose 'color'.")
    return replace(scheme, damage=merged.damage, doubt=merged.doubt)


def analyse_ids_and_colours(mask: RawMask) -> tuple[MaskAnalysis | None, MaskAnalysis | None]:
    """Analyses the mask as numbers and as colours. A reading that does not apply is None."""
    if mask.values.ndim > 2:
        ids = frozenset(mask.distinct.tolist())
        return MaskAnalysis(ids, ids), None
    if mask.is_colour:
        return None, analyse_mask(mask)
    if mask.palette is not None:
        indices = frozenset(mask.distinct.tolist())
        packed = frozenset(mask.palette[mask.distinct].tolist())
        doubt = ""
        # A smoothed colour mask that was then given a palette has an index for every blend.
        if not is_voc_palette(mask.palette):
            try:
                colours = analyse_mask(mask.as_colours())
                if colours.damage and 3 * len(colours.classes) <= len(packed):
                    return None, colours
            except InputError:  # it looks like a photograph, but palette indices are still usable as ids
                doubt = PHOTO_WARNING
        return MaskAnalysis(indices, indices, doubt=doubt), MaskAnalysis(packed, packed, doubt=doubt)
    numbers = analyse_mask(mask)
    if min(numbers.classes) < 0 or max(numbers.classes) > 255:
        return numbers, None
    classes = frozenset(PACKED_GREY * grey for grey in numbers.classes)
    solid = frozenset(PACKED_GREY * grey for grey in numbers.solid)
    return numbers, replace(numbers, classes=classes, solid=solid)


def merge_analyses(analyses: list[MaskAnalysis], is_colour: bool) -> MaskAnalysis:
    classes = frozenset[int]().union(*(analysis.classes for analysis in analyses))
    doubt = next((analysis.doubt for analysis in analyses if analysis.doubt), "")
    damages = {analysis.damage for analysis in analyses}
    if damages == {None}:
        return MaskAnalysis(classes, classes, doubt=doubt)

    # Exact values are all kept. Noise shifts a class differently in each file, and what looks like a
    # thin class in one file may be a blend of classes that only other files have.
    is_noisy = "noisy" in damages
    kept = sorted({value for analysis in analyses if analysis.damage != "noisy" for value in analysis.solid})
    solid = {value for analysis in analyses for value in analysis.solid}
    for value in sorted(classes - set(kept), key=lambda value: (value not in solid, value)):
        point = to_colour_space(np.array([value]), is_colour)
        centres = to_colour_space(np.array(kept), is_colour)
        distance = vector_norm(centres - point) if value in solid else distance_to_blends(point, centres)
        if not kept or distance.min() > (NOISE_TOLERANCE if is_noisy else NOISE_TOLERANCE / 2):
            kept.append(value)
    return MaskAnalysis(frozenset(kept), frozenset(kept), "noisy" if is_noisy else "smoothed", doubt)


def _name_segments(scheme: LabelScheme, segments: set[tuple[int, str]]) -> LabelScheme:
    """Gives each name one id: the lowest value that it has in any file, unless another name has that."""
    names: dict[str, int] = {}
    values = {value for value, _ in segments}
    for value, name in sorted(segments):
        if name not in names:
            is_taken = value in names.values()
            names[name] = max(*names.values(), *values, *scheme._ids) + 1 if is_taken else value
    classes = {id_: default_class_name(id_) for id_ in {0, *scheme.classes} - values}
    classes |= {id_: name for name, id_ in names.items()}
    ignore = None if scheme.ignore in classes else scheme.ignore
    return LabelScheme("ids", dict(sorted(classes.items())), ignore=ignore, names=names)


def _build_id_scheme(ids: list[int], palette: dict[int, int], declared: set[int]) -> LabelScheme:
    """`declared` are the values that files say are no class."""
    # gdal_rasterize is often told that 0 is no data, but a single class needs its background.
    if len(set(ids) - {0, *declared}) < 2:
        declared = declared - {0}
    ignore = max(declared) if declared else infer_ignore_id(ids, palette)
    classes = {id_: default_class_name(id_) for id_ in ids if id_ not in (ignore, *declared)}
    classes = classes or {0: "background"}
    if palette:
        colours = {unpack_colour(colour): index for index, colour in sorted(palette.items())}
        return LabelScheme("palette", classes, ignore=ignore, colors=colours)
    if ignore is None and set(ids) - {0} in ({1}, {255}, {65535}):
        return LabelScheme("binary", {0: "background", ids[-1]: "foreground"})
    return LabelScheme("ids", classes, ignore=ignore)


def infer_ignore_id(ids: list[int], palette: dict[int, int]) -> int | None:
    """Returns a single negative id, or 255 or 65535 if it is set apart from the class ids."""
    if ids[0] < 0 and (len(ids) == 1 or ids[1] >= 0):
        return ids[0]
    *others, top = ids
    if top not in (255, 65535):
        return None
    if palette.get(top) == VOC_VOID:
        return top
    if not any(others) or top - others[-1] <= 2:  # a binary mask's object, or the last of many ids
        return None
    step = _VISIBLE_STEP * (top // 255)
    return None if not palette and all(high - low >= step for low, high in pairwise(ids)) else top
