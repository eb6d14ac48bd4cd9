"""The Attention view: samples cells of a coarse level, and cuts their patches from the next finer one."""

import math
from functools import partial

import numpy as np

from vizaug.core.errors import InputError
from vizaug.core.sample import Sample
from vizaug.core.text import percent, pluralise
from vizaug.render import MaskClassShare
from vizaug.views.controls import Controls
from vizaug.views.display import current_display
from vizaug.views.patches import saliency
from vizaug.views.patches.attention_panels import detail_panels, level_panels, level_views, patch_panels
from vizaug.views.patches.attention_settings import KEY, AttentionState, attention_controls
from vizaug.views.patches.download import PatchRecords, patches_download
from vizaug.views.patches.notes import formula_html, note
from vizaug.views.patches.pyramid import Pyramid, SampledPatches, covered_fraction, sample_patches
from vizaug.views.viewer import Gallery, PanelClick, Viewer
from vizaug.views.widgets import Alert, Button, Column, Html, Part, Row, Text, Uploader, Widgets
from vizaug.views.workspace import Workspace

_UPLOAD_LABEL = "Heat map: a picture or .npy of any size"
_NO_ATTENTION = {
    "edges": "This window is flat, so no cell has attention. Choose another kind of attention.",
    "class": "This class does not occur in the window, so no cell has attention. Choose another class.",
    "heat": "No cell has attention. Upload a heat map that is bright where patches should fall.",
    "clicks": "Click cells of the grid to give them attention. A second click takes it away.",
    "uniform": "This window lies outside the picture. Go back up.",
}


def attention_view(workspace: Workspace, sample: Sample, classes: list[MaskClassShare]) -> tuple[Part, Part]:
    """The controls and the pictures."""
    group = attention_controls(workspace, min(sample.size), [entry for entry in classes if entry.share > 0])
    state = workspace.state(AttentionState)

    def controls() -> Widgets:
        if group["source"] == "heat":
            yield Uploader("patches-heat-file", _UPLOAD_LABEL, state.upload_heat_map, icon="upload")
            if state.heat_file:
                yield Text(f"{state.heat_file.name} is stretched over the picture.", style="caption")
        yield Controls(group)

    def pictures() -> Widgets:
        yield from _AttentionView(workspace, sample).widgets([entry.id for entry in classes])

    return controls(), pictures()


class _AttentionView:
    """The view in one frame. Its callbacks act on what that frame showed."""

    def __init__(self, workspace: Workspace, sample: Sample) -> None:
        self.workspace, self.cached, self.controls = workspace, workspace.cached, workspace.controls(KEY)
        self.settings, self.display = self.controls.values, current_display(workspace, sample)
        shape = (self.settings["levels"], self.settings["factor"])
        self.pyramid = self.cached("patches: pyramid", (sample, shape), lambda: Pyramid(sample, *shape))
        self.state = state = workspace.state(AttentionState)
        if state.pyramid != (name := (workspace.store.open_id, sample.name, sample.size, shape)):
            state.pyramid, state.path, state.clicked = name, [], {}
        self.window = state.path[-1] if state.path else self.pyramid.top
        self.space = self.window.cells(self.settings["cells"])
        self.clicked = state.clicked.get((self.window, self.space), frozenset())
        where, source = (self.pyramid, self.window, self.space), self.settings["source"]
        inputs = (where, source, self.settings.get("class"), state.heat_file, self.clicked)
        self.attention = self.cached("patches: attention", inputs, self._attention)
        self.problem, self.drawn = "", None
        try:
            self.drawn = self._sample(inputs)
        except InputError as error:
            self.problem = str(error)
        self.chosen = min(self.settings["chosen"], len(self.drawn.windows)) if self.drawn else 0
        self.can_descend = self.window.level + 2 < len(self.pyramid.levels)

    def _attention(self) -> saliency.Attention:
        """Each cell's share of the attention."""
        where, file = (self.pyramid, self.window, self.space), self.state.heat_file
        match self.settings["source"]:
            case "edges":
                values = saliency.edge_strength(*where)
            case "class":
                values = saliency.class_fraction(*where, self.settings["class"][0])
            case "heat" if file:
                heat = self.cached("patches: heat map", file, lambda: saliency.read_heat_map(file))
                values = saliency.from_heat_map(*where, heat)
            case "uniform":
                values = saliency.uniform(*where)
            case source:
                values = saliency.from_cells(self.space, self.clicked if source == "clicks" else ())
        return np.asarray(values / (values.sum() or 1), np.float32)

    def _sample(self, inputs: object) -> SampledPatches:
        options = {name: self.settings[name] for name in ("side", "k", "replace", "temperature", "seed")}
        cells = int(np.count_nonzero(self.attention))
        if cells == 0:
            raise InputError(_NO_ATTENTION[self.settings["source"]])
        if cells < options["k"] and not options["replace"]:
            self.problem = (
                f"K is {options['k']}, but there is attention in only {pluralise(cells, 'cell')}. "
                "Turn on replacement, lower K, or give more cells attention."
            )
            options["k"] = cells
        draw = partial(sample_patches, self.pyramid, self.window, self.attention, **options)
        return self.cached("patches: sampled", (inputs, options), draw)

    def widgets(self, classes: list[int]) -> Widgets:
        pyramid, window, drawn = self.pyramid, self.window, self.drawn
        where = (pyramid, window, self.settings["side"] // 2 + 1 if window.level else 0)
        shown = self.cached("patches: views", where, lambda: level_views(*where))
        panels = level_panels(pyramid, shown, window, self.attention, drawn, self.chosen)
        yield Viewer("levels", panels, display=self.display, on_click=self._level_clicked)
        yield Row(self._toolbar())
        if self.problem:
            yield Alert("warning" if drawn else "info", self.problem)
        if drawn:
            yield self._gallery(drawn, classes)
            formula = Html(formula_html(pyramid, drawn, self.chosen))
            yield Row(formula, Column(self._details(drawn, classes), css="grow"), css="top patches-columns")

    def _toolbar(self) -> Widgets:
        drawn, at_top = self.drawn, not self.state.path
        yield Button("patches-up", "Back up", self._back_up, icon="arrow_upward", disabled=at_top)
        at_end = not (self.can_descend and drawn)
        yield Button("patches-down", "Descend", self._descend, icon="arrow_downward", disabled=at_end)
        yield note(*self._status())
        if drawn:
            records = partial(_patch_records, self.pyramid, drawn)
            yield patches_download(self.workspace, "Patches and CSV", "attention", records)

    def _status(self) -> tuple[str, str]:
        trail = " › ".join(window.group for window in self.state.path)
        inside = f"Inside {trail}. " if trail else ""
        if self.drawn is None:
            return "No patches.", inside
        drawn, finest = self.drawn, self.pyramid.levels[-1].size
        size = self.pyramid.levels[drawn.level].size
        share = covered_fraction([window.box for window in drawn.windows], size)
        read = f"{pluralise(len(drawn.windows), 'patch')} read {percent(share)} of level {drawn.level}"
        if not self.can_descend:
            return f"{read}, the finest.", f"{inside}Click a patch to see where it starts."
        or_choose = "" if drawn.patches[0].mask is None else ", or its mask to choose it"
        of_finest = percent(share * math.prod(size) / math.prod(finest))
        return (
            f"{read}: as many pixels as {of_finest} of the finest level.",
            f"{inside}Click a patch to descend into it{or_choose}.",
        )

    def _gallery(self, drawn: SampledPatches, classes: list[int]) -> Gallery:
        panels = self.cached("patches: gallery", drawn, lambda: patch_panels(self.pyramid, drawn, classes))
        per_patch = len(panels) // len(drawn.windows)
        return Gallery(
            "patch-strip",
            panels,
            columns=12,
            height=78,
            display=self.display,
            selected=(self.chosen - 1) * per_patch,
            on_click=lambda click: self._select(click, descend=click.panel % per_patch == 0),
        )

    def _details(self, drawn: SampledPatches, classes: list[int]) -> Widgets:
        where = (self.pyramid, drawn.windows[self.chosen - 1], classes)
        panels = self.cached("patches: chosen", where, lambda: detail_panels(*where))
        yield note(f"Patch {self.chosen} at each resolution{', and its one-hot planes' if classes else ''}")
        columns = min(max(len(panels), 7), 8)
        yield Gallery("patch-levels", panels, columns=columns, height=72, display=self.display)

    def _level_clicked(self, click: PanelClick) -> None:
        if self.settings["source"] == "clicks" and click.panel == self.window.level:
            row, column = (
                min(max((2 * at + 1) * cells // (2 * side), 0), cells - 1)
                for at, cells, side in zip((click.y, click.x), self.space, self.window.size, strict=True)
            )
            self.state.clicked[self.window, self.space] = self.clicked ^ {(row, column)}
        else:
            self._select(click, descend=True)

    def _select(self, click: PanelClick, descend: bool) -> None:
        for patch in self.drawn.windows if self.drawn else ():
            if click.group == patch.group:
                self.controls.set("chosen", patch.number)
                if descend:
                    self._descend(patch.number)

    def _descend(self, number: int | None = None) -> None:
        if self.drawn and self.can_descend:
            self.state.path.append(self.drawn.windows[(number or self.chosen) - 1])
            self.controls.set("chosen", 1)

    def _back_up(self) -> None:
        self.controls.set("chosen", self.state.path.pop().number)


def _patch_records(pyramid: Pyramid, drawn: SampledPatches) -> PatchRecords:
    for window, cell, share in zip(drawn.windows, drawn.cells, drawn.shares, strict=True):
        record: dict[str, object] = {"level": drawn.level}
        record |= zip(("top", "left", "height", "width"), (*window.offset, *window.size), strict=True)
        record |= {"cell_row": cell[0], "cell_column": cell[1], "attention": f"{share:.6g}"}
        in_source = pyramid.scale_box(window.box, drawn.level, len(pyramid.levels) - 1)
        record |= {name: f"{end:.10g}" for name, end in zip(("x0", "y0", "x1", "y1"), in_source, strict=True)}
        yield drawn.patches[window.number - 1], record
