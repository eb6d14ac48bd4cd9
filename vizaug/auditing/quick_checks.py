"""The checks that are cheap enough to run while a slider moves."""

from collections.abc import Sequence

import numpy as np

from vizaug.auditing.adapters.for_vizaug import VizaugAdapter
from vizaug.auditing.checks.base import Check
from vizaug.auditing.checks.clipping import ClippingCheck
from vizaug.auditing.checks.fill_as_class import FillAsClassCheck
from vizaug.auditing.checks.lost_objects import LostObjectsCheck
from vizaug.auditing.checks.no_effect import NoEffectCheck
from vizaug.auditing.checks.values import NonFiniteCheck, ValueRangeCheck
from vizaug.auditing.draws import Draw, InputKind
from vizaug.auditing.findings import Finding, sort_findings
from vizaug.auditing.probes import Probes, with_single_class
from vizaug.auditing.sample_stats import SampleStats
from vizaug.core.sample import Sample
from vizaug.pipeline.transform import Transform


def quick_findings(
    pipeline: Transform, sample: Sample | SampleStats, seed: int = 0, partners: Sequence[Sample] = ()
) -> tuple[Finding, ...]:
    """What a single draw shows: padding as a class, wrong ranges, clipping, NaN, empty boxes and p=0.

    Pass the same `SampleStats(sample)` again to avoid recounting the mask. `partners` are the other
    samples for mixing steps.
    """
    adapter = VizaugAdapter(pipeline)
    probes = Probes(sample if isinstance(sample, SampleStats) else SampleStats(sample))
    partners = [partner.to("cpu") for partner in partners]
    data_draw = Draw(InputKind.DATA, probes, seed, adapter.trace_each_step(probes.sample, seed, partners))
    if data_draw.trace.failure is not None:
        return ()  # the caller's own run reports the failure
    data_draw.inspect_steps = True
    draws = [data_draw]
    for class_id in probes.class_pair if probes.stats.classes else ():
        single_class, *others = with_single_class([probes.sample, *partners], class_id)
        trace = adapter.trace(single_class, seed, others)
        draws.append(data_draw.repeat(InputKind.SINGLE_CLASS, trace, class_id))
    clipping = ClippingCheck(adapter)
    checks: list[Check] = [
        check(adapter) for check in (FillAsClassCheck, ValueRangeCheck, NonFiniteCheck, NoEffectCheck)
    ]
    if probes.sample.mask is None:  # with a mask the boxes may be unused, and every crop would be flagged
        checks.append(LostObjectsCheck(adapter))
    with np.errstate(all="ignore"):
        clipping.observe_steps(data_draw, None)
        for draw in draws:
            for check in checks:
                if draw.kind in check.input_kinds:
                    check.observe(draw)
    findings = [finding for check in (*checks, clipping) for finding in check.findings()]
    return sort_findings(findings, adapter.steps)
