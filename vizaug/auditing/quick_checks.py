"""The checks that are cheap enough to run while a slider moves."""

from collections.abc import Sequence

import numpy as np

from vizaug.auditing.adapters.for_vizaug import VizaugAdapter
from vizaug.auditing.auditor import sort_findings
from vizaug.auditing.checks.base import Check
from vizaug.auditing.checks.clipping import ClippingCheck
from vizaug.auditing.checks.fill_as_class import FillAsClassCheck
from vizaug.auditing.checks.lost_objects import LostObjectsCheck
from vizaug.auditing.checks.no_effect import NoEffectCheck
from vizaug.auditing.checks.values import NonFiniteCheck, ValueRangeCheck
from vizaug.auditing.draws import Draw, InputKind
from vizaug.auditing.findings import Finding
from vizaug.auditing.probes import Probes, with_single_class
from vizaug.auditing.sample_stats import SampleStats
from vizaug.core.sample import Sample
from vizaug.pipeline.transform import Transform


def make_sample_stats(sample: Sample) -> SampleStats:
    return SampleStats(0, sample if sample.image.is_cpu else sample.to("cpu"))


def quick_findings(
    pipeline: Transform, sample: Sample | SampleStats, seed: int = 0, partners: Sequence[Sample] = ()
) -> tuple[Finding, ...]:
    """What this one draw shows: padding as a class, wrong ranges, clipping, NaN, empty boxes and p=0.

    Given the same `facts_of(sample)` again, it does not count the mask again. `partners` are what the
    pipeline's mixing steps take.
    """
    adapter = VizaugAdapter(pipeline)
    probes = Probes(sample if isinstance(sample, SampleStats) else make_sample_stats(sample))
    partners = [each.to("cpu") for each in partners]
    data_draw = Draw(InputKind.DATA, probes, seed, adapter.trace_each_step(probes.sample, seed, partners))
    if data_draw.trace.failure is not None:
        return ()  # whoever runs it shows that
    data_draw.inspect_steps = True
    draws = [data_draw]
    for class_id in probes.class_pair if probes.stats.classes else ():
        plain, *others = (with_single_class(each, class_id) for each in (probes.sample, *partners))
        draws.append(
            Draw(
                InputKind.SINGLE_CLASS, probes, seed, adapter.trace(plain, seed, others), class_id, data_draw
            )
        )
    clipping = ClippingCheck(adapter)
    checks: list[Check] = [
        check(adapter) for check in (FillAsClassCheck, ValueRangeCheck, NonFiniteCheck, NoEffectCheck)
    ]
    if probes.sample.mask is None:  # beside a mask, the boxes may go unused, and any crop would wear a badge
        checks.append(LostObjectsCheck(adapter))
    with np.errstate(all="ignore"):
        clipping.observe_steps(data_draw, None)
        for draw in draws:
            for check in checks:
                if draw.kind in check.input_kinds:
                    check.observe(draw)
    return sort_findings(
        [finding for check in (*checks, clipping) for finding in check.findings()], adapter.steps
    )
