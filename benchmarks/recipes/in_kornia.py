import warnings

import kornia.augmentation as K
import torch
from torch import Tensor

from benchmarks.inputs import Inputs, as_tensor
from benchmarks.recipes import AFFINE, BAND_MEAN, BAND_STD, MEAN, SCALE, STD, Call

warnings.filterwarnings("ignore", '"bbox_xyxy" reads|Default grid_sample')  # about half a pixel


def _standard(*geometry: torch.nn.Module, labels: tuple[str, ...] = ()) -> K.AugmentationSequential:
    finish = K.RandomHorizontalFlip(), K.ColorJitter(0.2, 0.2, 0.2, p=1), K.Normalize(MEAN, STD)
    return K.AugmentationSequential(*geometry, *finish, data_keys=["input", *labels])


def _pipelines(cropping_mode: str) -> dict[str, K.AugmentationSequential]:
    def crop(side: int) -> torch.nn.Module:
        return K.RandomResizedCrop((side, side), SCALE, cropping_mode=cropping_mode)

    return {
        "classify": _standard(crop(224)),
        "segment": _standard(crop(512), K.RandomRotation(15, p=1), labels=("mask",)),
        "detect": _standard(K.Resize((512, 512)), K.RandomAffine(*AFFINE, p=1), labels=("bbox_xyxy",)),
        "medical": K.AugmentationSequential(
            K.RandomRotation(30, p=1),
            K.RandomElasticTransform((41, 41), (5, 5), (0.1, 0.1), p=1),
            K.RandomCrop((384, 384)),
            K.RandomGaussianNoise(0, 0.05, p=1),
            data_keys=["input", "mask"],
        ),
        "cifar": K.AugmentationSequential(
            K.RandomCrop((32, 32), padding=4), K.RandomHorizontalFlip(), K.Normalize(MEAN, STD)
        ),
        "bands": K.AugmentationSequential(
            crop(224), K.RandomRotation(15, p=1), K.RandomHorizontalFlip(), K.Normalize(BAND_MEAN, BAND_STD)
        ),
    }


PIPELINES = _pipelines("slice")


def single(name: str, inputs: Inputs) -> Call:
    mask, boxes = (
        each if each is None else torch.from_numpy(each)[None] for each in (inputs.mask, inputs.boxes)
    )
    return lambda: _run(PIPELINES, name, as_tensor(inputs.image)[None], mask, boxes)[0][0]


def batch(name: str, images: Tensor, masks: Tensor | None, boxes: Tensor | None) -> Call:
    pipelines = _pipelines("resample")  # "slice" loops over the batch
    return lambda: _run(pipelines, name, images, masks, boxes)


def _run(
    pipelines: dict, name: str, images: Tensor, masks: Tensor | None, boxes: Tensor | None
) -> list[Tensor]:
    images = images if images.is_floating_point() else images / 255
    labels = boxes if masks is None else masks[:, None].float()
    outputs = [pipelines[name](images)] if labels is None else pipelines[name](images, labels)
    if name == "medical":  # kornia has no step that standardises
        std, mean = torch.std_mean(outputs[0], (2, 3), keepdim=True)
        outputs[0] = (outputs[0] - mean) / std
    return outputs
