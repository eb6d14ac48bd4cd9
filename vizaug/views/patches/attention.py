"""The Attention view: samples cells of a coarse level, and cuts their patches from the next finer one."""

import math

import numpy as np
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from vizaug.core.errors import InputError
from vizaug.core.sample import Sample
from vizaug.core.text import percent, pluralise
from vizaug.render import MaskClassShare
from vizaug.render.display import DisplaySettings
from vizaug.views.controls import ControlGroup, display_controls
from vizaug.views.patches import saliency
from vizaug.views.patches.attention_panels import (
    detail_panels,
    level_panels,
    level_views,
    patch_group,
    patch_panels,
    plane_panels,
)
from vizaug.views.patches.attention_settings import PyramidState, attention_controls, current_heat_map
from vizaug.views.patches.download import PatchRecords, patches_button
from vizaug.views.patches.notes import formula_html, note_html
from vizaug.views.patches.pyramid import (
    LevelWindow,
    Pair,
    Pyramid,
    SampledPatches,
    covered_fraction,
    sample_patches,
)
from vizaug.views.text import escape_markdown
from vizaug.views.viewer import PanelClick, gallery, viewer
from vizaug.views.workspace import Workspace

_GALLERY_COLUMNS = 12
_NO_ATTENTION = {
    "edges": "This window is flat, so no cell has attention. Choose another kind of attention.",
    "class": "This class does not occur in the window, so no cell has attention. Choose another class.",
    "heat": "No cell has attention. Upload a heat map that is bright where patches should fall.",
    "clicks": "Click cells of the grid to give them attention. A second click takes it away.",
    "uniform": "This window lies outside the picture. Go back up.",
}


def attention_view(
    workspace: Workspace, sample: Sample, classes: list[MaskClassShare], settings_place: DeltaGenerator
) -> None:
    with settings_place:
        controls = attention_controls(sample.size, [entry for entry in classes if entry.share > 0])
        display = display_controls(sample)
    view = _AttentionView(workspace, sample, controls, display)
    view.show_levels()
    view.show_status()
    if view.drawn is not None:
        view.show_patches(view.drawn, [entry.id for entry in classes])
        view.show_chosen(view.drawn, [entry.id for entry in classes])


class _AttentionView:
    """The view in one run of the page. Its callbacks act on what that run showed."""

    def __init__(
        self, workspace: Workspace, sample: Sample, controls: ControlGroup, display: DisplaySettings
    ) -> None:
        self.cached, self.settings, self.moving = workspace.cached, controls.values, controls.moving
        self.controls, self.display = controls, display
        shape = (sample, self.settings["levels"], self.settings["factor"])
        self.pyramid = self.cached("patches: pyramid", shape, lambda: Pyramid(*shape))
        self.state = self.cached("patches: state", shape, PyramidState)
        self.window = self.state.path[-1] if self.state.path else self.pyramid.top
        self.space = self.window.cells(self.settings["cells"])
        self.attention, inputs = self._attention()
        self.problem = ""
        self.drawn: SampledPatches | None = None
        try:
            self.drawn = self._sample(inputs)
        except InputError as error:
            self.problem = str(error)
        self.chosen = min(controls["chosen"], len(self.drawn.windows)) if self.drawn else 0
        self.can_descend = self.window.level + 2 < len(self.pyramid.levels)

    def _attention(self) -> tuple[saliency.Attention, object]:
        """Each cell's share of the attention, and the inputs that it was computed from."""
        source, class_id, heat = self.settings["source"], self.settings.get("class", 0), current_heat_map()
        where, clicked = (self.pyramid, self.window, self.space), self._clicked()
        makers = {
            "edges": lambda: saliency.edge_strength(*where),
            "class": lambda: saliency.class_fraction(*where, class_id),
            "heat": lambda: saliency.from_heat_map(*where, heat.values),
            "clicks": lambda: saliency.from_cells(self.space, clicked),
            "uniform": lambda: saliency.uniform(*where),
        }
        inputs = (*where, source, class_id, heat, clicked)
        return self.cached("patches: attention", inputs, lambda: saliency.normalise(makers[source]())), inputs

    def _clicked(self) -> frozenset[Pair]:
        return self.state.clicked.get((self.window, self.space), frozenset())

    def _sample(self, inputs: object) -> SampledPatches | None:
        options = {name: self.settings[name] for name in ("side", "k", "replace", "temperature", "seed")}
        cells = int(np.count_nonzero(self.attention))
        if cells == 0:
            self.problem = _NO_ATTENTION[self.settings["source"]]
            return None
        if cells < options["k"] and not options["replace"]:
            self.problem = (
                f"K is {options['k']}, but there is attention in only {pluralise(cells, 'cell')}. "
                "Turn on replacement, lower K, or give more cells attention."
            )
            options["k"] = cells
        return self.cached(
            "patches: sampled",
            (inputs, options),
            lambda: sample_patches(self.pyramid, self.window, self.attention, **options),
        )

    def show_levels(self) -> None:
        reach = self.settings["side"] // 2 + 1 if self.window.level else 0
        where = (self.pyramid, self.window, reach)
        shown = self.cached("patches: views", where, lambda: level_views(*where))
        panels = level_panels(self.pyramid, shown, self.window, self.attention, self.drawn, self.chosen)
        viewer(panels, key="levels", moving=self.moving, display=self.display, on_click=self._level_clicked)

    def show_status(self) -> None:
        with st.container(horizontal=True, wrap=False, vertical_alignment="center", gap="small"):
            st.button(
                "Back up",
                key="patches-up",
                icon=":material/arrow_upward:",
                disabled=not self.state.path,
                on_click=self._back_up,
            )
            st.button(
                "Descend",
                key="patches-down",
                icon=":material/arrow_downward:",
                disabled=not (self.can_descend and self.drawn),
                on_click=self._descend,
            )
            st.html(note_html(*self._status()), width="stretch")
            if (drawn := self.drawn) is not None:
                name = self.pyramid.levels[0].name
                patches_button(
                    "Patches and CSV", name, "attention", lambda: _patch_records(self.pyramid, drawn)
                )
        if self.problem:
            (st.warning if self.drawn else st.info)(escape_markdown(self.problem))

    def _status(self) -> tuple[str, str]:
        trail = " › ".join(f"patch {window.number} of level {window.level}" for window in self.state.path)
        inside = f"Inside {trail}. " if trail else ""
        if self.drawn is None:
            return "No patches.", inside
        drawn, finest = self.drawn, self.pyramid.levels[-1].size
        size = self.pyramid.levels[drawn.level].size
        share = covered_fraction([window.box for window in drawn.windows], size)
        read = f"{pluralise(len(drawn.windows), 'patch')} read {percent(share)} of level {drawn.level}"
        if not self.can_descend:
            return f"{read}, the finest.", f"{inside}Click a patch to see where it starts."
        or_choose = "" if self.pyramid.ignore is None else ", or its mask to choose it"
        of_finest = percent(share * math.prod(size) / math.prod(finest))
        return (
            f"{read}: as many pixels as {of_finest} of the finest level.",
            f"{inside}Click a patch to descend into it{or_choose}.",
        )

    def show_patches(self, drawn: SampledPatches, classes: list[int]) -> None:
        panels = self.cached("patches: gallery", drawn, lambda: patch_panels(self.pyramid, drawn, classes))
        per_patch = len(panels) // len(drawn.windows)

        def clicked(index: int) -> None:
            if index // per_patch < len(drawn.windows):
                self._select(drawn.windows[index // per_patch], descend=index % per_patch == 0)

        gallery(
            panels,
            display=self.display,
            key="patch-strip",
            moving=self.moving,
            columns=_GALLERY_COLUMNS,
            height=78,
            selected=(self.chosen - 1) * per_patch,
            on_click=clicked,
        )

    def show_chosen(self, drawn: SampledPatches, classes: list[int]) -> None:
        patch, window = drawn.patches[self.chosen - 1], drawn.windows[self.chosen - 1]
        panels = self.cached(
            "patches: chosen",
            (self.pyramid, window),
            lambda: [*detail_panels(self.pyramid, window), *plane_panels(patch, classes)],
        )
        st.space("xxsmall")
        left, right = st.columns([9, 11])
        left.html(formula_html(self.pyramid, drawn, self.chosen))
        with right, st.container(gap="xxsmall"):
            planes = ", and its one-hot planes" if classes else ""
            st.html(note_html(f"Patch {self.chosen} at each resolution{planes}"))
            gallery(
                panels,
                key="patch-levels",
                moving=self.moving,
                columns=min(max(len(panels), 7), 8),
                height=72,
                display=self.display,
            )

    def _level_clicked(self, click: PanelClick) -> None:
        if self.settings["source"] == "clicks" and click.panel == self.window.level:
            row, column = (
                min(max((2 * at + 1) * cells // (2 * side), 0), cells - 1)
                for at, cells, side in zip((click.y, click.x), self.space, self.window.size, strict=True)
            )
            self.state.clicked[self.window, self.space] = self._clicked() ^ {(row, column)}
            return
        for patch in self.drawn.windows if self.drawn else ():
            if click.group == patch_group(patch):
                self._select(patch, descend=True)

    def _select(self, patch: LevelWindow, descend: bool) -> None:
        self.controls.set("chosen", patch.number)
        if descend and self.can_descend:
            self.state.path[self.window.level :] = [patch]
            self.controls.set("chosen", 1)

    def _descend(self) -> None:
        if self.drawn is not None:
            self._select(self.drawn.windows[self.chosen - 1], descend=True)

    def _back_up(self) -> None:
        if self.state.path:
            self.controls.set("chosen", self.state.path.pop().number)


def _patch_records(pyramid: Pyramid, drawn: SampledPatches) -> PatchRecords:
    for patch, window, cell, share in zip(
        drawn.patches, drawn.windows, drawn.cells, drawn.shares, strict=True
    ):
        record: dict[str, object] = {"level": drawn.level}
        record |= zip(("top", "left", "height", "width"), (*window.offset, *window.size), strict=True)
        record |= {"cell_row": cell[0], "cell_column": cell[1], "attention": f"{share:.6g}"}
        in_source = pyramid.scale_box(window.box, drawn.level, len(pyramid.levels) - 1)
        record |= {name: f"{end:.10g}" for name, end in zip(("x0", "y0", "x1", "y1"), in_source, strict=True)}
        yield patch, record
