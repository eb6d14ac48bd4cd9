"""The Attention view's controls, the user's position in the pyramid, and the uploaded heat map."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vizaug.io.source import MemoryFile
from vizaug.pipeline.controls import Choice, Flag, Number
from vizaug.render import MaskClassShare
from vizaug.views.controls import SEED_CONTROL, ControlGroup, ControlSpec
from vizaug.views.patches.pyramid import LevelWindow, Pair
from vizaug.views.patches.saliency import read_heat_map

KEY = "patches-attention"
_SOURCES = {
    "edges": "edge strength",
    "class": "a class of the mask",
    "heat": "an uploaded heat map",
    "clicks": "cells that you click",
    "uniform": "uniform",
}
_DEFAULT_SEED = 36  # on the default sample, no two patches overlap and some cross the edge


@dataclass(eq=False)
class PyramidState:
    """Where the visitor is in one pyramid.

    Attributes:
        path: The patches that were entered, outermost first.
        clicked: The cells that were clicked, for each window and sample space.
    """

    path: list[LevelWindow] = field(default_factory=list)
    clicked: dict[tuple[LevelWindow, Pair], frozenset[Pair]] = field(default_factory=dict)


@dataclass(eq=False)
class HeatMapUpload:
    """Each upload makes a new instance, since the cache compares them by identity."""

    values: NDArray[np.float32] = field(default_factory=lambda: np.zeros((1, 1), np.float32))
    name: str = ""
    problem: str = ""


def current_heat_map() -> HeatMapUpload:
    upload: HeatMapUpload = st.session_state.setdefault("patches-heat", HeatMapUpload())
    return upload


def attention_controls(size: tuple[int, ...], classes: list[MaskClassShare]) -> ControlGroup:
    sources = {name: label for name, label in _SOURCES.items() if name != "class" or classes}
    source_choice = Choice("What makes a cell likely.", tuple(sources), labels=tuple(sources.values()))
    settings = {
        "seed": ControlSpec(SEED_CONTROL, _DEFAULT_SEED),
        "source": ControlSpec(source_choice, "edges", label="attention"),
    }
    controls = get_control_group(KEY, {**get_control_group(KEY).settings, **settings, **_SAMPLING})
    source = controls["source"]
    if source == "class":
        ids, names = tuple(entry.id for entry in classes), tuple(entry.name for entry in classes)
        rarest = min(classes, key=lambda entry: entry.share).id
        choice = Choice("A cell's attention is its share of this class.", ids, labels=names)
        settings["class"] = ControlSpec(choice, rarest)
    chosen = _integer("The patch to explain, or to descend into.", 1, controls["k"])
    side = ControlSpec(_SAMPLING["side"].control, min(max(min(size) // 16, 8), 64), label="patch size")
    control_group(
        settings | _SAMPLING | {"side": side, "chosen": ControlSpec(chosen, 1, label="chosen patch")}, key=KEY
    )
    if source == "heat":
        _heat_uploader()
    return controls


def _integer(help_: str, low: int, high: int, **options: Any) -> Number:
    return Number(help_, low, high, whole=True, **options)


_SAMPLING = {
    "levels": ControlSpec(_integer("How many resolutions the pyramid has.", 2, 5), 3),
    "factor": ControlSpec(
        _integer("How many times finer each level is.", 2, 16, unit="×"), 4, label="level ratio"
    ),
    "cells": ControlSpec(
        _integer("Cells along the window's longer side.", 1, 256, slider=(1, 64), unit="cells"),
        24,
        label="sample space",
    ),
    "side": ControlSpec(
        _integer("A patch's side, on the level it is cut from.", 1, 1024, slider=(8, 256), unit="px"),
        64,
        label="patch size",
    ),
    "k": ControlSpec(
        _integer("How many patches to draw.", 1, 64, slider=(1, 32), unit="patches"), 8, label="K"
    ),
    "temperature": ControlSpec(
        Number(
            "Chances follow attention to the power 1 / temperature.", 0.01, 100, slider=(0.05, 4), step=0.05
        ),
        0.5,
    ),
    "replace": ControlSpec(
        Flag("Draw independently, so that a cell may come again."), False, label="replacement"
    ),
}


def _heat_uploader() -> None:
    upload = current_heat_map()

    def on_files(files: list[MemoryFile]) -> None:
        st.session_state["patches-heat"] = HeatMapUpload(read_heat_map(files[0]), files[0].name)

    def on_error(why: str) -> None:
        upload.problem = why

    with st.container(key="heat-map", gap="xsmall"):
        uploader("Heat map: a picture or .npy of any size", "patches-heat-file", on_files, on_error)
        if upload.problem:
            with st.container(key="notice-heat-map"):
                st.error(escape_markdown(upload.problem))
        if upload.name:
            st.caption(escape_markdown(f"{upload.name} is stretched over the picture."))
