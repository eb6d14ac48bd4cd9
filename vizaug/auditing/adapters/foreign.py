"""Runs someone else's pipeline as it is, and listens between its steps."""

import copy
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import torch

from vizaug.auditing.adapters.base import RAISED, Adapter, Failure, Step, Trace, described, raised
from vizaug.auditing.adapters.randomness import Generators
from vizaug.auditing.adapters.reading import Held, SizesDifferError, form, plain_mask, read
from vizaug.core.errors import InputError
from vizaug.core.sample import OBJECT_FIELDS, Sample


class Recording:
    """The data after each step of one run."""

    def __init__(self, source: Sample) -> None:
        self.source = source
        self.steps: list[Step] = []
        self.heard: list[str] = []
        self._form: object = None
        self._unusable: Failure | None = None

    def start(self, held: Held) -> None:
        self._form = form(held)

    def hear(self, name: str, holding: Callable[[], Held]) -> None:
        if name not in self.heard:  # of several patches from one sample, the first is followed
            self.heard.append(name)
            self._add(name, holding)

    def finish(self, holding: Callable[[], Held]) -> Trace:
        """The pipeline's own result stands in for what was heard last."""
        name = self.heard[-1] if self.heard else None
        last = self.steps.pop() if self.steps and self.steps[-1].name == name else None
        self._add(name, holding)
        if last is not None and self._unusable is None:
            self.steps[-1] = last._replace(after=self.steps[-1].after)
        skipped = frozenset(self.heard) - {step.name for step in self.steps}
        return replace(Trace.of(self.source, self.steps, self._unusable), skipped=skipped)

    def _add(self, name: str | None, holding: Callable[[], Held]) -> None:
        before = self.steps[-1].after if self.steps else self.source
        try:
            held = holding()
            after = read(held, self.source, before)
        except Exception as error:
            # A later step may mend it, as when the image and the mask are resized one after the other.
            reason = str(error) if isinstance(error, InputError) else described(error)
            differ = isinstance(error, SizesDifferError)
            self._unusable = self._unusable or Failure(name, f"Its result is unusable. {reason}", differ)
            return
        self.steps.append(Step(name, before, after, converts=form(held) != self._form))
        self._form, self._unusable = form(held), None


class ForeignAdapter(Adapter):
    """A subclass says how its library is called, and how to read what that gives."""

    def __init__(self, pipeline: Any) -> None:
        self._original = pipeline
        self._by_name: dict[str, object] = {}
        self._recording: Recording | None = None
        self.pipeline = self._tapped(pipeline)
        self.steps = tuple(self._by_name)
        self.generators = Generators(self._untapped())

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._original,)  # for loader workers that are spawned

    def step(self, name: str | None) -> object:
        return self._by_name.get(name or "")

    def run(self, sample: Sample, seed: int | None, partners: Sequence[Sample] = ()) -> Trace:
        self._recording = recording = Recording(self._given(sample))
        try:
            with torch.no_grad():
                result = self._call(recording)
        except RAISED as error:
            done = self.steps.index(recording.heard[-1]) + 1 if recording.heard else 0
            step = self.steps[min(done, len(self.steps) - 1)] if self.steps else None
            failure = Failure(step, raised(self._cause(error)))
            return Trace.of(recording.source, recording.steps, failure)
        finally:
            self._recording = None
        return recording.finish(lambda: self._held(result, recording.source, is_final=True))

    def _tapped(self, pipeline: Any) -> Any:
        """A copy of the pipeline that reports to `_hear` after each step."""
        return pipeline

    def _untapped(self) -> object:
        """All that the copy holds, less the taps, which lead back here."""
        return self.pipeline

    def _given(self, sample: Sample) -> Sample:
        """The part of a sample that the pipeline gets, in the values that it gets."""
        boxes = None if self.refuses("boxes") or len(sample.size) != 2 else sample.boxes
        keypoints = None if self.refuses("keypoints") or len(sample.size) != 2 else sample.keypoints
        labels = None if boxes is None else sample.box_labels
        kept = {"boxes": boxes, "box_labels": labels, "keypoints": keypoints}
        if boxes is not None or keypoints is not None:
            kept |= {"crowd": sample.crowd, "difficult": sample.difficult}
        return sample._with(**dict.fromkeys(OBJECT_FIELDS) | kept, label=None)

    def _call(self, recording: Recording) -> Any:
        raise NotImplementedError

    def _held(self, data: Any, source: Sample, *, is_final: bool) -> Held:
        raise NotImplementedError

    def _cause(self, error: BaseException) -> BaseException:
        return error

    def _hear(self, name: str, data: Any) -> None:
        if (recording := self._recording) is not None:
            recording.hear(name, lambda: self._held(data, recording.source, is_final=False))

    def _named(self, steps: Iterable[Any], prefix: str = "") -> list[tuple[str, Any]]:
        counts: Counter[str] = Counter()
        named = []
        for step in steps:
            kind = str(getattr(step, "__name__", type(step).__name__)).strip("<>")
            counts[kind] += 1
            named.append((f"{prefix}{kind}-{counts[kind]}", step))
        return named


class ListAdapter(ForeignAdapter):
    """For libraries whose Compose keeps a list of `transforms`: a step that only listens follows each."""

    def _tapped(self, pipeline: Any) -> Any:
        pipeline = private_copy(pipeline)
        self._whole = pipeline if self._is_sequence(pipeline) else self._sequence_of(pipeline)
        return self._with_taps(self._whole, "")

    def _untapped(self) -> object:
        return self._whole

    def alone(self, name: str) -> Adapter:
        return type(self)(self._sequence_of(self._by_name[name]))

    def _with_taps(self, sequence: Any, prefix: str) -> Any:
        steps = []
        for name, step in self._named(sequence.transforms, prefix):
            if self._is_sequence(step):
                steps.append(self._with_taps(step, f"{name}/"))
            else:
                self._by_name[name] = step
                steps += [step, self._tap(name)]
        tapped = copy.copy(sequence)
        vars(tapped)["transforms"] = steps
        return tapped

    def _is_sequence(self, step: Any) -> bool:
        """Whether it runs all of its `transforms`, in order."""
        raise NotImplementedError

    def _sequence_of(self, step: Any) -> Any:
        raise NotImplementedError

    def _tap(self, name: str) -> Callable[..., Any]:
        raise NotImplementedError


class FunctionAdapter(ForeignAdapter):
    library = "function"

    def refuses(self, objects: str) -> str:
        return f"A function of an image and a mask takes no {objects}."

    def _call(self, recording: Recording) -> Any:
        given = recording.source.image.clone(), plain_mask(recording.source)
        recording.start(Held(*given))
        return self.pipeline(*given)

    def _held(self, data: Any, source: Sample, *, is_final: bool) -> Held:
        if not isinstance(data, tuple | list) or len(data) != 2:
            raise InputError(f"It must be (image, mask), but is a {type(data).__name__}.")
        return Held(*data)


def private_copy(pipeline: Any) -> Any:
    """Steps remember their last parameters, which the user may still need."""
    try:
        return copy.deepcopy(pipeline)
    except Exception:  # it holds a lock or an open file
        return copy.copy(pipeline)
