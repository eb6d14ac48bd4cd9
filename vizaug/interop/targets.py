"""What exported code does with a sample's extras and oriented boxes, which no pipeline itself mentions."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from vizaug.core.extra import ExtraKind
from vizaug.core.sample import Sample
from vizaug.interop.libraries import ALBU, BOTH_KEYS, IMAGE_KEY, MONAI, TV
from vizaug.interop.syntax_tree import Call, StepBlock, quote

# Keys that the libraries, or the exported code, already give a meaning.
_RESERVED_KEYS = {
    "image", "images", "mask", "masks", "volume", "volumes", "mask3d", "masks3d", "boxes", "bboxes",
    "keypoints", "labels", "self", "force_apply",
}  # fmt: skip
_ORIENTED_BOX_NOTES = {
    TV: 'Oriented boxes are BoundingBoxes of the format "XYXYXYXY", which needs torchvision 0.23. It may '
    "reorder their corners, and keeps them rectangles under a stretch or shear.",
    ALBU: "Oriented boxes are left out: the library has only upright ones, which grow under rotation.",
    MONAI: "Oriented boxes are left out: the library has none.",
}


class ExtraSpec(NamedTuple):
    """An extra without its pixels."""

    name: str
    kind: ExtraKind
    ignore: int | None = None


class ExportTargets(NamedTuple):
    """What the exported code must carry beyond an image, a mask and upright boxes."""

    extras: tuple[ExtraSpec, ...] = ()
    has_oriented_boxes: bool = False

    @classmethod
    def of(cls, sample: Sample) -> "ExportTargets":
        extras = tuple(ExtraSpec(name, extra.kind, extra.ignore) for name, extra in sample.extras.items())
        return cls(extras, sample.oriented_boxes is not None)

    def by_key(self) -> dict[str, ExtraSpec]:
        """The extras that another library can carry, by their keys there. None of them rotates flow."""
        keyed, taken = {}, _RESERVED_KEYS | {extra.name for extra in self.extras}
        for extra in self.extras:
            key = extra.name
            while key in _RESERVED_KEYS or (key != extra.name and key in taken):
                key = f"extra_{key}"
            if extra.kind != "flow":
                keyed[key] = extra
        return keyed

    def notes(self, library: str, mask_fill: int | None) -> Iterator[str]:
        """How each is passed, and what differs from vizaug."""
        for extra in self.extras:
            if extra.kind == "flow":
                yield f"{quote(extra.name)} is left out: the library cannot turn or scale flow vectors."
        for key, extra in self.by_key().items():
            name = quote(extra.name) + (f", under the key {quote(key)}," if key != extra.name else "")
            if extra.kind == "image":
                yield f"{name} gets the image's draws, so give it the image's dtype, range and channels."
            elif extra.kind == "values" and library == MONAI:
                yield f"{name} moves as the mask does. Pads fill it with NaN, but warps with 0."
            elif extra.kind == "values":
                yield f"{name} counts as a mask: its padding is {mask_fill or 0}, and not NaN."
            elif library != MONAI and extra.ignore not in (None, mask_fill or 0):
                yield f"{name} counts as a mask: its padding is {mask_fill or 0}, and not {extra.ignore}."
        if self.has_oriented_boxes:
            yield _ORIENTED_BOX_NOTES[library]

    def additional_targets(self) -> dict[str, str]:
        """The argument of that name for Albumentations' `Compose`."""
        return {key: "image" if extra.kind == "image" else "mask" for key, extra in self.by_key().items()}

    def add_monai_keys(self, code: Any) -> None:
        """Gives the extras to each MONAI call in `code` that takes the image, in their kind's mode."""
        extras = self.by_key()
        images = tuple(key for key, extra in extras.items() if extra.kind == "image")
        for call in _calls_in(code):
            if call.args[:1] == (IMAGE_KEY,) and images:
                call.args = ((IMAGE_KEY, *images), *call.args[1:])
            elif call.args[:1] == (BOTH_KEYS,):
                call.args = ((*BOTH_KEYS, *extras), *call.args[1:])
                for name in ("mode", "anti_aliasing"):
                    if isinstance(pair := call.kwargs.get(name), tuple):
                        call.kwargs[name] = (*pair, *(pair[key not in images] for key in extras))


def _calls_in(code: Any) -> Iterator[Call]:
    if isinstance(code, Call):
        yield code
        yield from _calls_in(code.args)
    elif isinstance(code, StepBlock):
        yield from _calls_in([entry.calls for entry in code.entries])
    elif isinstance(code, list | tuple):
        for part in code:
            yield from _calls_in(part)
