"""Well-known recipes to start from, each with a bundled sample that suits it."""

from collections.abc import Callable
from dataclasses import dataclass

from vizaug.interop.ultralytics import from_ultralytics
from vizaug.pipeline.compose import Compose
from vizaug.transforms.blur_and_noise.blur import Downscale, GaussianBlur
from vizaug.transforms.blur_and_noise.noise import GaussianNoise
from vizaug.transforms.choice.policies import TrivialAugmentWide
from vizaug.transforms.colour.jitter import ColorJitter, HEStain, RandomGrayscale
from vizaug.transforms.colour.tone_curves import RandomSolarize
from vizaug.transforms.crop_and_pad.crops import RandomCrop
from vizaug.transforms.distort import ElasticTransform
from vizaug.transforms.flip_and_turn.flips import RandomFlip, RandomHorizontalFlip, RandomRotate90
from vizaug.transforms.flip_and_turn.rotation import RandomAffine
from vizaug.transforms.intensity import RandomBrightnessContrast, RandomGamma
from vizaug.transforms.normalise import Normalize, StdNormalize
from vizaug.transforms.occlusion.erasing import RandomErasing
from vizaug.transforms.resize.by_scale import ScaleJitter
from vizaug.transforms.resize.to_size import RandomResizedCrop, Resize

_IMAGENET_MEAN_STD = ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
_IGNORE_ID = 255


@dataclass(frozen=True)
class Preset:
    title: str
    source: str  # one line: where it comes from, and how it differs
    sample: str  # a bundled sample's id
    pipeline: Callable[[], Compose]


def _cifar() -> Compose:
    return Compose(
        [
            Resize((32, 32)),
            RandomCrop(32, padding=4),
            RandomHorizontalFlip(),
            Normalize((0.4914, 0.4822, 0.4465), (0.247, 0.2435, 0.2616)),
        ],
        _IGNORE_ID,
    )


def _imagenet() -> Compose:
    steps = [RandomResizedCrop(176), RandomHorizontalFlip(), TrivialAugmentWide()]
    return Compose([*steps, Normalize(*_IMAGENET_MEAN_STD), RandomErasing(0.1)], _IGNORE_ID)


def _dino() -> Compose:
    return Compose(
        [
            RandomResizedCrop(224, (0.4, 1), interpolation="bicubic"),
            RandomHorizontalFlip(),
            ColorJitter(0.4, 0.4, 0.2, 0.1, p=0.8),
            RandomGrayscale(0.2),
            GaussianBlur(13, (0.1, 2), p=0.1),
            RandomSolarize(128, 0.2),
            Normalize(*_IMAGENET_MEAN_STD),
        ]
    )


def _cityscapes() -> Compose:
    return Compose(
        [
            ScaleJitter((2048, 1024), (0.5, 2)),
            RandomCrop((512, 1024), pad_if_needed=True),
            RandomHorizontalFlip(),
            ColorJitter(0.125, 0.5, 0.5, 0.1, p=0.5),
            Normalize(*_IMAGENET_MEAN_STD),
        ],
        _IGNORE_ID,
    )


def _yolo() -> Compose:
    return from_ultralytics().replace(mask_fill=_IGNORE_ID)


def _nnunet() -> Compose:
    return Compose(
        [
            RandomAffine(30, border="minimum", p=0.2),
            RandomAffine(0, scale=(0.7, 1.4), border="minimum", p=0.2),
            RandomCrop((128, 128, 64), pad_if_needed=True, padding_mode="minimum"),
            GaussianNoise(sigma=0.03, clip=False, p=0.1),
            GaussianBlur(7, (0.5, 1), p=0.2),
            ColorJitter(brightness=0.25, p=0.15),
            ColorJitter(contrast=0.25, p=0.15),
            Downscale((0.5, 1), p=0.25),
            RandomGamma((0.7, 1.5), invert=True, retain_stats=True, p=0.1),
            RandomGamma((0.7, 1.5), retain_stats=True, p=0.3),
            RandomFlip(v=True, d=True),
            StdNormalize(),
        ],
        _IGNORE_ID,
    )


def _histology() -> Compose:
    return Compose(
        [
            RandomRotate90(),
            RandomHorizontalFlip(),
            RandomAffine(0, scale=(0.8, 1.2), border="reflect"),
            ElasticTransform(100, 10, border="reflect", p=0.5),
            RandomCrop(256, pad_if_needed=True, padding_mode="reflect"),
            HEStain(0.2, 0.05),
            GaussianBlur(5, (0.1, 1), p=0.5),
            GaussianNoise(sigma=0.02, p=0.5),
        ]
    )


def _manuscript() -> Compose:
    return Compose(
        [RandomAffine(5, shear=3), RandomCrop(256, pad_if_needed=True), RandomBrightnessContrast(0.1, 0.2)],
        _IGNORE_ID,
    )


PRESETS = {
    "cifar": Preset(
        "CIFAR",
        "Pad by 4, crop and flip, as in ResNet (He et al., 2016). The resize stands in for 32-pixel data.",
        "astronaut",
        _cifar,
    ),
    "imagenet": Preset(
        "ImageNet",
        "torchvision's IMAGENET1K_V2 recipe for ResNet-50, without its MixUp and CutMix of each batch.",
        "astronaut",
        _imagenet,
    ),
    "dino": Preset("DINO view", "The second global view of DINO (Caron et al., 2021).", "astronaut", _dino),
    "cityscapes": Preset(
        "Cityscapes",
        "After MMSegmentation's default: zoom, a 512 × 1024 crop, flip and colour. Padding is ignored.",
        "large",
        _cityscapes,
    ),
    "yolo": Preset(
        "YOLO", "Ultralytics' default training settings. A mask's padding is ignored.", "astronaut", _yolo
    ),
    "nnunet": Preset(
        "nnU-Net (3D)",
        "After nnU-Net (Isensee et al., 2021), with its probabilities; here standardising comes last.",
        "brain",
        _nnunet,
    ),
    "histology": Preset(
        "Histology",
        "After Tellez et al. (2019): turns, flips, zoom, elastic bends and H&E stain jitter.",
        "tissue",
        _histology,
    ),
    "manuscript": Preset(
        "Manuscript",
        "Random 256-pixel crops of a page, as DeepDIVA trains on DIVA-HisDB, with a slight skew and no flip.",
        "manuscript",
        _manuscript,
    ),
}
