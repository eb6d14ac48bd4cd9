"""Repeats one of an audit's draws step by step, for display."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from torch import Tensor

from vizaug.auditing.adapters import make_adapter
from vizaug.auditing.adapters.for_vizaug import load_partners
from vizaug.auditing.draws import Draw, InputKind
from vizaug.auditing.probes import Probes, mark_as_partner
from vizaug.auditing.sample_stats import SampleStats, on_cpu
from vizaug.auditing.value_stats import for_display
from vizaug.core.sample import Sample


class DrawReplay(NamedTuple):
    source: Sample
    steps: tuple[tuple[str, Sample], ...]  # as far as the pipeline got
    output: Sample | None
    outline: Tensor | None  # (P, 2), around the part of the source that the output shows
    failure: str | None
    failed_step: str | None


def replay_draw(pipeline: Any, data: Sequence[Sample], index: int, seed: int) -> DrawReplay:
    adapter, sample = make_adapter(pipeline), on_cpu(data[index])
    partners = load_partners(adapter, data, index, sample)
    trace = adapter.trace(sample, seed, partners)
    steps = tuple((step.name, for_display(step.after)) for step in trace.steps if step.name is not None)
    if trace.failure is not None:
        return DrawReplay(sample, steps, None, None, trace.failure.reason, trace.failure.step)
    outline = None
    if len(sample.size) == 2 and trace.warp is not None:
        outline = trace.warp.outline()
    elif len(sample.size) == 2:
        probes = Probes(SampleStats(sample))
        probed = adapter.probe(probes.traced, seed, [mark_as_partner(partner) for partner in partners])
        traced = Draw(InputKind.DATA, probes, seed, trace).repeat(InputKind.TRACED, probed)
        if traced.output_map is not None and traced.matches_data_draw:
            outline = traced.output_map.outline()
    return DrawReplay(sample, steps, for_display(trace.last), outline, None, None)
