"""The app with the examples of test_overlays.py: controls, overlays, plots and a recipe of its own."""

import functools

import torch

import vizaug as va
from tests.browser.viewer_page import serve_examples
from vizaug.pipeline.controls import Choice, Flag, Number, Size
from vizaug.render import class_colour
from vizaug.views.controls import SEED_CONTROL, Controls, ControlSpec
from vizaug.views.display import current_display, display_controls
from vizaug.views.editor.widget import Editor, editor_data
from vizaug.views.recipe import Recipe
from vizaug.views.recipe_state import RecipeState
from vizaug.views.viewer import Gallery, HeatMap, Panel, PanelShape, Plot, Plots, Series, Viewer
from vizaug.views.widgets import Text

# Voxel (z, y, x) holds 1000 z + 30 y + x.
VOLUME = (1000 * torch.arange(40).view(-1, 1, 1) + torch.arange(600).view(20, 30)).to(torch.int32)
BOXES = [(-6, 4, 14, 24), (20, 10, 56, 46), (30, 20, 40, 30)]


@functools.cache
def example_data():
    blob = torch.zeros(48, 64, dtype=torch.bool)
    blob[26:44, 4:24] = True
    blob[32:38, 10:18] = False
    triangle = [torch.tensor([[36.0, 4], [60, 4], [60, 28]])]
    image = torch.tensor([40, 80, 120], dtype=torch.uint8).view(3, 1, 1).repeat(1, 48, 64)
    mask = (torch.arange(64) // 22).repeat(48, 1)
    sample = va.Sample(image, mask, instances=[blob, triangle], box_labels=[1, 1])
    return sample, torch.arange(12.0).view(3, 4), (torch.arange(48) < 3)[:, None].repeat(1, 64)


@functools.cache
def section(index):
    return va.Sample(VOLUME[index], value_range=(0, 40_000))


def show_overlays(workspace):
    def note(click):
        workspace.choices["clicked"] = tuple(click)

    settings = {
        "slice": ControlSpec(Number("Which one.", 0, 39, whole=True), 20),
        "gain": ControlSpec(Number("Of the curve.", 0, 2), 1.0),
        "size": ControlSpec(Size("Of a patch.", lengths=(2,)), (64, 32)),
        "rule": ControlSpec(Choice("Where.", ("edges", "uniform")), "edges"),
        "replace": ControlSpec(Flag("May repeat."), False),
        "seed": ControlSpec(SEED_CONTROL, 3),
    }
    controls = workspace.controls("strip", settings)
    yield Controls(controls, across=True)
    yield display_controls(workspace, section(0))
    display = current_display(workspace, section(0))
    sample, heat, marked = example_data()
    shapes = [PanelShape.box(box, str(k + 1), class_colour(k + 1), group=k) for k, box in enumerate(BOXES)]
    views = {"crosshair": (10.5, 5.5), "edge_labels": ("R", "L", "A", "P"), "aspect": 2, "steps": True}
    cells = {"grid": (3, 4), "heat": HeatMap(heat, "attention"), "margin": 8, "objects": False}
    panels = [
        Panel("Level", sample, shapes=shapes, clickable=True, **cells),
        Panel("Ids", sample, show="overlay", marked=marked, marked_name="boundary", objects=False),
        Panel("Stored", sample, tells=("colour", "one-hot"), objects=False),
        Panel("Axial", section(controls["slice"]), display=display, clickable=True, **views),
    ]
    yield Viewer(
        "views",
        panels,
        on_click=note,
        on_step=lambda step: controls.set("slice", controls["slice"] + step.by),
    )
    outside = [PanelShape.box((20, 0, 64, 48), kind="outside")]
    patches = [Panel(f"Patch {k + 1}", sample, group=k, shapes=outside[: 1 - k]) for k in range(3)]
    yield Gallery("patches", patches, height=70)
    x = torch.linspace(-2, 2, 81)
    taps = Series([-1.25, -0.25, 0.75], [-0.18, 0.9, 0.3], "stems", name="taps", labels=["a", "b", "c"])
    kernel = [Series(x, controls["gain"] * x.sinc(), name="kernel"), taps]
    bars = [Series([0, 1], y, "bars", name=name) for name, y in (("all", [0.8, 0.2]), ("seen", [0.6, 0.4]))]
    rows = [Series(torch.arange(8) + 0.5, 0, "points"), Series([0, 4, 8], 1, "points")]
    plots = [
        Plot("Kernel", kernel, x_label="distance", y_label="weight", x_spans=[(-2, -1.5)], y_rules=[0]),
        Plot("Balance", bars, percent=True, x_ticks={0: "sky", 1: "<b>cat</b>"}),
        Plot("Centres", rows, y_ticks={0: "input", 1: "output"}, y_range=(-0.5, 1.5)),
        Plot("Row", [Series(range(5), [0, 0, float("nan"), 9, 8], "steps"), Series([], [])], x_rules=[3]),
    ]
    yield Plots("plots", plots, on_click=note)
    yield Text(f"{controls.values} {workspace.choices.get('clicked')}", css="said")


def own_recipe():
    crop = va.RandomCrop((8, 8, 8))
    return RecipeState(Recipe.of([crop]), 0, "own", addable=[crop, va.RandomFlip()])


def show_own_recipe(workspace):
    state = workspace.state(own_recipe)
    run_result = state.run(va.Sample(VOLUME[None].float()), workspace.cache)
    yield Editor(workspace, state, editor_data(state, run_result))
    yield Text(f"{len(state.recipe.steps)} steps, {run_result.run.output.size}", css="said")


if __name__ == "__main__":
    serve_examples({"Overlays": show_overlays, "Own recipe": show_own_recipe})
