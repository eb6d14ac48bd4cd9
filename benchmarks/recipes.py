"""The four standard recipes in each library, from a decoded (H, W, C) array to a normalised tensor."""

import os
from collections.abc import Callable

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"

import albumentations as A
import cv2
import kornia.augmentation as K
import numpy as np
import torch
from torchvision import tv_tensors
from torchvision.transforms import InterpolationMode, v2

import vizaug as va

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
SCALE = (0.25, 1.0)
BILINEAR = InterpolationMode.BILINEAR
Contenders = dict[str, Callable[[], object]]

cv2.setNumThreads(1)


def photo(height: int, width: int) -> np.ndarray:
    return np.random.default_rng(0).integers(0, 256, (height, width, 3), dtype=np.uint8)


def as_tensor(array: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(array).permute(2, 0, 1)


def in_vizaug(*geometry: va.Transform) -> va.Compose:
    return va.Compose([*geometry, va.RandomFlip(), va.ColorJitter(0.2, 0.2, 0.2), va.Normalize(MEAN, STD)])


def in_torchvision(*geometry: v2.Transform) -> v2.Compose:
    finish = [v2.ColorJitter(0.2, 0.2, 0.2), v2.ToDtype(torch.float32, scale=True), v2.Normalize(MEAN, STD)]
    return v2.Compose([*geometry, v2.RandomHorizontalFlip(), *finish])


def in_kornia(*geometry: torch.nn.Module, labels: tuple[str, ...] = ()) -> K.AugmentationSequential:
    finish = K.RandomHorizontalFlip(), K.ColorJitter(0.2, 0.2, 0.2, p=1), K.Normalize(MEAN, STD)
    return K.AugmentationSequential(*geometry, *finish, data_keys=["input", *labels])


def _in_albumentations(*geometry: A.BasicTransform, **options: object) -> A.Compose:
    finish = [A.ColorJitter(0.2, 0.2, 0.2, 0, p=1), A.Normalize(MEAN, STD), A.ToTensorV2()]
    return A.Compose([*geometry, A.HorizontalFlip(), *finish], **options)


def _torchvision_twice(
    array: np.ndarray, pipe: v2.Compose, labels: Callable[[], tuple] = tuple
) -> Contenders:
    to_image = v2.ToImage()
    return {
        "torchvision": lambda: pipe(to_image(array), *labels()),
        "torchvision, tuned": lambda: pipe(as_tensor(array), *labels()),
    }


def classify() -> Contenders:
    array = photo(375, 500)
    ours = in_vizaug(va.RandomResizedCrop(224, SCALE))
    albumentations = _in_albumentations(A.RandomResizedCrop((224, 224), SCALE))
    kornia = in_kornia(K.RandomResizedCrop((224, 224), SCALE))
    return {
        "vizaug": lambda: ours(as_tensor(array)),
        "Albumentations": lambda: albumentations(image=array),
        **_torchvision_twice(array, in_torchvision(v2.RandomResizedCrop(224, SCALE))),
        "kornia": lambda: kornia(as_tensor(array)[None] / 255),
    }


def segment_pipelines() -> dict[str, Callable[..., object]]:
    return {
        "vizaug": in_vizaug(va.RandomResizedCrop(512, SCALE), va.RandomRotation(15)),
        "Albumentations": _in_albumentations(A.RandomResizedCrop((512, 512), SCALE), A.Rotate(15, p=1)),
        "torchvision": in_torchvision(v2.RandomResizedCrop(512, SCALE), v2.RandomRotation(15, BILINEAR)),
    }


def segment() -> Contenders:
    array = photo(1024, 2048)
    mask = torch.from_numpy(array[..., 0] % 19)
    ours, albumentations, torchvision = segment_pipelines().values()
    kornia = in_kornia(K.RandomResizedCrop((512, 512), SCALE), K.RandomRotation(15, p=1), labels=("mask",))
    return {
        "vizaug": lambda: ours(as_tensor(array), mask),
        "Albumentations": lambda: albumentations(image=array, mask=mask.numpy()),
        **_torchvision_twice(array, torchvision, lambda: (tv_tensors.Mask(mask),)),
        "kornia": lambda: kornia(as_tensor(array)[None] / 255, mask[None, None].float()),
    }


def detect() -> Contenders:
    array = photo(480, 640)
    corners = np.random.default_rng(0).uniform(0, 350, (20, 2))
    boxes, labels = torch.tensor(np.hstack([corners, corners + 100]), dtype=torch.float32), torch.arange(20)
    affine = (10, (0.1, 0.1), (0.5, 1.5))
    ours = in_vizaug(va.Resize((512, 512)), va.RandomAffine(*affine))
    albumentations = _in_albumentations(
        A.Resize(512, 512),
        A.Affine(scale=(0.5, 1.5), translate_percent=(-0.1, 0.1), rotate=(-10, 10), keep_ratio=True, p=1),
        bbox_params=A.BboxParams("pascal_voc", label_fields=["labels"]),
    )
    torchvision = in_torchvision(v2.Resize((512, 512)), v2.RandomAffine(*affine, interpolation=BILINEAR))
    kornia = in_kornia(K.Resize((512, 512)), K.RandomAffine(*affine, p=1), labels=("bbox_xyxy",))
    return {
        "vizaug": lambda: ours(va.Sample(as_tensor(array), boxes=boxes, box_labels=labels)),
        "Albumentations": lambda: albumentations(image=array, bboxes=boxes.numpy(), labels=labels.numpy()),
        **_torchvision_twice(
            array,
            torchvision,
            lambda: (tv_tensors.BoundingBoxes(boxes, format="XYXY", canvas_size=(480, 640)),),
        ),
        "kornia": lambda: kornia(as_tensor(array)[None] / 255, boxes[None]),
    }


def medical() -> Contenders:
    array = np.random.default_rng(0).random((512, 512, 1), dtype=np.float32)
    mask = torch.from_numpy((array[..., 0] * 4).astype(np.uint8))
    ours = va.Compose(
        [
            va.RandomRotation(30),
            va.ElasticTransform(50, 5),
            va.RandomCrop(384),
            va.GaussianNoise(0, 0.05),
            va.StdNormalize(),
        ]
    )
    albumentations = A.Compose(
        [
            A.Rotate(30, p=1),
            A.ElasticTransform(50, 5, p=1),
            A.RandomCrop(384, 384),
            A.GaussNoise((0.05, 0.05), p=1),
            A.Normalize(normalization="image"),
            A.ToTensorV2(),
        ]
    )
    torchvision = v2.Compose(
        [
            v2.RandomRotation(30, BILINEAR),
            v2.ElasticTransform(50, 5),
            v2.RandomCrop(384),
            v2.GaussianNoise(0, 0.05),
            lambda image, mask: (_standardised(image), mask),
        ]
    )
    kornia = K.AugmentationSequential(
        K.RandomRotation(30, p=1),
        K.RandomElasticTransform((41, 41), (5, 5), (0.1, 0.1), p=1),
        K.RandomCrop((384, 384)),
        K.RandomGaussianNoise(0, 0.05, p=1),
        data_keys=["input", "mask"],
    )
    return {
        "vizaug": lambda: ours(as_tensor(array), mask),
        "Albumentations": lambda: albumentations(image=array, mask=mask.numpy()),
        **_torchvision_twice(array, torchvision, lambda: (tv_tensors.Mask(mask),)),
        "kornia": lambda: _standardised(kornia(as_tensor(array)[None], mask[None, None].float())[0]),
    }


def _standardised(image: torch.Tensor) -> torch.Tensor:
    return (image - image.mean()) / image.std()
