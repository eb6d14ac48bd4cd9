"""Sliders, number boxes and switches that report every move of a drag.

    count = ControlSpec(Number("How many patches.", 1, 64, whole=True), 8, label="K")
    group = workspace.controls("patches", {"count": count, "seed": ControlSpec(SEED_CONTROL, 0)})
    yield Controls(group)
    yield Viewer("levels", panels(group["count"], group["seed"]))

A control's accessible name is its label.
"""

from vizaug.views.controls.group import SEED_CONTROL, ControlGroup, Controls, ControlSpec

__all__ = ["SEED_CONTROL", "ControlGroup", "ControlSpec", "Controls"]
