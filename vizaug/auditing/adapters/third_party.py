"""Runs someone else's pipeline as it is, and listens between its steps."""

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
from vizaug.auditing.adapters.to_sample import (
    PipelineData,
    SizeMismatchError,
    mask_or_zeros,
    to_sample,
    types_and_shapes,
)
from vizaug.core.errors import InputError
from vizaug.core.sample import OBJECT_FIELDS, Sample


class StepRecorder:
    """The data after each step of one run."""

    def __init__(self, source: Sample) -> None:
        self.source = source
        self.steps: list[StepRecord] = []
        self.heard: list[str] = []
        self._form: object = None
        self._unusable: RunFailure | None = None

    def start(self, held: PipelineData) -> None:
        self._form = types_and_shapes(held)

    def hear(self, name: str, holding: Callable[[], PipelineData]) -> None:
        if name not in self.heard:  # of several patches from one sample, the first is followed
            self.heard.append(name)
            self._add(name, holding)

    def finish(self, holding: Callable[[], PipelineData]) -> RunRecord:
        """The pipeline's own result stands in for what was heard last."""
        name = self.heard[-1] if self.heard else None
        last = self.steps.pop() if self.steps and self.steps[-1].name == name else None
        self._add(name, holding)
        if last is not None and self._unusable is None:
            self.steps[-1] = last._replace(after=self.steps[-1].after)
        skipped = frozenset(self.heard) - {step.name for step in self.steps}
        return replace(RunRecord.from_steps(self.source, self.steps, self._unusable), skipped=skipped)

    def _add(self, name: str | None, holding: Callable[[], PipelineData]) -> None:
        before = self.steps[-1].after if self.steps else self.source
        try:
            held = holding()
            after = to_sample(held, self.source, before)
        except Exception as error:
            # A later step may mend it, as when the image and the mask are resized one after the other.
            reason = str(error) if isinstance(error, InputError) else describe_error(error)
            differ = isinstance(error, SizeMismatchError)
            self._unusable = self._unusable or RunFailure(name, f"Its result is unusable. {reason}", differ)
            return
        self.steps.append(StepRecord(name, before, after, converts=types_and_shapes(held) != self._form))
        self._form, self._unusable = types_and_shapes(held), None


class ThirdPartyAdapter(Adapter):
    """A subclass says how its library is called, and how to read what that gives."""

    def __init__(self, pipeline: Any) -> None:
        self._original = pipeline
        self._by_name: dict[str, object] = {}
        self._recording: StepRecorder | None = None
        self.pipeline = self._add_hooks(pipeline)
        self.steps = tuple(self._by_name)
        self.generators = RandomGenerators(self._without_hooks())

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._original,)  # for loader workers that are spawned

    def step(self, name: str | None) -> object:
        return self._by_name.get(name or "")

    def run(self, sample: Sample, seed: int | None, partners: Sequence[Sample] = ()) -> RunRecord:
        self._recording = recording = StepRecorder(self._prepare_input(sample))
        try:
            with torch.no_grad():
                result = self._call(recording)
        except PIPELINE_ERRORS as error:
            done = self.steps.index(recording.heard[-1]) + 1 if recording.heard else 0
            step = self.steps[min(done, len(self.steps) - 1)] if self.steps else None
            failure = RunFailure(step, describe_failure(self._root_cause(error)))
            return RunRecord.from_steps(recording.source, recording.steps, failure)
        finally:
            self._recording = None
        return recording.finish(lambda: self._unpack(result, recording.source, is_final=True))

    def _add_hooks(self, pipeline: Any) -> Any:
        """A copy of the pipeline that reports to `_record_step` after each step."""
        return pipeline

    def _without_hooks(self) -> object:
        """All that the copy holds, less the taps, which lead back here."""
        return self.pipeline

    def _prepare_input(self, sample: Sample) -> Sample:
        """The part of a sample that the pipeline gets, in the values that it gets."""
        boxes = None if self.unsupported_reason("boxes") or len(sample.size) != 2 else sample.boxes
        keypoints = (
            None if self.unsupported_reason("keypoints") or len(sample.size) != 2 else sample.keypoints
        )
        labels = None if boxes is None else sample.box_labels
        kept = {"boxes": boxes, "box_labels": labels, "keypoints": keypoints}
        if boxes is not None or keypoints is not None:
            kept |= {"crowd": sample.crowd, "difficult": sample.difficult}
        return sample._replace_unchecked(**dict.fromkeys(OBJECT_FIELDS) | kept, label=None)

    def _call(self, recording: StepRecorder) -> Any:
        raise NotImplementedError

    def _unpack(self, data: Any, source: Sample, *, is_final: bool) -> PipelineData:
        raise NotImplementedError

    def _root_cause(self, error: BaseException) -> BaseException:
        return error

    def _record_step(self, name: str, data: Any) -> None:
        if (recording := self._recording) is not None:
            recording.hear(name, lambda: self._unpack(data, recording.source, is_final=False))

    def _name_steps(self, steps: Iterable[Any], prefix: str = "") -> list[tuple[str, Any]]:
        counts: Counter[str] = Counter()
        named = []
        for step in steps:
            kind = str(getattr(step, "__name__", type(step).__name__)).strip("<>")
            counts[kind] += 1
            named.append((f"{prefix}{kind}-{counts[kind]}", step))
        return named


class ComposeAdapter(ThirdPartyAdapter):
    """For libraries whose Compose keeps a list of `transforms`: a step that only listens follows each."""

    def _add_hooks(self, pipeline: Any) -> Any:
        pipeline = copy_pipeline(pipeline)
        self._compose = pipeline if self._is_compose(pipeline) else self._wrap_in_compose(pipeline)
        return self._with_taps(self._compose, "")

    def _without_hooks(self) -> object:
        return self._compose

    def single_step(self, name: str) -> Adapter:
        return type(self)(self._wrap_in_compose(self._by_name[name]))

    def _with_taps(self, sequence: Any, prefix: str) -> Any:
        steps = []
        for name, step in self._name_steps(sequence.transforms, prefix):
            if self._is_compose(step):
                steps.append(self._with_taps(step, f"{name}/"))
            else:
                self._by_name[name] = step
                steps += [step, self._make_hook(name)]
        tapped = copy.copy(sequence)
        vars(tapped)["transforms"] = steps
        return tapped

    def _is_compose(self, step: Any) -> bool:
        """Whether it runs all of its `transforms`, in order."""
        raise NotImplementedError

    def _wrap_in_compose(self, step: Any) -> Any:
        raise NotImplementedError

    def _make_hook(self, name: str) -> Callable[..., Any]:
        raise NotImplementedError


class FunctionAdapter(ThirdPartyAdapter):
    library = "function"

    def unsupported_reason(self, objects: str) -> str:
        return f"A function of an image and a mask takes no {objects}."

    def _call(self, recording: StepRecorder) -> Any:
        given = recording.source.image.clone(), mask_or_zeros(recording.source)
        recording.start(PipelineData(*given))
        return self.pipeline(*given)

    def _unpack(self, data: Any, source: Sample, *, is_final: bool) -> PipelineData:
        if not isinstance(data, tuple | list) or len(data) != 2:
            raise InputError(f"It must be (image, mask), but is a {type(data).__name__}.")
        return PipelineData(*data)


def copy_pipeline(pipeline: Any) -> Any:
    """Steps remember their last parameters, which the user may still need."""
    try:
        return copy.deepcopy(pipeline)
    except Exception:  # it holds a lock or an open file
        return copy.copy(pipeline)
