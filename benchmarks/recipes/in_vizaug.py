import torch
from torch import Tensor

import vizaug as va
from benchmarks.inputs import Inputs, as_tensor
from benchmarks.recipes import AFFINE, BAND_MEAN, BAND_STD, MEAN, SCALE, STD, Call


def normalised(*steps: va.Transform) -> va.Compose:
    return va.Compose([*steps, va.Normalize(MEAN, STD)])


def standard(*geometry: va.Transform) -> va.Compose:
    return normalised(*geometry, va.RandomFlip(), va.ColorJitter(0.2, 0.2, 0.2))


def _volume(*elastic: va.Transform) -> va.Compose:
    geometry = [va.RandomAffine(15, scale=(0.9, 1.1)), *elastic, va.RandomCrop((128,) * 3), va.RandomFlip()]
    return va.Compose([*geometry, va.RandomGamma((0.7, 1.5)), va.GaussianNoise(0, 0.05), va.StdNormalize()])


_PHOTOMETRIC = {
    "gamma": va.RandomGamma((0.8, 1.2)),
    "hsv": va.HueSaturationValue(20, 30, 20),
    "blur": va.GaussianBlur(5, (0.5, 2.0)),
    "noise": va.GaussianNoise(0, 0.05),
}
PIPELINES = {
    "classify": standard(va.RandomResizedCrop(224, SCALE)),
    "segment": standard(va.RandomResizedCrop(512, SCALE), va.RandomRotation(15)),
    "detect": standard(va.Resize((512, 512)), va.RandomAffine(*AFFINE)),
    "medical": va.Compose(
        [
            va.RandomRotation(30),
            va.ElasticTransform(50, 5),
            va.RandomCrop(384),
            va.GaussianNoise(0, 0.05),
            va.StdNormalize(),
        ]
    ),
    "photometric": normalised(*_PHOTOMETRIC.values()),
    **{name: normalised(step) for name, step in _PHOTOMETRIC.items()},
    "cifar": normalised(va.RandomCrop(32, padding=4), va.RandomFlip()),
    "bands": va.Compose(
        [
            va.RandomResizedCrop(224, SCALE),
            va.RandomRotation(15),
            va.RandomFlip(),
            va.Normalize(BAND_MEAN, BAND_STD),
        ]
    ),
    "jpeg": standard(va.RandomResizedCrop(224, SCALE)),
    "affine_3d": _volume(),
    "elastic_3d": _volume(va.ElasticTransform(200, 5)),
}


def single(name: str, inputs: Inputs) -> Call:
    pipe, image = PIPELINES[name], inputs.image
    if isinstance(image, str):
        return lambda: pipe(va.read_image(image))
    if inputs.mask is not None:
        return lambda: pipe(as_tensor(image), torch.from_numpy(inputs.mask))[0]
    if inputs.boxes is not None:
        return lambda: (
            pipe(va.Sample(as_tensor(image), boxes=inputs.boxes, box_labels=inputs.box_labels)).image
        )
    return lambda: pipe(as_tensor(image))


def batch(name: str, images: Tensor, masks: Tensor | None, boxes: Tensor | None) -> Call:
    pipe = PIPELINES[name]

    def with_boxes() -> object:
        samples = pipe.batch([va.Sample(image, boxes=own) for image, own in zip(images, boxes, strict=True)])
        return torch.stack([each.image for each in samples]), [each.boxes for each in samples]

    return with_boxes if boxes is not None else lambda: pipe.batch(images, masks)
