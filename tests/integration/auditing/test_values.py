"""Overflow in single channels and in colours alone, and normalising twice; each beside a harmless case."""

import re

import albumentations as A
import cv2
import kornia.augmentation as K
import monai.transforms as M
import numpy as np
import pytest
import torch
from audit_samples import three_squares
from faults import MEAN, STD, TO_UNIT, albu, brighter, korn, mon, noisy, on_image, own, tv, with_kinds
from torchvision import tv_tensors
from torchvision.transforms import v2

import vizaug as va
from vizaug.auditing.checks.repeated_draws import RepeatedDrawsCheck
from vizaug.auditing.quick_checks import quick_findings
from vizaug.render import to_rgb

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(autouse=True)
def _no_workers(monkeypatch):
    monkeypatch.setattr(RepeatedDrawsCheck, "run_loader", lambda self: ())


def found(check, pipeline, sample=None, draws=2):
    report = va.audit(pipeline, sample or three_squares(), draws)
    findings = [each for each in report.findings if each.check == check]
    assert findings or check in report.passed, report.not_checked
    return findings


def in_channels(channels, change):
    def changed(image):
        image[channels] = change(image[channels])
        return image

    return changed


def in_hsv(channel, change):
    def changed(image):
        hsv = cv2.cvtColor(image.permute(1, 2, 0).contiguous().numpy(), cv2.COLOR_RGB2HSV)
        hsv[..., channel] = change(torch.from_numpy(hsv[..., channel])).numpy()
        return torch.from_numpy(cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB)).permute(2, 0, 1)

    return changed


def turned_hue(wraps):
    return in_hsv(0, lambda hue: hue - 10 if wraps else (hue.int() - 10) % 180)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda bad: in_channels([2], brighter(bad)), "Values overflow in channel 2 in"),
        (lambda bad: in_channels([1, 2], brighter(bad)), "Values overflow in channels 1 and 2 in"),
        (lambda bad: in_channels([1], noisy(bad)), "Noise overflows in channel 1 in"),
        (lambda bad: in_hsv(1, brighter(bad)), "at a saturation of 8"),  # 226 of 255
        (turned_hue, "hues end 15"),  # 2 * (256 - 180) degrees
    ],
)
def test_overflow_is_found_in_any_channel_and_named(change, words):
    (finding,) = found("wraparound", on_image(change(True)))
    assert finding.severity == "error"
    assert words in finding.message
    assert not found("wraparound", on_image(change(False)))


def test_a_hue_that_overflows_is_found_at_its_step():
    def pipeline(bad):
        return tv(v2.Lambda(turned_hue(bad), tv_tensors.Image), v2.RandomRotation(20), TO_UNIT)

    assert [each.step for each in found("wraparound", pipeline(True))] == ["Lambda-1"]
    assert not found("wraparound", pipeline(False))


@pytest.mark.parametrize("side", [32, 224])
@pytest.mark.parametrize("seed", [0, 1000])
@pytest.mark.parametrize("zooms", [False, True])
def test_an_image_that_moves_without_a_mask_is_no_overflow(side, seed, zooms):
    move = v2.RandomResizedCrop(side) if zooms else v2.RandomCrop(side, padding=side // 8)
    steps = v2.Compose([move, v2.ColorJitter(0.4, 0.4, 0.4, 0.1)])
    sample = va.Sample(v2.functional.resize(three_squares().image, [side, side]))
    assert "wraparound" in va.audit(on_image(steps), sample, 24, seed).passed


def test_overflow_is_found_beside_a_step_that_refuses_masks():
    def pipeline(bad):
        return v2.Compose([v2.Lambda(brighter(bad), tv_tensors.Image), v2.RandAugment(1, 2)])

    sample = va.Sample(three_squares().image)
    assert [each.step for each in found("wraparound", pipeline(True), sample, 6)] == ["Lambda-1"]
    assert not found("wraparound", pipeline(False), sample, 6)


def test_a_blend_of_two_solarised_ramps_is_no_overflow():
    tones = [va.RandomSolarize(224, p=1), va.RandomPosterize(5), va.ColorJitter(0.5, 0.5, 0.5, 0.5)]
    pipeline = va.Compose([va.ColorJitter(0.9, 0.9, 0.9, 0.5), *tones, va.RandomEqualize(), va.MixUp()])
    assert "wraparound" in va.audit(pipeline, three_squares(), 1, seed=464).passed


def test_a_channel_of_nan_hides_no_overflow():
    spoil = in_channels([0], lambda plane: plane * torch.nan)
    (finding,) = found("wraparound", on_image(lambda image: spoil((image + 30).float())))
    assert "channels 1 and 2" in finding.message


def test_a_later_channel_that_is_read_as_signed_is_found():
    def pipeline(dtype):
        return on_image(lambda image: in_channels([2], lambda plane: plane.to(dtype).int())(image.int()))

    assert "read as signed" in found("value-range", pipeline(torch.int8))[0].message
    assert not found("value-range", pipeline(torch.int16))


def test_a_squeeze_is_shown_in_a_channel_that_has_values():
    sample = three_squares().replace(image=in_channels([0, 1], torch.zeros_like)(three_squares().image))
    (finding,) = found("value-range", on_image(lambda image: image / 255 / 255), sample)
    assert "squeezes channel 2" in finding.message


def normalised(image):
    return v2.functional.normalize(image / 255 if image.dtype == torch.uint8 else image, MEAN, STD)


def standardised(image):
    return (image - image.mean()) / (image.std() + 1e-6)


def evidence_difference(finding):
    """Between the deciles of its two pictures as they are shown: the mean, in 8-bit levels."""
    before, after = (np.percentile(to_rgb(each.sample), range(10, 100, 10)) for each in finding._evidence)
    return abs(after - before).mean()


def in_torchvision(count):
    return tv(TO_UNIT, *[v2.Normalize(MEAN, STD)] * count, v2.RandomCrop(100))


@pytest.mark.parametrize(
    ("build", "step", "fix"),
    [
        (in_torchvision, "Normalize-2", "v2.Normalize"),
        (lambda count: albu(*[A.Normalize()] * count), "Normalize-2", "A.Normalize"),
        (lambda count: korn(*(K.Normalize(0.5, 0.5) for _ in range(count))), "Normalize-2", "K.Normalize"),
        (
            lambda count: mon(
                M.ScaleIntensityRanged("image", 0, 255, 0.0, 1.0),
                *[M.NormalizeIntensityd("image", MEAN, STD, channel_wise=True)] * count,
            ),
            "NormalizeIntensityd-2",
            "Remove NormalizeIntensityd-2",
        ),
        (lambda count: own(*(va.Normalize(MEAN, STD) for _ in range(count))), "Normalize-2", "`Normalize`"),
        (lambda count: with_kinds(in_torchvision(count)), None, "only once"),
    ],
)
def test_normalising_twice_is_found_at_the_second_step(build, step, fix):
    (finding,) = found("value-range", build(2), draws=3)
    assert (finding.step, finding.severity) == (step, "warning")
    assert fix in finding.fix
    assert evidence_difference(finding) > 20
    assert not found("value-range", build(1))


@pytest.mark.parametrize(
    "pipeline",
    [
        own(va.Normalize(MEAN, [255 * each for each in STD])),
        on_image(lambda image: image / 255 / 255),
        on_image(lambda image: normalised(image.float())),
    ],
    ids=["std in 0..255", "divided twice", "never divided"],
)
def test_the_evidence_of_a_wrong_scale_does_not_look_like_the_source(pipeline):
    (finding,) = found("value-range", pipeline)
    assert evidence_difference(finding) > 20


def test_the_second_normalisation_is_shown_on_the_scale_of_the_first():
    sample = three_squares()
    (finding,) = found("value-range", va.Compose([va.Normalize(0.5, 0.25), va.Normalize(0.5, 0.25)]), sample)
    before, after = (to_rgb(evidence.sample) for evidence in finding._evidence)
    picture = sample.image.permute(1, 2, 0).numpy()
    assert abs(before.astype(int) - picture).max() == 0
    assert abs(after - (255 * (picture / 255 - 0.5) / 0.25).clip(0, 255)).max() <= 0.51


def test_a_second_normalize_wears_a_badge_and_can_be_removed():
    once = [va.Normalize(MEAN, STD)]
    twice = va.Compose([*once, va.Normalize(MEAN, STD)])
    (finding,) = quick_findings(twice, three_squares())
    assert finding._auto_fix.apply(twice) == va.Compose(once)


def test_of_two_normalisings_the_one_that_runs_less_often_is_removed():
    twice = va.Compose([va.Normalize(MEAN, STD, p=0.5), va.Normalize(MEAN, STD)])
    (finding,) = found("value-range", twice, draws=12)
    assert f"Remove {twice.transforms[0].key}:" in finding.fix
    assert [each.p for each in finding._auto_fix.apply(twice).transforms] == [1]


def test_a_second_normalising_that_squeezes_is_one_error_with_the_cause_as_its_fix():
    (finding,) = found("value-range", albu(*[A.Normalize(0.5, 0.5)] * 2), draws=3)
    assert finding.severity == "error"
    assert "Remove Normalize-2" in finding.fix


def test_a_cropped_ramp_that_is_normalised_twice_is_reported_with_both_its_ends():
    pipeline = on_image(lambda image: normalised(normalised(v2.RandomCrop(96)(image))))
    (finding,) = found("value-range", pipeline, va.Sample(three_squares().image.repeat(1, 3, 3)), draws=24)
    low, high = map(float, re.search(r"ends as (\S+) to (\S+),", finding.message).groups())
    ends = normalised(normalised(torch.tensor([0.0, 1]).expand(3, 1, 2)))
    assert (low, high) == pytest.approx((ends.min().item(), ends.max().item()), abs=0.3)


def test_one_pixel_that_is_normalised_twice_breaks_no_check():
    sample = va.Sample(torch.full((3, 1, 1), 255, dtype=torch.uint8))
    report = va.audit(on_image(lambda image: normalised(normalised(image))), sample, 3)
    assert "one colour" in report.not_checked["value-range"]


def sparse():
    return three_squares().replace(image=three_squares().image * (three_squares().mask == 1))


def scan():
    return three_squares().replace(image=three_squares().image[:1].short() * 12 - 1000)


def in_steps(*changes):
    return v2.Compose([on_image(each) for each in changes])


WIDE = {
    "sparse data": (on_image(lambda image: (image / 255 - 0.02) / 0.05), sparse),
    "faint data, by statistics that end alike": (
        on_image(lambda image: normalised(normalised(image))),
        lambda: three_squares().replace(
            image=three_squares().image // 5 + torch.tensor([126, 117, 101]).byte().view(3, 1, 1)
        ),
    ),
    "a scan's z-scores": (in_steps(lambda image: (image - 40.0) / 90, standardised), scan),
    "noise": (on_image(lambda image: normalised(image) + 3 * torch.randn(image.shape)), three_squares),
    "contrast": (on_image(lambda image: normalised(image) * 4.4), three_squares),
    "contrast twice": (
        in_steps(normalised, *[lambda image: 2 * image - image.mean() - 0.2] * 2),
        three_squares,
    ),
    "standardising": (in_steps(normalised, standardised, standardised), three_squares),
    "undone between": (
        own(va.Normalize(MEAN, STD), va.RangeNormalize(0, 1), va.Normalize(MEAN, STD)),
        three_squares,
    ),
}


@pytest.mark.parametrize("name", WIDE)
def test_wide_values_are_not_taken_for_normalising_twice(name):
    pipeline, data = WIDE[name]
    assert not found("value-range", pipeline, data())
