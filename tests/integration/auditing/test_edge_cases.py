"""Faults at the edge of what the probes show, and harmless steps that look like faults."""

import albumentations as A
import monai.transforms as M
import pytest
import torch
from audit_samples import three_squares
from torchvision import tv_tensors
from torchvision.transforms import v2

import vizaug as va
from vizaug.auditing.checks.repeated_draws import RepeatedDrawsCheck
from vizaug.auditing.quick_checks import quick_findings
from vizaug.auditing.replay import replay_draw
from vizaug.io.bundled import bundled_samples
from vizaug.views.recipe import default_recipe

pytestmark = pytest.mark.filterwarnings("ignore")
BOTH = ["image", "label"]


@pytest.fixture(autouse=True)
def _no_workers(monkeypatch):
    monkeypatch.setattr(RepeatedDrawsCheck, "run_loader", lambda self: ())


def noise(*size):
    image = torch.randint(256, (1, *size), generator=torch.Generator().manual_seed(0)).byte()
    return va.Sample(image, image[0] % 3)


def found(check, pipeline, sample, draws=3):
    findings = va.audit(pipeline, sample, draws).findings
    return [(each.step, each.severity) for each in findings if each.check == check]


@pytest.mark.parametrize("size", [(24, 24), (64, 64), (160, 160), (40, 48, 36)])
def test_a_forgotten_flip_is_found_at_any_size(size):
    assert found("misaligned", lambda image, mask: (image.flip(-1), mask), noise(*size)) == [(None, "error")]


@pytest.mark.parametrize("shift", [1, 4, 5, 6, 12])
def test_a_shift_of_any_length_is_found(shift):
    def crop(image, mask):
        return image[..., shift:], mask[..., :-shift]

    assert found("misaligned", crop, three_squares(), 4) == [(None, "error")]


@pytest.mark.parametrize(("keys", "wanted"), [(["image"], [("Rand2DElasticd-1", "warning")]), (BOTH, [])])
def test_a_mild_warp_of_the_image_alone_is_found(keys, wanted):
    warp = M.Rand2DElasticd(keys, (30, 30), (4, 5), prob=1, mode=("bilinear", "nearest")[: len(keys)])
    assert found("misaligned", M.Compose([M.ScaleIntensityd("image"), warp]), noise(160, 160)) == wanted


def test_a_mask_that_is_scaled_by_its_largest_id_is_found():
    assert found("invented-labels", M.ScaleIntensityd(BOTH), noise(32, 32)) == [
        ("ScaleIntensityd-1", "error")
    ]


def test_an_empty_mask_among_masks_of_0_and_255_is_no_error():
    data = [noise(32, 32).replace(mask=(noise(32, 32).mask == each).byte() * 255) for each in (1, 9)]
    assert "invented-labels" in va.audit(lambda image, mask: (image, mask / 255), data, 4).passed


def test_a_class_that_is_picked_is_told_from_a_mask_zeroed_beside_its_ignore_id():
    sample = noise(32, 32)
    sample = sample.replace(mask=torch.where(sample.image[0] > 240, 255, sample.mask), ignore=255)
    assert found("invented-labels", lambda image, mask: (image, (mask == 1).long()), sample) == []
    assert found("invented-labels", lambda image, mask: (image, (mask / 255).long()), sample) == [
        (None, "error")
    ]


def test_a_very_dark_picture_that_is_scaled_once_is_no_error():
    dark = noise(32, 32).replace(image=noise(32, 32).image // 40)
    assert found("value-range", lambda image, mask: (image / 255, mask), dark) == [(None, "warning")]


def test_a_cast_back_without_scaling_is_told_from_a_threshold():
    def cast(image, mask):
        return (image / 255).byte(), mask

    assert found("value-range", cast, noise(32, 32)) == [(None, "error")]
    assert found("value-range", lambda image, mask: ((image < 30).byte(), mask), noise(32, 32)) == []


def test_the_fix_for_aliasing_works_where_monai_has_no_area_mode():
    steps, sample = [M.Spacingd(BOTH, (3, 3), mode=("bilinear", "nearest"))], noise(150, 150)
    (finding,) = (each for each in va.audit(M.Compose(steps), sample, 2).findings if each.check == "aliasing")
    assert 'GaussianSmoothd("image", sigma=1.2)' in finding.fix
    assert (
        "aliasing" in va.audit(M.Compose([M.GaussianSmoothd("image", sigma=1.2), *steps]), sample, 2).passed
    )


def test_strong_blur_on_a_tiny_picture_is_no_error():
    pipeline = A.Compose([A.MotionBlur((7, 21), p=1), A.CLAHE()])
    assert ("MotionBlur-1", "error") not in found("misaligned", pipeline, noise(28, 37), 12)


def test_a_rare_warp_is_probed_though_its_step_converts_in_every_draw():
    pipeline = M.Compose([M.RandAffined(BOTH, prob=0.05, rotate_range=0.5)])
    late = next(
        seed
        for seed in range(100)
        if all(
            replay_draw(pipeline, [noise(32, 32)], 0, seed + n).output.mask.frac().eq(0).all()
            for n in range(12)
        )
    )
    findings = va.audit(pipeline, noise(32, 32), 80, late).findings
    assert ("invented-labels", "RandAffined-1") in [(each.check, each.step) for each in findings]


def test_sixteen_bits_that_are_taken_for_eight_are_found():
    deep = three_squares().replace(image=(three_squares().image[:1].int() * 200).to(torch.uint16))
    assert found("value-range", A.Compose([A.Normalize(0.5, 0.25)]), deep) == [("Normalize-1", "error")]
    assert found("wraparound", lambda image, mask: (image.byte(), mask), deep) == [(None, "error")]


def test_an_ignore_id_of_the_users_own_is_only_a_warning():
    pipeline = v2.Pad(9, fill={tv_tensors.Image: 0, tv_tensors.Mask: 250})
    assert found("fill-as-class", pipeline, three_squares()) == [("Pad-1", "warning")]


@pytest.mark.parametrize(
    ("pipeline", "dead"),
    [
        (v2.Compose([v2.PILToTensor(), v2.RGB(), v2.Resize(112), v2.RandomRotation(0)]), "RandomRotation-1"),
        (A.Compose([A.ToRGB(), A.PadIfNeeded(112, 112), A.Affine(p=1)]), "Affine-1"),
        (M.Compose([M.EnsureTyped(BOTH), M.RandRotated(BOTH, prob=1, mode="nearest")]), "RandRotated-1"),
        (va.Compose([va.SanitizeBoundingBoxes(), va.Resize(112), va.RandomAffine(0)]), "RandomAffine-1"),
    ],
)
def test_an_idle_guard_is_told_from_a_dead_step(pipeline, dead):
    assert found("no-effect", pipeline, three_squares(), 10) == [(dead, "warning")]


def test_boxes_are_followed_into_plain_tensors():
    steps = [v2.RandomHorizontalFlip(), v2.ConvertBoundingBoxFormat("CXCYWH"), v2.ToPureTensor()]
    assert "loose-boxes" in va.audit(v2.Compose(steps), three_squares(boxes=True), 2).passed


def test_a_view_mixes_with_the_audits_partners():
    pipeline, data = (
        va.Compose([va.MixUp()]),
        [three_squares(), three_squares().replace(image=255 - three_squares().image)],
    )
    wanted = pipeline.run(data[1], seed=3, partners=[data[0]]).output.image
    assert torch.equal(replay_draw(pipeline, data, 1, 3).output.image, wanted)
    assert not torch.equal(wanted, data[1].image)


def test_a_report_shows_itself_in_a_notebook():
    assert "Padding takes a real class</h3>" in va.audit(v2.Pad(9), three_squares(), 1)._repr_html_()


def test_the_opening_recipe_wears_no_badge():
    pipeline, sample = default_recipe().pipeline(), bundled_samples()["astronaut"].load()
    assert not [each for seed in (0, 1, 26) for each in quick_findings(pipeline, sample, seed)]


def test_a_step_whose_result_a_later_one_completes_is_not_idle():
    steps = [lambda image, mask: (image[:, 9:], mask), lambda image, mask: (image, mask[9:])]
    assert found("no-effect", v2.Compose(steps), three_squares(), 10) == []
