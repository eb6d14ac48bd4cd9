"""What a batch costs a GPU, counted on the `meta` device."""

from functools import cache

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import vizaug as va
from vizaug.core.transfer import _device_constant
from vizaug.recipes.presets import PRESETS

SIDE = 200
CROP = va.RandomResizedCrop(48, (0.25, 1))
FINISH = [va.RandomFlip(), va.ColorJitter(0.2, 0.2, 0.2), va.Normalize(0.5, 0.2)]
# The first four are those of benchmarks/recipes.py.
RECIPES = {
    "classify": [CROP, *FINISH],
    "segment": [CROP, va.RandomRotation(15), *FINISH],
    "detect": [va.Resize((48, 48)), va.RandomAffine(10, (0.1, 0.1), (0.5, 1.5)), *FINISH],
    "medical": [
        va.RandomRotation(30),
        va.ElasticTransform(),
        va.RandomCrop(48),
        va.GaussianNoise(),
        va.StdNormalize(),
    ],
    "gates": [CROP, va.ColorJitter(0.2, 0.2, 0.2, 0.1, p=0.5), va.Normalize(0.5, 0.2), va.OneHot(4)],
    "choices": [
        va.RandomCrop(48, 4),
        va.RandomChoice([va.GaussianBlur(3), va.RandomAffine(20)]),
        va.CutMix(),
    ],
    "pose": [va.RandomRotation(30), va.RandomHorizontalFlip(swap_keypoints=[(0, 1)]), va.Normalize(0.5, 0.2)],
    "mixed labels": [CROP, va.RandomChoice([va.CutMix(num_classes=5), va.MixUp(num_classes=5)], p=0.7)],
}
# One for each resample, step on pixels, set of noise seeds and reordering, and one for all objects.
UPLOADS = {"classify": 2, "segment": 2, "detect": 3, "medical": 3}
PRESET_UPLOADS = {
    "cifar": 1,
    "imagenet": 14,
    "dino": 13,
    "cityscapes": 4,
    "yolo": 11,
    "nnunet": 20,
    "histology": 8,
    "manuscript": 2,
}


class Traffic(TorchDispatchMode):
    """Counts the operators that reach the device, and the bytes that are sent to it."""

    def __init__(self):
        super().__init__()
        self.launches = self.uploads = self.uploaded_bytes = 0

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        result = func(*args, **(kwargs or {}))
        if not func.is_view and any(
            isinstance(leaf, torch.Tensor) and leaf.is_meta for leaf in tree_leaves(result)
        ):
            self.launches += 1
            if isinstance(args[0], torch.Tensor) and args[0].is_cpu:
                self.uploads += 1
                self.uploaded_bytes += args[0].nbytes
        return result


def empty(*shape, dtype=torch.float32):
    return torch.empty(shape, dtype=dtype, device="meta")


def pair(count, shape=(3, SIDE, SIDE)):
    images = empty(count, *shape, dtype=torch.uint8)
    return images, images[:, 0]


def arguments(name, count):
    images, masks = pair(count)
    if name == "mixed labels":
        return images, empty(count, dtype=torch.int64)
    if name not in ("detect", "pose"):
        return images, masks
    samples = []
    for row, image in enumerate(images):
        objects = 4 + row % 4
        fields = {"boxes": empty(objects, 4), "box_labels": empty(objects, dtype=torch.int64)}
        if name == "pose":
            fields |= {"keypoints": empty(objects, 17, 3), "instances": [masks[row]] * objects}
        samples.append(va.Sample(image, **fields))
    return (samples,)


def counted(pipe, *given):
    """The traffic of a call, less the constants that only a first call sends."""
    kept = _device_constant.cache_info().misses
    with Traffic() as traffic:
        pipe.batch(*given, seed=0)
    traffic.uploads -= _device_constant.cache_info().misses - kept
    return traffic


@cache
def traffic(name, count):
    return counted(va.Compose(RECIPES[name]), *arguments(name, count))


@pytest.mark.parametrize("name", RECIPES)
def test_launches_and_uploads_do_not_grow_with_the_batch(name):
    # Both batches are large enough to meet every outcome of the gates.
    small, large = traffic(name, 64), traffic(name, 160)
    assert 0 < large.launches <= small.launches * 1.1
    assert 0 < large.uploads <= small.uploads


def test_launches_for_masks_within_their_boxes_do_not_grow_with_the_batch():
    masks = torch.zeros(6, SIDE, SIDE, dtype=torch.bool)
    for row, mask in enumerate(masks):
        mask[90 : 95 + 10 * row, 80 : 150 - 12 * row] = True
    sample = va.Sample(masks[0].byte(), boxes=torch.ones(6, 4), instances=masks).to("meta")
    small, large = (counted(va.RandomRotation((29, 30)), [sample] * count) for count in (32, 96))
    assert 0 < large.launches <= small.launches * 1.1
    assert 0 < large.uploads <= small.uploads


@pytest.mark.parametrize("name", UPLOADS)
def test_the_uploads_of_the_benchmark_s_recipes(name):
    assert traffic(name, 64).uploads == UPLOADS[name]


@pytest.mark.parametrize("name", PRESETS)
def test_the_uploads_of_the_presets(name):
    given = pair(64, (1, 130, 130, 70)) if name == "nnunet" else pair(64)
    assert 0 < counted(PRESETS[name].pipeline(), *given).uploads <= PRESET_UPLOADS[name]


def test_other_draws_send_no_constant_again():
    pipe = va.Compose([va.RandomCrop(48, 4), va.GaussianBlur(5), va.RangeNormalize(0, 1), va.OneHot(4)])
    pipe.batch(*pair(4), seed=0)
    with Traffic() as traffic:
        pipe.batch(*pair(8), seed=1)
    assert traffic.uploads == 2  # the crop's windows and the blur's sigmas


@pytest.mark.parametrize("name", ["classify", "segment", "detect", "choices"])
def test_no_pixels_come_from_the_host(name):
    assert traffic(name, 64).uploaded_bytes < 0.04 * 64 * 3 * SIDE * SIDE
