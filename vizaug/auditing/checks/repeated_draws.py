"""Finds DataLoader workers or epochs that repeat each other's draws, by running a real DataLoader.

It compares sequences of outputs, and of stored generators' states. The user's `worker_init_fn` is not used.
"""

import hashlib
import multiprocessing
import sys
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from contextlib import nullcontext
from typing import Any, NamedTuple

import torch
from torch.utils.data import DataLoader, Dataset

from vizaug.auditing.adapters.base import Adapter, RunRecord, StepRecord, describe_error
from vizaug.auditing.adapters.rng_state import GLOBAL_RNG_LOCK
from vizaug.auditing.checks.base import Check, WorstCase
from vizaug.auditing.draws import Draw, InputKind
from vizaug.auditing.findings import Evidence, Finding
from vizaug.auditing.sample_stats import SampleStats, as_array, subsample_slices
from vizaug.auditing.value_stats import for_display
from vizaug.core.sample import Sample

_WORKERS = _EPOCHS = 2
_MIN_RESULTS, _MAX_RESULTS = 4, 64  # results of each worker in an epoch
_FALSE_ALARM_RATE = 1e-5  # the accepted chance that independent sequences are equal
_TIMEOUT = 120  # seconds for one result
_WHO = {(True, True): "Workers and epochs", (True, False): "Workers", (False, True): "Epochs"}
_CONSTANT = "The pipeline gave one and the same result for every seed, so nothing can repeat."


class OutputHashes(NamedTuple):
    output: bytes
    steps: dict[str | None, bytes]
    generators: bytes  # the state of the pipeline's stored generators afterwards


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
        return OutputHashes(_digest(trace.last), _step_digests(trace), generators.digest())


class RepeatedDrawsCheck(Check):
    name = "repeated-draws"
    input_kinds = (InputKind.DATA,)

    def __init__(self, adapter: Adapter) -> None:
        super().__init__(adapter)
        self._first: tuple[SampleStats, WorstCase] | None = None
        self._findings: list[Finding] = []
        self._is_clear = False

    def observe(self, draw: Draw) -> None:
        if self._first is None and not draw.trace.failure:
            self._first = draw.stats, WorstCase.of_whole_run(draw)

    def findings(self) -> list[Finding]:
        return self._findings

    def run_loader(self) -> Iterator[None]:
        """Yields after each run of the pipeline, so that the caller can stop."""
        if self._first is None:
            return
        stats, case = self._first
        if (length := (yield from self._length(stats.sample, case.seed))) is None:
            self.unmeasured_reason = _CONSTANT
            return
        try:
            streams = yield from self._run_workers(stats.sample, length, case.seed)
        except Exception as error:
            self.unmeasured_reason = f"Loader workers could not run here. {describe_error(error)}"
            return
        results = [[result.output for result in stream] for stream in streams]
        total, distinct = sum(map(len, results)), len(set().union(*results))
        for name in (*self.adapter.steps, None):
            outputs = [[run.steps.get(name) if name else run.output for run in stream] for stream in streams]
            if (who := _who_repeats(outputs)) is not None:
                outputs_repeat = _who_repeats(results)
                summary = "the same draws here"
                if outputs_repeat:
                    summary = f"only {distinct} distinct results of {total}"
                if outputs_repeat and 2 * distinct <= length:  # a flip alone has two results in any case
                    summary = f"the same {length} results in the same order"
                message = f"{who} repeat each other: {_WORKERS} workers over {_EPOCHS} epochs gave {summary}."
                self._add_finding(case, name, message)
                return
        # Other steps' draws can hide that those from a stored generator repeat.
        who = _who_repeats([[result.generators for result in stream] for stream in streams])
        step = None if who is None else self._step_using_stored_generator(stats.sample, case.seed)
        if step is not None:
            message = (
                f"{who} repeat part of their draws: a stored generator went through the same {length} states "
                f"in each, over {_WORKERS} workers and {_EPOCHS} epochs."
            )
            self._add_finding(case, step.name, message)
        elif who is not None:
            self.unmeasured_reason = "A stored generator repeats, but no step was seen to depend on it."
        elif any(_agreement(results)):
            self.unmeasured_reason = "The results vary so little that they may have repeated by chance."
        else:
            self._is_clear = True

    def not_checked_reason(self) -> str | None:
        return None if self._is_clear else self.unmeasured_reason

    def _add_finding(self, case: WorstCase, name: str | None, message: str) -> None:
        case = case._replace(step=case.step._replace(name=name))
        evidence = [Evidence("The source that every worker was given", for_display(case.step.before))]
        self._findings.append(self.make_finding("warning", case, message, evidence=evidence))

    def _length(self, sample: Sample, seed: int) -> Generator[None, None, int | None]:
        """How many results make it unlikely that two workers agree by chance. None if all are equal."""
        counts: Counter[bytes] = Counter()
        for count in range(1, 41):
            counts[_digest(self.adapter.trace(sample, seed + count).last)] += 1
            yield
            if len(counts) == count == _MIN_RESULTS:
                return 2 * _MIN_RESULTS
            if len(counts) > 1 and count >= 16:
                break
        match_chance = sum((count / counts.total()) ** 2 for count in counts.values())
        lengths = (n for n in range(2 * _MIN_RESULTS, _MAX_RESULTS) if match_chance**n < _FALSE_ALARM_RATE)
        return next(lengths, _MAX_RESULTS) if len(counts) > 1 else None

    def _run_workers(
        self, sample: Sample, length: int, seed: int
    ) -> Generator[None, None, list[Sequence[OutputHashes]]]:
        """Each worker's results in each epoch."""
        loader = DataLoader(
            _RepeatedSampleDataset(self.adapter, sample, _WORKERS * length),
            batch_size=None,
            num_workers=_WORKERS,
            timeout=_TIMEOUT,
            generator=torch.Generator().manual_seed(seed % 2**63),
            # Closures cannot be pickled, so fork where that is safe.
            multiprocessing_context=multiprocessing.get_context("fork" if sys.platform == "linux" else None),
        )
        epochs: list[list[OutputHashes]] = [[] for _ in range(_EPOCHS)]
        for epoch in epochs:
            with nullcontext() if self.adapter.generators is None else GLOBAL_RNG_LOCK:
                results = iter(loader)
            for result in results:
                epoch.append(result)
                yield
        return [epoch[worker::_WORKERS] for epoch in epochs for worker in range(_WORKERS)]

    def _step_using_stored_generator(self, sample: Sample, seed: int) -> StepRecord | None:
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
                if _step_digests(again).get(step.name) != digest:
                    break  # it uses randomness that cannot be seeded
                if _step_digests(second).get(step.name) != digest:
                    return step
        return None


def _agreement(streams: Sequence[Sequence[object]]) -> tuple[bool, bool]:
    """(the workers' sequences are equal, the epochs' sequences are equal)"""
    first, other_worker, other_epoch, last = streams
    return first == other_worker and other_epoch == last, first == other_epoch and other_worker == last


def _who_repeats(streams: Sequence[Sequence[object]]) -> str | None:
    first = streams[0]
    # A stream that hardly varies agrees with another by luck.
    match_chance = sum((count / len(first)) ** 2 for count in Counter(first).values()) ** len(first)
    workers, epochs = _agreement(streams)
    if match_chance ** (3 if workers and epochs else 2) > _FALSE_ALARM_RATE:
        return None
    return _WHO.get((workers, epochs))


def _step_digests(trace: RunRecord) -> dict[str | None, bytes]:
    return {step.name: _digest(step.after) for step in trace.steps}


def _digest(sample: Sample) -> bytes:
    subset: tuple[Any, ...] = (..., *subsample_slices(sample.size))
    parts = [as_array(part[subset]).tobytes() for part in (sample.image, sample.mask) if part is not None]
    return hashlib.blake2b(b"".join(parts), digest_size=8).digest()
