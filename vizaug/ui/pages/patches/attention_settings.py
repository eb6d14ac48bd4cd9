"""The Attention view's controls, and what the visitor has entered, clicked and uploaded."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import streamlit as st
from numpy.typing import NDArray

from vizaug.io.source import MemoryFile
from vizaug.pipeline.controls import Choice, Flag, Number
from vizaug.render import ClassShare
from vizaug.ui.controls import SEED, Setting, Strip, controls, strip_of
from vizaug.ui.pages.patches.descent import Pair, Window
from vizaug.ui.pages.patches.saliency import read_heat_map
from vizaug.ui.text import escape
from vizaug.ui.uploader import uploader

KEY = "patches-attention"
_SOURCES = {
    "edges": "edge strength",
    "class": "a class of the mask",
    "heat": "an uploaded heat map",
    "clicks": "cells that you click",
    "uniform": "uniform",
}
_OPENING_SEED = 36  # on the opening sample, no two patches overlap and some overhang


@dataclass(eq=False)
class Visit:
    """Where the visitor is in one pyramid.

    Attributes:
        path: The patches that were entered, outermost first.
        clicked: The cells that were clicked, for each window and sample space.
    """

    path: list[Window] = field(default_factory=list)
    clicked: dict[tuple[Window, Pair], frozenset[Pair]] = field(default_factory=dict)


@dataclass(eq=False)
class HeatUpload:
    """Each upload makes a new one."""

    values: NDArray[np.float32] = field(default_factory=lambda: np.zeros((1, 1), np.float32))
    name: str = ""
    problem: str = ""


def heat_upload() -> HeatUpload:
    upload: HeatUpload = st.session_state.setdefault("patches-heat", HeatUpload())
    return upload


def attention_controls(size: tuple[int, ...], classes: list[ClassShare]) -> Strip:
    sources = {name: label for name, label in _SOURCES.items() if name != "class" or classes}
    origin = Choice("What makes a cell likely.", tuple(sources), labels=tuple(sources.values()))
    settings = {"seed": Setting(SEED, _OPENING_SEED), "source": Setting(origin, "edges", label="attention")}
    strip = strip_of(KEY, {**strip_of(KEY).settings, **settings, **_SAMPLING})
    source = strip["source"]
    if source == "class":
        ids, names = tuple(each.id for each in classes), tuple(each.name for each in classes)
        rarest = min(classes, key=lambda each: each.share).id
        choice = Choice("A cell's attention is its share of this class.", ids, labels=names)
        settings["class"] = Setting(choice, rarest)
    chosen = _whole("The patch to explain, or to descend into.", 1, strip["k"])
    side = Setting(_SAMPLING["side"].control, min(max(min(size) // 16, 8), 64), label="patch size")
    controls(
        settings | _SAMPLING | {"side": side, "chosen": Setting(chosen, 1, label="chosen patch")}, key=KEY
    )
    if source == "heat":
        _heat_uploader()
    return strip


def _whole(help_: str, low: int, high: int, **options: Any) -> Number:
    return Number(help_, low, high, whole=True, **options)


_SAMPLING = {
    "levels": Setting(_whole("How many resolutions the pyramid has.", 2, 5), 3),
    "factor": Setting(_whole("How many times finer each level is.", 2, 16, unit="×"), 4, label="level ratio"),
    "cells": Setting(
        _whole("Cells along the window's longer side.", 1, 256, slider=(1, 64), unit="cells"),
        24,
        label="sample space",
    ),
    "side": Setting(
        _whole("A patch's side, on the level it is cut from.", 1, 1024, slider=(8, 256), unit="px"),
        64,
        label="patch size",
    ),
    "k": Setting(_whole("How many patches to draw.", 1, 64, slider=(1, 32), unit="patches"), 8, label="K"),
    "temperature": Setting(
        Number(
            "Chances follow attention to the power 1 / temperature.", 0.01, 100, slider=(0.05, 4), step=0.05
        ),
        0.5,
    ),
    "replace": Setting(
        Flag("Draw independently, so that a cell may come again."), False, label="replacement"
    ),
}


def _heat_uploader() -> None:
    upload = heat_upload()

    def take(files: list[MemoryFile]) -> None:
        st.session_state["patches-heat"] = HeatUpload(read_heat_map(files[0]), files[0].name)

    def refuse(why: str) -> None:
        upload.problem = why

    with st.container(key="heat-map", gap="xsmall"):
        uploader("Heat map: a picture or .npy of any size", "patches-heat-file", take, refuse)
        if upload.problem:
            with st.container(key="notice-heat-map"):
                st.error(escape(upload.problem))
        if upload.name:
            st.caption(escape(f"{upload.name} is stretched over the picture."))
