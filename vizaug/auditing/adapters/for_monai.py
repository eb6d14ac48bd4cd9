"""MONAI: `pipeline({"image": ..., "label": ...})` with channels first, under the keys that its steps name."""

import contextlib
import copy
import importlib
from collections.abc import Callable, Mapping
from typing import Any

import torch

from vizaug.auditing.adapters.base import Adapter
from vizaug.auditing.adapters.monai_keys import MonaiKeys, infer_keys, is_mask_key
from vizaug.auditing.adapters.third_party import ComposeAdapter, StepRecorder
from vizaug.auditing.adapters.to_sample import PipelineData, mask_or_zeros, match_extras
from vizaug.core.errors import InputError
from vizaug.core.sample import Sample


class MonaiAdapter(ComposeAdapter):
    library = "monai"

    def __init__(self, pipeline: Any, keys: MonaiKeys | None = None) -> None:
        self._transforms = importlib.import_module("monai.transforms")
        self._lazy = importlib.import_module("monai.transforms.lazy.functional")
        self._tensor = importlib.import_module("monai.data").MetaTensor
        super().__init__(pipeline)
        self._keys = keys or infer_keys(self._compose)
        self._given: dict[str, Any] = {}  # the key of each extra in the current run

    def single_step(self, name: str) -> Adapter:
        return MonaiAdapter(self._wrap_in_compose(self._by_name[name]), self._keys)

    def unsupported_reason(self, objects: str) -> str:
        if objects == "extras":
            return "No step has its name among its `keys`."
        return f"A MONAI pipeline is given only an image and a label, no {objects}."

    def _is_compose(self, step: Any) -> bool:
        library = self._transforms
        choices = (library.OneOf, library.SomeOf, library.RandomOrder)
        return isinstance(step, library.Compose) and not isinstance(step, choices)

    def _wrap_in_compose(self, step: Any) -> Any:
        sequence = self._transforms.Compose()  # passing the step to the constructor would reseed it
        sequence.transforms = (step,)
        return sequence

    def converts_raw_input(self) -> bool:
        # A scan that was just loaded has no channel axis.
        scan = self._tensor(torch.zeros(8, 8, 8), meta={"original_channel_dim": float("nan")})
        assert self.generators is not None
        keys = (*self._keys.images, *self._keys.masks)
        with self.generators.temporary_seed(0), contextlib.suppress(Exception):  # most steps refuse it
            result = self._compose(dict.fromkeys(keys, scan))
            if tuple(result) != keys or any(value.ndim != scan.ndim for value in result.values()):
                return True
        with self.generators.temporary_seed(0), contextlib.suppress(Exception):
            result = self._compose(dict.fromkeys(keys, torch.zeros(1, 8, 8, 8).numpy()))
            return any(isinstance(value, torch.Tensor) for value in result.values())
        return False

    def _make_hook(self, name: str) -> Callable[..., Any]:
        def call_hook(_: object, data: Any, lazy: bool | None = None) -> Any:
            self._record_step(name, data)
            return data

        # The hook must be lazy, or a lazy pipeline would resample before it.
        members = {"__call__": call_hook, "lazy": True, "requires_current_data": False}
        hook: Callable[..., Any] = type("Hook", (self._transforms.LazyTrait,), members)()
        return hook

    def _extra_keys(self, sample: Sample) -> dict[str, Any]:
        keys = self._keys
        if keys.masks[0] in sample.extras:  # a key such as "depth" was guessed to be the mask's
            self._keys = keys = infer_keys(self._compose, sample.extras)
        others = [key for key in keys.named if key not in (keys.images[0], keys.masks[0])]
        return match_extras(sample, {key: is_mask_key(key) for key in others})

    def _call(self, recorder: StepRecorder) -> Any:
        source = recorder.source
        affine = torch.eye(len(source.size) + 1) if source.affine is None else source.affine
        arrays = dict.fromkeys(self._keys.images, source.image)
        arrays |= dict.fromkeys(self._keys.masks, mask_or_zeros(source).reshape(-1, *source.size))
        self._given = self._extra_keys(source)
        arrays |= {
            key: source.extras[name].data.reshape(-1, *source.size) for name, key in self._given.items()
        }
        data = {
            key: self._tensor(array.clone(), affine=affine.clone(), meta={"original_channel_dim": 0})
            for key, array in arrays.items()
        }
        recorder.start(PipelineData(data[self._keys.images[0]], data[self._keys.masks[0]]))
        return self.pipeline(data)

    def _unpack(self, data: Any, source: Sample, *, is_final: bool) -> PipelineData:
        while isinstance(data, list | tuple) and data:
            data = data[0]
        if not isinstance(data, Mapping):
            raise InputError(f"It must be a dictionary, but is a {type(data).__name__}.")
        images = [key for key in (*self._keys.concatenated, *self._keys.images) if key in data]
        if not images:
            raise InputError(f"It has no {self._keys.images[0]!r}.")
        image, mask = data[images[0]], data.get(self._keys.masks[0])
        extras = {name: self._apply_pending(data[key]) for name, key in self._given.items() if key in data}
        return PipelineData(self._apply_pending(image), self._apply_pending(mask), extras=extras)

    def _apply_pending(self, tensor: Any) -> Any:
        if not getattr(tensor, "pending_operations", None):
            return tensor
        return self._lazy.apply_pending(copy.deepcopy(tensor))[0]

    def _root_cause(self, error: BaseException) -> BaseException:
        while error.__cause__ is not None and str(error).startswith("applying transform"):
            error = error.__cause__
        return error
