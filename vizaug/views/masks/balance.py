"""The "Class balance" tab: each class's share of the picture and of its data set."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from weakref import WeakKeyDictionary

from torch import Tensor

from vizaug.core.errors import InputError
from vizaug.core.sample import Sample
from vizaug.core.text import format_list, pluralise
from vizaug.io.csv_export import encode_csv
from vizaug.io.datasets import Dataset
from vizaug.io.datasets.label_inference import ProgressCallback
from vizaug.labels.class_list import all_classes
from vizaug.render import background_id, class_colour
from vizaug.render.class_stats import class_name, count_ids, label_weights
from vizaug.render.display import to_numpy
from vizaug.views.progress import progress_callback
from vizaug.views.viewer import Plot, Plots, Series
from vizaug.views.widgets import Button, Column, Download, Row, Swatch, Table, Task, Text, Widget, Widgets
from vizaug.views.workspace import Workspace

_MAX_ROWS, _MAX_BARS, _PLOT_HEIGHT = 7, 24, 174
_UNITS = ("pixels", "objects", "pictures")  # the first of which there are any is shown
_IGNORED_BAR = "#9aa0b4"  # each of the hatch's two colours would be invisible in one theme


@dataclass
class ClassCounts:
    """Counts by class id. Of the samples, `done` are counted or have `failed`, so that a count can resume."""

    pixels: Counter[int] = field(default_factory=Counter)
    objects: Counter[int] = field(default_factory=Counter)
    pictures: Counter[int] = field(default_factory=Counter)
    done: int = 0
    failed: int = 0
    is_counting: bool = False

    def add(self, sample: Sample) -> "ClassCounts":
        objects = [] if sample.box_labels is None else sample.box_labels.tolist()
        self._add(sample.mask, objects, list(label_weights(sample)))
        return self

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
        pixels = {} if mask is None else count_ids(to_numpy(mask).ravel())
        self.pixels.update(pixels)
        self.objects.update(objects)
        self.pictures.update({*pixels, *objects, *labels})


class DatasetTotals(WeakKeyDictionary[Dataset, ClassCounts]):
    """The counts of each data set, for as long as it is open under the same labels."""


def balance_tab(workspace: Workspace, sample: Sample, encodings: Sequence[int]) -> Widgets:
    data, is_stand_in = workspace.store.data, workspace.store.shows_stand_in()
    counts = {"This picture": workspace.cached("class counts", sample, lambda: ClassCounts().add(sample))}
    totals = workspace.state(DatasetTotals).setdefault(data, ClassCounts())
    has_others = len(data) > 1 and bool(data.labels.classes) and not is_stand_in
    count_all = _count_all(data, totals) if has_others else None
    if has_others and totals.done > totals.failed:
        counts["Data set"] = totals
        if totals.pictures.keys() - {*sample.classes, sample.ignore}:  # other pictures have rare classes
            sample = sample.replace(classes=all_classes(sample.classes))
    unit = next((unit for unit in _UNITS if any(getattr(each, unit) for each in counts.values())), None)
    if unit is None:
        advice = "" if sample.classes else " Upload its mask or annotation file."
        yield Column(Text(f"This picture has no labels to count.{advice}", style="caption"), count_all)
        return
    amounts = {title: getattr(each, unit) for title, each in counts.items()}
    present = set().union(*amounts.values())
    ids = list(dict.fromkeys([*encodings, *sorted(present)]))
    plot = Plots("balance", [_plot(sample, ids, amounts, unit)], height=_PLOT_HEIGHT)
    if len(ids) > _MAX_ROWS:  # if the table scrolls, empty classes go last, as they do in the One-hot panel
        ids.sort(key=lambda id_: id_ not in present)
    planes = {id_: plane for plane, id_ in enumerate(encodings)}
    columns: dict[str, list[object]] = {"Plane": [planes.get(id_, "") for id_ in ids]} if planes else {}
    columns |= {"Id": [*ids], "Class": [_name(sample, id_) for id_ in ids]}
    for title, amount in amounts.items():
        if unit == "objects":
            columns["All objects" if title == "Data set" else "Objects"] = [amount[id_] for id_ in ids]
        columns[title] = [100 * share for share in _shares(amount, ids)]
    if "Data set" in counts:
        columns["In pictures"] = [totals.pictures[id_] for id_ in ids]
    rows = list(zip(*columns.values(), strict=True))
    cells = map(partial(_cells, sample), ids, rows)
    table = Table("Class balance", ["", *columns], cells, max_rows=_MAX_ROWS - has_others, css="grow")
    header = [f"{title} (%)" if title in amounts else title for title in columns]
    name = "stand_in_" * is_stand_in + "class_balance.csv"
    csv = Download("download-balance", "CSV", name, lambda: encode_csv([header, *rows]), style="link")
    yield Row(plot, Column(Row(table, csv, css="top"), count_all), css="top balance")


def _count_all(data: Dataset, totals: ClassCounts) -> Widget:
    switch, progress = partial(setattr, totals, "is_counting"), progress_callback("samples")
    if totals.is_counting:
        return Task("counting", lambda: totals.count(data, progress), lambda: switch(False))
    if totals.done < len(data):
        label = f"{f'Go on from {totals.done:,} of' if totals.done else 'Count all'} {len(data):,} samples"
        return Button("count-all", label, lambda: switch(True), icon="bar_chart")
    failed = f" {totals.failed:,} could not be read: see Labels, then Files." if totals.failed else ""
    return Text(f"Counted {pluralise(totals.done - totals.failed, 'sample')}.{failed}", style="caption")


def _plot(sample: Sample, ids: list[int], amounts: Mapping[str, Counter[int]], unit: str) -> Plot:
    absent = sorted(sample.classes.keys() - {*ids, background_id(sample.classes)})
    note = f"No {unit} of {format_list((class_name(sample, id_) for id_ in absent), 4)}." if absent else ""
    title = f"Share of {unit} by class"
    if len(ids) > _MAX_BARS:
        title += f": the largest {_MAX_BARS} of {len(ids):,}"
        largest = map(max, zip(*(_shares(amount, ids) for amount in amounts.values()), strict=True))
        ids = [id_ for id_, _ in Counter(dict(zip(ids, largest, strict=True))).most_common(_MAX_BARS)]
    colours = [_IGNORED_BAR if id_ == sample.ignore else class_colour(id_, sample.classes) for id_ in ids]
    series = []
    for name, amount in amounts.items():
        bars, legend = (range(len(ids)), _shares(amount, ids)), name if len(amounts) > 1 else ""
        series.append(Series(*bars, "bars", name=legend, colour=colours, dashed=name == "Data set"))
    names = {at: _name(sample, id_) for at, id_ in enumerate(ids)}
    return Plot(title, series, caption=note, x_ticks=names, percent=True)


def _shares(amount: Counter[int], ids: Sequence[int]) -> list[float]:
    total = amount.total() or 1
    return [amount[id_] / total for id_ in ids]


def _name(sample: Sample, id_: int) -> str:
    return "ignored" if id_ == sample.ignore else class_name(sample, id_)


def _cells(sample: Sample, id_: int, row: Sequence[object]) -> list[str | Widget]:
    swatch = Swatch(None if id_ == sample.ignore else class_colour(id_, sample.classes))
    return [swatch, *map(_format_cell, row)]


def _format_cell(value: object) -> str:
    """A float is a percentage. It reads as zero only if it is."""
    if not isinstance(value, float):
        return str(value)
    return f"{value:.{3 if value >= 0.001 else 7 if value else 0}f}%"
