import colorsys

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from scipy import ndimage, stats

import vizaug as va
from vizaug.ops.colour import shift_hue
from vizaug.ops.downscale import downscale
from vizaug.ops.filters import correlate_axis, gaussian_kernels
from vizaug.ops.noise import normal_noise


def test_a_hue_shift_is_colorsys_hue_shift():
    pixels = torch.rand(1, 3, 1, 200, generator=torch.Generator().manual_seed(0))
    pixels[..., :50] = pixels[..., :50].round()  # greys, and ties for the largest channel
    expected = []
    for rgb in pixels[0, :, 0].T.tolist():
        hue, saturation, value = colorsys.rgb_to_hsv(*rgb)
        expected.append(colorsys.hsv_to_rgb((hue - 0.3) % 1, saturation, value))
    torch.testing.assert_close(shift_hue(pixels, torch.tensor(-0.3))[0, :, 0].T, torch.tensor(expected))


def test_an_hsv_shift_is_that_of_colorsys():
    image = torch.randint(256, (3, 17, 9), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
    expected = []
    for rgb in (image.flatten(1).T / 255).tolist():
        hsv = np.add(colorsys.rgb_to_hsv(*rgb), (27 / 180, -40 / 255, 15 / 255))
        expected.append(colorsys.hsv_to_rgb(hsv[0] % 1, *hsv[1:].clip(0, 1)))
    shifted = va.HueSaturationValue((27, 27), (-40, -40), (15, 15))(image)
    np.testing.assert_allclose(shifted.flatten(1).T, np.array(expected) * 255, atol=0.501)


@pytest.mark.parametrize("side", [1, 2, 5, 30])
def test_filtering_mirrors_like_scipy_however_short_the_axis(side):
    images = torch.rand(2, 1, side, 3, generator=torch.Generator().manual_seed(0))
    sigmas = torch.tensor([0.7, 3.0])
    result = correlate_axis(images, torch.from_numpy(gaussian_kernels(sigmas.numpy(), 13)).float(), 2)
    for image, sigma, blurred in zip(images, sigmas.tolist(), result, strict=True):
        expected = ndimage.gaussian_filter1d(image.numpy(), sigma, axis=1, mode="mirror", radius=6)
        np.testing.assert_allclose(blurred.numpy(), expected, atol=1e-6)


def test_noise_is_normal_independent_and_each_samples_own():
    like = torch.empty(3, 1, 200, 200)
    noise = normal_noise([1, 2, 2**50 + 3], like).flatten(1)
    assert stats.kstest(noise.flatten().numpy(), "norm").pvalue > 0.01
    series = torch.cat([noise, noise.roll(1, 1), noise.roll(200, 1)])
    assert (series.corrcoef() - torch.eye(9)).abs().max() < 0.02
    assert torch.equal(normal_noise([2], like[:1]).flatten(), noise[1])


@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
def test_a_batch_is_coarsened_as_torch_does_it_to_each_sample(mode):
    images, sizes = torch.rand(2, 3, 21, 30, generator=torch.Generator().manual_seed(0)), [(5, 8), (13, 4)]
    for image, size, result in zip(images, sizes, downscale(images, sizes, mode), strict=True):
        small = F.interpolate(image[None], size, mode="nearest-exact")
        torch.testing.assert_close(result, F.interpolate(small, (21, 30), mode=mode)[0])
