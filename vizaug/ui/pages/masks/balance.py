"""How much of a picture, and of its data set, each class takes."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from urllib.parse import quote

import streamlit as st

from vizaug.core.errors import InputError
from vizaug.core.sample import Sample
from vizaug.core.text import pluralise
from vizaug.io.csv_export import encode_csv
from vizaug.io.datasets import Dataset
from vizaug.io.datasets.label_inference import ProgressCallback
from vizaug.io.masks import RawMask
from vizaug.io.raster import NumpyArray
from vizaug.render.class_stats import class_name
from vizaug.render.display import to_numpy
from vizaug.render.palette import HATCH_COLOURS, class_colour
from vizaug.ui.downloads import download_button
from vizaug.ui.progress import progress_bar
from vizaug.ui.viewer import Plot, Series, plots
from vizaug.ui.workspace import Workspace

_ROW_HEIGHT, _MOST_ROWS = 24, 8
_MOST_BARS = 24
_IGNORED_BAR = "#9aa0b4"  # either of the hatch's own colours would vanish in one theme
_PICTURE_AND_SET_COLOURS = ("#6d6af0", "#9aa0b4")


@dataclass
class ClassCounts:
    """Counts by class id.

    Attributes:
        pictures: In how many pictures a class occurs.
        done: How many samples are counted, so that a count that was cut short can go on.
        failed: How many of them could not be read.
    """

    pixels: Counter[int] = field(default_factory=Counter)
    objects: Counter[int] = field(default_factory=Counter)
    pictures: Counter[int] = field(default_factory=Counter)
    done: int = 0
    failed: int = 0

    def add(self, sample: Sample) -> None:
        self._add(
            None if sample.mask is None else to_numpy(sample.mask),
            [] if sample.box_labels is None else sample.box_labels.tolist(),
            sample.label if isinstance(sample.label, int) else None,
        )

    def count(self, data: Dataset, progress: ProgressCallback) -> None:
        while self.done < len(data):
            try:
                if data.labels.kind == "none":
                    self.add(data.explained(self.done).sample)
                else:  # the picture need not be read
                    mask = data.mask(self.done)
                    self._add(None if mask is None else to_numpy(mask), [], None)
            except InputError:
                self.failed += 1
            self.done += 1
            progress(self.done, len(data))

    def _add(self, mask: NumpyArray | None, objects: list[int], label: int | None) -> None:
        pixels = {}
        if mask is not None:
            runs = RawMask("", mask)
            pixels = dict(zip(runs.distinct.tolist(), map(int, runs.counts), strict=True))
        self.pixels.update(pixels)
        self.objects.update(objects)
        self.pictures.update({*pixels, *objects, *([] if label is None else [label])})


def balance_tab(workspace: Workspace, sample: Sample, encodings: Sequence[int]) -> None:
    data = workspace.store.data
    one = workspace.cached("picture's balance", sample, lambda: _tally_of(sample))
    whole = workspace.cached("data set's balance", data, ClassCounts)
    if not sample.classes and not one.pictures:
        st.caption("This picture has no labels to count. Upload its mask or annotation file.")
        return
    left, right = st.columns([2, 3], gap="small")
    plot_place = left.container()
    has_others = len(data) > 1 and bool(data.labels.classes) and not workspace.store.shows_stand_in()
    if has_others:
        with left:
            _count_button(data, whole)
    tallies = {"This picture": one} | (
        {"Data set": whole} if has_others and whole.done > whole.failed else {}
    )
    unit = next(
        (unit for unit in ("pixels", "objects") if any(getattr(t, unit) for t in tallies.values())),
        "pictures",
    )
    shares = {title: _shares(getattr(tally, unit)) for title, tally in tallies.items()}
    ids = list(dict.fromkeys([*encodings, *(id_ for each in shares.values() for id_ in sorted(each))]))
    with plot_place:
        plots([_plot(sample, ids, shares, unit)], key="balance", height=118 if has_others else 174)
    with right, st.container(horizontal=True, wrap=False, gap="xsmall"):
        table = _table(sample, encodings, ids, shares, whole.pictures if len(tallies) > 1 else None)
        download_button("CSV", table, "class_balance.csv", key="download-balance", type="tertiary")


def _tally_of(sample: Sample) -> ClassCounts:
    tally = ClassCounts()
    tally.add(sample)
    return tally


def _count_button(data: Dataset, whole: ClassCounts) -> None:
    place = st.empty()
    if whole.done < len(data):
        verb = f"Go on from {whole.done:,} of" if whole.done else "Count all"
        if place.button(f"{verb} {len(data):,} samples", key="count-all", icon=":material/bar_chart:"):
            with place.container(horizontal=True, wrap=False, vertical_alignment="center"):
                st.button("Stop", key="count-stop")  # any rerun stops it
                whole.count(data, progress_bar("samples"))
    if whole.done == len(data):
        failed = f" {whole.failed:,} could not be read: see Labels, then Files." if whole.failed else ""
        place.caption(f"Counted {pluralise(whole.done - whole.failed, 'sample')}.{failed}")


def _shares(counts: Counter[int]) -> dict[int, float]:
    total = counts.total()
    return {id_: count / total for id_, count in counts.items()}


def _name(sample: Sample, id_: int) -> str:
    return "ignored" if id_ == sample.ignore else class_name(sample, id_)


def _colour(sample: Sample, id_: int) -> str:
    return _IGNORED_BAR if id_ == sample.ignore else class_colour(id_)


def _plot(sample: Sample, ids: list[int], shares: Mapping[str, Mapping[int, float]], unit: str) -> Plot:
    title = f"Share of {unit} by id"
    if len(ids) > _MOST_BARS:
        title += f": the largest {_MOST_BARS} of {len(ids):,} classes"
        ids = sorted(ids, key=lambda id_: -max(each.get(id_, 0) for each in shares.values()))[:_MOST_BARS]
    colours = _PICTURE_AND_SET_COLOURS if len(shares) > 1 else [[_colour(sample, id_) for id_ in ids]]
    series = [
        Series(
            range(len(ids)),
            [each.get(id_, 0) for id_ in ids],
            "bars",
            name=name if len(shares) > 1 else "",
            colour=colour,
        )
        for (name, each), colour in zip(shares.items(), colours, strict=True)
    ]
    return Plot(title, series, x_ticks=dict(enumerate(map(str, ids))), percent=True)


def _table(
    sample: Sample,
    encodings: Sequence[int],
    ids: list[int],
    shares: Mapping[str, Mapping[int, float]],
    pictures: Counter[int] | None,
) -> bytes:
    """Draws the table, and gives it as CSV."""
    columns: dict[str, Sequence[object]] = {
        " ": [_swatch(sample, id_) for id_ in ids],
        "Plane": [*map(str, range(len(encodings))), *[""] * (len(ids) - len(encodings))],
        "Id": ids,
        "Class": [_name(sample, id_) for id_ in ids],
        **{title: [100 * each.get(id_, 0) for id_ in ids] for title, each in shares.items()},
        **({} if pictures is None else {"In pictures": [pictures[id_] for id_ in ids]}),
    }
    if sample.mask is None:
        del columns["Plane"]
    elif len(ids) > _MOST_ROWS:
        # As in the strip of planes, empty classes go last where not all are in view.
        order = sorted(range(len(ids)), key=lambda row: not any(ids[row] in each for each in shares.values()))
        columns = {title: [cells[row] for row in order] for title, cells in columns.items()}
    config = {title: st.column_config.NumberColumn(format="%.3f%%") for title in shares}
    st.dataframe(
        columns,
        hide_index=True,
        row_height=_ROW_HEIGHT,
        height="content" if len(ids) < _MOST_ROWS else _ROW_HEIGHT * _MOST_ROWS + 12,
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
