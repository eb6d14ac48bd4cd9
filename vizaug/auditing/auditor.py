"""Decides what to run, and shows each run to the checks."""

import math
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from vizaug.auditing.adapters import make_adapter
from vizaug.auditing.adapters.base import describe_error
from vizaug.auditing.adapters.for_vizaug import load_partners
from vizaug.auditing.checks.aliasing import MIN_DOWNSCALE, AliasingCheck
from vizaug.auditing.checks.base import Check
from vizaug.auditing.checks.boxes_keypoints import KeypointsCheck, LooseBoxesCheck
from vizaug.auditing.checks.clipping import ClippingCheck
from vizaug.auditing.checks.fill_as_class import FillAsClassCheck
from vizaug.auditing.checks.invented_labels import InventedLabelsCheck
from vizaug.auditing.checks.lost_objects import LostObjectsCheck
from vizaug.auditing.checks.misaligned_masks import MisalignedMaskCheck
from vizaug.auditing.checks.misaligned_objects import MisalignedObjectsCheck
from vizaug.auditing.checks.no_effect import FailureCheck, NoEffectCheck
from vizaug.auditing.checks.repeated_draws import RepeatedDrawsCheck
from vizaug.auditing.checks.values import NonFiniteCheck, ValueRangeCheck
from vizaug.auditing.checks.wraparound import WraparoundCheck
from vizaug.auditing.collector import StatisticsCollector
from vizaug.auditing.draws import Draw, InputKind
from vizaug.auditing.findings import CHECK_TITLES, CHECKS, SEVERITIES, Finding, Report
from vizaug.auditing.probes import Probes, mark_as_partner, with_single_class
from vizaug.auditing.sample_stats import SampleStats
from vizaug.core.errors import InputError
from vizaug.core.sample import Sample
from vizaug.core.seeds import require_int

_WATCHERS = (
    FailureCheck, MisalignedMaskCheck, MisalignedObjectsCheck, InventedLabelsCheck, FillAsClassCheck, ValueRangeCheck, ClippingCheck, WraparoundCheck,
    NonFiniteCheck, LooseBoxesCheck, KeypointsCheck, AliasingCheck,
)  # fmt: skip
_PROBED = 12  # the first draws get every probe; twice as many where nothing tells which steps ran
_TRACED = 40  # at least these get the mask of coordinates
_TRACED_PIXELS = 64e6  # and all do up to this many pixels in all, since tracing doubles a draw's time
_SIGHTINGS = 6  # later draws are probed too, until each way in which a step acts has been probed this often
_SIGHTINGS_IN_DOUBT = 24  # or this often, while a check can neither clear the step nor blame it
_FLAT = 4


class AuditProgress(NamedTuple):
    share: float
    status: str


def audit(pipeline: Any, data: Sample | Sequence[Sample], draws: int = 200, seed: int = 0) -> Report:
    """Measures what a pipeline does to pictures and labels, and names the steps that do harm.

    Args:
        pipeline: Ours; a torchvision v2 or Albumentations Compose; a kornia AugmentationSequential; a MONAI
            Compose of dictionary transforms; or a function `f(image, mask)` that returns both.
        data: A Sample, a list of them, or an opened data set.
        draws: How often the pipeline runs on the data. Probes take one to two times as many runs again.
        seed: The seed of the first draw; each further draw takes the next number.

    A pipeline that raises gives a finding, not an exception. All random state is left as it was.
    """
    job = Audit(pipeline, data, draws, seed)
    for _ in job:
        pass
    return job.report()


class Audit:
    """An audit that runs while it is iterated, and can report at any time."""

    def __init__(
        self, pipeline: Any, data: Sample | Sequence[Sample], draws: int = 200, seed: int = 0
    ) -> None:
        self._adapter = adapter = make_adapter(pipeline)
        self._data = _checked(data)
        self._draws = require_int(draws, "`draws` must be an integer")
        self._seed = require_int(seed, "`seed` must be an integer")
        if self._draws < 1:
            raise InputError(f"`draws` must be at least 1, not {draws}.")
        self._lost, self._repeats = LostObjectsCheck(adapter), RepeatedDrawsCheck(adapter)
        self._effect = NoEffectCheck(adapter)
        self._checks: list[Check] = [check(adapter) for check in _WATCHERS]
        self._checks += [self._effect, self._lost, self._repeats]
        self._broken: dict[str, str] = {}
        self._gatherer = StatisticsCollector()
        self._probes: dict[int, Probes] = {}
        self._unreadable: dict[int, InputError] = {}
        self._sightings: Counter[object] = Counter()
        self._made = self._completed = self._pixels = 0
        self._order = random.Random(self._seed).sample(range(len(self._data)), min(len(self._data), draws))
        self._next = 0
        self.finished = False

    def __iter__(self) -> Iterator[AuditProgress]:
        probed = min(self._draws, _PROBED)
        effort = self._draws + 6 * probed + 32
        while self._next < self._draws:
            number, self._next = self._next, self._next + 1
            self._draw(number)
            done = self._next + 6 * min(self._next, probed)
            yield AuditProgress(done / effort, f"Draw {self._next} of {self._draws}")
        if not self.finished:
            if not self._made:
                raise next(iter(self._unreadable.values()))
            yield AuditProgress(1 - 32 / effort, "Running loader workers")
            self._repeats.run_loader()
            self.finished = True
            yield AuditProgress(1.0, "Done")

    def report(self) -> Report:
        findings = sort_findings(
            [each for check in self._checks for each in check.findings()], self._adapter.steps
        )
        found = {finding.check for finding in findings}
        reasons = {name: self._why_not(name) for name in CHECKS if name not in found}
        return Report(
            findings=findings,
            passed=tuple(name for name, reason in reasons.items() if reason is None),
            not_checked={name: reason for name, reason in reasons.items() if reason is not None},
            library=self._adapter.library,
            steps=self._adapter.steps,
            draws=self._made,
            seed=self._seed,
            _statistics=self._gatherer.statistics(self._lost.size_bins(), self._lost.counted_draws, findings),
        )

    def _why_not(self, name: str) -> str | None:
        if not self.finished:
            return f"The audit was stopped after {self._made} of {self._draws} draws."
        if not self._completed:
            return "The pipeline failed in every draw."
        checks = [check for check in self._checks if check.name == name]
        checks = [check for check in checks if check.applies] or checks[:1]
        if why := self._broken.get(name) or next(
            filter(None, (check.not_checked_reason() for check in checks)), None
        ):
            return why
        if not self._sightings and self._effect.not_checked_reason():
            return "No step acted in these draws. Make more draws."
        if checks[0].needs_coordinates and self._is_misaligned():
            return "The labels do not follow the image, so they cannot tell where its pixels went."
        return None

    def _is_misaligned(self) -> bool:
        checks = [check for check in self._checks if check.name == MisalignedMaskCheck.name]
        return any(finding.severity == "error" for check in checks for finding in check.findings())

    def _draw(self, number: int) -> None:
        if (probes := self._probes_for(number)) is None:
            return
        seed = self._seed + number
        partners = load_partners(self._adapter, self._data, probes.stats.index, probes.sample)
        draw = Draw(InputKind.DATA, probes, seed, self._adapter.trace(probes.sample, seed, partners))
        self._made += 1
        if draw.trace.failure is None:
            self._completed += 1
            draw.inspect_steps = self._needs_probing(draw)
        self._show(draw)
        self._pixels += math.prod(draw.source.size)
        is_traced = draw.inspect_steps or self._completed <= _TRACED or self._pixels <= _TRACED_PIXELS
        if draw.trace.failure is None and is_traced:
            traced = self._probe(
                InputKind.TRACED, draw, probes.traced, partners=[*map(mark_as_partner, partners)]
            )
            if draw.inspect_steps:
                self._sightings.update(draw.step_effects)
                self._probe_closely(draw, traced, partners)

    def _needs_probing(self, draw: Draw) -> bool:
        if self._completed <= (_PROBED if self._adapter.steps else 2 * _PROBED):
            return True
        if any(self._sightings[way] < _SIGHTINGS for way in draw.step_effects):
            return True
        steps = {way[0] for way in draw.step_effects if self._sightings[way] < _SIGHTINGS_IN_DOUBT}
        unsure = [
            check for check in self._checks if check.measured_draws and steps & check.uncertain_steps().keys()
        ]
        return any(not list(check.findings()) for check in unsure)

    def _probe_closely(self, draw: Draw, traced: Draw, partners: Sequence[Sample]) -> None:
        probes, classes = draw.probes, draw.stats.classes
        if traced.output_map is not None:
            downscale = traced.output_map.downscale
        else:  # a smaller output may as well be a crop, so the draws take turns
            ratio = max(draw.source.size) / max(draw.last.size)
            downscale = np.array([ratio if self._completed % 2 else min(ratio, 1)])
        typical = float(np.exp(np.log(downscale).mean()))

        def fitting(probe: Sample) -> Sample:
            """A classifier's pipeline may refuse any mask, and so the one of coordinates."""
            return (
                probe._replace_unchecked(mask=None)
                if traced.trace.failure and draw.source.mask is None
                else probe
            )

        ramp, is_whole = probes.ramp(self._completed - 1)
        self._probe(InputKind.RAMP, draw, fitting(ramp), is_whole)
        if len(probes.sample.image) == 3 and probes.sample.image.dtype == torch.uint8:
            colours, places = probes.colours
            self._probe(InputKind.COLOURS, draw, fitting(colours), places)
        if draw.source.mask is not None:
            self._probe(InputKind.BLOBS, draw, *probes.blobs(typical, draw.seed))
        for class_id in probes.class_pair if classes else ():
            plain, *others = (with_single_class(each, class_id) for each in (probes.sample, *partners))
            self._probe(InputKind.SINGLE_CLASS, draw, plain, class_id, others)
        if traced.output_map is not None and downscale.max() >= MIN_DOWNSCALE:
            self._probe(InputKind.STRIPES, draw, *probes.stripes(downscale.tolist()))
        if len(draw.source.size) == 2 and (
            draw.source.boxes is not None or draw.source.keypoints is not None
        ):
            self._probe(InputKind.MARKS, draw, *probes.marks(typical))
            self._probe(InputKind.DISCS, draw, *probes.discs(typical, draw.seed))
        if self._completed <= _FLAT or self._completed > _PROBED:
            self._probe(InputKind.CONSTANT, draw, probes.flat(self._completed % 2 / 2))

    def _probe(
        self,
        kind: InputKind,
        data_draw: Draw,
        sample: Sample,
        probe_params: Any = None,
        partners: Sequence[Sample] = (),
    ) -> Draw:
        trace = self._adapter.probe(sample, data_draw.seed, partners)
        draw = Draw(kind, data_draw.probes, data_draw.seed, trace, probe_params, data_draw)
        self._show(draw)
        return draw

    def _show(self, draw: Draw) -> None:
        with np.errstate(all="ignore"):
            self._gatherer.observe(draw)
            for check in self._checks:
                if draw.kind in check.input_kinds and check.name not in self._broken:
                    try:
                        check.observe(draw)
                    except Exception as error:  # a pipeline may return anything, and the other checks go on
                        self._broken[check.name] = (
                            f"Its measurement failed on this output. {describe_error(error)}"
                        )

    def _probes_for(self, number: int) -> Probes | None:
        """The sample of a draw, or the next one that can be read."""
        for step in range(len(self._order)):
            index = self._order[(number + step) % len(self._order)]
            if index not in self._probes and (sample := self._read(index)) is not None:
                # A few samples are kept with their probes; of many, only the last.
                self._probes = self._probes if len(self._order) <= _FLAT else {}
                self._probes[index] = Probes(SampleStats(index, sample))
            if index in self._probes:
                return self._probes[index]
        return None

    def _read(self, index: int) -> Sample | None:
        if index in self._unreadable:
            return None
        try:
            sample = self._data[index]
        except InputError as error:  # the data set lists it among its problems
            self._unreadable[index] = error
            return None
        _check_sample(sample)
        return sample if sample.image.is_cpu else sample.to("cpu")


def sort_findings(findings: Sequence[Finding], steps: Sequence[str]) -> tuple[Finding, ...]:
    def rank(finding: Finding) -> tuple[int, ...]:
        place = steps.index(finding.step) if finding.step in steps else -1
        return SEVERITIES.index(finding.severity), place, list(CHECK_TITLES).index(finding.check)

    return tuple(sorted(findings, key=rank))


def _checked(data: object) -> Sequence[Sample]:
    if isinstance(data, Sample):
        return [data]
    if not isinstance(data, Sequence) or isinstance(data, str):
        raise InputError(
            f"`data` must be a Sample, a list of them or an opened data set, not a {type(data).__name__}. "
            "Use Sample(image, mask), or open_dataset(folder)."
        )
    if not len(data):
        raise InputError("`data` holds no samples.")
    for sample in data if isinstance(data, list | tuple) else ():
        _check_sample(sample)
    return data


def _check_sample(sample: object) -> None:
    if not isinstance(sample, Sample):
        raise InputError(f"`data` must hold Samples, not a {type(sample).__name__}. Use Sample(image, mask).")
