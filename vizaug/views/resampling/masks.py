"""What resizing does to a mask: the shift of each nearest rule, and the labels that blending invents."""

import html

import torch

from vizaug.core.errors import format_size
from vizaug.core.sample import Sample
from vizaug.core.text import percent, pluralise
from vizaug.ops.resizing.conventions import NEAREST_METHODS, NearestRule
from vizaug.render.class_stats import class_id_map
from vizaug.resizing.functions import resize_with_method
from vizaug.resizing.metrics import nearest_shifts, resize_mask_bilinear
from vizaug.views.resampling.comparison import ResizeComparison
from vizaug.views.resampling.formatting import format_fixed, table_html
from vizaug.views.viewer import Panel, Viewer
from vizaug.views.widgets import Html, Row, Widgets
from vizaug.views.workspace import Workspace

_LIBRARIES: dict[NearestRule, str] = {
    "floor": "torch nearest; TensorFlow raw",
    "floor_by_inverse": "OpenCV INTER_NEAREST",
    "centre": "torch nearest-exact; tf.image.resize",
    "running_sum": "Pillow; OpenCV INTER_NEAREST_EXACT",
    "round": "TensorFlow align_corners",
}
_LISTED_IDS = 6


def masks_tab(workspace: Workspace, comparison: ResizeComparison) -> Widgets:
    inputs = (comparison.source, comparison.size, workspace.controls("resampling-A")["convention"])
    text, panels = workspace.cached("resampling masks", inputs, lambda: _analyse_masks(*inputs))
    viewer = Viewer("resized-masks", panels, height=270)
    yield Row(Html(text, css="resize-report"), viewer, css="resize-split")


def _analyse_masks(source: Sample, size: tuple[int, int], convention: str) -> tuple[str, list[Panel]]:
    titles = ("Mask by torch nearest", f"Mask by bilinear (A's {convention})")
    if source.mask is None:
        message = "This picture has no mask. Upload one, or make a stand-in."
        return _shifts_html(source, size, {}), [Panel(title, message=message) for title in titles]
    array, ignore = class_id_map(source)
    ids = torch.from_numpy(array.astype("int64"))
    resized = {
        rule: resize_with_method(ids[None, None], size, method)[0, 0]
        for rule, method in NEAREST_METHODS.items()
    }
    moved = {rule: mask != resized["centre"] for rule, mask in resized.items()}
    blended, invented = resize_mask_bilinear(ids, size, convention)

    def panel(title: str, mask: torch.Tensor, marked: torch.Tensor, name: str) -> Panel:
        sample = Sample(torch.zeros(size, dtype=torch.uint8), mask, classes=source.classes, ignore=ignore)
        caption = f"{pluralise(int(marked.sum()), 'pixel')} {name} ({percent(float(marked.float().mean()))})"
        return Panel(title, sample, show="mask", caption=caption, marked=marked, marked_name=name)

    panels = [
        panel(titles[0], resized["floor"], moved["floor"], "moved"),
        panel(titles[1], blended, invented, "invented"),
    ]
    return _shifts_html(source, size, moved) + _invented_html(source, blended[invented]), panels


def _shifts_html(source: Sample, size: tuple[int, int], moved: dict[NearestRule, torch.Tensor]) -> str:
    down, across = (nearest_shifts(old, new) for old, new in zip(source.size, size, strict=True))
    rows = []
    for rule, libraries in _LIBRARIES.items():
        means = [format_fixed(float(shifts[rule].mean()), 2, "+") for shifts in (across, down)]
        worst = max(float(shifts[rule].abs().max()) for shifts in (across, down))
        share = percent(float(moved[rule].float().mean())) if moved else "–"
        rows.append([libraries, *means, format_fixed(worst, 2), share])
    return (
        f"<p><b>The mask's shift against the picture</b>, from {format_size(source.size)} to "
        f"{format_size(size)}</p>"
        + table_html(["Nearest rule", "mean x", "mean y", "worst", "moved"], rows)
        + "<p class=quiet>In output pixels, against a half_pixel resize of the picture; + is right and down. "
        "“Moved” pixels get another label than under nearest-exact.</p>"
    )


def _invented_html(source: Sample, labels: torch.Tensor) -> str:
    if not len(labels):
        return "<p><b>Bilinear invents no label here.</b> It does where it blends ids 2 or more apart.</p>"
    ids, counts = labels.unique(return_counts=True)
    order = counts.argsort(descending=True, stable=True)[:_LISTED_IDS]
    listed = [
        f"id {id_} ({html.escape(str(source.classes.get(id_, 'no class')))}) on {count:,}"
        for id_, count in zip(ids[order].tolist(), counts[order].tolist(), strict=True)
    ]
    more = f", and {pluralise(len(ids) - len(order), 'more id')}" if len(ids) > len(order) else ""
    return (
        f"<p><b>Bilinear would invent labels on {pluralise(len(labels), 'pixel')}</b>, where it averages two "
        f"ids into a third: {', '.join(listed)}{more}.</p>"
    )
