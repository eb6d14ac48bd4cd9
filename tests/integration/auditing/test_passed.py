"""A check passes only if it could have failed."""

import albumentations as A
import monai.transforms as M
import pytest
import torch
from audit_samples import three_squares
from scipy import ndimage
from support import require_recent_torchvision
from torch.nn.functional import interpolate, pad
from torchvision import tv_tensors
from torchvision.transforms import v2

import vizaug as va
from vizaug.auditing.checks.repeated_draws import RepeatedDrawsCheck
from vizaug.auditing.quick_checks import quick_findings

pytestmark = pytest.mark.filterwarnings("ignore")
RUN_LOADER = RepeatedDrawsCheck.run_loader


@pytest.fixture(autouse=True)
def _no_workers(monkeypatch):
    monkeypatch.setattr(RepeatedDrawsCheck, "run_loader", lambda self: ())


def noise(*size):
    image = torch.rand(1, *size, generator=torch.Generator().manual_seed(0))
    return va.Sample(image, (image[0] > 0.5).byte())


def binary():
    return three_squares().replace(mask=(three_squares().mask > 0).byte())


def found(report, check):
    return [(each.step, each.severity) for each in report.findings if each.check == check]


@pytest.mark.parametrize("size", [(48, 48, 48), (24, 24, 24), (48, 48)])
def test_a_turn_of_the_image_alone_is_an_error_in_a_small_scan(size):
    alone = M.RandRotated("image", range_x=0.3, prob=0.5)
    assert found(va.audit(alone, noise(*size), 12), "misaligned") == [("RandRotated-1", "error")]
    both = M.RandRotated(["image", "label"], range_x=0.3, prob=0.5, mode=("bilinear", "nearest"))
    assert "misaligned" in va.audit(both, noise(*size), 6).passed


def test_a_turn_of_the_image_alone_is_an_error_in_a_larger_scan():
    alone = M.RandRotated("image", range_z=(0.15, 0.17), prob=1)
    assert found(va.audit(alone, noise(64, 100, 100), 2), "misaligned") == [("RandRotated-1", "error")]


def cube():
    mask = torch.zeros(48, 48, 48, dtype=torch.uint8)
    mask[10:30, 10:30, 10:30] = 1
    return va.Sample(noise(48, 48, 48).image * 0.3 + mask * 0.5, mask)


@pytest.mark.parametrize(
    ("step", "arguments", "severity"),
    [
        (M.RandRotated, {"range_z": 0.15}, "error"),
        (M.RandZoomd, {}, "error"),
        (M.RandAffined, {"translate_range": 2}, "error"),
        (M.RandAffined, {"translate_range": 0.3}, "warning"),
    ],
)
@pytest.mark.parametrize("key", ["image", "label"])
def test_a_small_move_of_the_image_or_the_mask_alone_is_misaligned(step, arguments, severity, key):
    report = va.audit(step(key, prob=1, **arguments), cube(), 6)
    assert found(report, "misaligned") == [(f"{step.__name__}-1", severity)]


def test_a_small_move_of_the_mask_is_measured_while_the_image_is_only_scaled():
    def jitter(image, mask):
        return image * 2 - 1, mask.roll(int(torch.randint(-1, 2, ())), -1)

    (finding,) = (each for each in va.audit(jitter, cube(), 8).findings if each.check == "misaligned")
    assert finding.message.startswith("The mask moves by up to 1.0 px")
    assert finding.message.endswith("and the image never moves.")


def with_square(mask, class_id):
    top, left = torch.randint(20, (2,))
    mask = mask.clone()
    mask[..., top : top + 12, left : left + 12] = class_id
    return mask


MASK_EDITS = {
    "relabel": lambda mask: 7 - mask,
    "one-hot": lambda mask: torch.stack([mask == 0, mask != 0]).float(),
    "erase": lambda mask: with_square(mask, 0),
    "paste": lambda mask: with_square(mask, 1),
    "dilate": lambda mask: torch.from_numpy(ndimage.grey_dilation(mask, 3)),
    "dilate to one side": lambda mask: torch.from_numpy(ndimage.grey_dilation(mask, 2)),
}


@pytest.mark.parametrize("sample", [cube(), binary(), noise(48, 48)], ids=["scan", "picture", "small"])
@pytest.mark.parametrize("edit", MASK_EDITS)
def test_an_edit_of_the_mask_is_not_taken_for_a_move(edit, sample):
    report = va.audit(lambda image, mask: (image, MASK_EDITS[edit](mask)), sample, 4)
    assert "never moves" not in " ".join(finding.message for finding in report.findings)
    assert "seemed" not in report.not_checked.get("misaligned", "")


def test_a_small_move_is_measured_and_passes_if_the_mask_follows():
    alone = M.Affined("image", translate_params=(0.2, 0), padding_mode="border")
    (finding,) = va.audit(alone, noise(64, 64), 3).findings
    assert finding.message.startswith("The image moves by up to 0.2 px in 3 of 3 draws")
    both = M.RandAffined(["image", "label"], prob=1, translate_range=2, mode=("bilinear", "nearest"))
    assert "misaligned" in va.audit(both, cube(), 6).passed


def test_a_small_move_passes_if_a_later_step_moves_the_mask_alike():
    steps = [lambda image, mask: (image.roll(1, -1), mask), lambda image, mask: (image, mask.roll(1, -1))]
    assert "misaligned" in va.audit(v2.Compose(steps), three_squares(), 3).passed


def test_a_step_that_hides_the_pattern_is_not_cleared_by_the_draws_without_it():
    def drown(image, mask):
        return (torch.rand(image.shape) if torch.rand(()) < 0.5 else image), mask

    report = va.audit(v2.Compose([drown]), noise(64, 64), 12)
    assert "drown-1" in report.not_checked["misaligned"]
    assert "drown-1" in report.not_checked["wraparound"]


def test_nothing_passes_if_no_step_acted():
    assert va.audit(M.RandFlipd("image", prob=0.001), noise(32, 32), 3).passed == ()


def mirror_of_the_image(image, target):
    return tv_tensors.wrap(image.flip(-1), like=image), target


@pytest.mark.parametrize("has_mask", [False, True])
@pytest.mark.parametrize("objects", [{"boxes": True}, {"points": 2}], ids=["boxes", "keypoints"])
def test_a_mirror_that_leaves_the_objects_behind_is_misaligned(objects, has_mask):
    if "points" in objects:
        require_recent_torchvision()  # for KeyPoints
    sample = three_squares(**objects) if has_mask else three_squares(**objects).replace(mask=None)
    report = va.audit(v2.Compose([v2.ColorJitter(0.3), mirror_of_the_image, v2.RandomCrop(96)]), sample, 3)
    assert found(report, "misaligned") == [("mirror_of_the_image-1", "error")] * (1 + has_mask)
    right = v2.Compose([v2.ColorJitter(0.3), v2.RandomHorizontalFlip(1), v2.RandomCrop(96)])
    assert "misaligned" in va.audit(right, sample, 3).passed


def test_an_albumentations_mirror_that_leaves_the_boxes_behind_is_misaligned():
    mirror = A.Lambda(image=lambda image, **_: image[:, ::-1].copy(), p=0.5)
    pipeline = A.Compose([mirror], bbox_params=A.BboxParams("coco", label_fields=["labels"]))
    report = va.audit(pipeline, three_squares(boxes=True).replace(mask=None), 10)
    assert found(report, "misaligned") == [("Lambda-1", "error")]
    assert "loose-boxes" not in report.passed


@pytest.mark.parametrize(
    "keys", [("img", "seg"), ("ct", "gt"), ("a", "b"), ("t1", "t2", "tumour_mask"), ("label", "image")]
)
def test_monai_gets_the_keys_that_its_steps_name(keys):
    image = "image" if "image" in keys else keys[0]
    right = M.Compose([M.RandFlipd(keys, 0.5), M.ScaleIntensityd(image, 0.1, 0.9)])
    report = va.audit(right, noise(32, 32), 6)
    assert (report.findings, "misaligned" in report.passed) == ((), True)
    wrong = M.Compose([M.RandFlipd(image, 1), M.EnsureTyped(keys)])
    assert found(va.audit(wrong, noise(32, 32), 3), "misaligned") == [("RandFlipd-1", "error")]


def test_monai_is_not_given_the_keys_that_its_steps_make():
    steps = [
        M.CopyItemsd("seg", names="seg_copy"),
        M.ConcatItemsd(["t1", "t2"], "image"),
        M.DeleteItemsd(["t1", "t2"]),
        M.RandFlipd(["image", "seg", "seg_copy"], 1),
    ]
    assert "misaligned" in va.audit(M.Compose(steps), noise(32, 32), 3).passed


@pytest.mark.parametrize(("sample", "fill"), [(binary(), 1), (binary(), 0), (three_squares(), 5)])
def test_padding_with_any_class_is_found_in_one_draw(sample, fill):
    pipeline = va.Compose([va.RandomRotation((30, 30))], mask_fill=fill)
    assert [each.check for each in quick_findings(pipeline, sample)] == ["fill-as-class"]
    assert found(va.audit(pipeline, sample, 1), "fill-as-class")


def test_padding_is_not_cleared_where_the_probes_classes_are_merged():
    report = va.audit(
        lambda image, mask: (pad(image, (9, 9)), pad((mask == 3).byte(), (9, 9))), three_squares(), 2
    )
    assert "same id" in report.not_checked["fill-as-class"]


def resize(mode, cast):
    def resized(image, mask):
        image = interpolate(image[None].float() / 255, 150, mode="bilinear")[0]
        return image, cast(interpolate(mask[None, None].float(), 150, mode=mode)[0, 0])

    return resized


def test_a_bilinear_binary_mask_does_not_pass():
    def audit(*arguments):
        return va.audit(resize(*arguments), binary(), 2)

    assert found(audit("bilinear", torch.Tensor.long), "invented-labels") == [(None, "warning")]
    assert found(audit("bilinear", torch.round), "invented-labels") == [(None, "note")]
    assert "rounding" in audit("bilinear", lambda mask: mask > 0.5).not_checked["invented-labels"]
    assert "invented-labels" in audit("nearest-exact", torch.Tensor.long).passed


def test_clipping_is_found_in_a_step_that_also_moves_pixels():
    def turn_and_burn(image, mask):
        return (image.flip(-1) * 2.5).clamp(max=255).byte(), mask.flip(-1)

    report = va.audit(v2.Compose([v2.CenterCrop(100), turn_and_burn]), three_squares(), 3)
    assert found(report, "clipping") == [("turn_and_burn-1", "warning")]


def test_nan_that_a_cast_hides_is_found_and_integers_alone_are_not_checked():
    steps = [v2.Lambda(lambda image: (image - 100.0).sqrt(), tv_tensors.Image)]
    steps.append(lambda image, mask: (image.byte(), mask))
    assert found(va.audit(v2.Compose(steps), three_squares(), 2), "non-finite") == [("Lambda-1", "error")]
    assert "integers" in va.audit(va.RandomFlip(p=1), three_squares(), 2).not_checked["non-finite"]


def test_overflow_is_found_in_a_small_fixed_crop():
    def crop(shift):
        return lambda image, mask: (image[:, :40, :40] - shift, mask[:40, :40])

    large = va.Sample(torch.zeros(1, 330, 330, dtype=torch.uint8))
    assert "part of a ramp" in va.audit(crop(0), large, 1).not_checked["wraparound"]
    assert found(va.audit(crop(30), large, 12), "wraparound") == [(None, "error")]


def test_a_picture_of_one_colour_clears_no_range():
    flat = va.Sample(torch.zeros(3, 32, 32, dtype=torch.uint8))
    report = va.audit(lambda image, mask: (image / 255 / 255, mask), flat, 2)
    assert {"value-range", "clipping"} <= set(report.not_checked)


def test_stripes_that_cannot_be_read_clear_no_shrinking():
    def shrink(image, mask):
        return torch.rand(3, 38, 38), mask[::3, ::3]

    assert "stripes" in va.audit(shrink, three_squares(), 2).not_checked["aliasing"]


def test_lost_objects_needs_objects_and_enough_draws():
    empty = three_squares().replace(mask=three_squares().mask * 0)
    assert "lost-objects" in va.audit(va.CenterCrop(40), empty, 2).not_checked
    assert "too few draws" in va.audit(va.CenterCrop(40), three_squares(), 2).not_checked["lost-objects"]


def test_a_class_of_boxes_that_is_always_cut_off_is_found():
    sample = va.Sample(three_squares().image, boxes=[[0, 0, 34, 34], [40, 40, 74, 74]], box_labels=[7, 2])
    report = va.audit(v2.Compose([v2.CenterCrop(40), v2.SanitizeBoundingBoxes()]), sample, 8)
    assert ["class 7 in 100%" in each.message for each in report.findings] == [True]


def test_loose_boxes_are_found_where_only_some_objects_have_outlines():
    outlined, turn = three_squares(boxes=True), va.RandomRotation((40, 45))
    assert "loose-boxes" in va.audit(turn, outlined, 2).passed
    partly = outlined.replace(instances=[None, *outlined.instances[1:]])
    assert found(va.audit(turn, partly, 2), "loose-boxes") == [("RandomRotation-1", "warning")]


def test_results_that_hardly_vary_clear_no_loader(monkeypatch):
    def fixed_length(*_):
        yield
        return 8

    monkeypatch.setattr(RepeatedDrawsCheck, "run_loader", RUN_LOADER)
    monkeypatch.setattr(RepeatedDrawsCheck, "_length", fixed_length)
    report = va.audit(A.Compose([A.HorizontalFlip(p=1), A.VerticalFlip(p=1e-6)]), noise(16, 16), 1)
    assert "repeated-draws" in report.not_checked


@pytest.mark.parametrize("flip_idx", [(1, 0), (0, 1)])
def test_what_vizaug_does_by_itself_is_no_fault(flip_idx):
    sample = three_squares(boxes=True, points=2).replace(
        flip_idx=flip_idx,
        crowd=[True, False, False],
        difficult=[False, True, False],
        classes={0: "road", 1: "car", 3: "bus", 5: "tram"},
    )
    pipeline = va.Compose([va.RandomHorizontalFlip(1), va.RandomRotation((20, 30))])
    report = va.audit(pipeline, sample, 3)
    assert {"misaligned", "keypoints", "loose-boxes", "fill-as-class"} <= set(report.passed), str(report)
    assert quick_findings(pipeline, sample) == ()
    require_recent_torchvision()  # for SanitizeBoundingBoxes beside a semantic mask
    dropping = v2.Compose([v2.CenterCrop(40), v2.SanitizeBoundingBoxes()])
    assert not found(va.audit(dropping, sample.replace(keypoints=None, flip_idx=None), 1), "fails")


def test_probes_keep_the_value_range():
    scan = three_squares().replace(
        image=three_squares().image[:1].short() * 8 - 1000, value_range=(-1000, 1040)
    )
    report = va.audit(va.Compose([va.GaussianNoise(0, 0.01), va.Resize(112), va.ColorJitter(0.1)]), scan, 10)
    assert report.findings == ()
    assert {"misaligned", "wraparound", "no-effect"} <= set(report.passed)


def test_alpha_does_not_hide_what_happens_to_the_colours():
    image = torch.cat([three_squares().image, three_squares().image[:1]]) / 255
    scale = torch.tensor([1 / 255] * 3 + [1]).view(4, 1, 1)
    report = va.audit(lambda image, mask: (image * scale, mask), va.Sample(image, alpha=True), 2)
    assert found(report, "value-range") == [(None, "error")]
