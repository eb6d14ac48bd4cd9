"""The Masks page's panels: the picture, the stored mask, its ids, its planes, their argmax, and flags."""

import dataclasses
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from vizaug.core.errors import format_size
from vizaug.core.instance_mask import InstanceMask
from vizaug.core.sample import Sample
from vizaug.core.text import percent, pluralise
from vizaug.io.masks import RawMask
from vizaug.io.masks.conventions import HISDB_BACKGROUND, HISDB_FLAGS
from vizaug.labels.rasterise import paint
from vizaug.render.class_stats import class_name
from vizaug.render.display import to_numpy
from vizaug.views.masks.encoding import MaskEncoder, RoundTrip, unpack_rgb
from vizaug.views.viewer import Panel

_FLAGS = {HISDB_BACKGROUND: "background", **HISDB_FLAGS}


class MaskPanels:
    """Caches the panels that no control changes, since the viewer sends the same tensor only once."""

    def __init__(self, encoder: MaskEncoder) -> None:
        self.encoder = encoder

    def panels(self, encodings: Sequence[int], trip: RoundTrip) -> list[Panel]:
        sample = self.encoder.sample
        # The viewer draws an id mask's planes itself, in the order of its classes.
        ordered = {id_: class_name(sample, id_) for id_ in encodings}
        encoded = sample.replace(mask=trip.encoded, classes=ordered)
        stored = self._stored
        assert stored.sample is not None
        changed = f"{_format_pixels(trip.changed, trip.differs)} differ from the ids"
        return [
            Panel("Picture", sample, show="overlay", objects=False),
            dataclasses.replace(
                stored,
                sample=stored.sample.replace(mask=encoded.mask, classes=ordered),
                tells=("colour", "one-hot"),
            ),
            self._ids,
            Panel(
                "Argmax of the planes below",
                sample.replace(mask=trip.restored),
                show="mask",
                objects=False,
                caption=changed if trip.changed else "The same as the ids",
                marked=trip.differs if trip.changed else None,
                marked_name="changed",
            ),
            Panel("One-hot", encoded, show="planes", objects=False, caption=self._order_note(encodings)),
        ]

    def _order_note(self, encodings: Sequence[int]) -> str | None:
        """A caption if the viewer may reorder empty planes, so that position is not mistaken for index."""
        empty = [id_ not in self.encoder.counts for id_ in encodings]
        if empty == sorted(empty):
            return None
        size = format_size((len(encodings), *self.encoder.sample.size))
        return f"{size} · if not all fit, empty planes are shown last"

    @cached_property
    def _stored(self) -> Panel:
        sample, stored = self.encoder.sample, self.encoder.stored
        if stored is not None:
            picture, caption = _as_stored(stored)
            return Panel(
                "Stored", picture.replace(classes=sample.classes, ignore=sample.ignore), caption=caption
            )
        if sample.object_count:
            return Panel("Stored", sample, caption=f"Annotations: {pluralise(sample.object_count, 'object')}")
        return Panel("Stored", sample, caption="No mask file and no objects")

    @cached_property
    def _ids(self) -> Panel:
        encoder, sample = self.encoder, self.encoder.sample
        if encoder.is_hisdb:
            marked = encoder.boundary
            caption = f"Blue codes · {_format_pixels(int(marked.sum()), marked)} are boundary"
            return Panel("Ids", sample, show="mask", caption=caption, marked=marked, marked_name="boundary")
        if sample.instances is None:
            return Panel("Ids", sample, show="mask", objects=False)
        marked = overlap_mask(sample)
        count = int(marked.sum())
        overlaps = f"Outlines overlap on {_format_pixels(count, marked)}"
        return Panel(
            "Ids",
            sample.replace(boxes=None, box_labels=None, keypoints=None),
            show="mask",
            caption=overlaps if count else "No outlines overlap",
            marked=marked if count else None,
            marked_name="overlap",
        )


def flag_panels(encoder: MaskEncoder) -> list[Panel]:
    """DIVA-HisDB's flags, one picture each."""
    panels = []
    for flag, name in _FLAGS.items():
        codes = ", ".join(str(code) for code in sorted(encoder.counts) if code & flag) or "none"
        panels.append(_flag_panel(f"Blue & {flag}: {name}", encoder.ids & flag != 0, f" · codes {codes}"))
    return [*panels, _flag_panel("Red 128: boundary", encoder.boundary)]


def _flag_panel(title: str, is_set: Tensor, more: str = "") -> Panel:
    picture = Sample(is_set.to(torch.uint8), value_range=(0, 1))
    return Panel(title, picture, caption=_format_pixels(int(is_set.sum()), is_set) + more)


def overlap_mask(sample: Sample) -> Tensor:
    """(H, W), true where more than one object's outline holds the pixel's centre."""
    first, last = np.zeros((2, *sample.size), np.int32)
    rows = [(row, outline) for row, outline in enumerate(sample._outlines, 1) if outline is not None]
    # Painted in both orders, a pixel of one object alone ends with the same number.
    for canvas, order in ((last, rows), (first, rows[::-1])):
        for row, outline in order:
            if isinstance(outline, InstanceMask):
                for crop in outline.bool_crops():
                    canvas[crop.slices][crop.pixels.numpy()] = row
            else:
                paint(canvas, [to_numpy(polygon).astype(np.float64) for polygon in outline], row)
    return torch.from_numpy(first != last)


def _format_pixels(count: int, pixels: Tensor) -> str:
    return f"{count:,} px ({percent(count / pixels.numel())})"


def _as_stored(stored: RawMask) -> tuple[Sample, str]:
    if stored.is_colour or stored.palette is not None:
        what = "colours" if stored.is_colour else "palette colours"
        return Sample(unpack_rgb(stored.as_colours().values)), f"{len(stored.distinct):,} {what} in the file"
    low, high = min(int(stored.distinct[0]), 0), max(int(stored.distinct[-1]), 1)
    values = stored.values if stored.values.dtype == np.uint8 else stored.values.astype(np.int64)
    brightened = "" if (low, high) == (0, 255) else f", with {high} shown as white"
    return Sample(torch.tensor(values), value_range=(low, high)), f"{stored.values.dtype} greys{brightened}"
