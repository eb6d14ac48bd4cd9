"""Imported Albumentations pipelines against the originals, on pictures that are not 512 × 512."""

import albumentations as A
import cv2
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from scipy.stats import ks_2samp
from support import blocks, noise

import vizaug as va
from vizaug.interop.importing import import_pipeline
from vizaug.ops.lightness import map_lightness

pytestmark = pytest.mark.filterwarnings(
    "error:Not everything came over", "ignore:ShiftScaleRotate is", "ignore:Got processor"
)

SIZE = (61, 90)
IMAGE = (F.interpolate(noise(1, 3, 9, 11), SIZE, mode="bicubic")[0].clamp(0.05, 0.95) * 255).byte()
PIXELS = IMAGE.permute(1, 2, 0).contiguous().numpy()
BOXES = [[20.0, 15, 40, 30], [45, 25, 70, 45]]
DRAWS = 200


def with_boxes(*steps, **limits):
    return A.Compose(list(steps), A.BboxParams("pascal_voc", ["labels"], **limits), seed=0)


def label(each):
    return type(each).__name__ if isinstance(each, A.BasicTransform) else ""


@pytest.mark.parametrize(
    ("theirs", "levels"),
    [
        *(
            (A.PadIfNeeded(66, 97, position=position, fill=9, fill_mask=7), 0)
            for position in ("center", "top_left", "top_right", "bottom_left", "bottom_right")
        ),
        (A.PadIfNeeded(None, None, 16, 16, border_mode=cv2.BORDER_REFLECT), 0),
        (A.RandomCrop(64, 93, pad_if_needed=True), 0),
        *(
            (A.Crop(5, 3, 97, 66, True, position, fill=9, fill_mask=7), 0)
            for position in ("center", "top_left", "top_right", "bottom_left", "bottom_right")
        ),
        (A.Crop(0, 0, 50, 70, True, border_mode=cv2.BORDER_REFLECT_101), 0),
        (A.Pad((1, 2, 3, 4)), 0),
        (A.CropAndPad(px=(3, -5, -2, 7), keep_size=False, border_mode=cv2.BORDER_REFLECT_101), 0),
        (A.CropAndPad(px=-4, mask_interpolation=cv2.INTER_NEAREST_EXACT), 1),
        (A.CropAndPad(percent=0.1, keep_size=False, fill=30, fill_mask=7), 0),
        (A.LongestMaxSize(70, mask_interpolation=cv2.INTER_NEAREST_EXACT), 1),
        (A.LongestMaxSize(max_size_hw=(50, 100), mask_interpolation=cv2.INTER_NEAREST_EXACT), 1),
        (A.SmallestMaxSize(50, mask_interpolation=cv2.INTER_NEAREST_EXACT), 1),
        (A.SmallestMaxSize(max_size_hw=(None, 70), mask_interpolation=cv2.INTER_NEAREST_EXACT), 1),
        (A.RandomScale((0.3, 0.3), mask_interpolation=cv2.INTER_NEAREST_EXACT, p=1), 1),
        (A.Affine({"x": 1.3, "y": 0.8}, (0.1, 0.1), None, 25, {"x": 20, "y": -10}, border_mode=4, p=1), 2),
        (A.Affine(translate_px={"x": 7, "y": -3}, border_mode=cv2.BORDER_REPLICATE, p=1), 0),
        (A.Blur((5, 5), p=1), 1),
        (A.GaussianBlur((5, 5), (1.5, 1.5), p=1), 1),
        (A.Posterize((3, 3), p=1), 0),
        (A.RGBShift((12, 12), (12, 12), (12, 12), p=1), 0),
    ],
    ids=label,
)
def test_fixed_parameters_give_their_image_and_mask(theirs, levels):
    wanted = theirs(image=PIXELS, mask=blocks(SIZE).numpy())
    image, mask = va.from_albumentations(theirs)(IMAGE, blocks(SIZE))
    assert image.shape[1:] == wanted["image"].shape[:2]
    assert np.abs(image.permute(1, 2, 0).int().numpy() - wanted["image"]).max() <= levels
    assert (mask.numpy() != wanted["mask"]).mean() <= 0.02 * bool(levels)  # centres on an edge


@pytest.mark.parametrize(("x", "y", "angle", "beta"), [(3, 0.7, 30, 1), (1, 2.5, -70, 0.6), (2, 1, 10, 5)])
def test_the_advanced_blur_has_their_kernel(x, y, angle, beta):
    theirs = A.AdvancedBlur((9, 9), (x, x), (y, y), (angle, angle), noise_limit=(1, 1), p=1)
    step = va.from_albumentations(theirs).transforms[0].replace(beta_limit=beta)
    theirs.beta_limit, theirs.py_random.uniform = (beta, beta), lambda *ends: ends[ends[0] == 1]
    image = noise(3, 20, 24)
    wanted = theirs(image=image.permute(1, 2, 0).contiguous().numpy())["image"]
    np.testing.assert_allclose(step(image).permute(1, 2, 0), wanted, atol=1e-5)


def test_clahe_makes_their_change():
    theirs, image = (
        A.CLAHE((3, 3), (4, 2), p=1),
        F.interpolate(IMAGE[None] // 2 + 40, (128, 192), mode="bilinear")[0],
    )
    wanted = torch.from_numpy(theirs(image=image.permute(1, 2, 0).contiguous().numpy())["image"])
    errors = (va.from_albumentations(theirs)(image).permute(1, 2, 0).float() - wanted).abs()
    assert errors.mean() < 2  # the original works in whole levels of CIELAB
    assert (image.permute(1, 2, 0).float() - wanted).abs().mean() > 10


def test_cielab_lightness_is_that_of_opencv_and_comes_back():
    image, seen = noise(1, 3, 30, 30) ** 3, []
    torch.testing.assert_close(
        map_lightness(image, lambda each: seen.append(each) or each), image, rtol=0, atol=1e-4
    )
    wanted = cv2.cvtColor(image[0].permute(1, 2, 0).contiguous().numpy(), cv2.COLOR_RGB2LAB)[..., 0] / 100
    np.testing.assert_allclose(seen[0][0, 0], wanted, atol=0.004)


def test_the_zoom_blur_makes_their_change():
    theirs = A.ZoomBlur((1.3, 1.3), (0.04, 0.04), p=1)
    image = F.interpolate(IMAGE[None], scale_factor=4, mode="bilinear")[0].permute(1, 2, 0).contiguous()
    wanted = torch.from_numpy(theirs(image=image.numpy())["image"]).float()
    with pytest.warns(UserWarning, match="ZoomBlur: The original rounds"):
        ours = va.from_albumentations(theirs)(image.permute(2, 0, 1)).permute(1, 2, 0)
    assert (ours - wanted).abs().mean() < 0.1 * (image - wanted).abs().mean()


@pytest.mark.parametrize(("reach", "rounds"), [(1, 1), (4, 2), (3, 3)])
def test_the_glass_blur_carries_pixels_as_far(reach, rounds):
    ramp = torch.linspace(0, 1, 120).expand(1, 120, 120)
    theirs = A.Compose([A.GlassBlur(0.7, reach, rounds, p=1)], seed=0)
    wanted = torch.from_numpy(theirs(image=ramp[0].contiguous().numpy())["image"])
    ours = va.from_albumentations(theirs)(ramp, seed=0)[0]
    spreads = [(each - ramp[0])[15:-15, 15:-15].std() for each in (ours, wanted)]
    torch.testing.assert_close(*spreads, rtol=0.2, atol=0)


@pytest.mark.parametrize("limits", [(20, 20, 20), (0.05, 0.02, 0.1), ((10, 30), (0, 0), (-15, 5))], ids=str)
def test_the_rgb_shift_moves_brightness_and_warmth_as_far(limits):
    theirs, grey = A.Compose([A.RGBShift(*limits, p=1)], seed=0), np.full((2, 2, 3), 128, np.uint8)
    with pytest.warns(UserWarning, match="RGBShift: It became"):
        pipe = va.from_albumentations(theirs)
    wanted = np.array([theirs(image=grey)["image"][0, 0] for _ in range(400)])
    found = pipe.batch(torch.full((400, 3, 1, 1), 128, dtype=torch.uint8), seed=0).flatten(1).numpy()
    for weights in ([1 / 3] * 3, [1, 0, -1]):
        assert (found @ weights).mean() == pytest.approx((wanted @ weights).mean(), abs=3)
        assert (found @ weights).std() == pytest.approx((wanted @ weights).std(), rel=0.15)


@pytest.mark.parametrize("limit", [50, 100])
def test_a_wide_rgb_shift_says_that_it_is_weaker_and_adds_no_tint(limit):
    with pytest.warns(UserWarning, match="weaker tints"):
        pipe = va.from_albumentations(A.RGBShift(limit, limit, limit, p=1))
    found = pipe.batch(torch.full((400, 3, 1, 1), 128, dtype=torch.uint8), seed=0).flatten(1).numpy()
    assert found.mean(0) == pytest.approx([128] * 3, abs=4)


@pytest.mark.parametrize("angle", [20, -65, 130])
@pytest.mark.parametrize(
    ("before", "width"), [([], 61), ([A.Resize(*SIZE)], 90), ([A.RandomCrop(*SIZE)], 90)]
)
def test_the_safe_rotation_puts_points_where_theirs_does(before, width, angle):
    points = [[3.0, 3], [width - 3, 3], [width - 3, 58], [20, 40]]
    theirs = A.Compose([*before, A.SafeRotate((angle, angle), p=1)], keypoint_params=A.KeypointParams("xy"))
    wanted = theirs(image=PIXELS[:, :width], keypoints=np.array(points) - 0.5)
    with pytest.warns(UserWarning, match="SafeRotate: "):
        pipe = va.from_albumentations(theirs)
    output = pipe(va.Sample(IMAGE[..., :width], keypoints=F.pad(torch.tensor([points]), (0, 1), value=1)))
    assert output.image.shape == (3, 61, width)
    np.testing.assert_allclose(output.keypoints[0, :, :2], wanted["keypoints"] + 0.5, atol=1.5)


@pytest.mark.parametrize("limit", [20, 90, (50, 100), (-170, -100)], ids=str)
def test_the_safe_rotation_keeps_a_squares_corners_at_every_angle(limit):
    corners = torch.tensor([[[0.1, 0.1, 1], [60.9, 0.1, 1]]])
    pipe = import_pipeline(A.SafeRotate(limit, p=1)).pipeline
    outputs = pipe.batch([va.Sample(IMAGE[..., :61], keypoints=corners)] * 40, seed=0)
    reach = max((each.keypoints[..., :2] - 30.5).abs().max() for each in outputs)
    assert 29.5 < reach <= 30.5


def facts(image, boxes):
    """The size, the brightness, the share of holes, the roughness, and the first box's edges."""
    roughness = np.abs(np.diff(image.astype(float), axis=1)).mean()
    return [*image.shape[:2], image.mean(), (image == 0).mean(), roughness, len(boxes), *[*boxes, [0] * 4][0]]


# What a pixel, a level or a rounded box may move each fact by.
_SLACK = [1, 1, 0.6, 0.003, 0.15, 0, 1.5, 1.5, 1.5, 1.5]


def unlike(theirs, pipe, boxes=BOXES):
    """The facts whose distributions differ by more than rounding explains."""
    labels = list(range(len(boxes)))
    sample = va.Sample(IMAGE, boxes=torch.tensor(boxes).view(-1, 4), box_labels=torch.tensor(labels).long())
    wanted = (theirs(image=PIXELS, bboxes=boxes, labels=labels) for _ in range(DRAWS))
    wanted = np.array([facts(each["image"], each["bboxes"]) for each in wanted])
    outputs = pipe.batch([sample] * DRAWS, seed=0)
    found = np.array([facts(each.image.permute(1, 2, 0).numpy(), each.boxes.tolist()) for each in outputs])
    return [
        place
        for place, (ours, original, slack) in enumerate(zip(found.T, wanted.T, _SLACK, strict=True))
        if ks_2samp(ours + slack, original, "greater", "asymp").pvalue < 1e-4
        or ks_2samp(ours - slack, original, "less", "asymp").pvalue < 1e-4
    ]


@pytest.mark.parametrize(
    "step",
    [
        A.RandomScale((-0.5, 0.8), p=1),
        A.RandomSizedCrop((35, 60), (40, 50), 1.3),
        A.BBoxSafeRandomCrop(0.4),
        A.RandomSizedBBoxSafeCrop(40, 50),
        A.AtLeastOneBBoxRandomCrop(30, 40, 0.3),
        A.CropAndPad(percent=(-0.2, 0.3), keep_size=False),
        A.CropAndPad(px=(-9, 12), sample_independently=False, keep_size=False),
        A.RandomCropFromBorders(0.3, 0.1, 0.05, 0.4),
        A.PadIfNeeded(80, 120, position="random"),
        A.Affine((0.6, 2), translate_px={"x": (0, 15), "y": (-9, -3)}, balanced_scale=True, p=1),
        A.ShiftScaleRotate(0.1, 0.3, 20, border_mode=cv2.BORDER_REPLICATE, p=1),
        A.GaussNoise((0.01, 0.1), (-0.05, 0.1), p=1),
        A.GaussianBlur((3, 9), (2, 4), p=1),
        A.Solarize((0.3, 0.9), p=1),
    ],
    ids=label,
)
def test_what_is_drawn_is_as_likely_as_in_the_original(step):
    theirs = with_boxes(step)
    assert not unlike(theirs, va.from_albumentations(theirs))


@pytest.mark.parametrize(
    "step",
    [A.CoarseDropout((1, 4), (4, 20), (8, 12), p=1), A.BBoxSafeRandomCrop(0.5)],
    ids=label,
)
def test_so_it_is_without_boxes(step):
    theirs = with_boxes(step)
    assert not unlike(theirs, import_pipeline(theirs).pipeline, [])


def test_a_grid_of_holes_follows_the_size():
    theirs, white = A.GridDropout(0.5, False, holes_number_xy=(3, 5), p=1), torch.ones(1, 60, 80)
    wanted = theirs(image=white[0].numpy())["image"]
    np.testing.assert_array_equal(import_pipeline(theirs).pipeline(white)[0], wanted)


def test_the_comparison_tells_another_distribution():
    assert unlike(with_boxes(A.GaussNoise((0.01, 0.1), p=1)), va.GaussianNoise(0, 0.055))


@pytest.mark.parametrize("share", [0.3, 0.5])
def test_boxes_that_are_mostly_cut_off_are_dropped_alike(share):
    theirs = with_boxes(A.Crop(0, 0, 55, 61), A.Resize(30, 30), min_visibility=share)
    output = import_pipeline(theirs).pipeline(va.Sample(IMAGE, boxes=BOXES, box_labels=[0, 1]))
    assert output.box_labels.tolist() == theirs(image=PIXELS, bboxes=BOXES, labels=[0, 1])["labels"]
    assert len(output.boxes) == (2 if share < 0.4 else 1)  # 0.4 of the second is left


def test_the_box_safe_crops_cut_no_box_that_they_promise_to_keep():
    sample = va.Sample(IMAGE, boxes=torch.tensor(BOXES) + 0.4)
    sides = sample.boxes[:, 2:] - sample.boxes[:, :2]
    for step, enough in ((va.BBoxSafeRandomCrop(), all), (va.AtLeastOneBBoxRandomCrop((22, 27)), any)):
        for output in step.batch([sample] * 60, seed=0):
            assert enough(torch.isclose(output.boxes[:, 2:] - output.boxes[:, :2], sides).all(1))


_END = [A.Normalize(), A.ToTensorV2()]
WRITTEN = {
    "classification": (
        [A.SmallestMaxSize(60), A.ShiftScaleRotate(0.05, 0.05, 15), A.RandomCrop(48, 48),
         A.RandomBrightnessContrast(), A.CoarseDropout((1, 8), (8, 8), (8, 8)), *_END],
        [],
    ),
    "validation": ([A.Resize(64, 64), A.CenterCrop(56, 56), *_END], []),
    "segmentation": (
        [A.RandomScale((-0.5, 1), p=1), A.PadIfNeeded(48, 48, fill_mask=255), A.RandomCrop(48, 48),
         A.HorizontalFlip(), A.Affine((0.9, 1.1), (0, 0.1), shear=(-8, 8), fill_mask=255),
         A.OneOf([A.Blur(3), A.GaussianBlur((3, 7)), A.GlassBlur(), A.AdvancedBlur(), A.ZoomBlur()]),
         A.GaussNoise((0.02, 0.1)), A.HueSaturationValue(), A.RandomRotate90(), *_END],
        ["ZoomBlur"],
    ),
    "detection": (
        [A.OneOf([A.RandomSizedBBoxSafeCrop(64, 64, 0.2), A.RandomSizedCrop((40, 60), (64, 64))], p=0.7),
         A.CropAndPad(percent=(-0.1, 0.1), p=0.5), A.RandomCropFromBorders(p=0.3), A.LongestMaxSize(48),
         A.PadIfNeeded(48, 48, fill=(114, 114, 114)), A.ToGray(p=0.01), *_END],
        [],
    ),
    "kaggle": (
        [A.RandomResizedCrop((48, 48)), A.Transpose(), A.VerticalFlip(),
         A.OneOf([A.MotionBlur(5), A.MedianBlur(5), A.GaussNoise()], p=0.7),
         A.OneOf([A.OpticalDistortion(0.1), A.GridDistortion(5, 0.3), A.ElasticTransform(3)], p=0.7),
         A.CLAHE(4.0, p=0.7), *_END],
        ["MotionBlur", "MedianBlur", "OpticalDistortion", "GridDistortion", "ElasticTransform"],
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", WRITTEN)
def test_pipelines_as_people_write_them_come_over_whole(name):
    steps, changed = WRITTEN[name]
    theirs = with_boxes(*steps) if name == "detection" else A.Compose(steps)
    pipe, notes = import_pipeline(theirs)
    assert [note.partition(":")[0] for note in notes] == changed
    assert not [note for note in notes if "Left out" in note or "not carried" in note]
    wanted = theirs(image=PIXELS, **({"bboxes": [], "labels": []} if name == "detection" else {}))["image"]
    for output in pipe.batch([va.Sample(IMAGE, blocks(SIZE), boxes=BOXES)] * 12, seed=0):
        assert (output.image.shape, output.image.dtype) == (wanted.shape, wanted.dtype)
        assert output.image.isfinite().all()
