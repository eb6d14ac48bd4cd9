import numpy as np
import pytest
import torch
from PIL import Image

from vizaug.core.errors import InputError
from vizaug.core.sample import Sample
from vizaug.render import describe_image, to_rgb
from vizaug.render.histograms import compute_histogram

NAN, INF = float("nan"), float("inf")


def noise(*shape):
    return torch.randint(0, 256, shape, dtype=torch.uint8, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize("dtype", [torch.int16, torch.float32])
def test_an_image_whose_range_is_not_known_is_shown_from_its_least_value_to_its_largest(dtype):
    assert to_rgb(Sample(torch.tensor([[-1000, -600, 1000]], dtype=dtype)))[0, :, 0].tolist() == [0, 51, 255]


def test_uint8_rgb_is_untouched():
    image = noise(3, 5, 7)
    assert np.array_equal(to_rgb(Sample(image)), image.permute(1, 2, 0))


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.float64])
def test_normalising_is_undone_for_every_level(dtype):
    image = torch.arange(256, dtype=torch.uint8).expand(3, 1, 256)
    mean, std = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])
    normalised = ((image / 255 - mean[:, None, None]) / std[:, None, None]).to(dtype)
    sample = Sample(normalised, value_range=(-mean / std, (1 - mean) / std))
    assert np.array_equal(to_rgb(sample), image.permute(1, 2, 0))
    assert np.array_equal(to_rgb(sample, bands=[2]), image.permute(1, 2, 0))


@pytest.mark.parametrize(
    ("values", "dtype", "value_range", "expected"),
    [
        ([0, 257 * 100, 65535], torch.uint16, None, [0, 100, 255]),
        ([-32768, 32767], torch.int16, None, [0, 255]),
        ([-1000, -100, 0, 155, 3000], torch.int16, (-100, 155), [0, 0, 100, 255, 255]),
        ([0, 10, 200], torch.uint8, (0, 51), [0, 50, 255]),
        ([NAN, -INF, INF, 0.2], torch.float32, None, [150, 0, 255, 51]),
        ([0, 1], torch.bfloat16, None, [0, 255]),
        ([False, True], torch.bool, None, [0, 255]),
    ],
)
def test_one_band_is_grey(values, dtype, value_range, expected):
    shown = to_rgb(Sample(torch.tensor([values], dtype=dtype), value_range=value_range))
    assert shown.tolist() == [[[level] * 3 for level in expected]]


def test_bands_are_chosen_in_order():
    sample = Sample((torch.arange(5) * 2570).to(torch.uint16).view(5, 1, 1), value_range=(0, 65535))
    assert to_rgb(sample).tolist() == [[[0, 10, 20]]]
    assert to_rgb(sample, bands=[4, 1, 3]).tolist() == [[[40, 10, 30]]]
    assert to_rgb(sample, bands=[4, 1]).tolist() == [[[40, 10, 0]]]
    with pytest.raises(InputError, match="from 0 to 4"):
        to_rgb(sample, bands=[5])


def test_a_preview_is_filtered_as_pillow_does():
    image = noise(3, 200, 400)
    expected = Image.fromarray(image.permute(1, 2, 0).numpy()).resize((40, 20), Image.Resampling.BILINEAR)
    assert np.abs(to_rgb(Sample(image), max_side=40).astype(int) - expected).max() <= 1
    assert to_rgb(Sample(noise(1, 1, 5000)), max_side=100).shape == (1, 100, 3)


def test_a_volume_shows_its_middle_slice():
    volume = noise(1, 5, 3, 4)
    assert np.array_equal(to_rgb(Sample(volume))[..., 0], volume[0, 2])


@pytest.mark.parametrize(
    ("values", "dtype", "expected"),
    [
        ([3, 60000], torch.uint16, "1 × 1 × 2 · uint16 · 3 to 60000"),
        ([-2.118, 2.64], torch.float32, "1 × 1 × 2 · float32 · −2.12 to 2.64"),
        ([NAN, 0.5, INF], torch.float32, "1 × 1 × 3 · float32 · 0.5 to 0.5 · 1 NaN · 1 infinite"),
        ([NAN], torch.float32, "1 × 1 × 1 · float32 · 1 NaN"),
    ],
)
def test_the_caption_tells_real_values(values, dtype, expected):
    assert describe_image(Sample(torch.tensor([values], dtype=dtype))) == expected


def test_a_histogram_of_bytes_has_a_bin_for_each_level():
    image = noise(3, 20, 30)
    expected = [np.bincount(channel.flatten(), minlength=256) / 600 for channel in image]
    assert np.allclose(compute_histogram(Sample(image)).shares, expected)


@pytest.mark.parametrize(
    ("values", "counted"), [([7.0, 7.0], 1), ([NAN, 1e30], 0.5), ([NAN], 0), ([-5, 70000], 1)]
)
def test_a_histogram_counts_every_finite_value(values, counted):
    assert compute_histogram(Sample(torch.tensor([values]))).shares.sum() == counted
