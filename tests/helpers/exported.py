"""Runs generated code in its library, and compares the result with vizaug's."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from support import blocks, noise, require_recent_torchvision
from torchvision import tv_tensors

import vizaug as va
from vizaug.interop.exporting import export_code

OTHERS = ("torchvision", "albumentations", "monai")
SIZE = (40, 46)
MASK_FILL = 99


def skip_if_torchvision_is_too_old(source):
    """An old one has no public `Transform.transform`, noise on uint8 or sanitising beside a mask."""
    if "v2." in source and any(
        part in source for part in ("def transform(", "v2.GaussianNoise", "v2.SanitizeBoundingBoxes")
    ):
        require_recent_torchvision()


def defined(step, target, name="exported", dtype=None):
    names = {"__name__": name}
    source = export_code(step, target, dtype).source
    skip_if_torchvision_is_too_old(source)
    exec(compile(source, f"<{target}>", "exec"), names)
    return names


def inputs(target, size=SIZE):
    """A picture with detail, but smooth enough that rounding a coordinate changes little."""
    image = F.interpolate(noise(1, 3, 9, 11), size, mode="bicubic")[0].clamp(0.05, 0.95)
    if target == "monai":
        return torch.stack([image, image.flip(0), 1 - image], dim=1), blocks((3, *size))
    return (image * 255).byte(), blocks(size)


def call(transform, target, image, mask, seed):
    if target == "torchvision":
        torch.manual_seed(seed)
        labels = {"mask": tv_tensors.Mask(mask)}
        if any(name in repr(transform) for name in ("IoUCrop", "Sanitize")):
            boxes = tv_tensors.BoundingBoxes([[5, 5, 30, 30]], format="XYXY", canvas_size=SIZE)
            labels |= {"boxes": boxes, "labels": torch.tensor([1])}
        image, labels = transform(tv_tensors.Image(image), labels)
        return image, labels["mask"]
    if target == "monai":
        result = transform.set_random_state(seed)({"image": image.clone(), "mask": mask[None].clone()})
        return result["image"], result["mask"].squeeze(0)
    transform.set_random_seed(seed)
    pixels = image.permute(1, 2, 0).contiguous().numpy()
    result = transform(image=pixels, mask=mask.numpy())
    return result["image"], result["mask"]


def distance(ours, theirs, warps):
    """The largest difference in levels of 255, and the share of the mask that differs."""
    (image, mask), (their_image, their_mask) = ours, (each.as_subclass(torch.Tensor) for each in theirs)
    if (image.shape, image.dtype, mask.shape) != (their_image.shape, their_image.dtype, their_mask.shape):
        return np.inf, 1
    level = max(image.abs().max().item(), 1) / 255 if image.is_floating_point() else 1
    errors = (image.double() - their_image.double()).abs() / level
    if warps:  # the other libraries blend the edge of the fill
        padding = (mask == MASK_FILL)[None]
        near = [F.max_pool2d(F.pad(part.float(), (1,) * 4, value=1), 3, 1) for part in (padding, ~padding)]
        errors = errors * (near[0] * near[1] == 0)
        errors = errors.flatten().quantile(0.995) if warps == "nearest" else errors
    return errors.max().item(), (mask != their_mask).float().mean().item()


def assert_same_outcomes(step, transform, target, size=SIZE):
    """Whatever the exported code gives is something that the step gives."""
    image, mask = inputs(target, size)
    warps = isinstance(step, va.RandomRotation | va.RandomAffine | va.Affine) and step.interpolation
    pipe = wrapped(step)
    ours = []
    for seed in range(3):
        theirs, found = call(transform, target, image, mask, seed), []
        for place in range(60):
            if place == len(ours):
                ours.append(pipe(image, mask, seed=place))
            found.append(distance(ours[place], theirs, warps))
            # A turned pixel centre that falls within rounding of an edge may take either side.
            if found[-1][0] <= 2 and found[-1][1] <= 0.005 * bool(warps):
                break
        else:
            pytest.fail(f"The nearest outcome is off by {min(found)}")


def wrapped(step):
    return va.Compose([step], None if isinstance(step, va.OneHot) else MASK_FILL)


def is_exact(step, target):
    return all(mark.fidelity == "exact" for mark in export_code(wrapped(step), target).steps)
