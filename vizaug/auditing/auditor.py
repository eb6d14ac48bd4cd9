"""Runs a pipeline on the data and on probes, and passes every run to the checks."""

from __future__ import annotations  # keeps the signature in help() short

import math
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
import torch

from vizaug.auditing.adapters import make_adapter
from vizaug.auditing.adapters.base import describe_error
from vizaug.auditing.adapters.for_vizaug import load_partners
from vizaug.auditing.checks.aliasing import MIN_DOWNSCALE, AliasingCheck
from vizaug.auditing.checks.base import Check
from vizaug.auditing.checks.boxes_keypoints import KeypointsCheck, LooseBoxesCheck
from vizaug.auditing.checks.clipping import ClippingCheck
from vizaug.auditing.checks.extras import ExtrasCheck
from vizaug.auditing.checks.fill_as_class import FillAsClassCheck
from vizaug.auditing.checks.invented_labels import InventedLabelsCheck
from vizaug.auditing.checks.lost_objects import LostObjectsCheck
from vizaug.auditing.checks.misaligned_masks import MisalignedMaskCheck
from vizaug.auditing.checks.misaligned_objects import MisalignedObjectsCheck
from vizaug.auditing.checks.no_effect import FailureCheck, NoEffectCheck
from vizaug.auditing.checks.oriented_boxes import OrientedBoxesCheck
from vizaug.auditing.checks.repeated_draws import RepeatedDrawsCheck
from vizaug.auditing.checks.values import NonFiniteCheck, ValueRangeCheck
from vizaug.auditing.checks.wraparound import WraparoundCheck
from vizaug.auditing.collector import StatisticsCollector
from vizaug.auditing.draws import Draw, InputKind
from vizaug.auditing.findings import CHECKS, sort_findings
from vizaug.auditing.probes import Probes, mark_as_partner, with_single_class
from vizaug.auditing.report import Report
from vizaug.auditing.sample_stats import SampleStats
from vizaug.auditing.target_probes import bars_probe, extras_probe
from vizaug.core.errors import InputError
from vizaug.core.sample import Sample
from vizaug.core.seeds import require_int

_OTHER_CHECKS = (
    FailureCheck, MisalignedMaskCheck, MisalignedObjectsCheck, InventedLabelsCheck, FillAsClassCheck,
    ValueRangeCheck, ClippingCheck, WraparoundCheck, NonFiniteCheck, LooseBoxesCheck, KeypointsCheck,
    OrientedBoxesCheck, ExtrasCheck, AliasingCheck,
)  # fmt: skip
_PROBED_DRAWS = 12  # the first draws are repeated with every probe; twice as many for a function
_MIN_TRACED_DRAWS = 40  # these are repeated with a coordinate mask, which doubles their time
_MAX_TRACED_PIXELS = 64e6  # further draws are too, until their sources add up to this
_PROBES_PER_EFFECT = 6  # later draws are probed until each effect of each step was probed this often
_PROBES_IF_UNCERTAIN = 24  # or this often, while a check cannot clear or blame the step
_CONSTANT_DRAWS = 4  # how many of the first draws get the probe of one colour
_MAX_CACHED_SAMPLES = 4  # data of up to this size keeps all of its probes in memory


def audit(pipeline: Any, data: Sample | Sequence[Sample], draws: int = 200, seed: int = 0) -> Report:
    """Finds what a pipeline does wrong to images and labels, and names the steps at fault.

    It runs the pipeline on your data and on probes: synthetic samples that make one fault visible. It works
    on the CPU and restores all random state. A pipeline that raises gives a finding, not an exception.

    Args:
        pipeline: A vizaug transform; a torchvision v2 or Albumentations Compose; a kornia
            AugmentationSequential; a MONAI Compose of dictionary transforms; a function `f(image, mask)`
            that takes and returns a (C, H, W) and an (H, W) tensor; or `f(sample)` that returns a Sample.
        data: A Sample, a list of them, or a data set from `open_dataset`.
        draws: How often the pipeline runs on the data, each time on one sample, in shuffled order. Probes
            take one to two times as many runs again.
        seed: Draw `i` uses the seed `seed + i`.

    Returns:
        A Report. Print it, or show it in a notebook to see its pictures.

    Example:
        >>> sample = va.load("sample_data/tissue.png", labels="sample_data/tissue_mask.png")
        >>> report = va.audit(lambda image, mask: (image.flip(-1), mask), sample, draws=2)
        >>> [(finding.check, finding.severity) for finding in report.findings]
        [('misaligned', 'error')]
    """
    job = Audit(pipeline, data, draws, seed)
    for _ in job:
        pass
    return job.report()


class Audit:
    """An audit in progress. Iterate over it to run it; `report` works at any time."""

    def __init__(
        self, pipeline: Any, data: Sample | Sequence[Sample], draws: int = 200, seed: int = 0
    ) -> None:
        self._adapter = adapter = make_adapter(pipeline)
        self._data = _validate_data(data)
        self._draws = require_int(draws, "`draws` must be an integer")
        self._seed = require_int(seed, "`seed` must be an integer")
        if self._draws < 1:
            raise InputError(f"`draws` must be at least 1, not {draws}.")
        self._lost_objects, self._repeated_draws = LostObjectsCheck(adapter), RepeatedDrawsCheck(adapter)
        self._no_effect = NoEffectCheck(adapter)
        self._checks: list[Check] = [check(adapter) for check in _OTHER_CHECKS]
        self._checks += [self._no_effect, self._lost_objects, self._repeated_draws]
        self._crashed_checks: dict[str, str] = {}
        self._collector = StatisticsCollector()
        self._probes: dict[int, Probes] = {}
        self._unreadable: dict[int, InputError] = {}
        self._probe_counts: Counter[object] = Counter()
        self._draws_made = self._draws_completed = self._pixel_count = 0
        self._order = random.Random(self._seed).sample(range(len(self._data)), min(len(self._data), draws))
        self._next_draw = 0
        self.finished = False

    def __iter__(self) -> Iterator[tuple[float, str]]:
        """Yields the share of the work that is done, and a status line. A new iterator carries on."""
        probed = min(self._draws, _PROBED_DRAWS)
        total_work = self._draws + 6 * probed + 32
        while self._next_draw < self._draws:
            number, self._next_draw = self._next_draw, self._next_draw + 1
            self._make_draw(number)
            done = self._next_draw + 6 * min(self._next_draw, probed)
            yield done / total_work, f"Draw {self._next_draw} of {self._draws}"
        if not self.finished:
            if not self._draws_made:
                raise next(iter(self._unreadable.values()))
            for _ in self._repeated_draws.run_loader():
                yield 1 - 32 / total_work, "Running loader workers"
            self.finished = True
            yield 1.0, "Done"

    def report(self) -> Report:
        findings = sort_findings(chain(*(check.findings() for check in self._checks)), self._adapter.steps)
        failed = {finding.check for finding in findings}
        reasons = {name: self._not_checked_reason(name) for name in CHECKS if name not in failed}
        return Report(
            findings=findings,
            passed=tuple(name for name, reason in reasons.items() if reason is None),
            not_checked={name: reason for name, reason in reasons.items() if reason is not None},
            library=self._adapter.library,
            steps=self._adapter.steps,
            draws=self._draws_made,
            seed=self._seed,
            _arguments=self._adapter.describe(),
            _statistics=self._collector.statistics(
                self._lost_objects.size_bins(), self._lost_objects.counted_draws, findings
            ),
        )

    def _not_checked_reason(self, name: str) -> str | None:
        if not self.finished:
            return f"The audit was stopped after {self._draws_made} of {self._draws} draws."
        if not self._draws_completed:
            return "The pipeline failed in every draw."
        checks = [check for check in self._checks if check.name == name]
        checks = [check for check in checks if check.applies] or checks[:1]
        reasons = (check.not_checked_reason() for check in checks)
        if reason := self._crashed_checks.get(name) or next(filter(None, reasons), None):
            return reason
        if not self._probe_counts and self._no_effect.not_checked_reason():
            return "No step acted in these draws. Make more draws."
        if checks[0].needs_coordinates and self._is_misaligned():
            return "The labels do not follow the image, so they cannot tell where its pixels went."
        return None

    def _is_misaligned(self) -> bool:
        checks = [check for check in self._checks if check.name == MisalignedMaskCheck.name]
        return any(finding.severity == "error" for check in checks for finding in check.findings())

    def _make_draw(self, number: int) -> None:
        if (probes := self._probes_for(number)) is None:
            return
        seed = self._seed + number
        partners = load_partners(self._adapter, self._data, probes.stats.index, probes.sample)
        draw = Draw(InputKind.DATA, probes, seed, self._adapter.trace(probes.sample, seed, partners))
        self._draws_made += 1
        if draw.trace.failure is None:
            self._draws_completed += 1
            draw.inspect_steps = self._needs_probing(draw)
        self._notify_checks(draw)
        self._pixel_count += math.prod(draw.source.size)
        is_affordable = self._draws_completed <= _MIN_TRACED_DRAWS or self._pixel_count <= _MAX_TRACED_PIXELS
        if draw.trace.failure is None and (draw.inspect_steps or is_affordable):
            marked = [mark_as_partner(partner) for partner in partners]
            traced = self._run_probe(InputKind.TRACED, draw, probes.traced, partners=marked)
            if draw.inspect_steps:
                self._probe_counts.update(draw.step_effects)
                self._run_probes(draw, traced, partners)

    def _needs_probing(self, draw: Draw) -> bool:
        if self._draws_completed <= (_PROBED_DRAWS if self._adapter.steps else 2 * _PROBED_DRAWS):
            return True
        if any(self._probe_counts[effect] < _PROBES_PER_EFFECT for effect in draw.step_effects):
            return True
        steps = {
            effect[0] for effect in draw.step_effects if self._probe_counts[effect] < _PROBES_IF_UNCERTAIN
        }
        uncertain = [
            check for check in self._checks if check.measured_draws and steps & check.uncertain_steps().keys()
        ]
        return any(not list(check.findings()) for check in uncertain)

    def _run_probes(self, draw: Draw, traced: Draw, partners: Sequence[Sample]) -> None:
        probes, classes = draw.probes, draw.stats.classes
        if traced.output_map is not None:
            downscale = traced.output_map.downscale
        else:  # a smaller output may be a resize or a crop, so draws alternate between the two
            ratio = max(draw.source.size) / max(draw.last.size)
            downscale = np.array([ratio if self._draws_completed % 2 else min(ratio, 1)])
        typical = float(np.exp(np.log(downscale).mean()))

        def drop_refused_mask(probe: Sample) -> Sample:
            """A classifier's pipeline may refuse any mask, including the coordinate mask."""
            is_refused = traced.trace.failure and draw.source.mask is None
            return probe._replace_unchecked(mask=None) if is_refused else probe

        ramp, is_whole = probes.ramp(self._draws_completed - 1)
        self._run_probe(InputKind.RAMP, draw, drop_refused_mask(ramp), is_whole)
        if len(probes.sample.image) == 3 and probes.sample.image.dtype == torch.uint8:
            colours, places = probes.colours
            self._run_probe(InputKind.COLOURS, draw, drop_refused_mask(colours), places)
        if draw.source.mask is not None:
            self._run_probe(InputKind.BLOBS, draw, *probes.blobs(typical, draw.seed))
        for class_id in probes.class_pair if classes else ():
            single_class, *others = with_single_class([probes.sample, *partners], class_id)
            self._run_probe(InputKind.SINGLE_CLASS, draw, single_class, class_id, others)
        if traced.output_map is not None and downscale.max() >= MIN_DOWNSCALE:
            self._run_probe(InputKind.STRIPES, draw, *probes.stripes(downscale.tolist()))
        has_objects = draw.source.boxes is not None or draw.source.keypoints is not None
        if has_objects and len(draw.source.size) == 2:
            self._run_probe(InputKind.MARKS, draw, *probes.marks(typical))
            self._run_probe(InputKind.DISCS, draw, *probes.discs(typical, draw.seed))
        if draw.source.oriented_boxes is not None:
            self._run_probe(InputKind.BARS, draw, *bars_probe(probes, typical, draw.seed))
        if draw.source.extras:
            # Only flow needs the coordinate mask, to tell how its vectors should turn.
            has_flow = any(extra.kind == "flow" for extra in draw.source.extras.values())
            is_traced = has_flow and not traced.trace.failure
            self._run_probe(InputKind.EXTRAS, draw, *extras_probe(probes, typical, draw.seed, is_traced))
        if self._draws_completed <= _CONSTANT_DRAWS or self._draws_completed > _PROBED_DRAWS:
            self._run_probe(InputKind.CONSTANT, draw, probes.constant(self._draws_completed % 2 / 2))

    def _run_probe(
        self, kind: InputKind, draw: Draw, sample: Sample, params: Any = None, partners: Sequence[Sample] = ()
    ) -> Draw:
        probe_draw = draw.repeat(kind, self._adapter.probe(sample, draw.seed, partners), params)
        self._notify_checks(probe_draw)
        return probe_draw

    def _notify_checks(self, draw: Draw) -> None:
        with np.errstate(all="ignore"):
            self._collector.observe(draw)
            for check in self._checks:
                if draw.kind in check.input_kinds and check.name not in self._crashed_checks:
                    try:
                        check.observe(draw)
                    except Exception as error:  # a pipeline may return anything, and the other checks go on
                        reason = f"Its measurement failed on this output. {describe_error(error)}"
                        self._crashed_checks[check.name] = reason

    def _probes_for(self, number: int) -> Probes | None:
        """The probes for a draw's sample, or for the next sample that can be read."""
        for step in range(len(self._order)):
            index = self._order[(number + step) % len(self._order)]
            if index not in self._probes and (sample := self._read(index)) is not None:
                self._probes = self._probes if len(self._order) <= _MAX_CACHED_SAMPLES else {}
                self._probes[index] = Probes(SampleStats(sample, index))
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
        return sample


def _validate_data(data: object) -> Sequence[Sample]:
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
