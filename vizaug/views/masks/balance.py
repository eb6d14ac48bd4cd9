"""The "Class balance" tab: each class's share of the picture and of its data set."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from urllib.parse import quote

import streamlit as st
from torch import Tensor

from vizaug.core.errors import InputError
from vizaug.core.sample import Sample
from vizaug.core.text import pluralise
from vizaug.io.csv_export import encode_csv
from vizaug.io.datasets import Dataset
from vizaug.io.datasets.label_inference import ProgressCallback
from vizaug.io.masks import RawMask
from vizaug.render.class_stats import class_name
from vizaug.render.display import to_numpy
from vizaug.render.palette import HATCH_COLOURS, class_colour
from vizaug.views.downloads import download_button
from vizaug.views.progress import progress_bar
from vizaug.views.viewer import Plot, Series, plots
from vizaug.views.workspace import Workspace

_ROW_HEIGHT, _MAX_ROWS = 24, 8
_MAX_BARS = 24
_IGNORED_BAR = "#9aa0b4"  # each of the hatch's two colours would be invisible in one theme
_PICTURE_AND_SET_COLOURS = ("#6d6af0", "#9aa0b4")


@dataclass
class ClassCounts:
    """Counts by class id.

    Attributes:
        pictures: In how many pictures a class occurs.
        done: How many samples are counted, so that an interrupted count can resume.
        failed: How many of them could not be read.
    """

    pixels: Counter[int] = field(default_factory=Counter)
    objects: Counter[int] = field(default_factory=Counter)
    pictures: Counter[int] = field(default_factory=Counter)
    done: int = 0
    failed: int = 0

    def add(self, sample: Sample) -> None:
        objects = [] if sample.box_labels is None else sample.box_labels.tolist()
        self._add(sample.mask, objects, [sample.label] if isinstance(sample.label, int) else [])

    def count(self, data: Dataset, progress: ProgressCallback) -> None:
        while self.done < len(data):
            try:
                if data.labels.kind == "none":
                    self.add(data.explained(self.done).sample)
                else:  # the picture need not be read
                    self._add(data.mask(self.done), [], [])
            except InputError:
                self.failed += 1
            self.done += 1
            progress(self.done, len(data))

    def _add(self, mask: Tensor | None, objects: list[int], labels: list[int]) -> None:
        pixels = {}
        if mask is not None:
            runs = RawMask("", to_numpy(mask))
            pixels = dict(zip(runs.distinct.tolist(), map(int, runs.counts), strict=True))
        self.pixels.update(pixels)
        self.objects.update(objects)
        self.pictures.update({*pixels, *objects, *labels})


def balance_tab(workspace: Workspace, sample: Sample, encodings: Sequence[int]) -> None:
    data = workspace.store.data
    picture_counts = workspace.cached("picture's balance", sample, lambda: _count_sample(sample))
    totals = workspace.cached("data set's balance", data, ClassCounts)
    if not sample.classes and not picture_counts.pictures:
        st.caption("This picture has no labels to count. Upload its mask or annotation file.")
        return
    left, right = st.columns([2, 3], gap="small")
    plot_place = left.container()
    has_others = len(data) > 1 and bool(data.labels.classes) and not workspace.store.shows_stand_in()
    if has_others:
        with left:
            _count_button(data, totals)
    columns = {"This picture": picture_counts}
    if has_others and totals.done > totals.failed:
        columns["Data set"] = totals
    all_counts = columns.values()
    units = (unit for unit in ("pixels", "objects") if any(getattr(counts, unit) for counts in all_counts))
    unit = next(units, "pictures")
    shares = {title: _shares(getattr(counts, unit)) for title, counts in columns.items()}
    ids = list(dict.fromkeys([*encodings, *(id_ for by_id in shares.values() for id_ in sorted(by_id))]))
    with plot_place:
        plots([_plot(sample, ids, shares, unit)], key="balance", height=118 if has_others else 174)
    with right, st.container(horizontal=True, wrap=False, gap="xsmall"):
        table = _show_table(sample, encodings, ids, shares, totals.pictures if len(columns) > 1 else None)
        download_button("CSV", table, "class_balance.csv", key="download-balance", type="tertiary")


def _count_sample(sample: Sample) -> ClassCounts:
    counts = ClassCounts()
    counts.add(sample)
    return counts


def _count_button(data: Dataset, totals: ClassCounts) -> None:
    place = st.empty()
    if totals.done < len(data):
        verb = f"Go on from {totals.done:,} of" if totals.done else "Count all"
        if place.button(f"{verb} {len(data):,} samples", key="count-all", icon=":material/bar_chart:"):
            with place.container(horizontal=True, wrap=False, vertical_alignment="center"):
                st.button("Stop", key="count-stop")  # any rerun stops it
                totals.count(data, progress_bar("samples"))
    if totals.done == len(data):
        failed = f" {totals.failed:,} could not be read: see Labels, then Files." if totals.failed else ""
        place.caption(f"Counted {pluralise(totals.done - totals.failed, 'sample')}.{failed}")


def _shares(counts: Counter[int]) -> dict[int, float]:
    total = counts.total()
    return {id_: count / total for id_, count in counts.items()}


def _plot(sample: Sample, ids: list[int], shares: Mapping[str, Mapping[int, float]], unit: str) -> Plot:
    title = f"Share of {unit} by id"
    if len(ids) > _MAX_BARS:
        title += f": the largest {_MAX_BARS} of {len(ids):,} classes"
        ids = sorted(ids, key=lambda id_: -max(by_id.get(id_, 0) for by_id in shares.values()))[:_MAX_BARS]
    class_colours = [_IGNORED_BAR if id_ == sample.ignore else class_colour(id_) for id_ in ids]
    colours = _PICTURE_AND_SET_COLOURS if len(shares) > 1 else [class_colours]
    series = []
    for (name, by_id), colour in zip(shares.items(), colours, strict=True):
        heights, legend = [by_id.get(id_, 0) for id_ in ids], name if len(shares) > 1 else ""
        series.append(Series(range(len(ids)), heights, "bars", name=legend, colour=colour))
    return Plot(title, series, x_ticks=dict(enumerate(map(str, ids))), percent=True)


def _show_table(
    sample: Sample,
    encodings: Sequence[int],
    ids: list[int],
    shares: Mapping[str, Mapping[int, float]],
    pictures: Counter[int] | None,
) -> bytes:
    """Shows the table, and returns it as CSV."""
    columns: dict[str, Sequence[object]] = {
        " ": [_swatch(sample, id_) for id_ in ids],
        "Plane": [*map(str, range(len(encodings))), *[""] * (len(ids) - len(encodings))],
        "Id": ids,
        "Class": ["ignored" if id_ == sample.ignore else class_name(sample, id_) for id_ in ids],
        **{title: [100 * by_id.get(id_, 0) for id_ in ids] for title, by_id in shares.items()},
        **({} if pictures is None else {"In pictures": [pictures[id_] for id_ in ids]}),
    }
    if sample.mask is None:
        del columns["Plane"]
    elif len(ids) > _MAX_ROWS:
        # If the table scrolls, empty classes go last, as they do in the One-hot panel.
        order = sorted(
            range(len(ids)), key=lambda row: not any(ids[row] in by_id for by_id in shares.values())
        )
        columns = {title: [cells[row] for row in order] for title, cells in columns.items()}
    config = {title: st.column_config.NumberColumn(format="%.3f%%") for title in shares}
    st.dataframe(
        columns,
        hide_index=True,
        row_height=_ROW_HEIGHT,
        height="content" if len(ids) < _MAX_ROWS else _ROW_HEIGHT * _MAX_ROWS + 12,
        column_config={" ": st.column_config.ImageColumn(width=36), **config},
        alt="Class balance",
    )
    del columns[" "]
    header = [f"{title} (%)" if title in shares else title for title in columns]
    return encode_csv([header, *zip(*columns.values(), strict=True)])


def _swatch(sample: Sample, id_: int) -> str:
    is_hatched = id_ == sample.ignore
    colour = HATCH_COLOURS[0] if is_hatched else class_colour(id_)
    square = f'<rect x="2" y="2" width="12" height="12" rx="3" fill="{colour}"/>'
    if is_hatched:
        square += (
            f'<path d="M2.5 8.5l6-6M3 13L13 3M7.5 13.5l6-6" stroke="{HATCH_COLOURS[1]}" stroke-width="2"/>'
        )
    svg = f'<svg xmlns="http://www.w3.org/2000/svg" width="16" height="16">{square}</svg>'
    return f"data:image/svg+xml,{quote(svg)}"
