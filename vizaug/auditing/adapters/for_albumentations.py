"""Albumentations: `pipeline(image=, mask=)` on channels-last arrays, with the objects that it declares."""

import importlib
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from vizaug.auditing.adapters.third_party import ComposeAdapter, StepRecorder
from vizaug.auditing.adapters.to_sample import PipelineData, keypoints_as_indices, match_extras
from vizaug.auditing.arguments import describe_step
from vizaug.core.sample import Sample

_FIELDS = {"boxes": ("bboxes", "bbox_params"), "keypoints": ("keypoints", "keypoint_params")}
_INTERNAL_KEYPOINT_FORMAT = "xyzas"  # the columns of a keypoint between steps


class AlbumentationsAdapter(ComposeAdapter):
    library = "albumentations"

    def __init__(self, pipeline: Any) -> None:
        self._library = importlib.import_module("albumentations")
        self._boxes = importlib.import_module("albumentations.core.bbox_utils")
        self._given: dict[str, str] = {}  # the key of each extra in the current run
        super().__init__(pipeline)

    def unsupported_reason(self, objects: str) -> str | None:
        if objects == "extras":
            return "Name it in the Compose's `additional_targets`."
        if objects not in _FIELDS:
            return f"An Albumentations pipeline is given only upright boxes, no {objects}."
        field, argument = _FIELDS[objects]
        return None if field in self.pipeline.processors else f"The Compose has no `{argument}`."

    def describe(self) -> dict[str, str]:
        processors = self.pipeline.processors
        params = {name: processors[field].params for field, name in _FIELDS.values() if field in processors}
        return super().describe() | {name: describe_step(value) for name, value in params.items()}

    def _is_compose(self, step: Any) -> bool:
        is_inner = hasattr(self, "_compose") and isinstance(step, self._library.Sequential)
        return is_inner or isinstance(step, self._library.Compose)

    def _wrap_in_compose(self, step: Any) -> Any:
        return self._library.Compose([step])

    def _make_hook(self, name: str) -> Callable[..., Any]:
        def hook(**data: Any) -> Any:
            self._record_step(name, data)
            return data

        return hook

    def _extra_keys(self, sample: Sample) -> dict[str, Any]:
        targets = self.pipeline.additional_targets
        keys = {key: target.startswith("mask") for key, target in targets.items() if target in _keys(sample)}
        return match_extras(sample, keys)

    def _call(self, recorder: StepRecorder) -> Any:
        source = recorder.source
        image_key, mask_key = _keys(source)
        data: dict[str, Any] = {image_key: source.image.movedim(0, -1).numpy().copy()}
        if source.mask is not None:
            data[mask_key] = _channels_last(source.mask, source)
        self._given = self._extra_keys(source)
        data |= {key: _channels_last(source.extras[name].data, source) for name, key in self._given.items()}
        recorder.start(PipelineData(data[image_key], data.get(mask_key)))
        for field, processor in self.pipeline.processors.items():
            table = self._box_table if field == "bboxes" else _keypoint_table
            data[field] = table(source, processor.params.format)
            for label_field in processor.params.label_fields or ():
                data[label_field] = [int(row) for row in data[field][:, -1]]
        return self.pipeline(**data)

    def _box_table(self, source: Sample, layout: str) -> Any:
        """The last column is the box's row, which identifies it after others are dropped."""
        if source.boxes is None or not len(source.boxes):
            return np.zeros((0, 5), np.float32)
        unit = (source.boxes.numpy() / np.tile(source.size[::-1], 2)).clip(0, 1)
        table = np.column_stack([unit, np.arange(len(unit))]).astype(np.float32)
        if layout == "albumentations":
            return table
        return self._boxes.convert_bboxes_from_albumentations(table, layout, source.size)

    def _unpack(self, data: Any, source: Sample, *, is_final: bool) -> PipelineData:
        image_key, mask_key = _keys(source)
        image = data[image_key]
        extras = {name: data[key] for name, key in self._given.items() if key in data}
        unpacked = PipelineData(image, data.get(mask_key), extras=extras)
        processors = self.pipeline.processors
        if source.boxes is not None:
            size = image.shape[-2:] if isinstance(image, Tensor) else image.shape[:2]
            table = _as_table(data["bboxes"], 5)
            layout = processors["bboxes"].params.format
            if is_final and layout != "albumentations" and len(table):
                table = self._boxes.convert_bboxes_to_albumentations(table, layout, tuple(size))
            boxes = torch.from_numpy(table[:, :4] * np.tile(tuple(size)[::-1], 2))
            unpacked = unpacked._replace(rows=torch.from_numpy(table[:, 4]).round().long(), boxes=boxes)
        if source.keypoints is not None:
            layout = processors["keypoints"].params.format if is_final else _INTERNAL_KEYPOINT_FORMAT
            table = _as_table(data["keypoints"], len(layout) + 1)
            unpacked = unpacked._replace(points=_read_keypoints(table, layout, source))
        return unpacked


def _keys(source: Sample) -> tuple[str, str]:
    return ("image", "mask") if len(source.size) == 2 else ("volume", "mask3d")


def _channels_last(tensor: Tensor, source: Sample) -> Any:
    tensor = tensor if tensor.ndim < source.image.ndim else tensor.movedim(0, -1)
    return (tensor.byte() if tensor.dtype == torch.bool else tensor).numpy().copy()


def _as_table(rows: Any, columns: int) -> Any:
    return np.array(rows, np.float32) if len(rows) else np.zeros((0, columns), np.float32)


def _visible_indices(source: Sample) -> Tensor:
    assert source.keypoints is not None
    return source.keypoints[..., -1].flatten().nonzero()[:, 0]


def _keypoint_table(source: Sample, layout: str) -> Any:
    """The visible keypoints as one table. The last column is the keypoint's flat index."""
    if source.keypoints is None:
        return np.zeros((0, len(layout) + 1), np.float32)
    indices = _visible_indices(source)
    x, y = keypoints_as_indices(source).flatten(0, 1)[indices].T
    columns = [{"x": x, "y": y}.get(letter, torch.zeros_like(x)) for letter in layout]
    return torch.stack([*columns, indices.float()], dim=1).numpy()


def _read_keypoints(table: Any, layout: str, source: Sample) -> Tensor:
    assert source.keypoints is not None
    indices = _visible_indices(source)
    if len(table) != len(indices):  # if none was dropped, trust their order: a flip may swap left and right
        kept, first = np.unique(table[:, len(layout)].astype(int), return_index=True)
        indices, table = torch.from_numpy(kept), table[first]
    points = torch.full((source.keypoints[..., 0].numel(), 2), torch.nan)
    points[indices] = torch.from_numpy(table[:, [layout.index("x"), layout.index("y")]]) + 0.5
    return points.view(*source.keypoints.shape[:2], 2)
