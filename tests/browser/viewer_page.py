"""A page for test_viewer.py. The address's `example` chooses what it shows."""

import math

import numpy as np
import streamlit as st
import torch

import vizaug as va
from vizaug.views.viewer import CoordinateLink, Panel, gallery, run_panels, viewer

MARKUP = "<img src=x> **cat**"


def noise(*shape):
    return torch.randint(0, 256, shape, dtype=torch.uint8, generator=torch.Generator().manual_seed(0))


@st.cache_resource
def source():
    mask = (torch.arange(64) // 22).expand(48, 64)
    return va.Sample(noise(3, 48, 64), mask, classes={1: MARKUP}, boxes=[[8, 8, 40, 30]], box_labels=[1])


def run(seed, *more):
    steps = [va.RandomResizedCrop((40, 40), scale=(0.3, 0.5)), va.RandomRotation((25, 35)), *more]
    return va.Compose(steps, mask_fill=255).run(source(), seed=seed)


def bend(x, y):
    return 10 + x + 3 * math.sin(y / 8), 4 + y + 2 * math.cos(x / 6)


def bands():
    return va.Sample((torch.arange(5 * 90 * 100) + 20_000).to(torch.uint16).view(5, 90, 100), noise(90, 100))


def show_run():
    seed = st.session_state.setdefault("seed", 1)
    panels = st.session_state.setdefault(f"panels {seed}", run_panels(run(seed)))
    moving = st.checkbox("Moving")
    if st.button("Drop a frame"):
        # What Streamlit does to a frame that is overtaken: it is written, but never arrives.
        panels = run_panels(run(9))
        st.session_state[f"panels {seed}"] = panels
        st.session_state["run:frames"].write(panels, {}, moving=False)
    if not st.checkbox("Hidden"):
        viewer(panels, key="run", moving=moving)
    thumbnails = [Panel(f"Draw {index}", run(index).output) for index in range(4)]
    gallery(
        thumbnails, key="draws", selected=seed, on_click=lambda index: st.session_state.update(seed=index)
    )


def show_values():
    normalised = run(1, va.Normalize([0.5] * 3, [0.25] * 3)).output
    panels = [
        Panel("Floats", normalised),
        Panel("Bands", bands(), max_side=32, clickable=True),
        Panel("Classes", bands(), show="overlay"),
    ]
    panels.append(Panel("One-hot", bands(), show="planes"))
    viewer(panels, key="values", on_click=lambda click: st.session_state.update(click=click))
    st.text(st.session_state.get("click"))


def show_bend():
    nodes = np.linspace(0, 40, 41)
    link = CoordinateLink("source", lattice=np.array([[bend(x, y) for x in nodes] for y in nodes]))
    viewer([Panel("Source", source(), space="source"), Panel("Output", run(1).output, link=link)], key="bend")


def show_odd():
    ignored = va.Sample(torch.full((12, 1, 1), float("nan")), torch.full((1, 1), 9), ignore=9)
    panels = [
        Panel("Dot", ignored),
        Panel("Line", va.Sample(torch.arange(5000)[None])),
        Panel("Volume", va.Sample(noise(1, 3, 4, 5) > 300, torch.ones(3, 4, 5)), show="overlay"),
        Panel("Unlabelled", va.Sample(noise(4, 4)), show="mask", message="No mask here"),
        Panel("One-hot", ignored, show="planes"),
    ]
    viewer(panels, key="odd")


if __name__ == "__main__":
    st.set_page_config(layout="wide")
    examples = {"run": show_run, "values": show_values, "bend": show_bend, "odd": show_odd}
    examples[st.query_params["example"]]()
