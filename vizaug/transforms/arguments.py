"""Arguments that several transforms share, with their help, and functions that read stored arguments."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

import torch

from vizaug.core.errors import InputError, format_size
from vizaug.core.move import Interpolation
from vizaug.core.text import pluralise
from vizaug.pipeline.controls import Choice, Flag, Numbers, Span

N = TypeVar("N", int, float)

# The types that callers may pass. Controls store them as tuples; `as_tuple` tells the type checker so.
Floats = float | Sequence[float]
Ints = int | Sequence[int]
Ranges = float | Sequence[float | Sequence[float]] | Mapping[str, float | Sequence[float]]

# Pillow's filter constants, which torchvision accepts too.
PILLOW_FILTERS = {0: "nearest", 2: "bilinear", 3: "bicubic"}


@dataclass(frozen=True, eq=False)
class FlagOrNone(Flag):
    """A flag for which None means False, like torchvision's `antialias` on tensors."""

    def coerce(self, value: Any) -> Any:
        return False if value is None else value


@dataclass(frozen=True, eq=False)
class ImageFillNumbers(Numbers):
    """An image's fill value. It refuses torchvision's dict of fills by type, and points to `mask_fill`."""

    def coerce(self, value: Any) -> Any:
        if isinstance(value, Mapping):
            raise ValueError("Give only the image's value. The mask's is Compose(..., mask_fill=).")
        return super().coerce(value)


@dataclass(frozen=True, eq=False)
class MultiSpan(Span):
    """A range for each of `parts`, given once for all, as a list of them, or as a dict by their names.

    A single number is that exact value, and None is `neutral`.
    """

    def coerce(self, value: Any) -> Any:
        if isinstance(value, Mapping):
            if set(value) != set(self.parts):
                raise ValueError(f"must have the keys {', '.join(self.parts)}")
            return tuple(end for part in self.parts for end in self._as_range(value[part]))
        value = Numbers.coerce(self, value)
        if not isinstance(value, tuple):
            return value
        if len(value) <= 2 and not any(isinstance(entry, Sequence) for entry in value):
            return self._as_range(value) * len(self.parts)
        if len(value) == len(self.parts):
            return tuple(end for entry in value for end in self._as_range(entry))
        return value

    @staticmethod
    def _as_range(span: Any) -> tuple[Any, ...]:
        ends = tuple(span) if isinstance(span, Sequence) else (span,)
        return ends * 2 if len(ends) == 1 else ends


InterpolationName = Annotated[
    Interpolation,
    Choice(
        "How the image is interpolated. Masks always use the nearest pixel.",
        ("nearest", "bilinear", "bicubic"),
        aliases={"nearest-exact": "nearest"} | PILLOW_FILTERS,
        advanced=True,
    ),
]
Antialias = Annotated[
    bool, FlagOrNone("When shrinking, average pixels instead of skipping them.", advanced=True)
]
Fill = Annotated[
    Floats,
    ImageFillNumbers(
        "The image's value in padding: one number, or one for each channel.", neutral=0, advanced=True
    ),
]
BorderName = Annotated[
    str,
    Choice(
        "What lies beyond the image, under NumPy's names: the fill, the image's minimum, "
        "its edge pixels, or its mirror image without or with the edge pixel repeated.",
        ("constant", "minimum", "edge", "reflect", "symmetric"),
        advanced=True,
    ),
]

DTYPES: dict[str, torch.dtype] = {
    name: getattr(torch, name)
    for name in (
        "float32",
        "float64",
        "float16",
        "bfloat16",
        "uint8",
        "uint16",
        "int8",
        "int16",
        "int32",
        "int64",
    )
}
_LEGACY_DTYPES = {
    "Byte": "uint8", "Char": "int8", "Short": "int16", "Int": "int32", "Long": "int64",
    "Half": "float16", "Float": "float32", "Double": "float64",
}  # fmt: skip


def dtype_choice(optional: bool = False) -> Choice:
    """A dtype's name. It also takes torch's dtypes, and the legacy tensor classes and their short names."""
    aliases: dict[Any, str] = {dtype: name for name, dtype in DTYPES.items()}
    for legacy, name in _LEGACY_DTYPES.items():
        aliases |= dict.fromkeys((legacy, legacy.lower(), getattr(torch, f"{legacy}Tensor")), name)
    return Choice(options=tuple(DTYPES), aliases=aliases, optional=optional)


def as_tuple(stored: N | Sequence[N] | None) -> tuple[N, ...]:
    """A `Numbers`, `Size` or `Span` argument as the tuple that it is stored as."""
    assert isinstance(stored, tuple)
    return stored


def as_pairs(stored: Any) -> list[tuple[Any, Any]]:
    """An `IntPairs` argument as its pairs, or a `MultiSpan` argument as its ranges."""
    return [] if stored is None else list(zip(stored[::2], stored[1::2], strict=True))


def border_options(border: str, fill: Floats) -> dict[str, Any]:
    """The options of a `Move` that may sample beyond the image."""
    if border == "minimum":
        return {"fill": ()}  # an empty fill means the image's minimum
    return {"fill": as_tuple(fill) if border == "constant" else (0.0,), "border": border}


def require_2d(size: tuple[int, ...]) -> tuple[int, int]:
    if len(size) != 2:
        raise InputError("This step is for 2D images, but the sample is a volume. Take a slice first.")
    return size[0], size[1]


def trailing_axes(size: tuple[int, ...], wanted: Sequence[Any]) -> tuple[int, ...]:
    """The last axes of `size`, one for each entry of `wanted`."""
    if len(wanted) > len(size):
        raise InputError(
            f"The size {format_size(tuple(wanted))} has {len(wanted)} entries, but the image has "
            f"{len(size)} spatial axes. Give (height, width)."
        )
    return size[-len(wanted) :]


def broadcast_to_channels(name: str, stored: Floats, channels: int) -> tuple[float, ...]:
    values = as_tuple(stored)
    if len(values) not in (1, channels):
        raise InputError(
            f"`{name}` has {len(values)} values, but the image has {pluralise(channels, 'channel')}. "
            "Give one value, or one for each channel."
        )
    return values * (channels // len(values))
