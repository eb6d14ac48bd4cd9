"""Faults in numbers, draws and objects, each beside a version with the fix that the audit advises."""

import albumentations as A
import cv2
import kornia.augmentation as K
import monai.transforms as M
import torch
from audit_samples import with_box_in_corner
from faults import (
    BOTH,
    BOXES,
    POINTS,
    SMOOTH,
    TO_UNIT,
    Planted,
    albu,
    albu_points,
    brighter,
    floats,
    gains,
    korn,
    kornia_step,
    mon,
    noisy,
    on_image,
    own,
    reseeded,
    resized,
    shifted,
    standardised,
    tv,
    tv_points,
    with_boxes,
    with_corner_object,
    with_lines,
    with_one_point,
    with_points,
)
from torchvision import tv_tensors
from torchvision.transforms import v2

import vizaug as va

PLANTED = [
    Planted(
        "wraparound",
        "torchvision",
        "Lambda-1",
        "error",
        lambda bad: tv(v2.RandomRotation(20), v2.Lambda(brighter(bad), tv_tensors.Image), TO_UNIT),
    ),
    Planted(
        "wraparound",
        "albumentations",
        "Lambda-1",
        "error",
        lambda bad: albu(
            A.Lambda(image=lambda image, **_: brighter(bad)(torch.from_numpy(image)).numpy()),
            A.Resize(80, 80),
        ),
    ),
    Planted(
        "wraparound",
        "kornia",
        "Custom-1",
        "error",
        lambda bad: korn(kornia_step(lambda image: brighter(bad)((image * 255).byte()) / 255)),
    ),
    Planted(
        "wraparound",
        "monai",
        "ShiftIntensityd-1",
        "error",
        lambda bad: mon(*[M.CastToTyped("image", torch.float32)] * (not bad), M.ShiftIntensityd("image", 30)),
    ),
    Planted("wraparound", "function", None, "error", lambda bad: on_image(brighter(bad))),
    Planted("wraparound", "function", None, "error", lambda bad: on_image(noisy(bad))),
    Planted(
        "non-finite",
        "torchvision",
        "Lambda-1",
        "warning",
        lambda bad: tv(v2.Lambda(standardised(0 if bad else 1e-6), tv_tensors.Image)),
    ),
    Planted(
        "non-finite",
        "albumentations",
        "Lambda-1",
        "error",
        lambda bad: albu(
            A.Normalize(), A.Lambda(image=lambda image, **_: (image if bad else abs(image)) ** 0.5)
        ),
    ),
    Planted(
        "non-finite",
        "kornia",
        "Custom-1",
        "warning",
        lambda bad: korn(kornia_step(standardised(0 if bad else 1e-6))),
    ),
    Planted(
        "non-finite",
        "monai",
        "Lambdad-2",
        "warning",
        lambda bad: mon(M.Lambdad("image", standardised(0 if bad else 1e-6))),
    ),
    Planted(
        "non-finite", "function", None, "warning", lambda bad: on_image(standardised(0 if bad else 1e-6))
    ),
    Planted(
        "repeated-draws",
        "torchvision",
        "Lambda-1",
        "warning",
        lambda bad: tv(v2.Lambda(gains(bad), tv_tensors.Image)),
    ),
    Planted(
        "repeated-draws",
        "albumentations",
        "Rotate-1",
        "warning",
        lambda bad: (
            A.Compose([A.Rotate(p=1)])
            if bad
            else reseeded(A.Compose([A.Rotate(p=1)]), A.Compose.set_random_seed)
        ),
    ),
    Planted("repeated-draws", "kornia", "Custom-1", "warning", lambda bad: korn(kornia_step(gains(bad)))),
    Planted(
        "repeated-draws",
        "monai",
        "RandFlipd-1",
        "warning",
        lambda bad: (
            mon(M.RandFlipd(BOTH, 0.5))
            if bad
            else reseeded(mon(M.RandFlipd(BOTH, 0.5)), M.Compose.set_random_state)
        ),
    ),
    Planted("repeated-draws", "function", None, "warning", lambda bad: on_image(gains(bad))),
    Planted(
        "lost-objects",
        "torchvision",
        "RandomResizedCrop-1",
        "warning",
        lambda bad: tv(v2.RandomResizedCrop(64, (0.4, 0.6) if bad else (0.99, 1), (1, 1))),
        with_corner_object,
    ),
    Planted(
        "lost-objects",
        "torchvision",
        "CenterCrop-1",
        "warning",
        lambda bad: tv(v2.CenterCrop(90), *[v2.SanitizeBoundingBoxes()] * (not bad)),
        lambda: with_box_in_corner().replace(mask=None),
        2,
    ),
    Planted(
        "lost-objects",
        "albumentations",
        "Resize-1",
        "warning",
        lambda bad: albu(A.Resize(*[28 if bad else 112] * 2)),
        with_lines,
    ),
    Planted(
        "lost-objects",
        "kornia",
        "CenterCrop-1",
        "warning",
        lambda bad: korn(K.CenterCrop(40 if bad else 108), keys=["bbox_xyxy"]),
        lambda: with_boxes().replace(mask=None),
        2,
    ),
    Planted(
        "lost-objects",
        "monai",
        "RandSpatialCropd-1",
        "warning",
        lambda bad: mon(
            M.RandSpatialCropd(BOTH, (64, 64))
            if bad
            else M.RandCropByLabelClassesd(BOTH, "label", (64, 64), [0] * 7 + [1], 8, warn=False)
        ),
        with_corner_object,
    ),
    Planted(
        "lost-objects",
        "function",
        None,
        "warning",
        lambda bad: resized(28 if bad else 112, SMOOTH, "nearest-exact"),
        with_lines,
    ),
    Planted(
        "loose-boxes",
        "torchvision",
        "RandomRotation-1",
        "warning",
        lambda bad: tv(v2.RandomRotation(45 if bad else 3)),
        with_boxes,
    ),
    Planted(
        "loose-boxes",
        "albumentations",
        "Rotate-1",
        "warning",
        lambda bad: albu(A.Rotate(45, rotate_method="largest_box" if bad else "ellipse", p=1), **BOXES),
        with_boxes,
    ),
    Planted(
        "loose-boxes",
        "kornia",
        "RandomRotation-1",
        "warning",
        lambda bad: korn(K.RandomRotation(45 if bad else 3, p=1), keys=["mask", "bbox_xywh"]),
        with_boxes,
    ),
    Planted(
        "loose-boxes",
        "vizaug",
        "RandomRotation-1",
        "warning",
        lambda bad: own(va.RandomRotation(45 if bad else 3)),
        lambda: with_boxes().replace(instances=None),
    ),
    Planted(
        "keypoints",
        "torchvision",
        "Resize-1",
        "warning",
        lambda bad: tv(
            *[tv_points(lambda each: each + 0.5)] * (not bad),
            v2.Resize(448),
            *[tv_points(lambda each: each - 0.5)] * (not bad),
        ),
        with_one_point,
        3,
    ),
    Planted(
        "keypoints",
        "torchvision",
        "RandomHorizontalFlip-1",
        "warning",
        lambda bad: tv(v2.RandomHorizontalFlip(1), *[tv_points(lambda each: each.flip(1))] * (not bad)),
        with_points,
    ),
    Planted(
        "keypoints",
        "albumentations",
        "Resize-1",
        "warning",
        lambda bad: albu(
            *[albu_points(lambda each: shifted(each, 0.5))] * (not bad),
            A.Resize(448, 448),
            *[albu_points(lambda each: shifted(each, -0.5))] * (not bad),
            **POINTS,
        ),
        with_one_point,
        3,
    ),
    Planted(
        "keypoints",
        "kornia",
        "RandomHorizontalFlip-1",
        "warning",
        lambda bad: korn(
            K.RandomHorizontalFlip(p=1) if bad else K.RandomRotation(9, p=1), keys=["mask", "keypoints"]
        ),
        with_points,
    ),
    Planted(
        "keypoints",
        "vizaug",
        "RandomFlip-1",
        "warning",
        lambda bad: own(va.RandomFlip(swap_keypoints=None if bad else [(0, 1)])),
        with_points,
    ),
    Planted(
        "aliasing", "torchvision", "Resize-1", "warning", lambda bad: tv(v2.Resize(50, antialias=not bad))
    ),
    Planted(
        "aliasing",
        "albumentations",
        "Resize-1",
        "warning",
        lambda bad: albu(A.Resize(50, 50, cv2.INTER_LINEAR if bad else cv2.INTER_AREA)),
    ),
    Planted(
        "aliasing", "kornia", "Resize-1", "warning", lambda bad: korn(K.Resize((40, 40), antialias=not bad))
    ),
    Planted(
        "aliasing",
        "monai",
        "Resized-1",
        "warning",
        lambda bad: mon(M.Resized(BOTH, (28, 28), mode=("bilinear" if bad else "area", "nearest-exact"))),
    ),
    Planted(
        "aliasing",
        "function",
        None,
        "warning",
        lambda bad: resized(50, SMOOTH | {"antialias": not bad}, "nearest-exact"),
    ),
    Planted("aliasing", "vizaug", "Resize-1", "warning", lambda bad: own(va.Resize(50, antialias=not bad))),
    Planted(
        "no-effect",
        "torchvision",
        "RandomInvert-1",
        "warning",
        lambda bad: tv(
            on_image(lambda image: image.permute(1, 2, 0).numpy()),
            *[v2.ToImage()] * (not bad),
            v2.RandomInvert(1),
        ),
        draws=10,
    ),
    Planted(
        "no-effect",
        "albumentations",
        "HorizontalFlip-1",
        "warning",
        lambda bad: albu(A.HorizontalFlip(p=0 if bad else 0.5)),
    ),
    Planted(
        "no-effect",
        "kornia",
        "RandomHue-1",
        "warning",
        lambda bad: korn(K.RandomHue((-0.1, 0.1), p=0 if bad else 1)),
    ),
    Planted(
        "no-effect",
        "monai",
        "RandShiftIntensityd-1",
        "warning",
        lambda bad: mon(M.RandShiftIntensityd("image", 0 if bad else 0.1, prob=1)),
        floats,
        10,
    ),
    Planted(
        "no-effect",
        "function",
        None,
        "warning",
        lambda bad: lambda image, mask: (image.flip(-1), mask.flip(-1)) if not bad else (image, mask),
        draws=10,
    ),
    Planted(
        "no-effect",
        "vizaug",
        "RandomRotation-1",
        "warning",
        lambda bad: own(va.RandomRotation(0 if bad else 9)),
        draws=10,
    ),
]
