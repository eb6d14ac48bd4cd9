"""vizaug: `pipeline.run(sample, seed=seed)`, read from the trace of that run."""

import contextlib
import math
from collections.abc import Sequence

from vizaug.auditing.adapters.base import (
    PIPELINE_ERRORS,
    Adapter,
    RunFailure,
    RunRecord,
    StepRecord,
    describe_failure,
)
from vizaug.auditing.adapters.rng_state import RandomGenerators
from vizaug.auditing.adapters.tracebacks import user_code_location
from vizaug.auditing.arguments import describe_step
from vizaug.auditing.sample_stats import on_cpu
from vizaug.core.errors import InputError, StepError
from vizaug.core.sample import Sample
from vizaug.core.seeds import resolve_seed
from vizaug.pipeline.compose import Compose
from vizaug.pipeline.inputs import states_from_samples
from vizaug.pipeline.lambda_step import Lambda
from vizaug.pipeline.nesting import children, remove_steps, walk
from vizaug.pipeline.trace import Tracer
from vizaug.pipeline.transform import MixingTransform, Transform

_PARTNERS = 3  # the other samples that a mixing step may need; Mosaic takes the most


class VizaugAdapter(Adapter):
    library = "vizaug"

    def __init__(self, pipeline: Transform) -> None:
        compose = pipeline if isinstance(pipeline, Compose) else Compose([pipeline])
        # An audit must not fill the user's folder with probes.
        writers = [path for path, step in walk(compose) if step._has_side_effects]
        self.pipeline = remove_steps(compose, writers)
        self._by_path = dict(walk(self.pipeline))
        self.steps = tuple(path for path, step in self._by_path.items() if children(step) is None)
        self.mixes = any(isinstance(step, MixingTransform) for step in self._by_path.values())
        if functions := [step.function for step in self._by_path.values() if isinstance(step, Lambda)]:
            self.generators = RandomGenerators(functions)

    def step(self, name: str | None) -> Transform | None:
        return self._by_path.get(name or "")

    def describe(self) -> dict[str, str]:
        steps = {"": self.pipeline, **self._by_path}
        return {path: describe_step(step, with_children=False) for path, step in steps.items()}

    def probability(self, name: str) -> float:
        keys = name.split("/")
        paths = ["/".join(keys[: count + 1]) for count in range(len(keys))]
        chance = math.prod(Adapter.probability(self, path) for path in paths) * self.pipeline.p
        # A step within another may be one choice among its siblings.
        return chance / math.prod(len(children(self._by_path[path]) or ()) for path in paths[:-1])

    def single_step(self, name: str) -> Adapter:
        return VizaugAdapter(Compose([self._by_path[name]], value_range=self.pipeline.value_range))

    def uses_rng(self, sample: Sample) -> bool:
        drawn = [value for entry in self.pipeline.run(sample, seed=0).steps for value in entry.drawn.values()]
        # A step that only filters objects reports an empty tuple.
        return any(not isinstance(value, tuple) or value for value in drawn)

    def run(self, sample: Sample, seed: int | None, partners: Sequence[Sample] = ()) -> RunRecord:
        return self._run_pipeline(self.pipeline, sample, resolve_seed(seed), partners)

    def probe(self, sample: Sample, seed: int, partners: Sequence[Sample] = ()) -> RunRecord:
        trace = self.trace(sample, seed, partners)
        if trace.failure is None or self.generators is not None or trace.failure.step not in self.steps:
            return trace
        # Drop the step that refused the probe, such as OneHot. That changes no other step's draws.
        remaining = remove_steps(self.pipeline, [str(trace.failure.step)])
        return self._run_pipeline(remaining, sample, seed, partners)

    def trace_each_step(self, sample: Sample, seed: int, partners: Sequence[Sample] = ()) -> RunRecord:
        """Like `trace`, but records every step in the first run, which saves a second one."""
        if self.generators is not None:
            return self.trace(sample, seed, partners)
        return self._run_stepwise(self.pipeline, sample, seed, self._fill_partners(sample, partners))

    def _fill_partners(self, sample: Sample, partners: Sequence[Sample]) -> list[Sample]:
        """Repeats the sample itself in place of missing partners."""
        return [*partners, *[sample] * (_PARTNERS - len(partners))] if self.mixes else []

    def _run_pipeline(
        self, pipeline: Compose, sample: Sample, seed: int, partners: Sequence[Sample]
    ) -> RunRecord:
        others = self._fill_partners(sample, partners)
        if self.generators is not None:  # a Lambda step may not be repeatable, so record its steps now
            return self._run_stepwise(pipeline, sample, seed, others)
        try:
            run = pipeline.run(sample, seed=seed, partners=others)
        except PIPELINE_ERRORS:
            return self._run_stepwise(pipeline, sample, seed, others)
        ran = [entry for entry in run.steps if entry.applied]
        return RunRecord(
            sample,
            on_cpu(run.output),
            lambda: self._run_stepwise(pipeline, sample, seed, others).steps,
            warp=None if any(isinstance(entry.step, MixingTransform) for entry in ran) else run.warp,
            ran=frozenset(entry.key for entry in ran),
        )

    def _run_stepwise(
        self, pipeline: Compose, sample: Sample, seed: int, others: Sequence[Sample]
    ) -> RunRecord:
        """`Transform.run` with `keep_steps`, except that the steps before a failure are kept."""
        tracer, failure = Tracer(sample.size, keep_steps=True), None
        try:
            states = states_from_samples([sample, *others], seed, 0)
            states[0].tracer = tracer
            pipeline._run_as_root(states)
        except StepError as error:
            failure = RunFailure(error.key, error.reason + user_code_location(error.__context__))
        except PIPELINE_ERRORS as error:
            failure = RunFailure(_failed_step_path(error), describe_failure(error))
        return RunRecord.from_steps(sample, self._step_records(sample, tracer), failure)

    def _step_records(self, source: Sample, tracer: Tracer) -> tuple[StepRecord, ...]:
        steps: list[StepRecord] = []
        for entry in tracer.steps:
            if entry.applied and entry.output is not None and children(entry.step) is None:
                after = on_cpu(entry.output)
                before = steps[-1].after if steps else source
                mixes = isinstance(entry.step, MixingTransform)
                steps.append(StepRecord(entry.key, before, after, mixes=mixes))
        return tuple(steps)


def load_partners(adapter: Adapter, data: Sequence[Sample], index: int, sample: Sample) -> list[Sample]:
    """The samples that follow this one in the data, as far as they can be read and mixed with it."""
    if not (isinstance(adapter, VizaugAdapter) and adapter.mixes):
        return []
    following = []
    for step in range(1, min(_PARTNERS + 1, len(data))):
        with contextlib.suppress(InputError):  # the data set lists it among its problems
            following.append(data[(index + step) % len(data)])
    return [on_cpu(partner) for partner in following if partner._can_mix_with(sample)]


def _failed_step_path(error: BaseException) -> str | None:
    """The path of the innermost step that `error` passed through."""
    path, entry = None, error.__traceback__
    while entry is not None:
        if entry.tb_frame.f_code is Transform._draw_and_apply.__code__:
            path = entry.tb_frame.f_locals["key"]
        entry = entry.tb_next
    return path or None
