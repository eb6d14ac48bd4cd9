"""Plain functions: `f(image, mask)`, or `f(sample)`, which gets every field of a Sample."""

import copy
import inspect
from collections.abc import Callable
from typing import Any

from vizaug.auditing.adapters.third_party import StepRecorder, ThirdPartyAdapter
from vizaug.auditing.adapters.to_sample import PipelineData, mask_or_zeros
from vizaug.core.errors import InputError
from vizaug.core.sample import Sample

_IMAGE_PARAMETERS = ("image", "img", "im", "pic", "picture", "tensor", "x", "input")


class FunctionAdapter(ThirdPartyAdapter):
    library = "function"

    def unsupported_reason(self, objects: str) -> str:
        hint = " Audit a function of a Sample." if objects in ("extras", "oriented boxes") else ""
        return f"A function of an image and a mask takes no {objects}.{hint}"

    def _call(self, recorder: StepRecorder) -> Any:
        inputs = recorder.source.image.clone(), mask_or_zeros(recorder.source)
        recorder.start(PipelineData(*inputs))
        return self.pipeline(*inputs)

    def _unpack(self, data: Any, source: Sample, *, is_final: bool) -> PipelineData:
        if not isinstance(data, tuple | list) or len(data) != 2:
            raise InputError(f"It must be (image, mask), but is a {type(data).__name__}.")
        return PipelineData(*data)


class SampleFunctionAdapter(ThirdPartyAdapter):
    library = "function"

    def unsupported_reason(self, objects: str) -> None:
        return None

    def _prepare_input(self, sample: Sample) -> Sample:
        return sample

    def _call(self, recorder: StepRecorder) -> Any:
        recorder.start(recorder.source)
        return self.pipeline(copy.deepcopy(recorder.source))  # it may work in place

    def _unpack(self, data: Any, source: Sample, *, is_final: bool) -> Sample:
        if not isinstance(data, Sample):
            raise InputError(f"It must be a Sample, but is a {type(data).__name__}.")
        return data


def takes_sample(function: Callable[..., Any]) -> bool:
    """Whether it takes one argument, which is not named or annotated as an image."""
    signature = inspect.signature(function)
    try:
        (name,) = signature.bind("sample").arguments
    except TypeError:
        return False
    annotation = signature.parameters[name].annotation
    if annotation is inspect.Parameter.empty:
        return name not in _IMAGE_PARAMETERS
    return "Sample" in str(annotation)
