"""The audit as a caller meets it: failures, state, stopping, statistics, repairs, and single draws."""

import random
import sys
import threading

import albumentations as A
import numpy as np
import pytest
import torch
from audit_samples import three_squares, with_box_in_corner
from scipy import ndimage
from torchvision.transforms import v2

import vizaug as va
from vizaug.auditing.auditor import Audit
from vizaug.auditing.checks.repeated_draws import RepeatedDrawsCheck
from vizaug.auditing.connected_components import label_components
from vizaug.auditing.findings import CHECKS
from vizaug.auditing.quick_checks import quick_findings
from vizaug.auditing.replay import replay_draw

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture
def no_workers(monkeypatch):
    monkeypatch.setattr(RepeatedDrawsCheck, "run_loader", lambda self: ())


def found(report, check):
    return [each for each in report.findings if each.check == check]


def broken(image, mask):
    if torch.rand(()) < 0.5:
        raise KeyError("colour")
    return image, mask


@pytest.mark.parametrize(
    ("pipeline", "step"),
    [
        (v2.Compose([v2.RandomInvert(), broken, v2.CenterCrop(90)]), "broken-1"),
        (va.Compose([va.RandomInvert(), broken]), "Lambda-1"),
        (va.Compose([va.RandomFlip(), va.RandomCrop(500)]), "RandomCrop-1"),
        (A.Compose([A.HorizontalFlip(), A.RandomCrop(500, 500)]), "RandomCrop-1"),
        (lambda image, mask: image, None),
        (lambda image, mask: sys.exit(0), None),
        (va.Compose([va.RandomInvert(), lambda image, mask: sys.exit(0)]), "Lambda-1"),
    ],
)
def test_a_failure_is_reported_with_a_step_and_a_seed_that_shows_it(pipeline, step, no_workers):
    report = va.audit(pipeline, three_squares(), 6)
    (finding,) = found(report, "fails")
    assert (finding.step, finding.severity, report.draws) == (step, "error", 6)
    assert replay_draw(pipeline, [three_squares()], 0, finding.seed).failure in finding.message
    assert not report.passed or "6 of 6" not in finding.message


def test_all_random_state_is_left_as_it_was_and_a_seed_repeats_the_report():
    stored = np.random.default_rng(5)
    inner = A.Compose([A.Rotate(30, p=1)], seed=3)

    def pipeline(image, mask):
        gain = stored.uniform() + random.random() + np.random.rand() + torch.rand(())
        result = inner(image=image.permute(1, 2, 0).numpy(), mask=mask.numpy())
        return result["image"] * float(gain), result["mask"]

    def states():
        kept = stored.bit_generator.state, inner.py_random.getstate(), random.getstate()
        return *kept, np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()

    before = states()
    first = va.audit(pipeline, three_squares(), 2, seed=9)
    assert states() == before
    pipeline(three_squares().image, three_squares().mask)
    assert found(first, "fill-as-class")
    assert va.audit(pipeline, three_squares(), 2, seed=9).findings == first.findings


def test_a_stopped_audit_passes_nothing_and_can_go_on():
    job = Audit(va.Compose([va.RandomRotation((20, 30))]), three_squares(), 3)
    next(iter(job))
    report = job.report()
    assert (report.draws, report.passed) == (1, ())
    assert {*report.not_checked, *(each.check for each in report.findings)} == set(CHECKS)
    assert [share for share, _ in job][-1] == 1
    assert "repeated-draws" in job.report().passed


def test_statistics_agree_with_arithmetic(no_workers):
    def left_half_padded(image, mask):
        pad = torch.nn.functional.pad
        return pad(image[..., :56], (0, 56)), pad(mask[..., :56], (0, 56), value=255)

    statistics = va.audit(left_half_padded, three_squares(), 2)._statistics
    assert statistics.padding == 0.5
    assert statistics.coverage[:, :23].min() == 1
    assert statistics.coverage[:, 25:].max() == 0
    assert statistics.classes[1][1:] == pytest.approx((24 * 24 / 112**2,) * 2)
    assert statistics.classes[5].after == 0
    assert [tuple(band) for band in statistics.objects] == [("16–32 px", 6, 2)]


def test_a_findings_sample_and_seed_give_its_draw(no_workers):
    pipeline = va.Compose([va.RandomRotation(30)])
    data = [
        three_squares().replace(mask=None),
        three_squares().replace(mask=three_squares().mask + 1, name="second"),
    ]
    (finding,) = found(va.audit(pipeline, data, 8), "fill-as-class")
    assert (finding.sample_index, finding.sample_name) == (1, "second")
    padding = pipeline.run(data[1], seed=finding.seed).output.mask == 0
    assert torch.equal(finding._evidence[-1].marked, padding)


@pytest.mark.parametrize(
    ("check", "steps"),
    [
        ("fill-as-class", [va.RandomRotation(30)]),
        ("value-range", [va.TypeCast(), va.Normalize(0.5, 0.2)]),
        ("value-range", [va.Normalize(120, 60)]),
        ("aliasing", [va.RandomApply([va.Resize(40, antialias=False)], 1)]),
        ("lost-objects", [va.CenterCrop(90)]),
        ("no-effect", [va.RandomInvert(p=0), va.RandomInvert(p=1)]),
    ],
)
def test_a_repair_removes_its_finding(check, steps, no_workers):
    pipeline = va.Compose(steps)
    (finding,) = found(va.audit(pipeline, with_box_in_corner(), 2), check)
    assert check in va.audit(finding._auto_fix.apply(pipeline), with_box_in_corner(), 2).passed


def test_a_volume_is_checked_as_far_as_it_can_be(no_workers):
    image = torch.rand(1, 40, 48, 56, generator=torch.Generator().manual_seed(0))
    volume = va.Sample(image, (image[0] > 0.5).byte(), boxes=[[1, 1, 1, 9, 9, 9]])
    report = va.audit(va.Compose([lambda image, mask: (image.flip(1), mask)]), volume.replace(boxes=None), 4)
    assert [each.step for each in found(report, "misaligned")] == ["Lambda-1"]
    report = va.audit(va.Compose([va.RandomAffine(20)], 255), volume, 2)
    assert {"misaligned", "fill-as-class", "wraparound"} <= set(report.passed)
    assert "volumes" in report.not_checked["loose-boxes"]


def test_an_audit_writes_no_files(tmp_path, no_workers):
    va.audit(va.Compose([va.RandomFlip(), va.ToFile(tmp_path)]), three_squares(), 1)
    assert not list(tmp_path.iterdir())


def test_the_quick_form_finds_the_step_without_global_state():
    state = torch.get_rng_state()
    (finding,) = quick_findings(
        va.Compose([va.RandomFlip(), va.RandomRotation((20, 30))]), three_squares(), 4
    )
    assert (finding.check, finding.step, finding.seed) == ("fill-as-class", "RandomRotation-1", 4)
    assert torch.equal(torch.get_rng_state(), state)


def test_a_view_has_each_step_and_the_patch_outline_in_any_thread():
    pipeline = v2.Compose([v2.CenterCrop((40, 60)), v2.RandomRotation(0.1), v2.ColorJitter(0.5)])
    views = []
    threads = [
        threading.Thread(target=lambda: views.append(replay_draw(pipeline, [three_squares()], 0, 3)))
        for _ in range(3)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert all(torch.equal(each.output.image, views[0].output.image) for each in views)
    assert [name for name, _ in views[2].steps] == ["CenterCrop-1", "RandomRotation-1", "ColorJitter-1"]
    assert [*views[0].outline.amin(0), *views[0].outline.amax(0)] == pytest.approx([26, 36, 86, 76], abs=0.1)


def test_regions_are_those_of_scipy():
    ids = np.random.default_rng(0).integers(0, 3, (40, 50))
    numbers = label_components(ids)
    for class_id in range(3):
        theirs, count = ndimage.label(ids == class_id, np.ones((3, 3)))
        pairs = set(zip(theirs[ids == class_id], numbers[ids == class_id], strict=True))
        assert len(pairs) == count == len(np.unique(numbers[ids == class_id]))


@pytest.mark.parametrize(
    "arguments",
    [
        (3, three_squares()),
        (va.RandomFlip, three_squares()),
        (abs, three_squares()),
        (broken, []),
        (broken, "a"),
        (broken, three_squares(), 0),
    ],
)
def test_bad_usage_is_an_input_error(arguments):
    with pytest.raises(va.InputError):
        va.audit(*arguments)
