"""torchvision v2: `pipeline(image, mask)` on tv_tensors, or `pipeline(image, target)` with more labels."""

import contextlib
import importlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from vizaug.auditing.adapters.base import RunRecord
from vizaug.auditing.adapters.third_party import ComposeAdapter, StepRecorder
from vizaug.auditing.adapters.to_sample import PipelineData, keypoints_as_indices
from vizaug.core.errors import InputError
from vizaug.core.sample import OBJECT_FIELDS, Sample
from vizaug.core.tensors import as_tensor

_TARGET_KEYS = ("mask", "boxes", "labels", "keypoints")


class TorchvisionAdapter(ComposeAdapter):
    library = "torchvision"

    def __init__(self, pipeline: Any) -> None:
        self._v2 = importlib.import_module("torchvision.transforms.v2")
        self._tv_tensors = importlib.import_module("torchvision.tv_tensors")
        self._takes_objects = True
        self._takes_extras = True
        self._box_format: Any = "XYXY"
        if not isinstance(pipeline, self._v2.Transform):
            raise InputError(
                f"This {type(pipeline).__name__} is not from torchvision.transforms.v2, so it takes no mask. "
                "Use v2, or pass the function f(image, mask) that calls it in your data set."
            )
        super().__init__(pipeline)

    def unsupported_reason(self, objects: str) -> str | None:
        if objects == "extras":
            return "A step refuses a dictionary of targets that holds it."
        if not self._takes_objects:
            return f"A step takes the second argument for a mask, so the pipeline cannot be given {objects}."
        if objects != "boxes" and not hasattr(self._tv_tensors, "KeyPoints"):  # both came with 0.23
            return f"This version of torchvision has no {objects}."
        return None

    def trace(self, sample: Sample, seed: int, partners: Sequence[Sample] = ()) -> RunRecord:
        trace = super().trace(sample, seed)
        if trace.failure and trace.source.extras:
            retry = super().trace(sample._replace_unchecked(extras={}), seed)
            # A step that returns an extra of the wrong size is at fault. One that raises may not expect any.
            if trace.failure.reason.startswith("It raised") and (not retry.failure or sample.object_count):
                self._takes_extras, trace = False, retry
        if trace.failure and trace.source.object_count and sample.mask is not None:
            # Custom steps may expect (image, mask), so retry without the objects.
            without_objects = sample._replace_unchecked(**dict.fromkeys(OBJECT_FIELDS))
            retry = super().trace(without_objects, seed)
            if retry.failure is None or len(retry.steps) > len(trace.steps):
                self._takes_objects = False
                return retry
        return trace

    def _is_compose(self, step: Any) -> bool:
        return isinstance(step, self._v2.Compose)

    def _wrap_in_compose(self, step: Any) -> Any:
        return self._v2.Compose([step])

    def converts_raw_input(self) -> bool:
        picture = self._v2.functional.to_pil_image(torch.zeros(3, 8, 8, dtype=torch.uint8))
        assert self.generators is not None
        with self.generators.temporary_seed(0), contextlib.suppress(Exception):  # some steps refuse it
            return isinstance(self._compose(picture), Tensor)
        return False

    def _make_hook(self, name: str) -> Callable[..., Any]:
        def hook(*inputs: Any) -> Any:
            data = inputs if len(inputs) > 1 else inputs[0]
            self._record_step(name, data)
            return data

        return hook

    def _extra_keys(self, sample: Sample) -> dict[str, Any]:
        names = [name for name in sample.extras if name not in _TARGET_KEYS] if self._takes_extras else []
        return {name: name for name in names}

    def _call(self, recorder: StepRecorder) -> Any:
        source, tv_tensors = recorder.source, self._tv_tensors
        self._box_format = "XYXY"
        image = tv_tensors.Image(source.image.clone())
        mask = None if source.mask is None else tv_tensors.Mask(source.mask.clone())
        recorder.start(PipelineData(image, mask))
        if not _needs_dictionary(source):
            return self.pipeline(image) if mask is None else self.pipeline(image, mask)
        target = {} if mask is None else {"mask": mask}
        for name, extra in source.extras.items():
            # Only as a Mask do values escape the colour steps.
            target[name] = (tv_tensors.Image if extra.kind == "image" else tv_tensors.Mask)(
                extra.data.clone()
            )
        if source.boxes is not None:
            boxes = source.boxes
            if source.oriented_boxes is not None:
                boxes, self._box_format = source.oriented_boxes.flatten(1), "XYXYXYXY"
            target["boxes"] = tv_tensors.BoundingBoxes(
                boxes.float().clone(), format=self._box_format, canvas_size=source.size
            )
            target["labels"] = torch.arange(len(boxes))
        if source.keypoints is not None:
            target["keypoints"] = tv_tensors.KeyPoints(keypoints_as_indices(source), canvas_size=source.size)
        return self.pipeline(image, target)

    def _unpack(self, data: Any, source: Sample, *, is_final: bool) -> PipelineData:
        if source.mask is None and not _needs_dictionary(source):
            return PipelineData(data)
        if not isinstance(data, tuple | list) or len(data) != 2:
            raise InputError(f"It must be the image and its labels, but is a {type(data).__name__}.")
        image, target = data
        if not isinstance(target, Mapping):
            return PipelineData(image, target)
        points = as_tensor(target["keypoints"], "keypoints") + 0.5 if "keypoints" in target else None
        if source.oriented_boxes is None or "boxes" not in target:
            boxes, corners = self._convert(target.get("boxes"), "XYXY"), None
        else:
            corners = as_tensor(self._convert(target["boxes"], "XYXYXYXY"), "boxes").reshape(-1, 4, 2)
            boxes = torch.cat([corners.amin(1), corners.amax(1)], dim=1)
        extras = {name: target[name] for name in source.extras if name in target}
        return PipelineData(image, target.get("mask"), target.get("labels"), boxes, points, corners, extras)

    def _convert(self, boxes: Any, layout: str) -> Tensor | None:
        if boxes is None:
            return None
        # A plain tensor has no format, so assume the last known one.
        self._box_format = getattr(boxes, "format", self._box_format)
        convert = self._v2.functional.convert_bounding_box_format
        return as_tensor(convert(as_tensor(boxes, "boxes"), self._box_format, layout), "boxes")


def _needs_dictionary(source: Sample) -> bool:
    return source.boxes is not None or source.keypoints is not None or bool(source.extras)
