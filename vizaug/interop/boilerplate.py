"""The code around the exported steps: the imports, the outermost call, and an example of its use."""

from typing import Any, NamedTuple

import torch

from vizaug.interop.export_context import ExportContext
from vizaug.interop.libraries import ALBU, MONAI, TV
from vizaug.interop.syntax_tree import BlockEntry, Call, CodeName, StepBlock
from vizaug.interop.targets import ExportTargets
from vizaug.interop.value_ranges import InputRange, get_input_range
from vizaug.pipeline.compose import Compose
from vizaug.pipeline.controls import Size
from vizaug.pipeline.nesting import walk
from vizaug.pipeline.registry import registered_transforms
from vizaug.transforms.axes import Slice2D
from vizaug.transforms.normalise import Normalize

# The import for each name that the code may use, in the order in which they are written.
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
Statement = str | tuple[str, Any]  # a line of code, or a pair such as ("image = ", call)
_MIN_EXAMPLE_SIZE = {2: (480, 640), 3: (32, 64, 64)}  # by number of spatial axes


class ExampleInputSpec(NamedTuple):
    """The shape and value range of an input that the pipeline accepts."""

    channels: int
    size: tuple[int, ...]
    value_range: InputRange | None  # None for the library's usual range


def usage_note(target: str, value_range: InputRange | None) -> str:
    if value_range is not None:
        values = f"{'integers' if value_range.is_integer else 'floats'} from {value_range}"
    else:
        values = "floats (from 0 to 1 for steps that work within a range)" if target == MONAI else "uint8"
    return _USAGE[target].format(values=values)


def build_top_level_call(pipe: Compose, value_range: InputRange | None, ctx: ExportContext) -> Call:
    ctx.mask_fill = pipe.mask_fill
    scaling = _scale_to_unit(value_range, ctx)
    block = ctx.block(pipe.transforms)
    if pipe.p != 1:
        block.entries = [BlockEntry("", [ctx.wrap_random_apply(StepBlock(block.entries), pipe.p)])]
    block.entries = [*scaling, *block.entries]
    if scaled_from := ctx.scaled_from:
        block.entries.append(BlockEntry(f"Back to values from {scaled_from}, as floats.", ctx.undo_scaling()))
    if ctx.library == MONAI:
        ctx.targets.add_monai_keys(block)
    if ctx.library != ALBU:
        return ctx.call("Compose", block)
    if not ctx.has_geometry:
        comment = "Albumentations warns unless some transform accepts boxes and keypoints."
        block.entries.append(BlockEntry(comment, [ctx.call("NoOp", p=1.0)]))
    block.entries.append(BlockEntry("", [ctx.call("ToTensorV2")]))
    boxes = ctx.call("BboxParams", format="pascal_voc", label_fields=["labels"], **ctx.box_limits)
    # Removing a keypoint would renumber those after it.
    keypoints = ctx.call("KeypointParams", format="xy", remove_invisible=False)
    options: dict[str, Any] = {"bbox_params": boxes, "keypoint_params": keypoints}
    if additional := ctx.targets.additional_targets():
        options["additional_targets"] = additional
    return ctx.call_helper("AnyLabels", block, **options, strict=True)


def _scale_to_unit(value_range: InputRange | None, ctx: ExportContext) -> list[BlockEntry]:
    if value_range is None:
        return []
    ctx.values = "unit"
    if value_range[:2] == (0, 1):
        return []
    ctx.scaled_from = value_range
    to_float = [ctx.call("ToDtype", CodeName("torch.float32"))] if ctx.library == TV else []
    comment = f"The steps work on values from 0 to 1, not {value_range}. Their fills are scaled alike."
    return [BlockEntry(comment, [*to_float, value_range.scale_call(ctx.library)])]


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
    min_size = _MIN_EXAMPLE_SIZE[3 if is_volume else 2]
    size = tuple(
        max([min_size[axis], *(sides[axis] for sides in sizes if len(sides) >= -axis)])
        for axis in range(-len(min_size), 0)
    )
    channel_counts = [
        len(step.mean) for step in steps if isinstance(step, Normalize) and isinstance(step.mean, tuple)
    ]
    channels = max(channel_counts) if max(channel_counts, default=1) > 1 else 1 if is_volume else 3
    has_usual_range = pipe.value_range == ((0, 1) if target == MONAI else (0, 255))
    return ExampleInputSpec(channels, size, None if has_usual_range else get_input_range(pipe, dtype))


def example_statements(
    target: str, spec: ExampleInputSpec, label_kinds: set[str], targets: ExportTargets
) -> list[Statement]:
    """The body of the example."""
    size, pixels = spec.size, _random_image_call(target, spec)
    mask = Call("torch.randint", 2, size)
    box = [side // 4 for side in size[::-1]] + [3 * side // 4 for side in size[::-1]]
    is_oriented = targets.has_oriented_boxes and "oriented boxes" in label_kinds
    corners = [[box[0] + x, box[1] + y] for x, y in ((0, 0), (16, 12), (10, 20), (-6, 8))]
    extras = _example_extras(target, spec, targets)
    define_extras: list[Statement] = [("extras = ", extras)] if extras else []
    more = ", **extras" if extras else ""
    if target == TV:
        statements: list[Statement] = [("image = ", Call("tv_tensors.Image", pixels))]
        if "mask" not in label_kinds:
            return [*statements, "image = transform(image)"]
        statements += [("mask = ", Call("tv_tensors.Mask", mask)), *define_extras]
        if "boxes" not in label_kinds:
            names = "image, mask, extras" if extras else "image, mask"
            return [*statements, f"{names} = transform({names})"]
        boxes = Call("tv_tensors.BoundingBoxes", [box], format="XYXY", canvas_size=size)
        if is_oriented:
            boxes.args = ([[float(value) for corner in corners for value in corner]],)
            boxes.kwargs |= {"format": "XYXYXYXY", "clamping_mode": None}
        return [
            *statements,
            ("boxes = ", boxes),
            f'target = {{"mask": mask, "boxes": boxes, "labels": torch.tensor([1]){more}}}',
            "image, target = transform(image, target)",
        ]
    if target == ALBU:
        return [
            ("image = ", pixels),
            f"mask = np.random.randint(2, size={size}, dtype=np.int32)",
            *define_extras,
            f"result = transform(image=image, mask=mask, bboxes=[{box}], labels=[1]{more})",
            'image, mask, boxes = result["image"], result["mask"], result["bboxes"]',
        ]
    if target == MONAI:
        return [
            ("image = ", pixels),
            ("mask = ", Call("torch.randint", 2, (1, *size))),
            *define_extras,
            f'result = transform({{"image": image, "mask": mask{more}}})',
        ]
    fields: dict[str, Any] = {"extras": CodeName("extras")} if extras else {}
    if len(size) == 2:
        fields |= {"oriented_boxes": [corners]} if is_oriented else {"boxes": [box]}
        fields["box_labels"] = [1]
    classes = {0: "background", 1: "object"}
    return [
        ("image = ", pixels),
        ("mask = ", mask),
        *define_extras,
        ("sample = ", Call("va.Sample", CodeName("image"), CodeName("mask"), **fields, classes=classes)),
        "result = transform(sample, seed=7)  # without a seed, every call draws anew",
        "image, mask, boxes = result.image, result.mask, result.boxes",
    ]


def _example_extras(target: str, spec: ExampleInputSpec, targets: ExportTargets) -> dict[str, Call]:
    """Random data for each extra that the code carries, as the library takes it."""
    size = (1, *spec.size) if target == MONAI else spec.size
    data = {
        "image": _random_image_call(target, spec),
        "values": Call("torch.rand", size),
        "flow": Call("torch.randn", (len(size), *size)),
        "ids": Call("torch.randint", 2, size),
    }
    if target == "vizaug":
        return {extra.name: Call("va.Extra", data[extra.kind], extra.kind) for extra in targets.extras}
    if target == ALBU:
        data["values"] = Call("np.float32", Call("np.random.random", size))
        data["ids"] = Call("np.random.randint", 2, size=size, dtype=CodeName("np.int32"))
    if target == TV:
        data = {
            kind: Call(f"tv_tensors.{'Image' if kind == 'image' else 'Mask'}", data[kind]) for kind in data
        }
    return {key: data[extra.kind] for key, extra in targets.by_key().items()}


def _random_image_call(target: str, spec: ExampleInputSpec) -> Call:
    channels, size, value_range = spec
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
