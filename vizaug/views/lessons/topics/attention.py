"""Attention sampling: reading one percent of a large picture."""

import math
from typing import NamedTuple

import torch

import vizaug as va
from vizaug.core.text import percent
from vizaug.views.lessons.helpers import box_outlines, right, series_style, slider, tile_images, wrong
from vizaug.views.lessons.lesson import Demo, Lesson, PageSetup
from vizaug.views.lessons.picture import LessonPicture
from vizaug.views.patches import attention_settings, saliency
from vizaug.views.patches.pyramid import Pyramid
from vizaug.views.viewer import Panel, Plot, Series

_SEED = 1
_CELLS = 1600  # so that 16 patches are about one percent
_CELL_PIXELS = 4  # pixels of the low-resolution view along each attention cell
_MAX_CELL_SIDE = 64  # the Patches page has no coarser view


class _LowResView(NamedTuple):
    side: int  # of a cell, in full-resolution pixels
    view: va.Sample
    full: va.Sample  # the picture, cut to whole cells
    attention: torch.Tensor
    source: str  # of the attention, as the Patches page names it
    detail: float  # of the whole image


def _measure_detail(pixels: torch.Tensor) -> torch.Tensor:
    """The mean absolute difference between horizontal neighbours, for each of (K, 3, H, W) images."""
    return pixels.float().diff().abs().mean((1, 2, 3))


def _make_low_res_view(picture: LessonPicture) -> _LowResView:
    side = min(max(8 * round(math.sqrt(math.prod(picture.size) / _CELLS) / 8), 8), _MAX_CELL_SIDE)
    rows, columns = (length // side for length in picture.size)
    full = picture.sample.replace(image=picture.image[:, : rows * side, : columns * side])
    pyramid = Pyramid(full, 2, side // _CELL_PIXELS)
    where = (pyramid, pyramid.top, (rows, columns))
    edges = saliency.edge_strength(*where)
    source, weights = ("edges", edges) if edges.any() else ("uniform", saliency.uniform(*where))
    attention = torch.from_numpy(weights / weights.sum())[None]
    detail = float(_measure_detail(full.image[None, :, ::7]))
    return _LowResView(side, pyramid.levels[0], full, attention, source, detail)


def demo(picture: LessonPicture, count: int, temperature: float) -> Demo:
    side, view, full, attention, _, mean_detail = picture.cached(_make_low_res_view)
    count = min(count, int(attention.count_nonzero()))  # no cell is drawn twice
    panels, series, boxes = [], [], []
    for make_panel, title, weights in (
        (wrong, "look anywhere (×)", torch.ones_like(attention)),
        (right, "follow attention (□)", attention),
    ):
        style = series_style(make_panel.__name__)
        cells, _ = va.sample_attention(weights, count, temperature=temperature, seed=_SEED)
        patches = va.extract_patches(picture.image[None], cells * side, (side, side))[0]
        detail = _measure_detail(patches) / mean_detail if mean_detail else torch.ones(count)
        tiles = tile_images(list(patches), math.ceil(math.sqrt(count)))
        panels.append(
            make_panel(title, tiles, f"{float(detail.mean()):.1f} × the detail", "of an average patch")
        )
        corners = cells[0].flip(1) * _CELL_PIXELS
        squares = torch.cat([corners, corners + _CELL_PIXELS], 1).tolist()
        boxes += box_outlines(squares, style["colour"], crossed=make_panel is wrong)
        series.append(Series(range(1, count + 1), detail, "bars", **style))
    area = math.prod(picture.size)
    first = Panel(
        "A glance decides where to look",
        view,
        shapes=boxes,
        headline=f"{percent(count * side**2 / area)} read in full",
        caption=f"the glance has {percent(math.prod(view.size) / area)} of the pixels",
    )
    code = (
        f"x = sample.image[None, :, :{full.size[0]}, :{full.size[1]}]\n"
        f"glance = va.build_pyramid(x, 2, {side // _CELL_PIXELS})[0].float()\n"
        "edges = torch.hypot(*torch.gradient(glance[0].mean(0)))\n"
        f"attention = torch.nn.AvgPool2d({_CELL_PIXELS})(edges[None])\n"
        f"cells, _ = va.sample_attention(attention, {count}, seed={_SEED},\n"
        f"                               temperature={temperature})\n"
        f"patches = va.extract_patches(x, cells * {side}, ({side}, {side}))"
    )
    return Demo([first, *panels], Plot("Detail in each patch", series, x_label="patch", y_rules=[1]), code)


def setup(picture: LessonPicture, count: int, temperature: float) -> PageSetup:
    side, _, full, attention, source, _ = picture.cached(_make_low_res_view)
    values = {"k": count, "temperature": temperature, "seed": _SEED, "side": side, "source": source}
    values |= {"levels": 2, "factor": side // _CELL_PIXELS, "cells": max(attention.shape)}
    groups = {attention_settings.KEY: values}
    return PageSetup("patches", sample=full, control_groups=groups, choices={"patches-view": "Attention"})


LESSON = Lesson(
    place=9,
    title="Attention sampling",
    question="You can read only 1% of a huge picture. What will patches from random places show?",
    guesses=("What is common", "What is rare", "What is detailed"),
    answer="What is common",
    why="Most of a large picture is often nothing much. So glance at a small copy, give each cell a score, "
    "its attention, and draw cells with those chances. Only those are read at full size. Here the score "
    "is edge strength; in training, a small network learns it.",
    settings={
        "count": slider("patches", "How many to read at full size.", 1, 36, 16),
        "temperature": slider("temperature", "Lower follows attention more strictly.", 0.1, 4, 0.2, step=0.1),
    },
    demo=demo,
    setup=setup,
    default_sample="large",
    side=4096,
)
