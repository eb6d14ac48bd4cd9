"""Turns panels into the bytes of one frame, leaving out what the browser already holds.

A frame is a little-endian uint32, a JSON header of that length, and then blobs. Panels name their assets by
token, and the header's "assets" describes those that are new since the frame before.
"""

import dataclasses
import json
import secrets
import struct
import weakref
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

from torch import Tensor

from vizaug.core.sample import Sample
from vizaug.render.display import describe_image, describe_mask, is_full_range_uint8, middle_slice
from vizaug.ui.viewer import assets
from vizaug.ui.viewer.panels import Panel

_AS_GIVEN = (
    *("title", "show", "caption", "message", "clickable", "group"),
    *("marked_name", "edge_labels", "steps", "tells", "headline", "accent"),
)


class _SentAsset(NamedTuple):
    token: str
    # Weak, so that a viewer keeps no picture alive. While it lives, no other object can have its id.
    owner: weakref.ref[Any]


class FrameWriter:
    """Writes the frames of one viewer in one browser."""

    def __init__(self) -> None:
        self._held: dict[Hashable, _SentAsset] = {}
        self._probes: dict[int, tuple[int, int]] = {}

    def forget(self) -> None:
        """The browser has lost something, so the next frame holds everything."""
        self._held = {}

    def probe(self, request: object) -> None:
        """The browser asks for the real values around some pixels, each as [panel, x, y]."""
        for entry in request if isinstance(request, list) else ():
            match entry:
                case [int(panel), int(x), int(y)]:
                    self._probes[panel] = (x, y)

    def write(self, panels: Sequence[Panel], layout: dict[str, Any], *, moving: bool) -> bytes:
        frame = _Frame(self._held, moving, hover=not layout.get("gallery"))
        described = [frame.add(panel, self._probes.get(index)) for index, panel in enumerate(panels)]
        self._held, self._probes = frame.used, {}
        header = json.dumps({**layout, "panels": described, "assets": frame.new}, separators=(",", ":"))
        return b"".join([struct.pack("<I", len(header)), header.encode("ascii"), *frame.blobs])


class _Frame:
    def __init__(self, held: dict[Hashable, _SentAsset], moving: bool, hover: bool) -> None:
        self.held = held
        self.hover = hover
        self.moving = moving
        self.used: dict[Hashable, _SentAsset] = {}
        self.new: list[dict[str, Any]] = []
        self.blobs: list[bytes] = []

    def add(self, panel: Panel, probe: tuple[int, int] | None) -> dict[str, Any]:
        """The panel's entry in the header."""
        entry: dict[str, Any] = {name: getattr(panel, name) for name in _AS_GIVEN}
        whole = panel.sample
        if whole is None or (panel.show != "picture" and whole.mask is None):
            return entry
        sample = middle_slice(whole)
        if panel.display is not None:
            sample = panel.display.apply_window(sample)
            panel = dataclasses.replace(panel, bands=panel.bands or panel.display.valid_bands(sample))
        height, width = sample.size
        reduced = max(height, width) > panel.max_side
        shown_as_stored = (
            is_full_range_uint8(sample, panel.window) and panel.bands is None and len(sample.image) in (1, 3)
        )
        entry.update(
            name=whole.name,
            height=height,
            width=width,
            channels=len(sample.image),
            reduced=reduced,
            draws_objects=panel.objects,
            plain=shown_as_stored and not reduced,
            space=f"{height} × {width}" if panel.space is None else panel.space,
            shapes=assets.shapes_to_json(panel.shapes),
            grid=assets.to_json_floats(panel.grid),
            crosshair=assets.to_json_floats(panel.crosshair),
            margin=float(panel.margin),
            aspect=float(panel.aspect),
            heat_name=panel.heat and panel.heat.name,
            assets=self._assets(panel, whole, sample, probe),
        )
        if panel.caption is None and panel.show in ("overlay", "mask"):
            entry["caption"] = describe_mask(whole)
        if panel.link is not None:
            link = panel.link
            entry["link"] = {
                "space": link.space,
                "matrix": assets.to_json_floats(link.matrix, digits=15),
                "lattice": assets.to_json_floats(link.lattice, digits=2),
                "columns": None if link.lattice is None else link.lattice.shape[1],
                "region": assets.to_json_floats(link.region),
            }
        return entry

    def _assets(
        self, panel: Panel, whole: Sample, sample: Sample, probe: tuple[int, int] | None
    ) -> dict[str, str]:
        tokens = {}
        variant: Hashable
        levels = tuple(
            tuple(level.tolist()) if isinstance(level, Tensor) else level for level in sample.value_range
        )
        look = (
            levels,
            panel.window and tuple(panel.window),
            panel.bands and tuple(panel.bands),
            panel.max_side,
        )
        labels = (tuple(whole.classes.items()), whole.ignore, whole.planes)
        if panel.show in ("picture", "overlay"):
            # A lossless copy that the browser holds serves a moving frame as well.
            is_held = self._find(whole.image, ("picture", look, True)) is not None
            lossless = panel.exact or not self.moving or is_held
            tokens["picture"] = self._token(
                whole.image,
                ("picture", look, lossless),
                lambda: assets.picture_asset(panel, sample, lossless=lossless, caption=describe_image(whole)),
            )
        if whole.mask is not None and (panel.show != "picture" or self.hover):
            tokens["mask"] = self._token(
                whole.mask,
                ("mask", labels, panel.max_side),
                lambda: assets.mask_asset(sample, panel.max_side),
            )
        if (marked := panel.marked) is not None:
            variant = ("marked", panel.max_side)
            tokens["marked"] = self._token(
                marked, variant, lambda: assets.marked_asset(marked, panel.max_side)
            )
        if (heat := panel.heat) is not None:
            variant = ("heat", heat.range and tuple(heat.range))
            tokens["heat"] = self._token(heat.values, variant, lambda: assets.heat_asset(heat))
        # An overlay needs the outlines to colour by object, even where it does not draw the objects.
        if sample.object_count and (panel.objects or (panel.show == "overlay" and sample.instances)):
            tokens["objects"] = self._token(whole, "objects", lambda: assets.objects_asset(sample))
        detail = ("detail", look, labels, id(whole.mask))
        if probe is not None:
            self.held.pop((id(whole.image), detail), None)
        if probe is not None or self._find(whole.image, detail) is not None:
            x, y = probe or (0, 0)
            tokens["detail"] = self._token(
                whole.image, detail, lambda: assets.detail_asset(panel, sample, x, y)
            )
        return tokens

    def _find(self, owner: object, variant: Hashable) -> _SentAsset | None:
        key = (id(owner), variant)
        sent = self.used.get(key) or self.held.get(key)
        return sent if sent is not None and sent.owner() is owner else None

    def _token(self, owner: object, variant: Hashable, encode: Callable[[], assets.EncodedAsset]) -> str:
        """The token of an asset that is made from `owner`. It is encoded only if the browser lacks it."""
        sent = self._find(owner, variant)
        if sent is None:
            sent = _SentAsset(secrets.token_hex(6), weakref.ref(owner))
            facts, blobs = encode()
            lengths = {name: len(blob) for name, blob in blobs.items()}
            self.new.append({**facts, "token": sent.token, "blobs": lengths})
            self.blobs.extend(blobs.values())
        self.used[id(owner), variant] = sent
        return sent.token
