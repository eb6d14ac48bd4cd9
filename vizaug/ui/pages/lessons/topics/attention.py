"""Attention sampling: reading one percent of a large picture."""

import math
from typing import NamedTuple

import torch
from torch.nn import functional

import vizaug as va
from vizaug.core.text import percent
from vizaug.ui.pages.lessons.helpers import (
    RIGHT_COLOUR,
    WRONG_COLOUR,
    box_outlines,
    right,
    series_style,
    slider,
    tile_images,
    wrong,
)
from vizaug.ui.pages.lessons.lesson import Demo, Lesson, PageSetup
from vizaug.ui.pages.lessons.picture import LessonPicture
from vizaug.ui.pages.patches import attention_settings
from vizaug.ui.viewer import Panel, Plot, Series

_SEED = 1
_CELLS = 1600  # so that 16 patches are about one percent
_GLANCE = 4  # pixels of the small view along a cell


class _LowResView(NamedTuple):
    side: int
    view: va.Sample
    attention: torch.Tensor
    detail: float


def _detail(pixels: torch.Tensor) -> torch.Tensor:
    """The mean step from a pixel to the next, for each of (K, 3, H, W) pictures."""
    return pixels.float().diff().abs().mean((1, 2, 3))


def _glance(picture: LessonPicture) -> _LowResView:
    side = max(8 * round(math.sqrt(math.prod(picture.size) / _CELLS) / 8), 8)
    rows, columns = (each // side for each in picture.size)
    whole = picture.image[:, : rows * side, : columns * side]
    small = va.resize(whole, (_GLANCE * rows, _GLANCE * columns), "bilinear", "pillow")
    attention = functional.avg_pool2d(torch.hypot(*torch.gradient(small.mean(0)))[None], _GLANCE) + 1e-3
    return _LowResView(side, va.Sample(small.round().byte()), attention, float(_detail(whole[None, :, ::7])))


def demo(picture: LessonPicture, count: int, temperature: float) -> Demo:
    side, view, attention, usual = picture.cached(_glance)
    panels, series, boxes = [], [], []
    for judge, title, colour, chances in (
        (wrong, "look anywhere (×)", WRONG_COLOUR, torch.ones_like(attention)),
        (right, "follow attention (□)", RIGHT_COLOUR, attention),
    ):
        cells, _ = va.sample_attention(chances, count, temperature=temperature, seed=_SEED)
        patches = va.extract_patches(picture.image[None], cells * side, (side, side))[0]
        found = _detail(patches) / usual if usual else torch.ones(count)
        tiles = tile_images(list(patches), math.ceil(math.sqrt(count)))
        panels.append(judge(title, tiles, f"{float(found.mean()):.1f} × the detail", "of an average patch"))
        corners = cells[0].flip(1) * _GLANCE
        boxes += box_outlines(
            torch.cat([corners, corners + _GLANCE], 1).tolist(), colour, crossed=judge is wrong
        )
        series.append(Series(range(1, count + 1), found, "bars", **series_style(judge.__name__)))
    area = math.prod(picture.size)
    first = Panel(
        "A glance decides where to look",
        view,
        shapes=boxes,
        headline=f"{percent(count * side**2 / area)} read in full",
        caption=f"the glance has {percent(math.prod(view.size) / area)} of the pixels",
    )
    height, width = (each // _GLANCE * side for each in view.size)
    code = (
        f"x = sample.image[None, :, :{height}, :{width}]\n"
        f'glance = va.resize(x, {view.size}, "bilinear", "pillow")\n'
        "edges = torch.hypot(*torch.gradient(glance[0].mean(0)))\n"
        f"attention = torch.nn.AvgPool2d({_GLANCE})(edges[None]) + 1e-3\n"
        f"cells, _ = va.sample_attention(attention, {count}, seed={_SEED},\n"
        f"                               temperature={temperature})\n"
        f"patches = va.extract_patches(x, cells * {side}, ({side}, {side}))"
    )
    return Demo([first, *panels], Plot("Detail in each patch", series, x_label="patch", y_rules=[1]), code)


def setup(picture: LessonPicture, count: int, temperature: float) -> PageSetup:
    side, _, attention, _ = picture.cached(_glance)
    side = round(side * max(picture.original.size) / max(picture.size))
    values = {"k": count, "temperature": temperature, "seed": _SEED, "side": side, "levels": 2}
    values |= {"factor": side // _GLANCE, "cells": max(attention.shape)}
    return PageSetup(
        "Patches", control_groups={attention_settings.KEY: values}, widgets={"patches-view": "Attention"}
    )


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
