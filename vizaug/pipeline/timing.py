"""Benchmarks a pipeline for the app: each fused stage's time, and throughput by device and batch size."""

import contextlib
import functools
import itertools
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from vizaug.backends import compiling
from vizaug.core.errors import InputError
from vizaug.core.sample import Sample
from vizaug.pipeline.compose import Compose, as_steps, set_value_range, with_sample_defaults
from vizaug.pipeline.inputs import states_from_batch, states_from_samples
from vizaug.pipeline.nesting import children
from vizaug.pipeline.state import SampleState, run_pending
from vizaug.pipeline.transform import Geometric, Transform

BATCH_SIZES = (1, 8, 32, 128)
SKIPPED_MEMORY = "skipped: memory"
SKIPPED_TIME = "skipped: time"
SKIPPED_TOO_FEW = "skipped: too few to mix"
_STAGE_BATCH = 8
_SHARED_MEMORY = 2**30  # bytes that a batch may take on the CPU or MPS, which share the system's memory
_BYTES_PER_VALUE = 24  # a step holds several float32 copies at once
_LONGEST_CALL_S = 3.0


@dataclass(frozen=True)
class StageTime:
    keys: tuple[str, ...]  # of the top-level steps that are fused
    seconds: float  # for one sample


@dataclass(frozen=True)
class SpeedReport:
    """The result of `measure_speed`.

    Attributes:
        stages: Measured on the first device, in batches of `stage_batch`.
        rates: Samples a second by device and batch size, or the reason why that was not measured.
        stacked: The batches were stacked tensors, not lists of Samples.
    """

    stages: tuple[StageTime, ...]
    stage_batch: int
    rates: dict[str, dict[int, float | str]]
    stacked: bool


def measure_speed(
    pipeline: Compose,
    sample: Sample,
    devices: Sequence[str],
    *,
    partners: Sequence[Sample] = (),
    objects: bool = False,
    seconds: float = 0.5,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> SpeedReport:
    """Times `pipeline.batch` on copies of a sample that are already on the device.

    Each figure is a mean over about `seconds`, after one warm-up call, so a step counts in proportion to its
    `p`. Compiling kernels does not count. The copies are stacked tensors, unless `objects` must be
    transformed too or the steps need Samples.
    `partners`, for the steps that mix samples, alternate with `sample` in every batch.
    """
    group = (sample, *partners)
    values = _peak_values(pipeline, group)

    def bench_on(device: str, stacked: bool) -> _DeviceBenchmark:
        timed = with_sample_defaults(pipeline, sample) if stacked else pipeline
        return _DeviceBenchmark(timed, tuple(member.to(device) for member in group), stacked, seconds, values)

    def measure(stacked: bool) -> SpeedReport:
        total, done = 1 + len(devices) * len(BATCH_SIZES), itertools.count(1)
        progress(0, total)
        first = bench_on(devices[0], stacked)
        usual = 1 if first.device.type == "cpu" else _STAGE_BATCH
        stage_batch = max(min(first.largest_batch(), usual), len(group))
        stages = first.stage_times(stage_batch)
        rates: dict[str, dict[int, float | str]] = {device: {} for device in devices}
        for device, row in rates.items():
            bench = bench_on(device, stacked)
            for size in BATCH_SIZES:
                progress(next(done), total)
                best = max((rate for rate in row.values() if isinstance(rate, float)), default=math.inf)
                row[size] = SKIPPED_TIME if size / best > _LONGEST_CALL_S else bench.rate(size)
        progress(total, total)
        return SpeedReport(stages, stage_batch, rates, stacked)

    if not objects and len({member.size for member in group}) == 1:
        with contextlib.suppress(InputError):  # outputs of several sizes, or a step that needs the class list
            return measure(stacked=True)
    return measure(stacked=False)


@dataclass(frozen=True)
class _DeviceBenchmark:
    """Timing on one device. `values` is the most tensor elements that one sample has at any step."""

    pipeline: Compose
    group: tuple[Sample, ...]  # the sample and its partners
    stacked: bool
    seconds: float
    values: int

    @property
    def device(self) -> torch.device:
        return self.group[0].image.device

    def largest_batch(self) -> int:
        """Uses at most half of a CUDA card's free memory. At least 1, which the app has just run."""
        room = torch.cuda.mem_get_info(self.device)[0] // 2 if self.device.type == "cuda" else _SHARED_MEMORY
        return max(room // (_BYTES_PER_VALUE * self.values), 1)

    def rate(self, size: int) -> float | str:
        if size < len(self.group):
            return SKIPPED_TOO_FEW
        if size > self.largest_batch():
            return SKIPPED_MEMORY
        try:
            batch = functools.partial(self.pipeline.batch, *self._copies(size))
            [seconds] = self._mean_times(lambda seed: [functools.partial(batch, seed=seed)])
        except torch.OutOfMemoryError:
            return SKIPPED_MEMORY
        finally:
            if self.device.type == "cuda":
                torch.cuda.empty_cache()
        return size / seconds

    def stage_times(self, size: int) -> tuple[StageTime, ...]:
        copies = self._copies(size)
        stages = _fused_stages(self.pipeline, self._make_states(copies, seed=0))

        def work(seed: int) -> list[Callable[[], object]]:
            states = self._make_states(copies, seed)
            return [functools.partial(_run_stage, steps, states) for steps in stages]

        return tuple(
            StageTime(tuple(str(step.key) for step in steps), seconds / size)
            for steps, seconds in zip(stages, self._mean_times(work) if stages else [], strict=True)
        )

    def _mean_times(self, work: Callable[[int], Sequence[Callable[[], object]]]) -> list[float]:
        """Repeats the parts of `work(seed)` until the time is up, and gives each part's mean seconds."""

        def time_parts(seed: int) -> list[float]:
            parts, marks = work(seed), [_clock(self.device)]
            for part in parts:
                part()
                marks.append(_clock(self.device))
            return [end - start for start, end in itertools.pairwise(marks)]

        rounds: list[list[float]] = []
        with compiling.LOCK:  # another thread that compiles would slow this one down
            time_parts(0)
            spent = 0.0
            while not rounds or spent < self.seconds:
                compiled, began = compiling.compile_count(), _clock(self.device)
                times = time_parts(1 + len(rounds))
                if compiling.compile_count() == compiled:  # else a rare step met a new kernel: run it again
                    rounds.append(times)
                    spent += _clock(self.device) - began
        return [sum(part) / len(rounds) for part in zip(*rounds, strict=True)]

    def _copies(self, size: int) -> tuple[Any, ...]:
        """The arguments of `batch`."""
        samples = list(itertools.islice(itertools.cycle(self.group), size))
        if not self.stacked:
            return samples, None
        masks = [member.mask for member in samples if member.mask is not None]
        return torch.stack([member.image for member in samples]), torch.stack(masks) if masks else None

    def _make_states(self, copies: tuple[Any, ...], seed: int) -> list[SampleState]:
        xs, ys = copies
        states = states_from_batch(xs, ys, seed, 0) if self.stacked else states_from_samples(xs, seed, 0)
        if self.pipeline.value_range is not None:
            set_value_range(states, *self.pipeline.value_range)
        if (fill := self.pipeline.mask_fill) is not None:
            for state in states:
                state.mask_fill, state.mask_fills = fill, (fill,)
        return states


def _fused_stages(pipeline: Compose, states: list[SampleState]) -> list[list[Transform]]:
    """Groups the top-level steps that share a resample or a pass over the values, by running them."""
    stages: list[list[Transform]] = []
    for step in as_steps(pipeline.transforms):
        before = [state.batch for state in states]
        queues = [(state._ops, len(state._ops)) for state in states]
        always_applied = step if step._probability() in (0, 1) else step.replace(p=1.0)
        always_applied._draw_and_apply(states, str(step.key))
        is_untouched = all(state.batch is batch for state, batch in zip(states, before, strict=True))
        shares_resample = stages and _is_geometric(stages[-1][-1]) and _is_geometric(step) and is_untouched
        if shares_resample or all(0 < length < len(ops) for ops, length in queues):
            stages[-1].append(step)
        else:
            stages.append([step])
        if not _is_geometric(step):
            run_pending(state for state in states if not state._ops)  # as when it is timed
    return stages


def _is_geometric(step: Transform) -> bool:
    inner = children(step)
    return isinstance(step, Geometric) if inner is None else all(map(_is_geometric, inner))


def _run_stage(steps: Sequence[Transform], states: list[SampleState]) -> None:
    for step in steps:
        step._draw_and_apply(states, str(step.key))
    run_pending(states)


def _peak_values(pipeline: Compose, group: Sequence[Sample]) -> int:
    run = pipeline.run(group[0], seed=0, partners=group[1:])
    ends = (*group, run.output)
    planes = max(
        (end.image.numel() + (0 if end.mask is None else end.mask.numel())) // math.prod(end.size)
        for end in ends
    )
    return planes * max(
        map(math.prod, [*(member.size for member in group), *(step.size for step in run.steps)])
    )


def _clock(device: torch.device) -> float:
    """The time, once the device has finished its queued work."""
    if device.type == "mps":
        torch.mps.synchronize()
    elif device.type != "cpu":
        torch.get_device_module(device).synchronize(device)
    return time.perf_counter()
