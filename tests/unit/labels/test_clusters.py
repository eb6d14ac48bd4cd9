import pytest
import torch

from vizaug.core.errors import InputError
from vizaug.core.sample import Sample
from vizaug.labels.clusters import cluster_mask


def thirds(height=60, width=90):
    return (torch.arange(width) * 3 // width).expand(height, width)


def speckled(channels, *size):
    truth = thirds(*size)
    return (
        40 + 40 * truth + 8 * torch.randn(channels, *truth.shape, generator=torch.Generator().manual_seed(0))
    )


@pytest.mark.parametrize("dtype", [torch.uint8, torch.uint16, torch.int16, torch.float16, torch.float64])
@pytest.mark.parametrize("channels", [1, 3, 20])
def test_finds_regions_from_dark_to_light(dtype, channels):
    sample = cluster_mask(Sample(speckled(channels).to(dtype), name="a"), 3)
    assert (sample.mask != thirds()).sum() <= 5
    assert (sample.classes, sample.name) == ({0: "cluster 1", 1: "cluster 2", 2: "cluster 3"}, "a")


def test_a_large_picture_gets_a_mask_of_its_size():
    mask = cluster_mask(Sample(speckled(1, 700, 1500)), 3).mask
    assert (mask != thirds(700, 1500)).float().mean() < 0.005


def test_nan_and_hot_pixels_do_not_matter():
    image = speckled(3)
    image[2], image[0, 5, 5], image[1, 9, 50], image[0, 30, 80] = torch.nan, torch.inf, 1e30, torch.nan
    assert (cluster_mask(Sample(image), 3).mask != thirds()).sum() <= 5


@pytest.mark.parametrize(
    "image", [torch.zeros(3, 1, 1), torch.ones(1, 1, 9), torch.full((3, 8, 8), torch.nan)]
)
def test_a_plain_picture_is_one_cluster(image):
    sample = cluster_mask(Sample(image))
    assert sample.classes == {0: "cluster 1"}
    assert not sample.mask.any()


def test_repeats_and_leaves_the_global_generator_alone():
    sample = Sample(torch.rand(3, 50, 50))
    state = torch.get_rng_state()
    assert torch.equal(cluster_mask(sample).mask, cluster_mask(sample).mask)
    assert torch.equal(torch.get_rng_state(), state)


def test_refusals():
    with pytest.raises(InputError, match="1 to 255"):
        cluster_mask(Sample(torch.zeros(4, 4)), 0)
    with pytest.raises(InputError, match="volume"):
        cluster_mask(Sample(torch.zeros(1, 4, 4, 4)))
