"""Blurs and noise against SciPy, OpenCV, torchvision and their distributions."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from scipy import ndimage, stats
from support import PICTURE, noise, ramps
from torch.testing import assert_close
from torchvision.transforms import v2

import vizaug as va
from vizaug.ops import median
from vizaug.ops.filters import correlate
from vizaug.ops.noise import poisson_counts, uniform_noise


def volume(image, spacing):
    return va.Sample(image, affine=torch.diag(torch.tensor([*spacing, 1.0])))


def dot(*size):
    image = torch.zeros(1, *size)
    image[0, *(side // 2 for side in size)] = 1
    return image


def moments(image, spacing=1.0):
    """The centre of mass from the middle, and the covariance about it, in array order."""
    weights = image.flatten().double().clamp(min=0).numpy()
    places = (
        np.indices(image.shape[1:]).reshape(image.ndim - 1, -1).T - np.array(image.shape[1:]) // 2
    ) * spacing
    return weights @ places, np.cov(places.T, aweights=weights, ddof=0)


@pytest.mark.parametrize(
    ("size", "shapes"),
    [((19, 23), [(3, 5), (11, 13)]), ((2, 1), [(7, 3), (1, 1)]), ((4, 9, 7), [(3, 1, 5), (5, 7, 3)])],
    ids=str,
)
def test_correlating_is_scipys(size, shapes):
    images, kernels = noise(2, 2, *size), [noise(*shape, seed=1).double().numpy() / 9 for shape in shapes]
    for image, kernel, result in zip(images, kernels, correlate(images, kernels, True), strict=True):
        np.testing.assert_allclose(
            result, ndimage.correlate(image.numpy(), kernel[None], mode="mirror"), atol=1e-5
        )


def test_a_gaussian_is_round_in_the_world():
    image = noise(1, 9, 20, 20)
    expected = ndimage.gaussian_filter(image[0].numpy(), (0.5, 2, 1), mode="mirror", radius=6)
    np.testing.assert_allclose(
        va.GaussianBlur(13, 2)(volume(image, (2, 0.5, 1))).image[0], expected, atol=1e-5
    )


@pytest.mark.parametrize(("angle", "box"), [(0, (1, 7)), (90, (7, 1))])
def test_level_and_upright_motion_is_a_box_filter(angle, box):
    image = noise(2, *PICTURE)
    expected = ndimage.uniform_filter(image.numpy(), (1, *box), mode="mirror")
    np.testing.assert_allclose(va.MotionBlur(7, angle_range=angle)(image), expected, atol=1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_motion_is_centred_and_has_its_length_and_direction_in_the_world(seed):
    spacing = (2.0, 1.0, 1.5)
    run = va.MotionBlur(21).run(volume(dot(17, 31, 23), spacing), seed=seed)
    angle, tilt = np.radians([run.steps[0].drawn[name] for name in ("angle", "tilt")])
    centre, covariance = moments(run.output.image, np.array(spacing))
    variances, directions = np.linalg.eigh(covariance)
    assert run.output.image.sum() == pytest.approx(1, abs=1e-4)
    assert np.abs(centre).max() < 1e-3
    assert variances[-1] == pytest.approx(21**2 / 12, rel=0.03)
    assert (
        abs(directions[:, -1] @ (np.sin(tilt), -np.cos(tilt) * np.sin(angle), np.cos(tilt) * np.cos(angle)))
        > 0.999
    )


@pytest.mark.parametrize("radius", [3.0, 6.4])
def test_defocus_spreads_a_point_evenly_over_a_disc(radius):
    image = va.Defocus(radius)(dot(31, 31))[0]
    distance = torch.from_numpy(np.hypot(*np.indices((31, 31)) - 15))
    assert_close(
        image[distance <= radius - 0.5].aminmax(),
        (torch.tensor(1 / (np.pi * radius**2)),) * 2,
        rtol=0.03,
        atol=0,
    )
    assert image[distance >= radius + 0.5].max() < 1e-7
    assert image.min() >= 0


def test_defocus_is_a_ball_in_the_world():
    _, covariance = moments(va.Defocus(8)(volume(dot(13, 21, 21), (2, 1, 1))).image, np.array([2, 1, 1]))
    np.testing.assert_allclose(covariance, np.eye(3) * 8**2 / 5, atol=0.4)


@pytest.mark.parametrize("dtype", [torch.uint8, torch.uint16, torch.float32], ids=str)
@pytest.mark.parametrize("side", [1, 3, 5, 7, 11])
def test_the_median_is_scipys(side, dtype, monkeypatch):
    monkeypatch.setattr(median, "_STRIP", 200)  # so that there are several
    image = noise(2, 23, 19, dtype=dtype)
    assert np.array_equal(
        va.MedianBlur(side)(image), ndimage.median_filter(image.numpy(), (1, side, side), mode="mirror")
    )


@pytest.mark.parametrize("size", [(1, 1), (2, 9), (24, 5), (37, 11)], ids=str)
@pytest.mark.parametrize("interleaved", [False, True])
def test_medians_and_means_of_bytes_are_scipys_in_any_layout(size, interleaved, monkeypatch):
    monkeypatch.setattr(median, "_STRIP", 100)
    images = noise(5, 3, *size, dtype=torch.uint8)
    images[0] = 255  # the largest sums
    images = images.contiguous(memory_format=torch.channels_last) if interleaved else images
    for step, wanted in (
        (va.MedianBlur((1, 7)), ndimage.median_filter),
        (va.BoxBlur((1, 11)), ndimage.uniform_filter),
        (va.BoxBlur(11), ndimage.uniform_filter),
        (va.BoxBlur(13), ndimage.uniform_filter),
    ):
        for index, (image, output) in enumerate(zip(images, step.batch(images, seed=0), strict=True)):
            window = step.run(va.Sample(image), seed=0, index=index).steps[0].drawn["window"]
            exact = wanted(image.double().numpy(), (1, *window), mode="mirror")
            # Bytes are summed in fixed point, where each tap may be off by 1/256 of a level.
            assert abs(output.numpy() - exact).max() <= 0.5 + sum(window) / 256


@pytest.mark.parametrize("dtype", [torch.uint8, torch.uint16], ids=str)
def test_the_weights_that_integers_skip_change_no_level(dtype):
    image, step = noise(2, 20, 24, dtype=dtype), va.AdvancedBlur(9, beta_limit=(1, 3))
    for seed in range(4):
        kernel = step._kernel(step.run(va.Sample(image), seed=seed).steps[0].drawn)
        expected = ndimage.correlate(image.double().numpy(), kernel[None], mode="mirror")
        np.testing.assert_allclose(step(image, seed=seed).double(), expected, rtol=0, atol=0.55)


@pytest.mark.parametrize("size", [(1, 7), (13, 18), (3, 8, 5)], ids=str)
@pytest.mark.parametrize("end", [1.0, 1.35])
def test_the_zoom_blur_is_the_mean_of_scipys_zooms(size, end):
    image = noise(3, *size)
    middle, copies = (np.array(image.shape) - 1) / 2, []
    for factor in (1, *np.arange(1, end + 0.01, 0.1)):
        scales = np.array([1] * (image.ndim - 2) + [1 / factor] * 2)
        copies.append(ndimage.affine_transform(image.numpy(), scales, middle * (1 - scales), order=1))
    np.testing.assert_allclose(va.ZoomBlur(end, 0.1)(image), np.mean(copies, 0), atol=1e-5)


def test_a_volumes_median_follows_its_spacing_and_has_a_limit():
    image = noise(1, 6, 9, 9)
    expected = ndimage.median_filter(image.numpy(), (1, 3, 5, 1), mode="mirror")
    assert np.array_equal(va.MedianBlur(5)(volume(image, (2, 1, 9))).image, expected)
    with pytest.raises(va.StepError, match="9 × 9 × 9"):
        va.MedianBlur(9)(image)
    with pytest.raises(va.InputError, match="odd"):
        va.MedianBlur((3, 4))


@pytest.mark.parametrize("upscale", ["nearest", "bilinear", "bicubic"])
def test_low_resolution_is_two_interpolations(upscale):
    images, step = noise(3, 2, 61, 77).double(), va.Downscale((0.2, 0.9), upscale)
    for index, (image, output) in enumerate(zip(images, step.batch(images, seed=0), strict=True)):
        size = step.run(va.Sample(image), seed=0, index=index).steps[0].drawn["size"]
        rows, columns = (
            ((np.arange(new) + 0.5) * old / new).astype(int) for new, old in zip(size, (61, 77), strict=True)
        )
        small = image[None, :, rows[:, None], columns]
        expected = F.interpolate(small, (61, 77), mode=upscale.replace("nearest", "nearest-exact"))[0]
        assert_close(output, expected.clamp(image.amin((1, 2), True), image.amax((1, 2), True)))


def test_low_resolution_spares_thick_slices():
    run = va.Downscale(0.5).run(volume(noise(1, 6, 20, 20), (3, 1, 1.5)), seed=0)
    assert run.steps[0].drawn["size"] == (6, 10, 15)


def test_uniform_noise_is_uniform_independent_and_each_samples_own():
    like = torch.empty(2, 1, 201, 201)
    values = uniform_noise([1, 2], like).flatten(1)
    assert stats.kstest(values.flatten().numpy(), "uniform").pvalue > 0.01
    assert (torch.cat([values, values.roll(1, 1)]).corrcoef() - torch.eye(4)).abs().max() < 0.02
    assert torch.equal(uniform_noise([2], like[:1]).flatten(), values[1])


@pytest.mark.parametrize("rate", [0, 0.05, 1, 2.5, 4, 7, 30, 90, 5000])
def test_counts_are_poisson(rate):
    counts = poisson_counts([3], torch.full((1, 300_000), float(rate)))[0].numpy()
    values, frequencies = np.unique(counts, return_counts=True)
    assert np.array_equal(values, values.round())
    assert np.abs(frequencies.cumsum() / counts.size - stats.poisson.cdf(values, rate)).max() < 0.005


def test_shot_noise_keeps_the_mean_and_grows_with_it():
    levels = torch.tensor([0.0, 0.1, 0.5])
    variance, mean = torch.var_mean(
        va.ShotNoise(100)(levels.view(3, 1, 1).expand(3, 200, 200), seed=0), (1, 2)
    )
    assert_close((mean, variance), (levels, levels / 100), rtol=0.03, atol=0)


def test_salt_and_pepper_hit_their_shares_of_whole_pixels():
    image = va.SaltAndPepper(0.2, 0.25)(torch.full((3, 200, 200), 99, dtype=torch.uint8), seed=0)
    values, counts = image.unique(return_counts=True)
    assert values.tolist() == [0, 99, 255]
    assert_close(counts / image.numel(), torch.tensor([0.15, 0.8, 0.05]), rtol=0, atol=0.006)
    assert (image == image[0]).all()


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("quality", [5, 50, 95])
@pytest.mark.filterwarnings("ignore:The image decoding:DeprecationWarning")
def test_jpeg_is_torchvisions(channels, quality):
    image = (ramps() * 200 + noise(3, *PICTURE) * 50).byte()[:channels]
    assert_close(va.JPEG(quality)(image), v2.JPEG(quality)(image), rtol=0, atol=1)


@pytest.mark.parametrize("channels", [2, 3])
def test_jpeg_takes_a_volume_slice_by_slice(channels):
    image, step = noise(channels, 4, 17, 19, dtype=torch.uint8), va.JPEG(40)
    assert torch.equal(step(image), torch.stack([step(each) for each in image.unbind(1)], 1))
    if channels == 2:
        assert torch.equal(step(image)[1:], step(image[1:]))


@pytest.mark.parametrize("step", [va.MotionBlur(5, angle_range=0), va.Defocus(2), va.Defocus(14)], ids=repr)
def test_missing_data_spreads_as_far_as_a_kernel_reaches_and_darkens_nothing(step, strategy):
    image, dot = torch.full((1, 41, 41), 0.5), torch.zeros(1, 41, 41)
    image[0, 20, 20], dot[0, 20, 20] = torch.nan, 1
    blurred = step(image, seed=0)
    assert torch.equal(blurred.isnan(), step(dot, seed=0) > 1e-6)
    assert 5 <= blurred.isnan().sum() < 800
    assert_close(blurred.nan_to_num(0.5), torch.full_like(image, 0.5))
