"""Whether the workers and epochs of a real DataLoader repeat each other."""

import hashlib
import multiprocessing
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from vizaug.auditing.adapters.base import Adapter, RunRecord, StepRecord, describe_error
from vizaug.auditing.checks.base import Check, WorstCase, for_display
from vizaug.auditing.draws import Draw, InputKind
from vizaug.auditing.findings import Evidence, Finding
from vizaug.auditing.sample_stats import SampleStats, as_array, subsample_slices
from vizaug.core.sample import Sample

_WORKERS = _EPOCHS = 2
_FEWEST, _MOST = 4, 64  # results of each worker in an epoch
_COINCIDENCE = 1e-5
_PATIENCE = 120  # seconds for one result


class OutputHashes(NamedTuple):
    output: bytes
    steps: dict[str | None, bytes]
    generators: bytes  # the stored ones' state afterwards


class _RepeatedSampleDataset(Dataset[OutputHashes]):
    """One sample, again and again, as a training job's data set would augment it."""

    def __init__(self, adapter: Adapter, sample: Sample, length: int) -> None:
        self._adapter, self._sample, self._length = adapter, sample, length

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: int) -> OutputHashes:
        generators = self._adapter.generators
        trace = self._adapter.run(self._sample, None)
        if generators is None:
            return OutputHashes(_digest(trace.last), {}, b"")
        return OutputHashes(_digest(trace.last), _digests(trace), generators.digest())


class RepeatedDrawsCheck(Check):
    name = "repeated-draws"
    input_kinds = (InputKind.DATA,)

    def __init__(self, adapter: Adapter) -> None:
        super().__init__(adapter)
        self._first: tuple[SampleStats, WorstCase] | None = None
        self._found: list[Finding] = []
        self._is_clear = False

    def observe(self, draw: Draw) -> None:
        if self._first is None and not draw.trace.failure:
            self._first = draw.stats, WorstCase.from_draw(0, draw, StepRecord(None, draw.source, draw.last))

    def findings(self) -> Iterator[Finding]:
        return iter(self._found)

    def run_loader(self) -> None:
        if self._first is None:
            return
        stats, case = self._first
        if (length := self._length(stats.sample, case.seed)) is None:
            self.unmeasured_reason = (
                "The pipeline gave one and the same result for every seed, so nothing can repeat."
            )
            return
        try:
            streams = self._streams(stats.sample, length, case.seed)
        except Exception as error:
            self.unmeasured_reason = f"Loader workers could not run here. {describe_error(error)}"
            return
        total = sum(map(len, streams))
        distinct = len({result.output for stream in streams for result in stream})
        for name in (*self.adapter.steps, None):
            outputs = [
                [each.steps.get(name) if name else each.output for each in stream] for stream in streams
            ]
            if (who := _who_repeats(outputs)) is not None:
                ends_alike = _who_repeats([[result.output for result in stream] for stream in streams])
                size = f"only {distinct} distinct results of {total}" if ends_alike else "the same draws here"
                if ends_alike and 2 * distinct <= length:  # a flip alone has two results in any case
                    size = f"the same {length} results in the same order"
                message = f"{who} repeat each other: {_WORKERS} workers over {_EPOCHS} epochs gave {size}."
                self._report(case, name, message)
                return
        # Other steps' draws can hide that those from a stored generator repeat.
        who = _who_repeats([[result.generators for result in stream] for stream in streams])
        if who is not None and (step := self._led_by_stored(stats.sample, case.seed)) is not None:
            message = (
                f"{who} repeat part of their draws: a stored generator went through the same {length} states "
                f"in each, over {_WORKERS} workers and {_EPOCHS} epochs."
            )
            self._report(case, step.name, message)
        elif who is not None:
            self.unmeasured_reason = "A stored generator repeats, but no step was seen to depend on it."
        elif any(_agreement([[result.output for result in stream] for stream in streams])):
            self.unmeasured_reason = "The results vary so little that they may have repeated by chance."
        else:
            self._is_clear = True

    def not_checked_reason(self) -> str | None:
        return None if self._is_clear else self.unmeasured_reason

    def _report(self, case: WorstCase, name: str | None, message: str) -> None:
        case = case._replace(step=case.step._replace(name=name))
        evidence = [Evidence("The source that every worker was given", for_display(case.step.before))]
        self._found.append(self.finding("warning", case, message, evidence))

    def _length(self, sample: Sample, seed: int) -> int | None:
        """How many results make it unlikely that two workers agree by luck. None if none differs."""
        counts: Counter[bytes] = Counter()
        for count in range(1, 41):
            counts[_digest(self.adapter.trace(sample, seed + count).last)] += 1
            if len(counts) == count == _FEWEST:
                return 2 * _FEWEST
            if len(counts) > 1 and count >= 16:
                break
        luck = sum((each / counts.total()) ** 2 for each in counts.values())
        lengths = (each for each in range(2 * _FEWEST, _MOST) if luck**each < _COINCIDENCE)
        return next(lengths, _MOST) if len(counts) > 1 else None

    def _streams(self, sample: Sample, length: int, seed: int) -> list[Sequence[OutputHashes]]:
        """Each worker's results in each epoch."""
        loader = DataLoader(
            _RepeatedSampleDataset(self.adapter, sample, _WORKERS * length),
            batch_size=None,
            collate_fn=_as_it_is,
            num_workers=_WORKERS,
            timeout=_PATIENCE,
            generator=torch.Generator().manual_seed(seed % 2**63),
            # Only a fork can take a closure along.
            multiprocessing_context=multiprocessing.get_context("fork" if sys.platform == "linux" else None),
        )
        epochs = []
        for _ in range(_EPOCHS):
            if self.adapter.generators is None:
                results = iter(loader)
            else:
                with self.adapter.generators.lock():
                    results = iter(loader)
            epochs.append(list(results))
        return [epoch[worker::_WORKERS] for epoch in epochs for worker in range(_WORKERS)]

    def _led_by_stored(self, sample: Sample, seed: int) -> StepRecord | None:
        """The first step whose result changes with the stored generators alone."""
        generators = self.adapter.generators
        assert generators is not None

        def run(seed: int, stored_seed: int) -> RunRecord:
            with generators.temporary_seed(seed, stored_seed):
                return self.adapter.run(sample, seed)

        for other in range(seed + 1, seed + 9):
            first, again, second = run(other, seed), run(other, seed), run(other, other)
            for step in first.steps:
                digest = _digest(step.after)
                if _digests(again).get(step.name) != digest:
                    break  # it has chance of its own, which no seed reaches
                if _digests(second).get(step.name) != digest:
                    return step
        return None


def _agreement(streams: Sequence[Sequence[object]]) -> tuple[bool, bool]:
    """Whether the workers give the same, and whether the epochs do."""
    first, other_worker, other_epoch, last = streams
    return first == other_worker and other_epoch == last, first == other_epoch and other_worker == last


def _who_repeats(streams: Sequence[Sequence[object]]) -> str | None:
    first = streams[0]
    # A stream that hardly varies agrees with another by luck.
    luck = sum((count / len(first)) ** 2 for count in Counter(first).values()) ** len(first)
    workers, epochs = _agreement(streams)
    if luck ** (3 if workers and epochs else 2) > _COINCIDENCE:
        return None
    return (
        "Workers and epochs" if workers and epochs else "Workers" if workers else "Epochs" if epochs else None
    )


def _as_it_is(result: Any) -> Any:
    return result


def _digests(trace: RunRecord) -> dict[str | None, bytes]:
    return {step.name: _digest(step.after) for step in trace.steps}


def _digest(sample: Sample) -> bytes:
    def some(tensor: Tensor) -> bytes:
        subset: tuple[Any, ...] = (..., *subsample_slices(sample.size))
        return as_array(tensor[subset]).tobytes()

    parts = [some(each) for each in (sample.image, sample.mask) if each is not None]
    return hashlib.blake2b(b"".join(parts), digest_size=8).digest()
