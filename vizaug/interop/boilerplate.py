"""What surrounds the steps in each target: the imports, the outermost call, and an example of its use."""

from typing import NamedTuple

import torch

from vizaug.interop.converter_registry import ALBU, MONAI, TV
from vizaug.interop.export_context import ExportContext
from vizaug.interop.syntax_tree import BlockEntry, Call, CodeName, StepBlock
from vizaug.interop.value_ranges import InputRange, get_input_range
from vizaug.pipeline.compose import Compose
from vizaug.pipeline.controls import Size
from vizaug.pipeline.nesting import walk
from vizaug.pipeline.registry import registered_transforms
from vizaug.transforms.axes import Slice2D
from vizaug.transforms.normalise import Normalize

# By the name through which the code uses each, in the order in which they are written.
IMPORTS = {
    "A": "import albumentations as A",
    "cv2": "import cv2",
    "mt": "import monai.transforms as mt",
    "np": "import numpy as np",
    "torch": "import torch",
    "va": "import vizaug as va",
    "tv_tensors": "from torchvision import tv_tensors",
    "v2": "from torchvision.transforms import v2",
}
_USAGE = {
    TV: "It takes a picture of {values}. Wrap masks and boxes as tv_tensors: plain tensors would stay where "
    "they are while the picture moves, and NumPy arrays pass through unchanged.",
    ALBU: "It takes an (H, W, C) array of {values} as `image`, with any of `mask`, `bboxes` (left, top, "
    "right, bottom), their `labels`, and `keypoints` (x, y). A keypoint that leaves the picture stays in the "
    "list. DataLoader workers and epochs repeat its draws unless a worker_init_fn calls "
    "set_random_seed(torch.initial_seed()) on the data set's transform.",
    MONAI: "It takes a (C, D1, D2, D3) volume of {values}, and a mask of one channel. Boxes do not follow. "
    "Load with monai.data.DataLoader: under torch's own, workers and epochs repeat each other's draws.",
}
_LEAST = {2: (480, 640), 3: (32, 64, 64)}  # the example's size, by its number of axes


class ExampleInputSpec(NamedTuple):
    """An input that suits a pipeline."""

    channels: int
    size: tuple[int, ...]
    value_range: InputRange | None  # None for what the target takes anyway


def usage_note(target: str, value_range: InputRange | None) -> str:
    if value_range is not None:
        values = f"{'integers' if value_range.is_integer else 'floats'} from {value_range}"
    else:
        values = "floats (from 0 to 1 for steps that work within a range)" if target == MONAI else "uint8"
    return _USAGE[target].format(values=values)


def _special_range(pipe: Compose, target: str, dtype: torch.dtype | None) -> InputRange | None:
    usual = (0, 1) if target == MONAI else (0, 255)
    return None if pipe.value_range == usual else get_input_range(pipe, dtype)


def build_top_level_call(pipe: Compose, value_range: InputRange | None, out: ExportContext) -> Call:
    out.mask_fill = pipe.mask_fill
    scaling = _scaling(value_range, out)
    block = out.block(pipe.transforms)
    if pipe.p != 1:
        block.entries = [BlockEntry("", [out.wrap_random_apply(StepBlock(block.entries), pipe.p)])]
    block.entries = [*scaling, *block.entries]
    if scaled_from := out.scaled_from:
        block.entries.append(BlockEntry(f"Back to values from {scaled_from}, as floats.", out.undo_scaling()))
    if out.library != ALBU:
        return out.call("Compose", block)
    if not out.has_geometry:
        why = "Albumentations warns unless some transform accepts boxes and keypoints."
        block.entries.append(BlockEntry(why, [out.call("NoOp", p=1.0)]))
    block.entries.append(BlockEntry("", [out.call("ToTensorV2")]))
    boxes = out.call("BboxParams", format="pascal_voc", label_fields=["labels"], **out.box_limits)
    # Removing a keypoint would renumber those after it.
    keypoints = out.call("KeypointParams", format="xy", remove_invisible=False)
    return out.call_helper("AnyLabels", block, bbox_params=boxes, keypoint_params=keypoints, strict=True)


def _scaling(value_range: InputRange | None, out: ExportContext) -> list[BlockEntry]:
    if value_range is None:
        return []
    out.values = "unit"
    if value_range[:2] == (0, 1):
        return []
    out.scaled_from = value_range
    floats = [out.call("ToDtype", CodeName("torch.float32"))] * (out.library == TV)
    why = f"The steps work on values from 0 to 1, not {value_range}. Their fills are scaled alike."
    return [BlockEntry(why, [*floats, value_range.scaling(out.library)])]


def infer_input_spec(pipe: Compose, target: str, dtype: torch.dtype | None) -> ExampleInputSpec:
    steps = [step for _, step in walk(pipe)]
    sizes = [
        size
        for step in steps
        for argument in getattr(registered_transforms().get(type(step).__name__), "arguments", ())
        if isinstance(argument.control, Size) and (size := getattr(step, argument.name, None))
    ]
    needs_volume = any(len(size) > 2 for size in sizes) or any(isinstance(step, Slice2D) for step in steps)
    is_volume = target == MONAI or (needs_volume and target not in (TV, ALBU))
    least = _LEAST[3 if is_volume else 2]
    size = tuple(
        max([least[axis], *(each[axis] for each in sizes if len(each) >= -axis)])
        for axis in range(-len(least), 0)
    )
    counts = [
        len(step.mean) for step in steps if isinstance(step, Normalize) and isinstance(step.mean, tuple)
    ]
    channels = max(counts) if max(counts, default=1) > 1 else 1 if is_volume else 3
    return ExampleInputSpec(channels, size, _special_range(pipe, target, dtype))


def example_statements(
    target: str, shape: ExampleInputSpec, label_kinds: set[str]
) -> list[str | tuple[str, Call]]:
    """Statements, each as its text or as what comes before a call."""
    size, picture = shape.size, _picture(target, shape)
    mask = Call("torch.randint", 2, size)
    box = [side // 4 for side in size[::-1]] + [3 * side // 4 for side in size[::-1]]
    if target == TV:
        image = ("image = ", Call("tv_tensors.Image", picture))
        if "mask" not in label_kinds:
            return [image, "image = transform(image)"]
        if "boxes" not in label_kinds:
            return [image, ("mask = ", Call("tv_tensors.Mask", mask)), "image, mask = transform(image, mask)"]
        return [
            image,
            ("mask = ", Call("tv_tensors.Mask", mask)),
            ("boxes = ", Call("tv_tensors.BoundingBoxes", [box], format="XYXY", canvas_size=size)),
            'target = {"mask": mask, "boxes": boxes, "labels": torch.tensor([1])}',
            "image, target = transform(image, target)",
        ]
    if target == ALBU:
        return [
            ("image = ", picture),
            f"mask = np.random.randint(2, size={size}, dtype=np.int32)",
            f"result = transform(image=image, mask=mask, bboxes=[{box}], labels=[1])",
            'image, mask, boxes = result["image"], result["mask"], result["bboxes"]',
        ]
    if target == MONAI:
        return [
            ("image = ", picture),
            ("mask = ", Call("torch.randint", 2, (1, *size))),
            'result = transform({"image": image, "mask": mask})',
        ]
    objects = {"boxes": [box], "box_labels": [1]} if len(size) == 2 else {}
    classes = {0: "background", 1: "object"}
    return [
        ("image = ", picture),
        ("mask = ", mask),
        ("sample = ", Call("va.Sample", CodeName("image"), CodeName("mask"), **objects, classes=classes)),
        "result = transform(sample, seed=7)  # without a seed, every call draws anew",
        "image, mask, boxes = result.image, result.mask, result.boxes",
    ]


def _picture(target: str, shape: ExampleInputSpec) -> Call:
    """Random pixels within the range."""
    channels, size, value_range = shape
    if value_range is None and target == MONAI:
        return Call("torch.rand", channels, *size)
    low, high = sorted(value_range[:2]) if value_range else (0, 255)
    dimensions = (*size, channels) if target == ALBU else (channels, *size)
    if value_range is None or value_range.is_integer:
        dtype = "uint8" if value_range is None else "int16" if max(-low, high) < 2**15 else "int64"
        module, name = ("np", "np.random.randint") if target == ALBU else ("torch", "torch.randint")
        return Call(name, int(low), int(high) + 1, dimensions, dtype=CodeName(f"{module}.{dtype}"))
    if target == ALBU:
        return Call("np.float32", Call("np.random.uniform", low, high, dimensions))
    return Call(f"torch.empty{dimensions}.uniform_", low, high)
