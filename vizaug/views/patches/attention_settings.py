"""The Attention view's controls, the user's position in the pyramid, and the uploaded heat map."""

from dataclasses import dataclass, field
from functools import partial

from vizaug.io.source import MemoryFile
from vizaug.io.spool import SpooledFile, spool_files
from vizaug.pipeline.controls import Flag, Number
from vizaug.render import MaskClassShare
from vizaug.views.controls import SEED_CONTROL, ControlGroup, ControlSpec
from vizaug.views.patches.crop_settings import labelled_choice
from vizaug.views.patches.pyramid import LevelWindow, Pair
from vizaug.views.patches.saliency import read_heat_map
from vizaug.views.workspace import Workspace

KEY = "patches-attention"
_SOURCES = {
    "edges": "edge strength",
    "class": "a class of the mask",
    "heat": "an uploaded heat map",
    "clicks": "cells that you click",
    "uniform": "uniform",
}
_DEFAULT_SEED = 36  # on the default sample, no two patches overlap and some cross the edge

_integer = partial(Number, whole=True)
_CELLS = _integer("Cells along the window's longer side.", 1, 256, slider=(1, 64), unit="cells")
_SIDE = _integer("A patch's side, on the level it is cut from.", 1, 1024, slider=(8, 256), unit="px")
_COUNT = _integer("How many patches to draw.", 1, 64, slider=(1, 32), unit="patches")
_FACTOR = _integer("How many times finer each level is.", 2, 16, unit="×")
_TEMPERATURE = Number(
    "Chances follow attention to the power 1 / temperature.", 0.01, 100, slider=(0.05, 4), step=0.05
)
_REPLACE = Flag("Draw independently, so that a cell may come again.")


@dataclass
class AttentionState:
    """What the user has clicked and uploaded.

    Attributes:
        pyramid: Names the picture and the levels that `path` and `clicked` belong to.
        path: The patches that were entered, outermost first.
        clicked: The cells that were clicked, for each window and sample space.
    """

    pyramid: object = None
    path: list[LevelWindow] = field(default_factory=list)
    clicked: dict[tuple[LevelWindow, Pair], frozenset[Pair]] = field(default_factory=dict)
    heat_file: SpooledFile | None = None

    @property
    def has_own_data(self) -> bool:
        return self.heat_file is not None

    def upload_heat_map(self, files: list[MemoryFile]) -> None:
        read_heat_map(files[0])  # if it is refused, the previous one stays
        self.heat_file = spool_files(files)[0]


def attention_controls(workspace: Workspace, side: int, classes: list[MaskClassShare]) -> ControlGroup:
    """`side` is the picture's shorter one, and `classes` are those that its mask has."""
    sources = {name: label for name, label in _SOURCES.items() if name != "class" or classes}
    settings = {
        "seed": ControlSpec(SEED_CONTROL, _DEFAULT_SEED),
        "source": ControlSpec(
            labelled_choice("What makes a cell likely.", sources), "edges", label="attention"
        ),
    }
    controls = workspace.controls(KEY, settings)  # later settings depend on the values of earlier ones
    if controls["source"] == "class":
        names = {(entry.id, entry.name): entry.name for entry in classes}
        rarest = min(classes, key=lambda entry: entry.share)
        help_ = "A cell's attention is its share of this class."
        settings["class"] = ControlSpec(labelled_choice(help_, names), (rarest.id, rarest.name))
    settings |= {
        "levels": ControlSpec(_integer("How many resolutions the pyramid has.", 2, 5), 3),
        "factor": ControlSpec(_FACTOR, 4, label="level ratio"),
        "cells": ControlSpec(_CELLS, 24, label="sample space"),
        "side": ControlSpec(_SIDE, min(max(side // 16, 8), 64), label="patch size"),
        "k": ControlSpec(_COUNT, 8, label="K"),
        "temperature": ControlSpec(_TEMPERATURE, 0.5),
        "replace": ControlSpec(_REPLACE, False, label="replacement"),
    }
    chosen = _integer("The patch to explain, or to descend into.", 1, controls["k"])
    settings["chosen"] = ControlSpec(chosen, 1, label="chosen patch")
    return controls
