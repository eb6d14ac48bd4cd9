"""Serialises panels as one frame for the browser, leaving out the assets that it has cached.

A frame is a little-endian uint32, a JSON header of that length, and then binary blobs. Panels refer to their
assets by token, and the header's "assets" describes those that are new since the previous frame.
"""

import json
import secrets
import struct
import weakref
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, NamedTuple

from torch import Tensor

import vizaug.ui.viewer.assets as assets
from vizaug.core.sample import Sample
from vizaug.render.display import DisplaySettings, describe_mask, is_full_range_uint8, middle_slice
from vizaug.ui.viewer.panels import Panel

# The attributes of a Panel that go into the header unchanged.
_COPIED_ATTRIBUTES = (
    "title", "show", "caption", "message", "clickable", "group",
    "marked_name", "edge_labels", "steps", "tells", "headline", "accent",
)  # fmt: skip
_Encoder = Callable[[], assets.EncodedAsset]


class _SentAsset(NamedTuple):
    token: str
    # What the asset was made from. The reference is weak, to keep no image alive, and detects a reused id().
    owner: weakref.ref[Any]


class FrameWriter:
    """Writes the frames of one viewer in one browser."""

    def __init__(self) -> None:
        self._cached: dict[Hashable, _SentAsset] = {}
        self._probes: dict[int, tuple[int, int]] = {}

    def forget(self) -> None:
        """Makes the next frame send every asset again, for a browser that has lost one."""
        self._cached = {}

    def probe(self, request: object) -> None:
        """Records the browser's request for the stored values around some pixels, each as [panel, x, y]."""
        for entry in request if isinstance(request, list) else ():
            match entry:
                case [int(panel), int(x), int(y)]:
                    self._probes[panel] = (x, y)

    def write(self, panels: Sequence[Panel], layout: dict[str, Any], *, moving: bool) -> bytes:
        frame = _Frame(self._cached, moving, hover=not layout.get("gallery"))
        entries = [frame.add(panel, self._probes.get(index)) for index, panel in enumerate(panels)]
        self._cached, self._probes = frame.used, {}
        header = json.dumps({**layout, "panels": entries, "assets": frame.new}, separators=(",", ":"))
        return b"".join([struct.pack("<I", len(header)), header.encode("ascii"), *frame.blobs])


class _Frame:
    """A frame being built. `cached` has the assets of the previous frame, and `used` those of this one."""

    def __init__(self, cached: dict[Hashable, _SentAsset], moving: bool, hover: bool) -> None:
        self.cached, self.moving, self.hover = cached, moving, hover
        self.used: dict[Hashable, _SentAsset] = {}
        self.new: list[dict[str, Any]] = []
        self.blobs: list[bytes] = []

    def add(self, panel: Panel, probe: tuple[int, int] | None) -> dict[str, Any]:
        """The panel's entry in the header."""
        entry: dict[str, Any] = {name: getattr(panel, name) for name in _COPIED_ATTRIBUTES}
        original = panel.sample
        if original is None or (panel.show != "picture" and original.mask is None):
            return entry
        display = panel.display or DisplaySettings()
        sample = display.apply_window(middle_slice(original))
        bands = display.valid_bands(sample)
        height, width = sample.size
        reduced = max(height, width) > panel.max_side
        shown_as_stored = is_full_range_uint8(sample) and bands is None and len(sample.image) in (1, 3)
        entry.update(
            name=original.name,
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
            assets=self._add_assets(panel, original, sample, bands, probe),
        )
        if panel.caption is None and panel.show in ("overlay", "mask"):
            entry["caption"] = describe_mask(original)
        if (link := panel.link) is not None:
            entry["link"] = {
                "space": link.space,
                "matrix": assets.to_json_floats(link.matrix, digits=15),
                "lattice": assets.to_json_floats(link.lattice, digits=2),
                "columns": None if link.lattice is None else link.lattice.shape[1],
                "region": assets.to_json_floats(link.region),
            }
        return entry

    def _add_assets(
        self,
        panel: Panel,
        original: Sample,
        sample: Sample,
        bands: assets.Bands,
        probe: tuple[int, int] | None,
    ) -> dict[str, str]:
        """The tokens of a panel's assets. `sample` is the slice and window of `original` that is shown."""
        tokens = {}

        def add(name: str, owner: object, variant: Hashable, encode: _Encoder) -> None:
            tokens[name] = self._get_token(owner, (name, variant), encode)

        side = panel.max_side
        levels = tuple(tuple(end.tolist()) if isinstance(end, Tensor) else end for end in sample.value_range)
        display = (levels, bands and tuple(bands), side)
        labels = (tuple(original.classes.items()), original.ignore, original.planes)
        if panel.show in ("picture", "overlay"):
            # If the browser has a lossless copy, no JPEG is needed while a control moves.
            is_cached = self._find(original.image, ("picture", (display, True))) is not None
            lossless = panel.exact or not self.moving or is_cached
            encode = partial(assets.picture_asset, sample, bands, side, lossless, original)
            add("picture", original.image, (display, lossless), encode)
        if original.mask is not None and (panel.show != "picture" or self.hover):
            add("mask", original.mask, (labels, side), lambda: assets.mask_asset(sample, side))
        if (marked := panel.marked) is not None:
            add("marked", marked, side, lambda: assets.marked_asset(marked, side))
        if (heat := panel.heat) is not None:
            add("heat", heat.values, heat.range and tuple(heat.range), lambda: assets.heat_asset(heat))
        # An overlay needs the outlines to colour by object, even where it does not draw the objects.
        if sample.object_count and (panel.objects or (panel.show == "overlay" and sample.instances)):
            add("objects", original, None, lambda: assets.objects_asset(sample))
        detail = (display, labels, id(original.mask))
        if probe is not None:
            self.cached.pop((id(original.image), ("detail", detail)), None)
        if probe is not None or self._find(original.image, ("detail", detail)) is not None:
            x, y = probe or (0, 0)
            add("detail", original.image, detail, lambda: assets.detail_asset(sample, bands, side, x, y))
        return tokens

    def _find(self, owner: object, variant: Hashable) -> _SentAsset | None:
        key = (id(owner), variant)
        sent = self.used.get(key) or self.cached.get(key)
        return sent if sent is not None and sent.owner() is owner else None

    def _get_token(self, owner: object, variant: Hashable, encode: _Encoder) -> str:
        """The token of an asset that is made from `owner`. It is encoded only if the browser lacks it."""
        sent = self._find(owner, variant)
        if sent is None:
            sent = _SentAsset(secrets.token_hex(6), weakref.ref(owner))
            meta, blobs = encode()
            lengths = {name: len(blob) for name, blob in blobs.items()}
            self.new.append({**meta, "token": sent.token, "blobs": lengths})
            self.blobs.extend(blobs.values())
        self.used[id(owner), variant] = sent
        return sent.token
