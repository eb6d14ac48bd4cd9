"""The base of the adapters for other libraries: a copy of the pipeline runs with a hook after each step."""

import copy
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import torch

from vizaug.auditing.adapters.base import (
    PIPELINE_ERRORS,
    Adapter,
    RunFailure,
    RunRecord,
    StepRecord,
    describe_error,
    describe_failure,
)
from vizaug.auditing.adapters.rng_state import RandomGenerators
from vizaug.auditing.adapters.to_sample import PipelineData, SizeMismatchError, to_sample, types_and_shapes
from vizaug.auditing.arguments import describe_step
from vizaug.auditing.sample_stats import on_cpu
from vizaug.core.errors import InputError
from vizaug.core.sample import OBJECT_FIELDS, Sample


class StepRecorder:
    """Collects the data after each step of one run."""

    def __init__(self, source: Sample) -> None:
        self.source = source
        self.steps: list[StepRecord] = []
        self.finished_steps: list[str] = []
        self._layout: object = None
        self._failure: RunFailure | None = None

    def start(self, data: PipelineData | Sample) -> None:
        self._layout = types_and_shapes(data)

    def record(self, name: str, get_data: Callable[[], PipelineData | Sample]) -> None:
        if name not in self.finished_steps:  # of several patches from one sample, the first is followed
            self.finished_steps.append(name)
            self._add(name, get_data)

    def finish(self, get_data: Callable[[], PipelineData | Sample]) -> RunRecord:
        """Replaces the last step's output with the pipeline's, which may have been post-processed."""
        name = self.finished_steps[-1] if self.finished_steps else None
        last = self.steps.pop() if self.steps and self.steps[-1].name == name else None
        self._add(name, get_data)
        if last is not None and self._failure is None:
            self.steps[-1] = last._replace(after=self.steps[-1].after)
        skipped = frozenset(self.finished_steps) - {step.name for step in self.steps}
        return replace(RunRecord.from_steps(self.source, self.steps, self._failure), skipped=skipped)

    def _add(self, name: str | None, get_data: Callable[[], PipelineData | Sample]) -> None:
        before = self.steps[-1].after if self.steps else self.source
        try:
            data = get_data()
            after = on_cpu(data) if isinstance(data, Sample) else to_sample(data, self.source, before)
        except Exception as error:
            # A later step may fix this, as when the image and the mask are resized one after the other.
            reason = str(error) if isinstance(error, InputError) else describe_error(error)
            is_size_mismatch = isinstance(error, SizeMismatchError)
            failure = RunFailure(name, f"Its result is unusable. {reason}", is_size_mismatch)
            self._failure = self._failure or failure
            return
        self.steps.append(StepRecord(name, before, after, converts=types_and_shapes(data) != self._layout))
        self._layout, self._failure = types_and_shapes(data), None


class ThirdPartyAdapter(Adapter):
    """Subclasses implement `_call`, to call their library, and `_unpack`, to read its output."""

    def __init__(self, pipeline: Any) -> None:
        self._original = pipeline
        self._by_name: dict[str, object] = {}
        self._sequences: dict[str, object] = {}  # each Compose within the pipeline, by name
        self._recorder: StepRecorder | None = None
        self.pipeline = self._add_hooks(pipeline)
        self.steps = tuple(self._by_name)
        self.generators = RandomGenerators(self._compose)  # without hooks, which would lead to the adapter

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._original,)  # for loader workers that are spawned

    def step(self, name: str | None) -> object:
        return self._by_name.get(name or "")

    def describe(self) -> dict[str, str]:
        described = {"": describe_step(self._compose, with_children=not self.steps)}
        for name, step in self._by_name.items():
            for path, sequence in self._sequences.items():
                if name.startswith(f"{path}/"):
                    described.setdefault(path, describe_step(sequence, with_children=False))
            described[name] = describe_step(step)
        return described

    def run(self, sample: Sample, seed: int | None, partners: Sequence[Sample] = ()) -> RunRecord:
        self._recorder = recorder = StepRecorder(self._prepare_input(sample))
        try:
            with torch.no_grad():
                result = self._call(recorder)
        except PIPELINE_ERRORS as error:
            next_index = self.steps.index(recorder.finished_steps[-1]) + 1 if recorder.finished_steps else 0
            step = self.steps[min(next_index, len(self.steps) - 1)] if self.steps else None
            failure = RunFailure(step, describe_failure(self._root_cause(error)))
            return RunRecord.from_steps(recorder.source, recorder.steps, failure)
        finally:
            self._recorder = None
        return recorder.finish(lambda: self._unpack(result, recorder.source, is_final=True))

    def _add_hooks(self, pipeline: Any) -> Any:
        """A copy of the pipeline that reports to `_record_step`. Sets `_compose` to one that does not."""
        self._compose = pipeline
        return pipeline

    def _prepare_input(self, sample: Sample) -> Sample:
        """The sample, reduced to the fields that the pipeline can take."""
        is_2d = len(sample.size) == 2
        boxes = sample.boxes if is_2d and not self.unsupported_reason("boxes") else None
        keypoints = sample.keypoints if is_2d and not self.unsupported_reason("keypoints") else None
        labels = None if boxes is None else sample.box_labels
        kept = {"boxes": boxes, "box_labels": labels, "keypoints": keypoints}
        if boxes is not None or keypoints is not None:
            kept |= {"crowd": sample.crowd, "difficult": sample.difficult}
        if boxes is not None and not self.unsupported_reason("oriented boxes"):
            kept["oriented_boxes"] = sample.oriented_boxes
        extras = {name: sample.extras[name] for name in self._extra_keys(sample)}
        return sample._replace_unchecked(**dict.fromkeys(OBJECT_FIELDS) | kept, label=None, extras=extras)

    def _extra_keys(self, sample: Sample) -> dict[str, Any]:
        """The extras that the pipeline can take, each with the key that it goes under."""
        return {}

    def _call(self, recorder: StepRecorder) -> Any:
        raise NotImplementedError

    def _unpack(self, data: Any, source: Sample, *, is_final: bool) -> PipelineData | Sample:
        raise NotImplementedError

    def _root_cause(self, error: BaseException) -> BaseException:
        return error

    def _record_step(self, name: str, data: Any) -> None:
        if (recorder := self._recorder) is not None:
            recorder.record(name, lambda: self._unpack(data, recorder.source, is_final=False))

    def _name_steps(self, steps: Iterable[Any], prefix: str = "") -> list[tuple[str, Any]]:
        counts: Counter[str] = Counter()
        named = []
        for step in steps:
            kind = str(getattr(step, "__name__", type(step).__name__)).strip("<>")
            counts[kind] += 1
            named.append((f"{prefix}{kind}-{counts[kind]}", step))
        return named


class ComposeAdapter(ThirdPartyAdapter):
    """For libraries whose Compose has a list of `transforms`, into which the hooks are inserted."""

    def _add_hooks(self, pipeline: Any) -> Any:
        pipeline = copy_pipeline(pipeline)
        self._compose = pipeline if self._is_compose(pipeline) else self._wrap_in_compose(pipeline)
        return self._with_hooks(self._compose, "")

    def single_step(self, name: str) -> Adapter:
        return type(self)(self._wrap_in_compose(self._by_name[name]))

    def _with_hooks(self, sequence: Any, prefix: str) -> Any:
        steps = []
        for name, step in self._name_steps(sequence.transforms, prefix):
            if self._is_compose(step):
                self._sequences[name] = step
                steps.append(self._with_hooks(step, f"{name}/"))
            else:
                self._by_name[name] = step
                steps += [step, self._make_hook(name)]
        hooked = copy.copy(sequence)
        vars(hooked)["transforms"] = steps
        return hooked

    def _is_compose(self, step: Any) -> bool:
        """Whether it runs all of its `transforms`, in order."""
        raise NotImplementedError

    def _wrap_in_compose(self, step: Any) -> Any:
        raise NotImplementedError

    def _make_hook(self, name: str) -> Callable[..., Any]:
        raise NotImplementedError


def copy_pipeline(pipeline: Any) -> Any:
    """Copied because steps store their last parameters, which the user may still need."""
    try:
        return copy.deepcopy(pipeline)
    except Exception:  # it holds a lock or an open file
        return copy.copy(pipeline)
