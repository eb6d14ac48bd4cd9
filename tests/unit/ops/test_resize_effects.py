"""Ranking conventions, test patterns, and what a resize does to a mask."""

import io
import math

import cv2
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from PIL import Image
from support import counting, noise

import vizaug as va
from vizaug.io.bundled import bundled_samples
from vizaug.resizing.metrics import compare_images, nearest_shifts, resize_mask_bilinear
from vizaug.resizing.patterns import PATTERNS, make_pattern
from vizaug.resizing.ranking import best_fits, rank_conventions

PHOTO = next(iter(bundled_samples().values())).load().image[:, 40:200, 150:330].contiguous()


def by_pillow(image, size, resample):
    picture = Image.fromarray(image.permute(1, 2, 0).numpy()).resize(size[::-1], resample)
    return torch.from_numpy(np.array(picture)).permute(2, 0, 1)


def by_opencv(image, size, flag):
    array = cv2.resize(image.permute(1, 2, 0).numpy(), size[::-1], interpolation=flag)
    return torch.from_numpy(array).permute(2, 0, 1)


def by_torch(image, size, mode, **flags):
    return F.interpolate(image[None], size, mode=mode, **flags)[0]


def named(original, copy):
    return {call for match in best_fits(rank_conventions(original, copy)) for call in match.calls}


@pytest.mark.parametrize("size", [(67, 71), (251, 263)])
@pytest.mark.parametrize("image", [PHOTO, noise(3, 160, 180, dtype=torch.uint8)], ids=["photo", "noise"])
@pytest.mark.parametrize(
    ("make", "mode", "convention"),
    [
        (lambda *given: by_pillow(*given, Image.Resampling.BICUBIC), "bicubic", "pillow"),
        (lambda *given: by_pillow(*given, Image.Resampling.BILINEAR), "bilinear", "pillow"),
        (lambda *given: by_pillow(*given, Image.Resampling.NEAREST), "nearest", "pillow"),
        (lambda *given: by_opencv(*given, cv2.INTER_CUBIC), "bicubic", "opencv"),
        (lambda *given: by_opencv(*given, cv2.INTER_LINEAR), "bilinear", "opencv"),
        (lambda *given: by_opencv(*given, cv2.INTER_NEAREST), "nearest", "opencv"),
        (lambda *given: by_torch(*given, "bicubic"), "bicubic", "torch"),
        (lambda *given: by_torch(*given, "bicubic", antialias=True), "bicubic", "torch_antialias"),
        (
            lambda x, size: by_torch(x / 255, size, "bicubic", align_corners=True),
            "bicubic",
            "torch_align_corners",
        ),
        (lambda x, size: by_torch(x.float(), size, "bilinear").byte(), "bilinear", "torch"),
    ],
)
@pytest.mark.slow
def test_the_real_library_is_recognised(make, mode, convention, image, size):
    found = named(image, make(image, size))
    assert (mode, convention) in found
    assert {each.removesuffix("-exact") for each, _ in found} == {mode}
    assert ("bicubic", "tf_raw_legacy") not in found
    assert not {("bicubic", "opencv"), ("bicubic", "pillow")} <= found


def test_nothing_fits_another_filter_or_a_compressed_copy():
    assert not named(PHOTO, by_pillow(PHOTO, (67, 71), Image.Resampling.LANCZOS))
    file = io.BytesIO()
    copy = by_opencv(PHOTO, (67, 71), cv2.INTER_NEAREST)
    Image.fromarray(copy.permute(1, 2, 0).numpy()).save(file, "JPEG", quality=95)
    matches = rank_conventions(PHOTO, torch.from_numpy(np.array(Image.open(file))).permute(2, 0, 1))
    assert not best_fits(matches)
    assert ("nearest", "opencv") in matches[0].calls + matches[1].calls


def test_a_large_picture_is_judged_by_some_rows():
    image = noise(1, 2100, 1500, dtype=torch.uint16)
    copy = by_torch(image.float(), (801, 333), "bilinear").round().to(torch.uint16)
    assert ("bilinear", "torch") in named(image, copy)


@pytest.mark.parametrize(
    ("copy", "words"),
    [
        (PHOTO, "neither is a resized"),
        (PHOTO[:1, :9], "channels"),
        (torch.full((3, 4, 4), math.nan), "finite"),
    ],
)
def test_pairs_that_cannot_be_ranked(copy, words):
    with pytest.raises(va.InputError, match=words):
        rank_conventions(PHOTO, copy)


@pytest.mark.parametrize("name", PATTERNS)
def test_every_pattern_tells_opencv_from_pillow(name):
    image = make_pattern(name)
    assert (image.shape, image.dtype) == ((1, 256, 256), torch.uint8)
    first, second = (va.resize(image, (77, 77), convention=each) for each in ("opencv", "pillow"))
    assert (first - second).abs().max() > 25


def test_difference():
    first = torch.zeros(2, 3, 4)
    second = first.clone()
    second[1, 2, 1], second[0, 0, 0] = -12, math.nan
    found = compare_images(first, second, 255)
    assert (found.largest, found.where) == (12, (2, 1))
    assert found.psnr == pytest.approx(10 * math.log10(255**2 / (144 / 24)))
    assert compare_images(first, first, 255).psnr == math.inf


def test_the_shift_is_that_of_torchs_own_mask():
    shifts = nearest_shifts(500, 224)
    ramp = counting(1, 1, 500, dtype=torch.float32)
    picture = by_torch(ramp, (1, 224), "bilinear")
    for rule, mode in (("floor", "nearest"), ("centre", "nearest-exact")):
        behind = (picture - by_torch(ramp, (1, 224), mode)).flatten() * 224 / 500
        torch.testing.assert_close(shifts[rule], behind, rtol=0, atol=1e-3)
    assert shifts["floor"].mean() == pytest.approx(0.5, abs=0.01)


def test_bilinear_invents_the_ids_between_two_classes():
    blended, invented = resize_mask_bilinear(torch.tensor([[0, 4]], dtype=torch.uint8), (1, 4))
    assert blended.tolist() == [[0, 1, 3, 4]]
    assert invented.tolist() == [[False, True, True, False]]
