"""The Attention view's panels: the pyramid's levels with the patches' outlines, and the patches."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
import torch

from vizaug.core.errors import format_size
from vizaug.core.sample import Sample
from vizaug.core.text import percent
from vizaug.render import class_colour, class_shares
from vizaug.render.display import DisplaySettings, preview_size, resize_nearest, to_numpy
from vizaug.views.patches.pyramid import LevelWindow, Pyramid, SampledPatches, crop_view
from vizaug.views.patches.saliency import Attention
from vizaug.views.viewer import CoordinateLink, HeatMap, Panel, PanelShape

_MAX_PLANES, _PLANES_IN_A_ROW = 9, 5
_SMALL_PLANE, _LARGE_PLANE = 48, 160
_WINDOW_COLOUR = "#56b4e9"
_PREVIEW_SIDE = 1024
_ROLES = {0: ": attention", 1: ": patches are cut here"}  # by how many levels it is finer than the window's
_plane_panel = partial(Panel, display=DisplaySettings())  # the user's window and bands are not for planes


def level_views(pyramid: Pyramid, window: LevelWindow, margin: int) -> list[tuple[Sample, tuple[int, int]]]:
    """What each level's panel shows, and its (x, y) corner in the level.

    Inside a patch, its level shows just that patch. Finer ones add `margin` pixels of the next level on
    every side, so that they hold whatever is drawn.
    """
    shown = [(level, (0, 0)) for level in pyramid.levels]
    if window.level == 0:
        return shown
    (inside,) = pyramid.cut(window)
    shown[window.level] = (inside, (window.offset[1], window.offset[0]))
    x0, y0, x1, y1 = pyramid.scale_box(window.box, window.level, window.level + 1)
    around = (x0 - margin, y0 - margin, x1 + margin, y1 + margin)
    for number in range(window.level + 1, len(shown)):
        level = pyramid.levels[number]
        x0, y0, x1, y1 = pyramid.scale_box(around, window.level + 1, number)
        rows, columns = _clipped_slice(y0, y1, level.size[0]), _clipped_slice(x0, x1, level.size[1])
        shown[number] = (crop_view(level, rows, columns), (columns.start, rows.start))
    return shown


def level_panels(
    pyramid: Pyramid,
    shown: Sequence[tuple[Sample, tuple[int, int]]],
    window: LevelWindow,
    attention: Attention,
    drawn: SampledPatches | None,
    chosen: int,
) -> list[Panel]:
    panels = []
    for number, (sample, (left, top)) in enumerate(shown):
        (height, width), whole = sample.size, pyramid.levels[number]
        is_current, corner = number == window.level, (left, top, left, top)
        shapes, margin = [], 0.0
        if is_current:
            shapes += _hatching(window, whole.size)
        elif window.level:
            box = np.subtract(pyramid.scale_box(window.box, window.level, number), corner).tolist()
            shapes.append(PanelShape.box(box, colour=_WINDOW_COLOUR))
        for patch in drawn.windows if drawn else ():
            box = np.subtract(pyramid.scale_box(patch.box, patch.level, number), corner).tolist()
            x0, y0, x1, y1 = box
            # On coarser levels the patches are tiny, and their numbers would hide the picture.
            label = str(patch.number) if number >= window.level else ""
            shapes.append(PanelShape.box(box, label, group=patch.group, selected=patch.number == chosen))
            if not (window.level and is_current):  # no margin there: the picture continues
                margin = max(margin, -x0, -y0, x1 - width, y1 - height)
        across, down = pyramid.scale_box((0, 0, 1, 1), number, 0)[2:]
        to_coarsest = np.array([[across, 0, left * across], [0, down, top * down], [0, 0, 1]])
        panels.append(
            Panel(
                f"Level {number}" + _ROLES.get(number - window.level, ""),
                sample,
                caption=_caption(sample.size, whole.size, attention.shape if is_current else None),
                shapes=shapes,
                space=f"level {number}",
                link=CoordinateLink("level 0", matrix=to_coarsest) if number else None,
                max_side=_PREVIEW_SIDE,
                clickable=True,
                grid=(attention.shape[0], attention.shape[1]) if is_current else None,
                heat=HeatMap(attention, "attention") if is_current and attention.any() else None,
                margin=margin,
            )
        )
    return panels


def patch_panels(pyramid: Pyramid, drawn: SampledPatches, classes: Sequence[int]) -> list[Panel]:
    """For each patch: its picture, and if there is a mask, that and its one-hot planes."""
    panels = []
    for window, patch in zip(drawn.windows, drawn.patches, strict=True):
        group, hatching = window.group, _hatching(window, pyramid.levels[drawn.level].size)
        place = "at {}, {}".format(*window.offset).replace("-", "−")
        panels.append(Panel(f"Patch {window.number}", patch, caption=place, shapes=hatching, group=group))
        if patch.mask is not None:
            panels.append(Panel(f"Mask {window.number}", patch, show="mask", group=group))
            listed = _shown_classes(patch, classes)
            note = "" if len(listed) == len(classes) else f"{len(listed)} of {len(classes)}"
            planes = _tile_planes(patch, listed, _SMALL_PLANE)
            panels.append(_plane_panel(f"One-hot {window.number}", planes, caption=note, group=group))
    return panels


def detail_panels(pyramid: Pyramid, patch: LevelWindow, classes: Sequence[int]) -> list[Panel]:
    """The area of a patch on its own and the adjacent levels, rounded to whole pixels, then its planes."""
    panels = []
    for level in range(patch.level - 1, min(patch.level + 2, len(pyramid.levels))):
        x0, y0, x1, y1 = map(round, pyramid.scale_box(patch.box, patch.level, level))
        place = LevelWindow(level, (y0, x0), (max(y1 - y0, 1), max(x1 - x0, 1)))
        if level <= patch.level or max(place.size) <= _PREVIEW_SIDE:
            (cut,) = pyramid.cut(place)
            hatching = _hatching(place, pyramid.levels[level].size)
            panels.append(Panel(f"On level {level}", cut, caption=format_size(place.size), shapes=hatching))
    return panels + _plane_panels(pyramid.cut(patch)[0], classes)


def _plane_panels(patch: Sample, classes: Sequence[int]) -> list[Panel]:
    """One patch's planes with their names and shares, as a legend. Of many planes, only non-empty ones."""
    if patch.mask is None:
        return []
    listed = _shown_classes(patch, classes)
    return [
        _plane_panel(entry.name, _tile_planes(patch, [entry.id], _LARGE_PLANE), caption=percent(entry.share))
        for entry in class_shares(patch)
        if entry.id in listed and (entry.share or len(listed) <= _PLANES_IN_A_ROW)
    ]


def _caption(shown: tuple[int, ...], whole: tuple[int, ...], space: tuple[int, ...] | None) -> str:
    size = format_size(whole) if shown == whole else f"{format_size(shown)} of {format_size(whole)}"
    return size if space is None else f"{size} · {format_size(space)} cells"


def _clipped_slice(start: float, stop: float, side: int) -> slice:
    first = min(max(math.floor(start), 0), side - 1)
    return slice(first, max(min(math.ceil(stop), side), first + 1))


def _hatching(window: LevelWindow, size: tuple[int, ...]) -> list[PanelShape]:
    """Hatches the part of a window, in its own pixels, that lies outside its level."""
    x0, y0, x1, y1 = window.box
    if min(x0, y0, size[1] - x1, size[0] - y1) >= 0:
        return []
    return [PanelShape.box((-x0, -y0, size[1] - x0, size[0] - y0), kind="outside")]


def _shown_classes(patch: Sample, classes: Sequence[int]) -> list[int]:
    """The classes whose planes are shown: all of a few, or of many those that the patch has."""
    assert patch.mask is not None
    if len(classes) <= _MAX_PLANES:
        return list(classes)
    return [id_ for id_ in np.unique(to_numpy(patch.mask)).tolist() if id_ != patch.ignore][:_MAX_PLANES]


def _tile_planes(patch: Sample, classes: Sequence[int], max_side: int) -> Sample:
    """One-hot planes as one picture, row by row, each framed in its class's colour."""
    assert patch.mask is not None
    ids = resize_nearest(to_numpy(patch.mask), preview_size(patch.size, max_side))
    frame = max(len(ids) // 24, 1)
    columns, pitch = max(math.ceil(math.sqrt(len(classes))), 1), len(ids) + 2 * frame
    sheet = np.zeros((max(math.ceil(len(classes) / columns), 1) * pitch, columns * pitch, 3), np.uint8)
    for place, class_id in enumerate(classes):
        top, left = (pitch * at for at in divmod(place, columns))
        tile = sheet[top : top + pitch, left : left + pitch]
        tile[:] = list(bytes.fromhex(class_colour(class_id, patch.classes)[1:]))
        tile[frame:-frame, frame:-frame] = (ids == class_id)[..., None] * np.uint8(255)
    return Sample(torch.from_numpy(sheet).permute(2, 0, 1))
