import math

import torch
import torchio as tio

from benchmarks.inputs import Inputs
from benchmarks.recipes import Call

_AFFINE = tio.RandomAffine(scales=0.1, degrees=15, isotropic=True, default_pad_value=0)
_CROP = tio.UniformSampler(128)
_AFTER_CROP = tio.Compose(
    [
        tio.RandomFlip(2),
        tio.RandomGamma((math.log(0.7), math.log(1.5))),
        tio.RandomNoise(std=(0.05, 0.05)),
        tio.ZNormalization(),
    ]
)
PIPELINES = {
    "affine_3d": _AFFINE,
    "elastic_3d": tio.Compose([_AFFINE, tio.RandomElasticDeformation(max_displacement=3)]),
}


def single(name: str, inputs: Inputs) -> Call:
    def call() -> torch.Tensor:
        subject = tio.Subject(image=tio.ScalarImage(tensor=image), mask=tio.LabelMap(tensor=mask))
        return _AFTER_CROP(next(_CROP(PIPELINES[name](subject)))).image.data

    image, mask = torch.from_numpy(inputs.image), torch.from_numpy(inputs.mask)[None]
    return call
