"""The checks that are cheap enough to run while a slider moves."""

import numpy as np

from vizaug.auditing.adapters.own import OwnAdapter
from vizaug.auditing.auditor import ranked
from vizaug.auditing.checks.base import Check
from vizaug.auditing.checks.effect import NoEffect
from vizaug.auditing.checks.labels import FillAsClass
from vizaug.auditing.checks.lost import LostObjects
from vizaug.auditing.checks.values import Clipping, NonFinite, ValueRange
from vizaug.auditing.draws import Draw, Kind
from vizaug.auditing.facts import Facts
from vizaug.auditing.findings import Finding
from vizaug.auditing.probes import Probes
from vizaug.core.sample import Sample
from vizaug.pipeline.transform import Transform


def facts_of(sample: Sample) -> Facts:
    return Facts(0, sample if sample.image.is_cpu else sample.to("cpu"))


def quick_findings(pipeline: Transform, sample: Sample | Facts, seed: int = 0) -> tuple[Finding, ...]:
    """What this one draw shows: padding as a class, wrong ranges, clipping, NaN, empty boxes and p=0.

    Given the same `facts_of(sample)` again, it does not count the mask again.
    """
    adapter = OwnAdapter(pipeline)
    probes = Probes(sample if isinstance(sample, Facts) else facts_of(sample))
    # One run serves all: the real image shows its values, and a mask of one class shows the padding.
    class_id = probes.two_ids[1] if probes.facts.classes else None
    trace = adapter.stepwise(probes.sample if class_id is None else probes.plain(class_id), seed)
    if trace.failure is not None:
        return ()  # whoever runs it shows that
    draws = [Draw(Kind.DATA, probes, seed, trace)]
    draws[0].is_close = True
    if class_id is not None:
        draws.append(Draw(Kind.PLAIN, probes, seed, trace, class_id))
    checks: list[Check] = [
        check(adapter) for check in (FillAsClass, ValueRange, Clipping, NonFinite, NoEffect)
    ]
    if probes.sample.mask is None:  # beside a mask, the boxes may go unused, and any crop would wear a badge
        checks.append(LostObjects(adapter))
    with np.errstate(all="ignore"):
        for draw in draws:
            for check in checks:
                if draw.kind in check.watches:
                    check.see(draw)
    return ranked([finding for check in checks for finding in check.findings()], adapter.steps)
