"""The advice for each fault, by library. The text for plain functions is the fallback."""

from collections.abc import Mapping
from typing import Any

_VIZAUG, _TV, _ALBU = "vizaug", "torchvision", "albumentations"
_KORNIA, _MONAI, _ANY = "kornia", "monai", "function"

_MOVE_MASK = {
    _TV: "Pass the mask as `tv_tensors.Mask`, in the same call as the image. A step of your own must "
    "draw once and move both.",
    _ALBU: "Pass the mask as `mask=`. A step that moves pixels must be an `A.DualTransform`, or an "
    "`A.Lambda` with both `image=` and `mask=`.",
    _KORNIA: 'Use `data_keys=["input", "mask"]`, and geometric steps of `kornia.augmentation`: any other '
    "module gets only the image.",
    _MONAI: 'Give one step both keys, `keys=["image", "label"]`. Two steps draw apart.',
    _ANY: "Draw the parameters once, and apply them to both the image and the mask. torchvision v2 moves "
    "a mask only if it is a `tv_tensors.Mask`.",
}
_MOVE_OBJECTS = {
    _VIZAUG: "Move pixels with a `Geometric` step, which takes boxes and keypoints along.",
    _TV: "Keep boxes as `tv_tensors.BoundingBoxes` and points as `tv_tensors.KeyPoints`. A step of your "
    "own must move them with the image.",
    _ALBU: "A step that moves pixels must be an `A.DualTransform` with `apply_to_bboxes` and "
    "`apply_to_keypoints`, or an `A.Lambda` with `bboxes=` and `keypoints=` too.",
    _KORNIA: "Use geometric steps of `kornia.augmentation`: any other module gets only the image.",
    _ANY: "Move boxes and keypoints with the same parameters as the image.",
}
_FIXES: dict[str, dict[str, str]] = {
    "fails": {_ANY: "Run this sample with this seed to see it, and mend the step or what it is given."},
    "fails sizes": _MOVE_MASK,
    "misaligned apart": _MOVE_MASK,
    "misaligned boxes": _MOVE_OBJECTS,
    "misaligned keypoints": _MOVE_OBJECTS,
    "misaligned shifted": {
        _VIZAUG: "Remove the `convention`, or make the step move image and mask by the same rule.",
        _TV: "v2 resizes a `Mask` by the older nearest rule, unless the image too takes `NEAREST_EXACT`. "
        "In a step of your own, call `v2.functional.resize` (or `resized_crop`) twice, and give the "
        "mask's call `v2.InterpolationMode.NEAREST_EXACT`.",
        _ALBU: "Pass `mask_interpolation=cv2.INTER_NEAREST_EXACT` to a step that resizes. For "
        "`MotionBlur`, pass `allow_shifted=False, direction_range=(0, 0)`, and for `Downscale` an "
        "`interpolation_pair` of `cv2.INTER_AREA` and `cv2.INTER_LINEAR`.",
        _KORNIA: "Pass `align_corners=False`.",
        _MONAI: 'Resize the label with "nearest-exact": `mode=("bilinear", "nearest-exact")`.',
        _ANY: 'Resize the mask with `mode="nearest-exact"` (in OpenCV, `INTER_NEAREST_EXACT`), and the '
        "image with `align_corners=False`.",
    },
    "invented-labels blended": {
        _TV: "Keep the mask a `tv_tensors.Mask` through every step: a plain tensor is interpolated as an "
        "image.",
        _ALBU: "Pass `mask_interpolation=cv2.INTER_NEAREST_EXACT` to a resize, and `cv2.INTER_NEAREST` "
        "to a warp.",
        _KORNIA: 'Name the mask "mask" in `data_keys`, and set no other `resample` for it in `extra_args`.',
        _MONAI: 'Give each key its own mode: `mode=("bilinear", "nearest")`, or "nearest-exact" in a resize. '
        'A lazy Compose also needs `overrides={{"label": {{"mode": "nearest"}}}}`.',
        _ANY: 'Resample the mask with `mode="nearest-exact"`, or "nearest" in `grid_sample`.',
    },
    "invented-labels scaled": {
        _TV: "Keep the mask a `tv_tensors.Mask`, and convert it with `.long()`: `ToTensor` divides it by "
        "255.",
        _KORNIA: 'Name the mask "mask" in `data_keys`.',
        _MONAI: 'Give intensity steps only `keys="image"`.',
        _ANY: "Change only the image's values. Convert the mask with `torch.as_tensor(mask).long()`: "
        "`ToTensor` divides it by 255.",
    },
    "fill-as-class": {
        _VIZAUG: "Give the Compose `mask_fill={void}`, and the loss `ignore_index={void}`.",
        _TV: "Pass `fill={{tv_tensors.Image: 0, tv_tensors.Mask: {void}}}`, and give the loss "
        "`ignore_index={void}`.",
        _ALBU: "Pass `fill_mask={void}`, and give the loss `ignore_index={void}`.",
        _KORNIA: 'Mirror the border, as with `K.RandomAffine(..., padding_mode="reflection")`. Or add 1 '
        "to `mask.long()` before the pipeline, subtract it after, and give the loss `ignore_index=-1`.",
        _MONAI: 'Mirror the border: `padding_mode="reflection"` in a warp, `mode="reflect"` in a pad. Or '
        "pad the label by itself with `value={void}`, and ignore that id in the loss.",
        _ANY: "Pad the mask with {void}, and give the loss `ignore_index={void}`.",
    },
    "value-range squeezed": {
        _VIZAUG: "Scale once. `Normalize` scales integers to 0..1 itself, so its `mean` and `std` are in "
        "0..1. To make integers of floats, use `ToDtype` with `scale=True`.",
        _TV: "Scale once, with `v2.ToDtype(..., scale=True)`, and give `Normalize` its `mean` and `std` "
        "in 0..1.",
        _ALBU: "For floats from 0 to 1, pass `max_pixel_value=1.0` to `Normalize`, or leave out `ToFloat`.",
        _KORNIA: "kornia takes floats from 0 to 1: give `Normalize` its `mean` and `std` in that range.",
        _MONAI: "Scale once, and give the step the range that it really gets, as `a_min` and `a_max`.",
        _ANY: "Divide by 255 only once, and multiply by it before a cast to integers.",
    },
    "value-range blown": {
        _VIZAUG: "Convert with `ToDtype(..., scale=True)`, or leave the cast out: `Normalize` scales "
        "integers itself.",
        _TV: "Convert with `v2.ToDtype(torch.float32, scale=True)` before this step.",
        _ALBU: "Give `Normalize` the image's white as `max_pixel_value`: 255 for 8 bits, 65535 for 16.",
        _KORNIA: "Divide the image by 255 before this step: kornia takes floats from 0 to 1.",
        _MONAI: 'Put `ScaleIntensityRanged("image", 0, 255, 0.0, 1.0)` before this step.',
        _ANY: "Divide by the image's white, 255 for 8 bits, before normalising.",
    },
    "value-range twice": {
        _TV: "Remove {spare}: one `v2.Normalize`, after the colour steps, is enough.",
        _ALBU: "Remove {spare}: one `A.Normalize`, after the colour steps, is enough.",
        _KORNIA: "Remove {spare}: one `K.Normalize`, after the colour steps, is enough.",
        _MONAI: "Remove {spare}: one step that scales the intensities is enough.",
        _ANY: "Remove {spare}: one `Normalize`, after the colour steps, is enough.",
    },
    "value-range twice within": {
        _ANY: "Subtract the mean and divide by the deviation only once. A helper, or a model's own "
        "preprocessing, may do it already."
    },
    "value-range signed": {
        _VIZAUG: "Convert with `ToDtype(..., scale=True)`, or to a type that holds every value.",
        _TV: "Convert with `v2.ToDtype(torch.float32, scale=True)`, not to a signed type of the same width.",
        _ANY: "Convert to float32 or int32, not to a signed type of the same width.",
    },
    "clipping range": {
        _MONAI: "Move this step before `NormalizeIntensityd`, or let it scale the range that it really gets.",
        _ANY: "This step takes floats from 0 to 1. Scale to that range before it, and move `Normalize` "
        "after it.",
    },
    "clipping strong": {_ANY: "Unless the cut is meant, narrow this step's range of brightness or contrast."},
    "wraparound": {
        _VIZAUG: "Convert with `ToDtype(..., scale=True)`, which never wraps around.",
        _MONAI: 'Put `CastToTyped("image", torch.float32)` before this step.',
        _ANY: "Compute in floats, and clip before casting back: `(image.float() + 30).clamp(0, 255).byte()`.",
    },
    "wraparound hue": {
        _ALBU: "Use `A.HueSaturationValue`, or shift in a wider type: `(hue.astype(int) + shift) % 180`.",
        _ANY: "OpenCV's 8-bit hue comes round at 180, not at 256. Shift it in a wider type: "
        "`(hue.astype(int) + shift) % 180`.",
    },
    "non-finite made": {
        _VIZAUG: "Use `StdNormalize` or `RangeNormalize`, which take a flat picture, and keep powers and "
        "logarithms to positive values.",
        _ANY: "Add a small number to what is divided by, such as `std + 1e-6`, and keep powers and "
        "logarithms to positive values.",
    },
    "non-finite source": {_ANY: "Replace them when reading, as with `torch.nan_to_num`."},
    "repeated-draws": {
        _ALBU: "The Compose keeps its own generator, which each worker copies. Unless your DataLoader "
        "has one already, give it a `worker_init_fn` that calls "
        "`info.dataset.transform.set_random_seed(info.seed % 2**32)`, with `info = "
        "torch.utils.data.get_worker_info()`.",
        _MONAI: "Each step keeps its own generator, which each worker copies. Use "
        "`monai.data.DataLoader` with a MONAI `Dataset`, which seeds them anew; if you do already, all "
        "is well.",
        _ANY: "Each worker copies a stored generator. Draw from torch's global one, which the loader "
        "seeds anew, or make one in each call: `np.random.default_rng(torch.randint(2**31, ()).item())`.",
    },
    "lost-objects cut": {
        _VIZAUG: "Cut larger parts, or around objects with `RandomClassCrop` or `RandomIoUCrop`.",
        _TV: "Cut larger parts, as with a higher `scale`, or around boxes with `v2.RandomIoUCrop` "
        "and then `v2.SanitizeBoundingBoxes`.",
        _ALBU: "Cut larger parts, or use `A.CropNonEmptyMaskIfExists` or `A.RandomSizedBBoxSafeCrop`.",
        _MONAI: "Cut around objects, with `RandCropByPosNegLabeld` and a high `pos`, or with "
        "`RandCropByLabelClassesd` and its `num_classes`.",
        _ANY: "Cut larger parts, or cut around the objects.",
    },
    "lost-objects shrunk": {_ANY: "Shrink less and cut patches instead, or thicken thin labels first."},
    "lost-objects empty": {
        _VIZAUG: "End with `SanitizeBoundingBoxes()`.",
        _TV: "End with `v2.SanitizeBoundingBoxes()`.",
        _ANY: "After the pipeline, clamp the boxes to the picture and drop those with no area.",
    },
    "loose-boxes grown": {
        _VIZAUG: "Turn less, or give every object its outline in `instances`, which its box then follows.",
        _TV: "Turn less, or make the boxes anew from the turned instance masks that are not empty, with "
        "`torchvision.ops.masks_to_boxes`. It gives each box's last pixel, so add 1 to x2 and y2.",
        _ALBU: 'Pass `rotate_method="ellipse"`, or turn less.',
        _ANY: "Turn less, or make the boxes anew from the objects' masks.",
    },
    "loose-boxes astray": {_ANY: "Move the boxes with the same parameters as the image."},
    "keypoints astray": {_ANY: "Move the keypoints with the same parameters as the image."},
    "keypoints off": {
        _ANY: "This step counts from a pixel's corner, and the library's flips from its centre. Add 0.5 "
        "to the points before it, and subtract 0.5 after."
    },
    "keypoints sides": {
        _VIZAUG: "Give the Sample its `flip_idx`, by which every mirror swaps the points. If they have no "
        "sides, that is `range(K)`.",
        _ANY: "After a flip, reorder the points so that left and right trade places, or do not flip.",
    },
    "oriented-boxes": {
        _VIZAUG: "Move pixels with a `Geometric` step, which takes oriented boxes along.",
        _TV: 'Keep them as `tv_tensors.BoundingBoxes` of a rotated format, such as "XYXYXYXY". A step of '
        "your own must move them with the image.",
        _ANY: "Move all four corners with the same parameters as the image.",
    },
    "extras apart": {
        _VIZAUG: "Move pixels with a `Geometric` step, which takes extras along.",
        _TV: "Pass {name!r} as a `tv_tensors.Image` or `Mask`, in the same call as the image. A step of your "
        "own must draw once and move all of them.",
        _ALBU: "A step that moves pixels must be an `A.DualTransform`, or an `A.Lambda` with both `image=` "
        "and `mask=`, and must draw its parameters in `get_params`.",
        _MONAI: "Add the key of {name!r} to this step's `keys`. Two steps draw apart.",
        _ANY: "Draw the parameters once, and apply them to both the image and {name!r}.",
    },
    "extras vectors": {
        _VIZAUG: 'Move pixels with a `Geometric` step, which turns the vectors of a "flow" extra.',
        _ANY: "Transform the vectors of {name!r} as well as their places: negate x in a left-right flip and "
        "y in an upside-down one, turn them in a rotation, and multiply them by the factor of a resize.",
    },
    "extras blended": {
        _TV: "Keep {name!r} a `tv_tensors.Mask` through every step.",
        _ALBU: 'Declare {name!r} as "mask" in `additional_targets`, and leave `mask_interpolation` nearest.',
        _MONAI: 'Give the key of {name!r} the mode "nearest", or "nearest-exact" in a resize.',
        _ANY: 'Resample {name!r} with `mode="nearest-exact"`, or "nearest" in `grid_sample`.',
    },
    "extras changed": {
        _ALBU: 'Declare {name!r} as "mask" in `additional_targets`: an "image" gets the colour steps too.',
        _MONAI: "Unless this is meant, take the key of {name!r} out of this step's `keys`.",
        _ANY: "Unless this is meant, keep colour steps away from {name!r}.",
    },
    "aliasing": {
        _VIZAUG: 'Pass `antialias=True` with "bilinear" or "bicubic" interpolation, and no `convention`.',
        _TV: "Pass `antialias=True` with bilinear or bicubic interpolation. Warps have no prefilter: "
        "resize first.",
        _ALBU: "Pass `interpolation=cv2.INTER_AREA`. Warps have no prefilter: resize first.",
        _KORNIA: "Use `K.Resize(..., antialias=True)`. Other steps have no prefilter: resize first.",
        _MONAI: 'In a resize or a zoom, pass `mode=("area", "nearest-exact")`. `Spacingd` and warps have no '
        'prefilter: put `GaussianSmoothd("image", sigma={sigma})` before them, with 0 for an axis that does '
        "not shrink.",
        _ANY: "Pass `antialias=True` to `interpolate`, or use OpenCV's `INTER_AREA`.",
    },
    "no-effect": {
        _TV: "v2 passes NumPy arrays through untouched: put `v2.ToImage()` before it. Else check its "
        "arguments.",
        _ALBU: "Check `p` and its arguments. A name from an older version is dropped with only a warning.",
        _MONAI: "Check `prob`, its ranges, which are empty by default, and its `keys`.",
        _ANY: "Check its probability and its arguments, or remove it.",
    },
}


def fix_message(fault: str, library: str, terms: Mapping[str, Any]) -> str:
    texts = _FIXES[fault]
    return texts.get(library, texts[_ANY]).format(**terms)
