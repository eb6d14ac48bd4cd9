"""The app with a tab for each example of test_viewer.py, in place of its pages."""

import functools
import math

import numpy as np
import torch

import vizaug as va
from vizaug.cli import main
from vizaug.pipeline.controls import Number
from vizaug.views import screen
from vizaug.views.choices import tabs, toggle
from vizaug.views.controls import Controls, ControlSpec
from vizaug.views.viewer import CoordinateLink, Gallery, Panel, Viewer, run_panels
from vizaug.views.widgets import Text

MARKUP = "<img src=x> **cat**"


def noise(*shape):
    return torch.randint(0, 256, shape, dtype=torch.uint8, generator=torch.Generator().manual_seed(0))


@functools.cache
def source():
    mask = (torch.arange(64) // 22).expand(48, 64)
    return va.Sample(noise(3, 48, 64), mask, classes={1: MARKUP}, boxes=[[8, 8, 40, 30]], box_labels=[1])


@functools.cache
def run(seed, *more):
    steps = [va.RandomResizedCrop((40, 40), scale=(0.3, 0.5)), va.RandomRotation((25, 35)), *more]
    return va.Compose(steps, mask_fill=255).run(source(), seed=seed)


def bend(x, y):
    return 10 + x + 3 * math.sin(y / 8), 4 + y + 2 * math.cos(x / 6)


@functools.cache
def bands():
    return va.Sample((torch.arange(5 * 90 * 100) + 20_000).to(torch.uint16).view(5, 90, 100), noise(90, 100))


def show_run(workspace):
    group = workspace.controls("draw", {"draw": ControlSpec(Number("Which one.", 0, 9, whole=True), 1)})
    yield Controls(group)
    yield (hidden := toggle(workspace, "hidden", "Hidden"))
    if not hidden.value:
        yield Viewer("run", run_panels(run(group["draw"])))
    thumbnails = [Panel(f"Draw {index}", run(index).output) for index in range(4)]
    yield Gallery(
        "draws", thumbnails, selected=group["draw"], on_click=lambda it: group.set("draw", it.panel)
    )


def show_values(workspace):
    normalised = workspace.cached("floats", (), lambda: run(1, va.Normalize([0.5] * 3, [0.25] * 3)).output)
    panels = [
        Panel("Floats", normalised),
        Panel("Bands", bands(), max_side=32, clickable=True),
        Panel("Classes", bands(), show="overlay"),
        Panel("One-hot", bands(), show="planes"),
    ]
    yield Viewer("values", panels, on_click=lambda click: workspace.choices.update(click=click))
    yield Text(str(workspace.choices.get("click")), css="said")


def show_bend(workspace):
    nodes = np.linspace(0, 40, 41)
    link = CoordinateLink("source", lattice=np.array([[bend(x, y) for x in nodes] for y in nodes]))
    panels = [Panel("Source", source(), space="source"), Panel("Output", run(1).output, link=link)]
    yield Viewer("bend", panels)


@functools.cache
def odd_panels():
    ignored = va.Sample(torch.full((12, 1, 1), float("nan")), torch.full((1, 1), 9), ignore=9)
    return [
        Panel("Dot", ignored),
        Panel("Line", va.Sample(torch.arange(5000)[None])),
        Panel("Volume", va.Sample(noise(1, 3, 4, 5) > 300, torch.ones(3, 4, 5)), show="overlay"),
        Panel("Unlabelled", va.Sample(noise(4, 4)), show="mask", message="No mask here"),
        Panel("One-hot", ignored, show="planes"),
    ]


def show_odd(workspace):
    yield Viewer("odd", odd_panels())


def serve_examples(examples):
    """Runs the `vizaug` command. `examples` maps the title of a tab to the generator of its widgets."""

    def view(workspace):
        contents = {title: show(workspace) for title, show in examples.items()}
        return {"panels": tabs(workspace, "example", contents)}

    screen.page_view = lambda name: view
    main()


if __name__ == "__main__":
    serve_examples({"run": show_run, "values": show_values, "bend": show_bend, "odd": show_odd})
