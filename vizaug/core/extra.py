"""`Extra`: a further array on a sample's pixel grid, such as a second image, a depth map or optical flow."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, Self, get_args

import torch
from torch import Tensor

from vizaug.core.errors import InputError, format_size
from vizaug.core.seeds import require_int
from vizaug.core.signatures import plain_signature
from vizaug.core.tensors import as_tensor, can_hold_id, dtype_name
from vizaug.core.value_range import RangeBound, checked_range

ExtraKind = Literal["image", "values", "flow", "ids"]


@plain_signature
@dataclass(frozen=True, eq=False, repr=False)
class Extra:
    """A further target in `Sample.extras`, which moves with the image. Its kind says what else happens to it.

    Attributes:
        data: A tensor or NumPy array with the image's spatial size. An image is (C, *size). Flow is
            (2, H, W) as x, y in pixels, or (3, D1, D2, D3). Values and ids are (*size) or (C, *size).
        kind: "image" also gets the image's colour changes, and its fill in padding. "values", such as depth,
            keep their values. "flow" vectors turn and scale. Both are NaN in padding. "ids" are a mask.
        value_range: An image's black and white. By default the sample's, if their dtypes are the same.
        ignore: The id that ids take in padding. By default it is chosen as for the sample's mask.

    Example:
        >>> depth = va.Extra(torch.tensor([[1.5, 2.5]]), "values")
        >>> sample = va.Sample(torch.rand(3, 1, 2), extras={"depth": depth})
        >>> va.RandomHorizontalFlip(p=1)(sample).extras["depth"].data
        tensor([[2.5000, 1.5000]])
    """

    data: Tensor
    kind: ExtraKind
    _: KW_ONLY
    value_range: tuple[RangeBound, RangeBound] | None = None
    ignore: int | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.kind, str) or self.kind not in get_args(ExtraKind):
            raise InputError(f'An Extra\'s kind is "image", "values", "flow" or "ids", not {self.kind!r}.')
        data = _checked_data(as_tensor(self.data, "data of an Extra"), self.kind)
        vars(self)["data"] = data
        if self.value_range is not None:
            if self.kind != "image":
                raise InputError(f'`value_range` is for an Extra of the kind "image", not "{self.kind}".')
            vars(self)["value_range"] = checked_range(self.value_range, data)
        if self.ignore is not None:
            if self.kind != "ids":
                raise InputError(f'`ignore` is for an Extra of the kind "ids", not "{self.kind}".')
            vars(self)["ignore"] = ignore = require_int(self.ignore, "`ignore` must be an integer")
            if not can_hold_id(data.dtype, ignore):
                raise InputError(f"Ids of {dtype_name(data.dtype)} cannot hold the `ignore` id {ignore}.")

    def _replace_unchecked(self, **changes: Any) -> Self:
        """A changed copy without the checks, for values that the library itself made."""
        copy = object.__new__(type(self))
        vars(copy).update(vars(self), **changes)
        return copy

    def __repr__(self) -> str:
        return f"Extra({dtype_name(self.data.dtype)}{list(self.data.shape)}, {self.kind!r})"


def checked_extras(extras: object, image: Tensor) -> dict[str, Extra]:
    """A Sample's `extras` as a dict. Raises unless each has the size and device of the (C, *size) image."""
    if extras is None:
        return {}
    if not isinstance(extras, (dict, Mapping)):  # a dict is recognised several times faster
        raise InputError('`extras` must map names to Extras, such as {"depth": Extra(depth, "values")}.')
    for name, extra in extras.items():
        if not isinstance(name, str) or not isinstance(extra, Extra):
            raise InputError(
                f"`extras` must map names to Extras, but {name!r} is a {type(extra).__name__}. "
                'Wrap it as Extra(data, kind), with the kind "image", "values", "flow" or "ids".'
            )
        shape, size = tuple(extra.data.shape), tuple(image.shape[1:])
        if shape[1:] != size and (shape != size or extra.kind in ("image", "flow")):
            is_channels_last = shape[:-1] == size
            advice = "Channels come first" if is_channels_last else "Give them the same spatial size"
            raise InputError(
                f"The extra {name!r} is {format_size(shape)}, but the image's size is {format_size(size)}. "
                f"{advice}: (C, {', '.join(map(str, size))})."
            )
        if extra.data.device != image.device:
            raise InputError(
                f"The image is on {image.device} and the extra {name!r} on {extra.data.device}. "
                "Move one of them."
            )
    return dict(extras)


def refuse_extras(names: Iterable[str]) -> None:
    """Raises if there are any, for a step that moves pixels in a way that no `Move` describes."""
    if listed := ", ".join(map(repr, names)):
        raise InputError(
            f"Extras cannot follow this step, which may move pixels in unknown ways. Remove {listed} first."
        )


@contextlib.contextmanager
def naming_extra(name: str) -> Iterator[None]:
    """Tells in an error that it is about an extra, and not about the image."""
    try:
        yield
    except InputError as error:
        raise InputError(f"In the extra {name!r}: {error}") from None


def _checked_data(data: Tensor, kind: ExtraKind) -> Tensor:
    shape = tuple(data.shape)
    if not 2 <= len(shape) <= 4 or 0 in shape or data.is_complex():
        raise InputError(f"An Extra must hold real numbers on 2 to 4 axes, and not be empty, but is {shape}.")
    if data.dtype == torch.bool and kind != "ids":
        raise InputError(f'An Extra of the kind "{kind}" cannot be bool. Convert it, or make it "ids".')
    if kind == "flow" and (len(shape) < 3 or shape[0] != len(shape) - 1):
        advice = " Pass flow.permute(2, 0, 1)." if shape[2:] == (2,) else ""
        raise InputError(f"Flow must be (2, H, W), or (3, D1, D2, D3) in a volume, but is {shape}.{advice}")
    return data[None] if kind == "image" and len(shape) == 2 else data
