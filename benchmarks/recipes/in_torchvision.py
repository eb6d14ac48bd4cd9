"""torchvision gets a channels-last view, on which it is up to twice as fast as after `ToImage`."""

import torch
from torch import Tensor
from torchvision import tv_tensors
from torchvision.transforms import InterpolationMode, v2

from benchmarks.inputs import Inputs, as_tensor
from benchmarks.recipes import AFFINE, BAND_MEAN, BAND_STD, MEAN, SCALE, STD, Call

BILINEAR = InterpolationMode.BILINEAR


def _normalised(*steps: v2.Transform) -> v2.Compose:
    return v2.Compose([*steps, v2.ToDtype(torch.float32, scale=True), v2.Normalize(MEAN, STD)])


def _standard(*geometry: v2.Transform) -> v2.Compose:
    return _normalised(*geometry, v2.RandomHorizontalFlip(), v2.ColorJitter(0.2, 0.2, 0.2))


PIPELINES = {
    "classify": _standard(v2.RandomResizedCrop(224, SCALE)),
    "segment": _standard(v2.RandomResizedCrop(512, SCALE), v2.RandomRotation(15, BILINEAR)),
    "detect": _standard(v2.Resize((512, 512)), v2.RandomAffine(*AFFINE, interpolation=BILINEAR)),
    "medical": v2.Compose(
        [
            v2.RandomRotation(30, BILINEAR),
            v2.ElasticTransform(50, 5),
            v2.RandomCrop(384),
            v2.GaussianNoise(0, 0.05),
            lambda image, mask: ((image - image.mean()) / image.std(), mask),
        ]
    ),
    "blur": _normalised(v2.GaussianBlur(5, (0.5, 2.0))),
    "noise": _normalised(v2.GaussianNoise(0, 0.05)),
    "cifar": _normalised(v2.RandomCrop(32, padding=4), v2.RandomHorizontalFlip()),
    "bands": v2.Compose(
        [
            v2.RandomResizedCrop(224, SCALE),
            v2.RandomRotation(15, BILINEAR),
            v2.RandomHorizontalFlip(),
            v2.Normalize(BAND_MEAN, BAND_STD),
        ]
    ),
}


def single(name: str, inputs: Inputs) -> Call:
    return lambda: _run(name, as_tensor(inputs.image), inputs.mask, inputs.boxes)[0]


def batch(name: str, images: Tensor, masks: Tensor | None, boxes: Tensor | None) -> Call:
    """torchvision draws once for a whole batch, so it gets the samples one by one."""
    labels = [[None] * len(images) if each is None else each for each in (masks, boxes)]

    def one_by_one() -> list[Tensor]:
        outputs = [_run(name, *sample) for sample in zip(images, *labels, strict=True)]
        return [torch.stack(column) for column in zip(*outputs, strict=True)]

    return one_by_one


def _run(name: str, image: Tensor, mask: object, boxes: object) -> tuple[Tensor, ...]:
    pipe = PIPELINES[name]
    if mask is not None:
        return pipe(image, tv_tensors.Mask(mask))
    if boxes is not None:
        return pipe(image, tv_tensors.BoundingBoxes(boxes, format="XYXY", canvas_size=image.shape[-2:]))
    return (pipe(image),)
