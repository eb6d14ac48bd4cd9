"""MONAI: `pipeline({"image": ..., "label": ...})` with channels first, under the keys that its steps name."""

import contextlib
import copy
import importlib
from collections.abc import Callable, Mapping
from typing import Any

import torch

from vizaug.auditing.adapters.base import Adapter
from vizaug.auditing.adapters.foreign import ListAdapter, Recording
from vizaug.auditing.adapters.monai_keys import Keys, keys_of
from vizaug.auditing.adapters.reading import Held, plain_mask
from vizaug.core.errors import InputError
from vizaug.core.sample import Sample


class MonaiAdapter(ListAdapter):
    library = "monai"

    def __init__(self, pipeline: Any, keys: Keys | None = None) -> None:
        self._transforms = importlib.import_module("monai.transforms")
        self._lazy = importlib.import_module("monai.transforms.lazy.functional")
        self._tensor = importlib.import_module("monai.data").MetaTensor
        super().__init__(pipeline)
        self._keys = keys or keys_of(self._whole)

    def alone(self, name: str) -> Adapter:
        return MonaiAdapter(self._sequence_of(self._by_name[name]), self._keys)

    def refuses(self, objects: str) -> str:
        return f"A MONAI pipeline is given only an image and a label, no {objects}."

    def _is_sequence(self, step: Any) -> bool:
        library = self._transforms
        choices = (library.OneOf, library.SomeOf, library.RandomOrder)
        return isinstance(step, library.Compose) and not isinstance(step, choices)

    def _sequence_of(self, step: Any) -> Any:
        sequence = self._transforms.Compose()  # given the step, it would seed it anew
        sequence.transforms = (step,)
        return sequence

    def unwraps(self) -> bool:
        # A scan's file has no axis of channels.
        scan = self._tensor(torch.zeros(8, 8, 8), meta={"original_channel_dim": float("nan")})
        assert self.generators is not None
        keys = (*self._keys.images, *self._keys.masks)
        with self.generators.seeded(0), contextlib.suppress(Exception):  # most steps refuse it
            result = self._whole(dict.fromkeys(keys, scan))
            if tuple(result) != keys or any(each.ndim != scan.ndim for each in result.values()):
                return True
        with self.generators.seeded(0), contextlib.suppress(Exception):
            result = self._whole(dict.fromkeys(keys, torch.zeros(1, 8, 8, 8).numpy()))
            return any(isinstance(each, torch.Tensor) for each in result.values())
        return False

    def _tap(self, name: str) -> Callable[..., Any]:
        def listen(_: object, data: Any, lazy: bool | None = None) -> Any:
            self._hear(name, data)
            return data

        # Any step that is not lazy would make a lazy pipeline resample there.
        members = {"__call__": listen, "lazy": True, "requires_current_data": False}
        tap: Callable[..., Any] = type("Tap", (self._transforms.LazyTrait,), members)()
        return tap

    def _call(self, recording: Recording) -> Any:
        source = recording.source
        affine = torch.eye(len(source.size) + 1) if source.affine is None else source.affine
        arrays = dict.fromkeys(self._keys.images, source.image)
        arrays |= dict.fromkeys(self._keys.masks, plain_mask(source).reshape(-1, *source.size))
        data = {
            key: self._tensor(array.clone(), affine=affine.clone(), meta={"original_channel_dim": 0})
            for key, array in arrays.items()
        }
        recording.start(Held(data[self._keys.images[0]], data[self._keys.masks[0]]))
        return self.pipeline(data)

    def _held(self, data: Any, source: Sample, *, is_final: bool) -> Held:
        while isinstance(data, list | tuple) and data:
            data = data[0]
        if not isinstance(data, Mapping):
            raise InputError(f"It must be a dictionary, but is a {type(data).__name__}.")
        images = [key for key in (*self._keys.joined, *self._keys.images) if key in data]
        if not images:
            raise InputError(f"It has no {self._keys.images[0]!r}.")
        return Held(self._resampled(data[images[0]]), self._resampled(data.get(self._keys.masks[0])))

    def _resampled(self, tensor: Any) -> Any:
        if not getattr(tensor, "pending_operations", None):
            return tensor
        return self._lazy.apply_pending(copy.deepcopy(tensor))[0]

    def _cause(self, error: BaseException) -> BaseException:
        while error.__cause__ is not None and str(error).startswith("applying transform"):
            error = error.__cause__
        return error
