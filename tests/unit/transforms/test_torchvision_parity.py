"""Transforms that torchvision v2 also has give what it gives for the same parameters."""

from types import SimpleNamespace

import pytest
import support
import torch
from scipy.stats import ks_2samp
from support import PICTURE, in_full_range, noise, require_recent_torchvision
from torch.testing import assert_close
from torchvision import tv_tensors
from torchvision.transforms import InterpolationMode, v2
from torchvision.transforms.v2 import functional as tv

import vizaug as va
from vizaug.core.seeds import Dice

BILINEAR = InterpolationMode.BILINEAR
both_dtypes = pytest.mark.parametrize("dtype", [torch.uint8, torch.float32], ids=str)


def make_sample(*size, **options):
    """Without outlines, since torchvision's boxes do not follow them."""
    return support.make_sample(*size, **options).replace(instances=None)


def assert_levels(image, expected):
    assert image.dtype == expected.dtype
    tolerance = 1 if image.dtype == torch.uint8 else 1e-4
    assert_close(image.double(), expected.double(), rtol=0, atol=tolerance)


def assert_objects_follow(output, sample, function):
    require_recent_torchvision()  # for KeyPoints
    boxes = tv_tensors.BoundingBoxes(sample.boxes, format="XYXY", canvas_size=sample.size)
    assert_close(output.boxes, function(boxes).as_subclass(torch.Tensor), rtol=0, atol=1e-3)
    points = function(tv_tensors.KeyPoints(sample.keypoints[..., :2], canvas_size=sample.size))
    visible = output.keypoints[..., 2] > 0
    assert visible.any()
    assert_close(output.keypoints[..., :2][visible], points.data[visible], rtol=0, atol=1e-3)


def unclamped(objects):
    """The same boxes or keypoints, which torchvision will not hold to their canvas."""
    if isinstance(objects, tv_tensors.BoundingBoxes):
        return tv_tensors.wrap(objects, like=objects, clamping_mode=None)
    return objects


def assert_turns_alike(step, sample, function):
    require_recent_torchvision()  # for KeyPoints
    output = step(sample, seed=0)
    expected = function(sample.image, interpolation=BILINEAR)
    assert output.image.shape == expected.shape
    # torchvision fades the outermost half pixel into the fill.
    inner = function(torch.ones(1, *sample.size), interpolation=BILINEAR)[0] > 0.9999
    assert inner.float().mean() > 0.3
    assert_levels(output.image[:, inner], expected[:, inner])
    assert (output.mask != function(tv_tensors.Mask(sample.mask))).float().mean() < 2e-3
    assert_objects_follow(output, sample, function)


@both_dtypes
@pytest.mark.parametrize("size", [(23, 31), (90, 100), (15, 120), 41])
@pytest.mark.parametrize("interpolation", ["bilinear", "bicubic"])
@pytest.mark.parametrize("antialias", [True, False])
def test_resize(dtype, size, interpolation, antialias):
    sample = make_sample(dtype=dtype)
    reference = v2.Resize(size, InterpolationMode(interpolation), antialias=antialias)
    output = va.Resize(size, interpolation, antialias=antialias)(sample)
    expected = reference(sample.image.float())  # its 8-bit kernel clips between the two passes
    assert_levels(output.image, expected.clamp(0, 255).round().byte() if dtype == torch.uint8 else expected)
    assert_objects_follow(output, sample, reference)


@pytest.mark.parametrize("size", [(24, 32), (96, 100)])  # no centre falls between two pixels
def test_resize_reads_masks_as_nearest_exact(size):
    sample = make_sample()
    output = va.Resize(size, InterpolationMode.NEAREST_EXACT)(sample)
    reference = v2.Resize(size, InterpolationMode.NEAREST_EXACT)
    assert_close((output.image, output.mask), (reference(sample.image), reference(sample.mask[None])[0]))


@pytest.mark.parametrize(("size", "max_size"), [(17, None), (30, 35), (30, 200), (None, 33)])
def test_resize_output_sizes(size, max_size):
    for shape in [(60, 76), (76, 60), (13, 97), (50, 50), (333, 500)]:
        image = torch.zeros(1, *shape)
        assert (
            va.Resize(size, max_size=max_size)(image).shape == v2.Resize(size, max_size=max_size)(image).shape
        )


@both_dtypes
@pytest.mark.parametrize("seed", range(4))
def test_random_resized_crop(dtype, seed):
    sample = make_sample(dtype=dtype)
    run = va.RandomResizedCrop((37, 45), scale=(0.3, 1)).run(sample, seed=seed)

    def reference(value):
        return tv.resized_crop(value, **run.steps[0].drawn, size=[37, 45])

    assert_levels(run.output.image, reference(sample.image))
    assert_objects_follow(run.output, sample, reference)


@pytest.mark.parametrize(
    ("size", "options"),
    [((375, 500), {}), ((500, 300), {"scale": (0.25, 1.0)}), ((400, 400), {"ratio": (0.3, 3.0)})],
)
def test_random_resized_crop_draws_windows_as_often_as_torchvision(size, options):
    require_recent_torchvision()  # for make_params
    step, reference = va.RandomResizedCrop(8, **options), v2.RandomResizedCrop(8, **options)
    ours = [step.draw(Dice(0, index, "crop"), SimpleNamespace(size=size)) for index in range(3000)]
    image = torch.empty(1, *size)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        theirs = [reference.make_params([image]) for _ in range(3000)]
    measures = [lambda w, name=name: w[name] for name in ("top", "left", "height", "width")]
    for measure in [*measures, lambda w: w["height"] * w["width"], lambda w: w["width"] / w["height"]]:
        assert ks_2samp(list(map(measure, ours)), list(map(measure, theirs))).pvalue > 1e-3


def test_random_resized_crop_takes_the_largest_allowed_window_if_none_fits():
    require_recent_torchvision()  # for make_params
    image = noise(1, 10, 200)
    drawn = va.RandomResizedCrop(8, scale=(0.9, 1)).run(va.Sample(image), seed=0).steps[0].drawn
    expected = v2.RandomResizedCrop(8, scale=(0.9, 1)).make_params([image])
    assert (drawn["height"], drawn["width"]) == (expected["height"], expected["width"])


@both_dtypes
@pytest.mark.parametrize("angle", [17, -33, 90, 180, 131])
@pytest.mark.parametrize("options", [{}, {"center": [30.0, 21.0]}, {"expand": True}], ids=str)
def test_random_rotation(dtype, angle, options):
    def reference(value, **more):
        if options.get("expand") and isinstance(value, tv_tensors.BoundingBoxes | tv_tensors.KeyPoints):
            # On an expanded canvas torchvision's own objects lie up to a pixel off its image. So turn them
            # as it turns the image: about the centre, which then moves to the new canvas's.
            grown = torch.tensor(reference(torch.empty(1, *PICTURE)).shape[:0:-1]) - torch.tensor(
                PICTURE[::-1]
            )
            return tv.affine(unclamped(value), -angle, (grown / 2).tolist(), 1.0, [0.0])
        return tv.rotate(value, angle, **options, **more)

    assert_turns_alike(va.RandomRotation((angle, angle), **options), make_sample(dtype=dtype), reference)


@pytest.mark.parametrize("size", [PICTURE, (33, 50), (41, 41)])
def test_an_expanded_canvas_has_torchvision_s_size(size):
    image = torch.zeros(1, *size)
    for angle in [1, 17, -33, 45, 100, 179]:
        assert (
            va.RandomRotation((angle, angle), expand=True)(image).shape
            == tv.rotate(image, angle, expand=True).shape
        )


@both_dtypes
@pytest.mark.parametrize("center", [None, [30.0, 21.0]])
@pytest.mark.parametrize(
    "options",
    [
        {"degrees": 40},
        {"degrees": 0, "translate": (0.2, 0.1)},
        {"degrees": 0, "scale": (1.1, 1.4)},
        {"degrees": 0, "shear": (5, 20)},
        {"degrees": 30, "translate": (0.1, 0.1), "scale": (1.0, 1.3), "shear": (5, 15, -15, -5)},
    ],
    ids=str,
)
def test_random_affine(dtype, center, options):
    step, sample = va.RandomAffine(**options, center=center), make_sample(dtype=dtype)
    drawn = step.run(sample, seed=0).steps[0].drawn

    def reference(value, **more):
        return tv.affine(value, **drawn, center=center, **more)

    assert_turns_alike(step, sample, reference)


@both_dtypes
@pytest.mark.parametrize(
    ("name", "factor"),
    [(name, factor) for name in ("brightness", "contrast", "saturation") for factor in (0, 0.6, 1.7)]
    + [("hue", turns) for turns in (-0.5, -0.13, 0.04, 0.4)],
)
def test_color_jitter_one_factor_at_a_time(dtype, name, factor):
    image, options = noise(3, *PICTURE, dtype=dtype), {name: (factor, factor)}
    output, expected = va.ColorJitter(**options)(image), v2.ColorJitter(**options)(image)
    # torchvision truncates, and its weights for grey sum to 0.9999.
    assert_close(output.float(), expected.float(), rtol=0, atol=2 if dtype == torch.uint8 else 2e-4)


def test_short_forms_of_ranges_mean_the_same():
    ours, reference = va.ColorJitter(0.2, 1.5, (0.5, 0.7), 0.1), v2.ColorJitter(0.2, 1.5, (0.5, 0.7), 0.1)
    for name in ("brightness", "contrast", "saturation", "hue"):
        assert getattr(ours, name) == tuple(getattr(reference, name))
    assert va.RandomRotation(15).degrees == tuple(v2.RandomRotation(15).degrees)
    assert va.GaussianBlur(3, 1.5).sigma == tuple(v2.GaussianBlur(3, 1.5).sigma)


@both_dtypes
@pytest.mark.parametrize(("kernel_size", "sigma"), [(1, 1.0), (5, 0.4), (13, 2.5), ((3, 9), 2.0)])
def test_gaussian_blur(dtype, kernel_size, sigma):
    image = noise(3, *PICTURE, dtype=dtype)
    assert_levels(va.GaussianBlur(kernel_size, sigma)(image), v2.GaussianBlur(kernel_size, sigma)(image))


@both_dtypes
@pytest.mark.parametrize("options", [{}, {"mean": 0.3, "sigma": 0.25}], ids=str)
def test_gaussian_noise_has_the_same_distribution(dtype, options):
    require_recent_torchvision()  # for noise on uint8
    image = torch.full((3, *PICTURE), 128 if dtype == torch.uint8 else 0.5, dtype=dtype)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        expected = v2.GaussianNoise(**options)(image)
    output = va.GaussianNoise(**options)(image, seed=0)
    assert ks_2samp(output.flatten(), expected.flatten(), method="asymp").statistic < 0.025


def test_gaussian_noise_clips_only_on_request_and_never_wraps():
    assert va.GaussianNoise(clip=False)(torch.ones(1, 9, 9), seed=0).max() > 1
    assert va.GaussianNoise()(torch.ones(1, 9, 9), seed=0).max() == 1
    assert va.GaussianNoise(clip=False)(torch.full((1, 9, 9), 255, dtype=torch.uint8), seed=0).min() > 128


@pytest.mark.parametrize("dtype", [torch.uint8, torch.uint16, torch.float32], ids=str)
def test_normalize(dtype):
    image, mean, std = noise(3, *PICTURE, dtype=dtype), (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
    assert_close(
        in_full_range(va.Normalize(mean, std), image), tv.normalize(tv.to_dtype(image, scale=True), mean, std)
    )
