"""The Speed tab: the recipe, timed on this machine when the user asks."""

import functools
import html
import threading
from dataclasses import dataclass

import torch

from vizaug.core import mps_lock
from vizaug.core.devices import supports_dtype
from vizaug.core.errors import InputError, format_size
from vizaug.core.tensors import working_dtype
from vizaug.core.text import pluralise
from vizaug.pipeline.timing import BATCH_SIZES, SpeedReport, measure_speed
from vizaug.views import devices
from vizaug.views.choices import toggle
from vizaug.views.progress import progress_callback
from vizaug.views.recipe import Recipe
from vizaug.views.widgets import Button, Column, Html, Row, Task, Text, Widgets
from vizaug.views.workspace import Workspace

_one_at_a_time = threading.Lock()  # two visitors' measurements would spoil each other, and double the memory


@dataclass
class SpeedState:
    """`report` is the last measurement, and `inputs` what it was made with."""

    is_measuring: bool = False
    inputs: object = None
    report: SpeedReport | None = None


def speed_tab(workspace: Workspace) -> Widgets:
    recipe, sample, failure = workspace.playground.recipe, workspace.sample(), workspace.run_result().failure
    if failure is not None:
        yield Text(f"Nothing to measure until {recipe.title(failure.key)} can run.", style="caption")
        return
    if not recipe.pipeline().transforms:
        yield Text("Nothing to measure. Add a step, or switch one on.", style="caption")
        return
    state = workspace.state(SpeedState)
    help_ = "Boxes, keypoints and outlines follow too, as they do in detection training."
    switch = toggle(workspace, "measure-objects", "With objects", help=help_) if sample.object_count else None
    objects = switch is not None and switch.value
    inputs = (recipe.without_history(), sample.name, sample.image.shape, workspace.device, objects)

    def measure() -> None:
        state.report, state.inputs = _measure(workspace, objects), inputs

    start, stop = (functools.partial(setattr, state, "is_measuring", is_on) for is_on in (True, False))
    button = Button("measure", "Measure", start, icon="speed", disabled=state.is_measuring)
    if state.is_measuring:
        yield Row(button, switch, Task("measuring", measure, stop, css="grow"))
        return
    if (speed := state.report) is None or state.inputs != inputs:
        changed = "The recipe or its input has changed. " if speed else ""
        status = f"{changed}Times the recipe on this picture and this machine, in a few seconds."
        yield Row(button, switch, Text(status, style="caption"))
        return
    partners = f", in turn with {pluralise(len(recipe.partners), 'partner')}" if recipe.partners else ""
    status = (
        f"{'Stacked tensors' if speed.stacked else 'Samples'} of {format_size(tuple(sample.image.shape))}"
        f"{'' if sample.mask is None else ' with masks'}{partners}, already read and on the device."
    )
    yield Row(button, switch, Text(status, style="caption"))
    note = Text(
        "The CPU's figures are for one process. A DataLoader runs one in each worker.", style="caption"
    )
    rates = Column(Html(_rate_table(speed)), note, css="grow")
    yield Row(Html(_stage_table(speed, recipe), css="grow"), rates, css="top speed-tables")


def _measure(workspace: Workspace, objects: bool) -> SpeedReport:
    if not _one_at_a_time.acquire(blocking=False):
        raise InputError("Another measurement is running on this machine. Try again in a few seconds.")
    try:
        sample = workspace.sample()
        dtype, distinct = working_dtype(sample.image.dtype), _distinct_devices(workspace.device)
        return mps_lock.hold_lock(measure_speed)(
            workspace.playground.recipe.pipeline(),
            sample,
            [device for device in distinct if supports_dtype(torch.device(device), dtype)],
            partners=workspace.playground.recipe.partners,
            objects=objects,
            progress=progress_callback("measurements"),
        )
    finally:
        _one_at_a_time.release()


def _distinct_devices(chosen: str) -> list[str]:
    """One device of each model, the chosen one first. A second card would only use up its memory."""
    labels, kinds = devices.available(), dict[str, str]()
    for device in (chosen, *devices.trusted_devices()):
        kinds.setdefault(labels[device].removeprefix(device), device)
    return list(kinds.values())


def _stage_table(speed: SpeedReport, recipe: Recipe) -> str:
    total = sum(stage.seconds for stage in speed.stages)
    rows = [
        f"<tr><th>{html.escape(' + '.join(map(recipe.title, stage.keys)))}</th>"
        f'<td class="share"><span style="width: {stage.seconds / total:.1%}"></span></td>'
        f"<td>{_format(1000 * stage.seconds)}</td></tr>"
        for stage in speed.stages
    ]
    where = _device_name(next(iter(speed.rates)))
    batches = f", in batches of {speed.stage_batch}" if speed.stage_batch > 1 else ""
    return _table([f"Stages on {where}{batches}", "", "ms a sample"], rows)


def _rate_table(speed: SpeedReport) -> str:
    def cell(rate: float | str) -> str:
        return f'<td class="skipped">{rate}</td>' if isinstance(rate, str) else f"<td>{_format(rate)}</td>"

    rows = [
        f"<tr><th>{html.escape(_device_name(device))}</th>{''.join(map(cell, row.values()))}</tr>"
        for device, row in speed.rates.items()
    ]
    return _table(["Samples a second", *(f"batch {size}" for size in BATCH_SIZES)], rows)


def _table(header: list[str], rows: list[str]) -> str:
    titles = "".join(f"<th>{html.escape(title)}</th>" for title in header)
    return f'<table class="speed"><thead><tr>{titles}</tr></thead><tbody>{"".join(rows)}</tbody></table>'


def _device_name(device: str) -> str:
    label = devices.available()[device]
    return f"{label}, {pluralise(torch.get_num_threads(), 'thread')}" if device == "cpu" else label


def _format(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"
