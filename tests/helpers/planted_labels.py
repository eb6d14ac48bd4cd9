"""Faults in masks and values, each beside a version with the fix that the audit advises."""

import albumentations as A
import cv2
import kornia
import kornia.augmentation as K
import monai.transforms as M
import torch
from faults import (
    BOTH,
    IGNORE_FILL,
    MEAN,
    SMOOTH,
    STD,
    TO_UNIT,
    Planted,
    albu,
    flips,
    floats,
    korn,
    mon,
    on_image,
    ordered,
    own,
    resized,
    sixteen_bits,
    turned,
    tv,
    tv_exact_resize,
    with_kinds,
)
from torchvision import tv_tensors
from torchvision.transforms import v2

import vizaug as va

PLANTED = [
    Planted(
        "misaligned",
        "torchvision",
        "Resize-1",
        "warning",
        lambda bad: tv(v2.Resize(50) if bad else tv_exact_resize, TO_UNIT, v2.Normalize(MEAN, STD)),
    ),
    Planted(
        "misaligned",
        "torchvision",
        "RandomHorizontalFlip-1",
        "error",
        lambda bad: tv(*[v2.ToPureTensor()] * bad, v2.RandomHorizontalFlip(0.8), v2.GaussianBlur(3)),
    ),
    Planted(
        "misaligned",
        "albumentations",
        "Resize-1",
        "warning",
        lambda bad: albu(
            A.Resize(50, 50, mask_interpolation=0 if bad else cv2.INTER_NEAREST_EXACT), A.HorizontalFlip()
        ),
    ),
    Planted(
        "misaligned",
        "kornia",
        "Hflip-1",
        "error",
        lambda bad: korn(kornia.geometry.Hflip() if bad else K.RandomHorizontalFlip(p=1)),
    ),
    Planted(
        "misaligned",
        "kornia",
        "Resize-1",
        "warning",
        lambda bad: korn(K.Resize((336, 336), align_corners=bad)),
    ),
    Planted(
        "misaligned",
        "monai",
        "RandFlipd-1",
        "error",
        lambda bad: mon(M.RandFlipd("image" if bad else BOTH, 0.8, 1)),
    ),
    Planted(
        "misaligned",
        "monai",
        "Resized-1",
        "warning",
        lambda bad: mon(M.Resized(BOTH, (50, 50), mode=("bilinear", "nearest" if bad else "nearest-exact"))),
    ),
    Planted("misaligned", "function", None, "error", flips),
    Planted(
        "misaligned",
        "function",
        None,
        "warning",
        lambda bad: resized(50, SMOOTH, "nearest" if bad else "nearest-exact"),
    ),
    Planted(
        "misaligned",
        "function",
        None,
        "error",
        lambda bad: lambda image, mask: (image.roll(2 * (not bad), -1), mask.roll(2, -1)),
    ),
    Planted("misaligned", "vizaug", "Lambda-1", "error", lambda bad: own(flips(bad), va.RandomCrop(96))),
    Planted(
        "invented-labels",
        "torchvision",
        "Resize-1",
        "error",
        lambda bad: tv(lambda image, mask: (image, tv_tensors.Image(mask) if bad else mask), v2.Resize(90)),
    ),
    Planted(
        "invented-labels",
        "albumentations",
        "Rotate-1",
        "error",
        lambda bad: albu(A.Rotate(30, mask_interpolation=int(bad), fill_mask=255, p=1)),
    ),
    Planted(
        "invented-labels",
        "kornia",
        "RandomAffine-1",
        "error",
        lambda bad: K.AugmentationSequential(
            K.RandomAffine(30, p=1), data_keys=["input", "input" if bad else "mask"]
        ),
    ),
    Planted(
        "invented-labels",
        "monai",
        "RandAffined-1",
        "error",
        lambda bad: mon(
            M.RandAffined(BOTH, prob=1, rotate_range=0.5, mode=("bilinear", "bilinear" if bad else "nearest"))
        ),
    ),
    Planted(
        "invented-labels",
        "function",
        None,
        "error",
        lambda bad: resized(90, SMOOTH, "bilinear" if bad else "nearest-exact"),
    ),
    Planted(
        "invented-labels",
        "function",
        None,
        "error",
        lambda bad: lambda image, mask: (image / 255, (mask / 255 if bad else mask).long()),
    ),
    Planted(
        "fill-as-class",
        "torchvision",
        "RandomRotation-1",
        "warning",
        lambda bad: tv(v2.RandomRotation(30, fill=0 if bad else IGNORE_FILL), v2.RandomHorizontalFlip()),
    ),
    Planted(
        "fill-as-class",
        "torchvision",
        "Pad-1",
        "error",
        lambda bad: tv(v2.Pad(9, 128 if bad else IGNORE_FILL)),
    ),
    Planted(
        "fill-as-class",
        "albumentations",
        "Rotate-1",
        "warning",
        lambda bad: albu(A.Rotate(30, fill_mask=0 if bad else 255, p=1)),
    ),
    Planted(
        "fill-as-class",
        "kornia",
        "RandomAffine-1",
        "warning",
        lambda bad: korn(K.RandomAffine(30, padding_mode="zeros" if bad else "reflection", p=1)),
    ),
    Planted(
        "fill-as-class",
        "monai",
        "SpatialPadd-1",
        "warning",
        lambda bad: mon(M.SpatialPadd(BOTH, (130, 130), mode="constant" if bad else "reflect")),
    ),
    Planted("fill-as-class", "function", None, "error", lambda bad: turned(3 if bad else 255)),
    Planted(
        "fill-as-class",
        "vizaug",
        "RandomRotation-1",
        "warning",
        lambda bad: own(va.RandomRotation(30), mask_fill=None if bad else 255),
    ),
    Planted(
        "value-range",
        "torchvision",
        "Normalize-1",
        "error",
        lambda bad: tv(v2.ToDtype(torch.float32, scale=not bad), v2.Normalize(MEAN, STD)),
    ),
    Planted(
        "value-range",
        "albumentations",
        "Normalize-1",
        "error",
        lambda bad: albu(A.Normalize(max_pixel_value=255 if bad else 1), A.ToTensorV2()),
        floats,
    ),
    Planted(
        "value-range",
        "kornia",
        "Normalize-1",
        "error",
        lambda bad: korn(K.Normalize(*(torch.tensor(each) * (255 if bad else 1) for each in (MEAN, STD)))),
    ),
    Planted(
        "value-range",
        "monai",
        "NormalizeIntensityd-1",
        "error",
        lambda bad: mon(
            *[M.ScaleIntensityRanged("image", 0, 255, 0.0, 1.0)] * (not bad),
            M.NormalizeIntensityd("image", 0.45, 0.22),
        ),
    ),
    Planted(
        "value-range",
        "function",
        None,
        "error",
        lambda bad: on_image(lambda image: image.to(torch.int16 if bad else torch.int32)),
        sixteen_bits,
    ),
    Planted(
        "value-range",
        "vizaug",
        "Normalize-1",
        "error",
        lambda bad: own(va.ToDtype("float32", scale=not bad), va.Normalize(MEAN, STD)),
    ),
    Planted(
        "clipping",
        "torchvision",
        "ColorJitter-2",
        "error",
        lambda bad: tv(TO_UNIT, *ordered(bad, v2.ColorJitter(0.2, 0.2, 0.2), v2.Normalize(MEAN, STD))),
    ),
    Planted(
        "clipping",
        "albumentations",
        "ColorJitter-1",
        "error",
        lambda bad: albu(*ordered(bad, A.ColorJitter(0.2, 0.2, 0.2, 0, p=1), A.Normalize())),
    ),
    Planted(
        "clipping",
        "kornia",
        "ColorJitter-1",
        "error",
        lambda bad: korn(*ordered(bad, K.ColorJitter(0.2, 0.2, 0.2), K.Normalize(MEAN, STD))),
    ),
    Planted(
        "clipping",
        "monai",
        "ScaleIntensityRanged-1",
        "error",
        lambda bad: mon(
            *ordered(
                bad,
                M.ScaleIntensityRanged("image", 0, 1 if bad else 255, 0, 1, clip=True),
                M.NormalizeIntensityd("image"),
            )
        ),
    ),
    Planted(
        "clipping",
        "function",
        None,
        "error",
        lambda bad: with_kinds(
            v2.Compose(
                [v2.RandomCrop(96), TO_UNIT, *ordered(bad, v2.ColorJitter(0.2), v2.Normalize(MEAN, STD))]
            )
        ),
    ),
]
