"""kornia: a batch of one, as floats from 0 to 1, in the order of the pipeline's `data_keys`."""

import copy
import importlib
from typing import Any

import torch
from torch import Tensor

from vizaug.auditing.adapters.base import Adapter
from vizaug.auditing.adapters.third_party import StepRecorder, ThirdPartyAdapter, copy_pipeline
from vizaug.auditing.adapters.to_sample import PipelineData, keypoints_as_indices
from vizaug.core.sample import Sample

_BOX_KEYS = ("BBOX", "BBOX_XYXY", "BBOX_XYWH")
_ROLES = {"MASK": "mask", "KEYPOINTS": "keypoints", **dict.fromkeys(_BOX_KEYS, "boxes")}


class KorniaAdapter(ThirdPartyAdapter):
    library = "kornia"

    def unsupported_reason(self, objects: str) -> str | None:
        if objects in ("extras", "oriented boxes"):
            return f"A kornia pipeline is given no {objects}. Audit a function of a Sample that calls it."
        return None if objects in self._keys else f"The pipeline's `data_keys` name no {objects}."

    def _add_hooks(self, pipeline: Any) -> Any:
        container = importlib.import_module("kornia.augmentation").AugmentationSequential
        pipeline = copy_pipeline(pipeline)
        self._compose = pipeline if isinstance(pipeline, container) else container(pipeline)
        self._keys = _keys_by_role([key.name for key in self._compose.data_keys or ()])
        modules = dict(self._compose.named_children())
        self._by_name = dict(self._name_steps(modules.values()))
        names = dict(zip(modules, self._by_name, strict=True))

        # The container calls this one method for each step, with all of the data.
        hooked = copy.copy(self._compose)
        hooked.transform_op = copy.copy(hooked.transform_op)
        apply = hooked.transform_op.transform

        def hook(*inputs: Any, param: Any, **options: Any) -> Any:
            outputs = apply(*inputs, param=param, **options)
            self._record_step(names[param.name], outputs)
            return outputs

        hooked.transform_op.transform = hook
        return hooked

    def single_step(self, name: str) -> Adapter:
        return KorniaAdapter(type(self._compose)(self._by_name[name], data_keys=["input", "mask"]))

    def _prepare_input(self, sample: Sample) -> Sample:
        inputs = super()._prepare_input(sample)
        if inputs.image.is_floating_point():
            return inputs
        black, white = (torch.as_tensor(end).view(-1, *(1,) * len(inputs.size)) for end in inputs.value_range)
        image = (inputs.image.float() - black) / (white - black)
        return inputs._replace_unchecked(image=image, value_range=(0.0, 1.0))

    def _roles(self, source: Sample) -> list[str]:
        return [role for role in self._keys if getattr(source, role) is not None]

    def _call(self, recorder: StepRecorder) -> Any:
        source = recorder.source
        roles = self._roles(source)
        inputs = {role: self._to_kornia(role, source) for role in roles}
        recorder.start(PipelineData(inputs["image"], inputs.get("mask")))
        return self.pipeline(*inputs.values(), data_keys=[self._keys[role].lower() for role in roles])

    def _to_kornia(self, role: str, source: Sample) -> Tensor:
        if role == "keypoints":
            return keypoints_as_indices(source).flatten(0, 1)[None]
        value: Tensor = getattr(source, role)
        if role != "boxes":
            return value.to(source.image.dtype, copy=True).reshape(1, -1, *source.size)
        # kornia counts a box's last pixel, not its far edge.
        x0, y0, x1, y1 = value.float().T
        columns = {
            "BBOX_XYXY": [x0, y0, x1 - 1, y1 - 1],
            "BBOX_XYWH": [x0, y0, x1 - x0, y1 - y0],
            "BBOX": [x0, y0, x1 - 1, y0, x1 - 1, y1 - 1, x0, y1 - 1],
        }[self._keys[role]]
        table = torch.stack(columns, dim=1)[None]
        return table.unflatten(-1, (4, 2)) if len(columns) == 8 else table

    def _unpack(self, data: Any, source: Sample, *, is_final: bool) -> PipelineData:
        parts = dict(zip(self._roles(source), [data] if isinstance(data, Tensor) else data, strict=True))
        unpacked = PipelineData(parts["image"], parts.get("mask"))
        if "boxes" in parts:
            unpacked = unpacked._replace(boxes=self._to_xyxy(parts["boxes"].data[0]))
        if source.keypoints is not None:
            points = parts["keypoints"].data.reshape(*source.keypoints.shape[:2], 2)
            unpacked = unpacked._replace(points=points + 0.5)
        return unpacked

    def _to_xyxy(self, boxes: Tensor) -> Tensor:
        if boxes.ndim == 3:
            return torch.cat([boxes.amin(1), boxes.amax(1) + 1], dim=1)
        far = boxes[:, :2] + boxes[:, 2:] if self._keys["boxes"] == "BBOX_XYWH" else boxes[:, 2:] + 1
        return torch.cat([boxes[:, :2], far], dim=1)


def _keys_by_role(declared: list[str]) -> dict[str, str]:
    """The image comes first. A second image stands for the mask, unless one is declared."""
    images = [key for key in declared if key in ("INPUT", "IMAGE")]
    keys = {"image": "INPUT", "mask": "INPUT" if len(images) > 1 else "MASK"}
    return keys | {_ROLES[key]: key for key in declared if key in _ROLES}
