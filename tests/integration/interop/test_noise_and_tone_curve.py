"""ISONoise, MultiplicativeNoise and RandomToneCurve draw from the same distributions as Albumentations'."""

import albumentations as A
import cv2
import numpy as np
import pytest
import torch
from scipy.stats import ks_2samp

import vizaug as va
from vizaug.interop.importing import import_pipeline


def both(theirs, image, count):
    """(count, H, W, C) results of the original and of its import."""
    theirs.set_random_seed(0)
    (step,) = import_pipeline(theirs).pipeline.transforms
    assert type(step) is getattr(va, type(theirs).__name__)
    ours = step.batch(torch.from_numpy(image).permute(2, 0, 1).expand(count, -1, -1, -1), seed=0)
    return np.stack([theirs(image=image)["image"] for _ in range(count)]), ours.permute(0, 2, 3, 1).numpy()


def assert_same_distribution(first, second):
    assert ks_2samp(first.ravel(), second.ravel(), method="asymp").pvalue > 0.001


def test_iso_noise_has_the_same_specks_and_hues():
    image = np.float32([[(0.5, 0.2, 0.1)], [(0.7, 0.9, 0.6)]]).repeat(100, 0).repeat(100, 1)
    results = both(A.ISONoise((0.8, 0.8), (0.4, 0.4), p=1), image, 1)
    theirs, ours = (cv2.cvtColor(np.ascontiguousarray(each[0]), cv2.COLOR_RGB2HLS) for each in results)
    for rows in (slice(100), slice(100, None)):
        for channel in range(3):  # hue, lightness and saturation
            assert_same_distribution(theirs[rows, :, channel].round(3), ours[rows, :, channel].round(3))


@pytest.mark.parametrize("elementwise", [False, True])
@pytest.mark.parametrize("per_channel", [False, True])
def test_multiplicative_noise_has_the_same_factors(per_channel, elementwise):
    original = A.MultiplicativeNoise((0.5, 2.5), per_channel, elementwise, p=1)
    theirs, ours = both(original, np.full((2, 2, 3), 0.5, np.float32), 200)
    assert_same_distribution(theirs[:, 0, 0, 0], ours[:, 0, 0, 0])
    for axis in (1, 3):
        assert np.ptp(theirs, axis).any() == np.ptp(ours, axis).any()


@pytest.mark.parametrize("per_channel", [False, True])
def test_tone_curves_have_the_same_spread(per_channel):
    image = np.uint8([0, 40, 128, 215, 255]).reshape(1, -1, 1).repeat(3, 2)
    theirs, ours = both(A.RandomToneCurve(0.3, per_channel, p=1), image, 400)
    for level in range(5):
        assert_same_distribution(theirs[:, 0, level, 1], ours[:, 0, level, 1])
    assert np.ptp(ours, 3).any() == per_channel
