"""The Draws tab: the recipe over many seeds, many pictures, or both."""

import functools
from collections.abc import Callable
from pathlib import PurePosixPath

import streamlit as st

from vizaug.core.sample import Sample
from vizaug.io.bundled import bundled_samples
from vizaug.views.callbacks import rerun_fragments
from vizaug.views.controls import current_display
from vizaug.views.dataset_store import DatasetStore
from vizaug.views.playground.partners import choose_partners
from vizaug.views.playground.thumbnails import run_thumbnail
from vizaug.views.progress import DelayedProgress
from vizaug.views.viewer import Panel, gallery
from vizaug.views.workspace import Workspace

DRAWS = 16
_THUMBNAIL_SIDE = 192  # enough for a high-density screen
SIDE_WIDTH = 130  # of the controls, which stand beside a gallery to save height


def draws_tab(workspace: Workspace) -> None:
    with st.container(horizontal=True, wrap=False):
        over = st.radio(
            "Draw over",
            ["Seeds", "Pictures", "Both"],
            key="draws-over",
            width=SIDE_WIDTH,
            persist_state="session",
        )
        with st.container():
            if over == "Seeds":
                _over_seeds(workspace)
            else:
                _over_pictures(workspace, seed_step=int(over == "Both"))


def _over_seeds(workspace: Workspace) -> None:
    recipe, sample, current_seed = workspace.run_inputs()
    display = current_display(sample)
    first = current_seed // DRAWS * DRAWS  # rounded down, so that opening a draw keeps the gallery
    progress = DelayedProgress("draws")

    def draw_all() -> list[Panel]:
        return [
            run_thumbnail(f"Seed {seed}", recipe, sample, seed, display, _THUMBNAIL_SIDE)
            for seed in progress.over(range(first, first + DRAWS))
        ]

    def open_draw(index: int) -> None:
        workspace.playground.seed = first + index
        rerun_fragments("stage", "tabs")

    panels = workspace.cached("tab", ("draws", recipe, sample, first, display), draw_all)
    _show_gallery(workspace, panels, current_seed - first, open_draw)


def _over_pictures(workspace: Workspace, seed_step: int) -> None:
    """Shows the open picture and those after it. With `seed_step` 1, seeds count up and pictures repeat."""
    store, (recipe, sample, first) = workspace.store, workspace.run_inputs()
    progress = DelayedProgress("draws")

    def draw(samples: list[Sample], index: int) -> tuple[Panel, Callable[[], None]]:
        at, seed = index % len(samples), first + seed_step * index
        picture, others = samples[at], samples[at + 1 :] + samples[:at] if len(store.data) > 1 else []
        name = PurePosixPath(picture.name).stem or "Picture"
        title = f"{seed} · {name}" if seed_step else name
        mixed = choose_partners(recipe, picture, lambda count: others[:count])
        panel = run_thumbnail(title, mixed, picture, seed, current_display(picture), _THUMBNAIL_SIDE)
        return panel, prepare_open_sample(store, at, picture.name)

    def draw_all() -> list[tuple[Panel, Callable[[], None]]]:
        # A few more than are shown, so that the last ones have the partners that they would have if opened.
        samples = [sample, *map(workspace.on_device, store.next_samples(DRAWS + 2))]
        count = DRAWS if seed_step else min(len(samples), DRAWS)
        return [draw(samples, index) for index in progress.over(range(count))]

    def open_draw(index: int) -> None:
        workspace.playground.seed = first + seed_step * index
        drawn[index][1]()
        st.rerun()

    inputs = ("pictures", recipe, sample, first, seed_step, current_display(sample))
    drawn = workspace.cached("tab", inputs, draw_all)
    _show_gallery(workspace, [panel for panel, _ in drawn], 0, open_draw)


def _show_gallery(
    workspace: Workspace, panels: list[Panel], selected: int, on_click: Callable[[int], None]
) -> None:
    moving = workspace.playground.moving
    gallery(panels, key="draws", moving=moving, columns=8, height=84, selected=selected, on_click=on_click)


def prepare_open_sample(store: DatasetStore, distance: int, name: str) -> Callable[[], None]:
    """A function that opens the sample which `store.next_samples` gave at this distance."""
    if store.source.bundled is not None:
        ids = [id_ for id_ in store.titles() if id_ in bundled_samples()]
        return functools.partial(store.open, ids[(ids.index(store.open_id) + distance) % len(ids)])
    return lambda: store.go_to(store.data.names.index(name))
