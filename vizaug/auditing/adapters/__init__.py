"""Adapters give the checks one interface to every library's pipelines. Libraries are imported on demand."""

import inspect

from vizaug.auditing.adapters.base import Adapter
from vizaug.auditing.adapters.for_albumentations import AlbumentationsAdapter
from vizaug.auditing.adapters.for_functions import FunctionAdapter, SampleFunctionAdapter, takes_sample
from vizaug.auditing.adapters.for_kornia import KorniaAdapter
from vizaug.auditing.adapters.for_monai import MonaiAdapter
from vizaug.auditing.adapters.for_torchvision import TorchvisionAdapter
from vizaug.auditing.adapters.for_vizaug import VizaugAdapter
from vizaug.core.errors import InputError
from vizaug.pipeline.transform import Transform

_LIBRARIES = (TorchvisionAdapter, AlbumentationsAdapter, KorniaAdapter, MonaiAdapter)
_HINT = (
    "Pass a pipeline of vizaug, torchvision v2, Albumentations, kornia or MONAI, "
    "or a function f(image, mask) that returns both, or f(sample) that returns a Sample."
)


def make_adapter(pipeline: object) -> Adapter:
    if isinstance(pipeline, Transform):
        return VizaugAdapter(pipeline)
    if isinstance(pipeline, type):
        raise InputError(
            f"{pipeline.__name__} is a class. Write {pipeline.__name__}(...) to make a pipeline."
        )
    if not callable(pipeline):
        raise InputError(f"A {type(pipeline).__name__} is not a pipeline. {_HINT}")
    packages = {base.__module__.partition(".")[0] for base in type(pipeline).__mro__}
    for adapter in _LIBRARIES:
        if adapter.library in packages:
            return adapter(pipeline)
    try:
        inspect.signature(pipeline).bind("image", "mask")
    except TypeError:
        if takes_sample(pipeline):
            return SampleFunctionAdapter(pipeline)
        raise InputError(f"The pipeline cannot be called with an image and a mask. {_HINT}") from None
    except ValueError:
        pass  # compiled code has no signature
    return FunctionAdapter(pipeline)
