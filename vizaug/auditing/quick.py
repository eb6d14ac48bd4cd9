"""The checks that are cheap enough to run while a slider moves."""

from collections.abc import Sequence

import numpy as np

from vizaug.auditing.adapters.own import OwnAdapter
from vizaug.auditing.auditor import ranked
from vizaug.auditing.checks.base import Check
from vizaug.auditing.checks.clipping import Clipping
from vizaug.auditing.checks.effect import NoEffect
from vizaug.auditing.checks.lost import LostObjects
from vizaug.auditing.checks.padding import FillAsClass
from vizaug.auditing.checks.values import NonFinite, ValueRange
from vizaug.auditing.draws import Draw, Kind
from vizaug.auditing.facts import Facts
from vizaug.auditing.findings import Finding
from vizaug.auditing.probes import Probes, one_class
from vizaug.core.sample import Sample
from vizaug.pipeline.transform import Transform


def facts_of(sample: Sample) -> Facts:
    return Facts(0, sample if sample.image.is_cpu else sample.to("cpu"))


def quick_findings(
    pipeline: Transform, sample: Sample | Facts, seed: int = 0, partners: Sequence[Sample] = ()
) -> tuple[Finding, ...]:
    """What this one draw shows: padding as a class, wrong ranges, clipping, NaN, empty boxes and p=0.

    Given the same `facts_of(sample)` again, it does not count the mask again. `partners` are what the
    pipeline's mixing steps take.
    """
    adapter = OwnAdapter(pipeline)
    probes = Probes(sample if isinstance(sample, Facts) else facts_of(sample))
    partners = [each.to("cpu") for each in partners]
    real = Draw(Kind.DATA, probes, seed, adapter.stepwise(probes.sample, seed, partners))
    if real.trace.failure is not None:
        return ()  # whoever runs it shows that
    real.is_close = True
    draws = [real]
    for class_id in probes.two_ids if probes.facts.classes else ():
        plain, *others = (one_class(each, class_id) for each in (probes.sample, *partners))
        draws.append(Draw(Kind.PLAIN, probes, seed, adapter.trace(plain, seed, others), class_id, real))
    clipping = Clipping(adapter)
    checks: list[Check] = [check(adapter) for check in (FillAsClass, ValueRange, NonFinite, NoEffect)]
    if probes.sample.mask is None:  # beside a mask, the boxes may go unused, and any crop would wear a badge
        checks.append(LostObjects(adapter))
    with np.errstate(all="ignore"):
        clipping.see_steps(real, None)
        for draw in draws:
            for check in checks:
                if draw.kind in check.watches:
                    check.see(draw)
    return ranked([finding for check in (*checks, clipping) for finding in check.findings()], adapter.steps)
