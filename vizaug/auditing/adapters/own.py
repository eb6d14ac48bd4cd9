"""Our own pipelines, read from the trace that every run leaves."""

import contextlib
import math
from collections.abc import Sequence

from vizaug.auditing.adapters.base import RAISED, Adapter, Failure, Step, Trace, raised
from vizaug.auditing.adapters.randomness import Generators
from vizaug.auditing.adapters.tracebacks import users_line
from vizaug.core.errors import InputError, StepError
from vizaug.core.sample import Sample
from vizaug.core.seeds import resolve_seed
from vizaug.pipeline.calls import lanes_of_samples
from vizaug.pipeline.compose import Compose
from vizaug.pipeline.foreign import Foreign
from vizaug.pipeline.nesting import children, walk, without
from vizaug.pipeline.trace import Tracer
from vizaug.pipeline.transform import Mixing, Transform

PARTNERS = 3  # a mosaic's


class OwnAdapter(Adapter):
    library = "vizaug"

    def __init__(self, pipeline: Transform) -> None:
        whole = pipeline if isinstance(pipeline, Compose) else Compose([pipeline])
        # An audit must not fill the user's folder with probes.
        self.pipeline = without(whole, [path for path, step in walk(whole) if step._has_effects])
        self._by_path = dict(walk(self.pipeline))
        self.steps = tuple(path for path, step in self._by_path.items() if children(step) is None)
        self.mixes = any(isinstance(step, Mixing) for step in self._by_path.values())
        if functions := [step.function for step in self._by_path.values() if isinstance(step, Foreign)]:
            self.generators = Generators(functions)

    def step(self, name: str | None) -> Transform | None:
        return self._by_path.get(name or "")

    def chance(self, name: str) -> float:
        keys = name.split("/")
        paths = ["/".join(keys[: count + 1]) for count in range(len(keys))]
        gate = math.prod(Adapter.chance(self, path) for path in paths) * self.pipeline.p
        # A step within another may be one choice among its siblings.
        return gate / math.prod(len(children(self._by_path[path]) or ()) for path in paths[:-1])

    def alone(self, name: str) -> Adapter:
        return OwnAdapter(Compose([self._by_path[name]], value_range=self.pipeline.value_range))

    def draws(self, sample: Sample) -> bool:
        drawn = [value for entry in self.pipeline.run(sample, seed=0).steps for value in entry.drawn.values()]
        # A step that only sorts objects out reports an empty choice.
        return any(not isinstance(value, tuple) or value for value in drawn)

    def run(self, sample: Sample, seed: int | None, partners: Sequence[Sample] = ()) -> Trace:
        return self._run(self.pipeline, sample, resolve_seed(seed), partners)

    def probe(self, sample: Sample, seed: int, partners: Sequence[Sample] = ()) -> Trace:
        trace = self.trace(sample, seed, partners)
        if trace.failure is None or self.generators is not None or trace.failure.step not in self.steps:
            return trace
        # Such as a one-hot step that meets a mask of coordinates. The others draw the same without it.
        return self._run(without(self.pipeline, [str(trace.failure.step)]), sample, seed, partners)

    def stepwise(self, sample: Sample, seed: int, partners: Sequence[Sample] = ()) -> Trace:
        """`trace` in one run, for a caller that will look at every step."""
        if self.generators is not None:
            return self.trace(sample, seed, partners)
        return self._stepwise(self.pipeline, sample, seed, self._others(sample, partners))

    def _others(self, sample: Sample, partners: Sequence[Sample]) -> list[Sample]:
        """The sample itself stands in for partners that are lacking."""
        return [*partners, *[sample] * (PARTNERS - len(partners))] if self.mixes else []

    def _run(self, pipeline: Compose, sample: Sample, seed: int, partners: Sequence[Sample]) -> Trace:
        others = self._others(sample, partners)
        if self.generators is not None:  # a function may not do the same twice
            return self._stepwise(pipeline, sample, seed, others)
        try:
            run = pipeline.run(sample, seed=seed, partners=others)
        except RAISED:
            return self._stepwise(pipeline, sample, seed, others)
        ran = [entry for entry in run.steps if entry.applied]
        return Trace(
            sample,
            _on_cpu(run.output),
            lambda: self._stepwise(pipeline, sample, seed, others).steps,
            warp=None if any(isinstance(entry.step, Mixing) for entry in ran) else run.warp,
            ran=frozenset(entry.key for entry in ran),
        )

    def _stepwise(self, pipeline: Compose, sample: Sample, seed: int, others: Sequence[Sample]) -> Trace:
        """`Transform.run` with `keep_steps`, except that the steps before a failure are kept."""
        tracer, failure = Tracer(sample.size, keep_steps=True), None
        try:
            lanes = lanes_of_samples([sample, *others], seed, 0)
            lanes[0].tracer = tracer
            pipeline._start(lanes)
        except StepError as error:
            failure = Failure(error.key, error.reason + users_line(error.__context__))
        except RAISED as error:
            failure = Failure(_running(error), raised(error))
        return Trace.of(sample, self._steps(sample, tracer), failure)

    def _steps(self, source: Sample, tracer: Tracer) -> tuple[Step, ...]:
        steps: list[Step] = []
        for entry in tracer.steps:
            if entry.applied and entry.output is not None and children(entry.step) is None:
                after = _on_cpu(entry.output)
                before = steps[-1].after if steps else source
                steps.append(Step(entry.key, before, after, mixes=isinstance(entry.step, Mixing)))
        return tuple(steps)


def partners_of(adapter: Adapter, data: Sequence[Sample], index: int, sample: Sample) -> list[Sample]:
    """The samples that follow this one in the data, as far as they can be read and mixed with it."""
    if not (isinstance(adapter, OwnAdapter) and adapter.mixes):
        return []
    following = []
    for step in range(1, min(PARTNERS + 1, len(data))):
        with contextlib.suppress(InputError):  # the data set lists it among its problems
            following.append(data[(index + step) % len(data)])
    return [_on_cpu(each) for each in following if each._mixes_with(sample)]


def _on_cpu(sample: Sample) -> Sample:
    return sample if sample.image.is_cpu else sample.to("cpu")


def _running(error: BaseException) -> str | None:
    """The path of the innermost step that `error` passed through."""
    path, entry = None, error.__traceback__
    while entry is not None:
        if entry.tb_frame.f_code is Transform._run.__code__:
            path = entry.tb_frame.f_locals["key"]
        entry = entry.tb_next
    return path or None
