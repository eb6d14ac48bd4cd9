"""One draw of any pipeline, as it really runs."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from torch import Tensor

from vizaug.auditing.adapters import adapt
from vizaug.auditing.adapters.own import partners_of
from vizaug.auditing.checks.base import shown
from vizaug.auditing.draws import Draw, Kind
from vizaug.auditing.facts import Facts
from vizaug.auditing.probes import Probes, untraced
from vizaug.core.sample import Sample


class View(NamedTuple):
    source: Sample
    steps: tuple[tuple[str, Sample], ...]  # as far as the pipeline got
    output: Sample | None
    outline: Tensor | None  # (P, 2), around the part of the source that the output shows
    failure: str | None
    failed_step: str | None


def view(pipeline: Any, data: Sequence[Sample], index: int, seed: int) -> View:
    """The draw that an audit made with this sample and seed."""
    adapter, sample = adapt(pipeline), data[index]
    sample = sample if sample.image.is_cpu else sample.to("cpu")
    partners = partners_of(adapter, data, index, sample)
    trace = adapter.trace(sample, seed, partners)
    steps = tuple((step.name, shown(step.after)) for step in trace.steps if step.name is not None)
    if trace.failure is not None:
        return View(sample, steps, None, None, trace.failure.reason, trace.failure.step)
    outline = None
    if len(sample.size) == 2 and trace.warp is not None:
        outline = trace.warp.outline()
    elif len(sample.size) == 2:
        probes = Probes(Facts(0, sample))
        probed = adapter.probe(probes.traced, seed, [untraced(each) for each in partners])
        traced = Draw(Kind.TRACED, probes, seed, probed, real=Draw(Kind.DATA, probes, seed, trace))
        if traced.located is not None and traced.is_faithful:
            outline = traced.located.outline()
    return View(sample, steps, shown(trace.last), outline, None, None)
