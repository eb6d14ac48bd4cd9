"""The Draws tab: the recipe over many seeds, many pictures, or both."""

from pathlib import PurePosixPath
from typing import NamedTuple

from vizaug.core.sample import Sample
from vizaug.io.bundled import bundled_samples
from vizaug.views.choices import select
from vizaug.views.dataset_store import DatasetStore
from vizaug.views.display import current_display
from vizaug.views.playground.partners import choose_partners
from vizaug.views.playground.thumbnails import labels_switch, run_thumbnail, seed_thumbnails
from vizaug.views.progress import with_progress
from vizaug.views.viewer import Gallery, Panel, PanelClick
from vizaug.views.widgets import Column, Row, Widgets
from vizaug.views.workspace import Workspace

DRAWS = 16


class GalleryDraw(NamedTuple):
    """A thumbnail, its seed, and its picture's name and distance after the open one."""

    panel: Panel
    seed: int
    name: str = ""
    distance: int = 0


def draws_tab(workspace: Workspace) -> Widgets:
    over = select(workspace, "draws-over", "Draw over", ["Seeds", "Pictures", "Both"], style="radio")
    draws = (
        _over_seeds(workspace) if over.value == "Seeds" else _over_pictures(workspace, over.value == "Both")
    )

    def open_draw(click: PanelClick) -> None:
        draw = draws[click.panel]
        workspace.playground.seed = draw.seed
        if draw.distance:
            _open_sample(workspace.store, draw.distance, draw.name)

    switch, panels = labels_switch(workspace, [draw.panel for draw in draws])
    selected = workspace.playground.seed - draws[0].seed
    gallery = Gallery(
        "draws", panels, columns=8, height=84, selected=selected, on_click=open_draw, css="grow"
    )
    yield Row(Column(over, switch, css="gallery-side"), gallery, css="top")


def _over_seeds(workspace: Workspace) -> list[GalleryDraw]:
    first = (
        workspace.playground.seed // DRAWS * DRAWS
    )  # rounded down, so that opening a draw keeps the gallery
    panels = seed_thumbnails(
        workspace, "tab", "Seed", workspace.playground.recipe, range(first, first + DRAWS)
    )
    return [GalleryDraw(panel, first + index) for index, panel in enumerate(panels)]


def _over_pictures(workspace: Workspace, seeds_count_up: bool) -> list[GalleryDraw]:
    """The open picture and those after it. If seeds count up, pictures repeat to fill the gallery."""
    store, (recipe, sample, first) = workspace.store, workspace.run_inputs()

    def draw(samples: list[Sample], index: int) -> GalleryDraw:
        at, seed = index % len(samples), first + seeds_count_up * index
        picture, others = samples[at], samples[at + 1 :] + samples[:at] if len(store.data) > 1 else []
        name = PurePosixPath(picture.name).stem or "Picture"
        title = f"{seed} · {name}" if seeds_count_up else name
        mixed = choose_partners(recipe, picture, lambda count: others[:count])
        panel = run_thumbnail(title, mixed, picture, seed, current_display(workspace, picture))
        return GalleryDraw(panel, seed, picture.name, at)

    def draw_all() -> list[GalleryDraw]:
        # A few more than are shown, so that the last ones have the partners that they would have if opened.
        samples = [sample, *map(workspace.on_device, store.next_samples(DRAWS + 2))]
        count = DRAWS if seeds_count_up else min(len(samples), DRAWS)
        return [draw(samples, index) for index in with_progress(range(count), "draws")]

    inputs = ("pictures", recipe, sample, first, seeds_count_up, current_display(workspace, sample))
    return workspace.cached("tab", inputs, draw_all)


def _open_sample(store: DatasetStore, distance: int, name: str) -> None:
    """Opens the sample that `store.next_samples` gave at this distance."""
    if store.source.bundled is None:
        store.go_to(store.data.names.index(name))
    else:
        ids = [id_ for id_ in store.titles() if id_ in bundled_samples()]
        store.open(ids[(ids.index(store.open_id) + distance) % len(ids)])
