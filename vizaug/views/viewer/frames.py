"""Serialises widgets as one frame for the browser, leaving out the assets that it has cached.

A frame is a little-endian uint32, a JSON header of that length, and then binary blobs. Panels refer to their
assets by token. The header's "assets" describes the new ones, and "dropped" names those to forget.
"""

import json
import secrets
import struct
import weakref
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from torch import Tensor

import vizaug.views.viewer.assets as assets
from vizaug.core.sample import Sample
from vizaug.render.display import DisplaySettings, describe_mask, is_full_range_uint8, middle_slice
from vizaug.views.text import error_message
from vizaug.views.viewer.panels import Panel
from vizaug.views.viewer.widget import Gallery, Viewer
from vizaug.views.widgets import Alert, Json, Widget

# The attributes of a Panel that go into the header unchanged.
_COPIED_ATTRIBUTES = (
    "title", "show", "caption", "message", "clickable", "group",
    "marked_name", "edge_labels", "steps", "tells", "headline", "accent", "scale",
)  # fmt: skip
_Encoder = Callable[[], assets.EncodedAsset]
# By viewer, the (panel, x, y) around which the browser wants the stored values, for its hover text.
Probes = Mapping[str, Sequence[tuple[int, int, int]]]


class _SentAsset(NamedTuple):
    token: str
    # What the asset was made from. The reference is weak, to keep no image alive, and detects a reused id().
    owner: weakref.ref[Any]


class FrameWriter:
    """Writes the frames of one browser tab."""

    def __init__(self) -> None:
        self._cached: dict[Hashable, _SentAsset] = {}
        self._at_rest: dict[Hashable, _SentAsset] = {}

    def write(self, regions: Mapping[str, Widget], header: Json, moving: bool, probes: Probes) -> bytes:
        frame = _Frame(dict(self._cached), moving, probes)
        header = header | {"regions": {name: frame.add_widget(root) for name, root in regions.items()}}
        if not moving:  # frozen widgets use their assets again once the drag ends
            self._at_rest = frame.used
        before, self._cached = self._cached, self._at_rest | frame.used
        dropped = {sent.token for sent in before.values()} - {sent.token for sent in self._cached.values()}
        text = _to_json(header | {"assets": frame.new, "dropped": list(dropped)})
        return b"".join([struct.pack("<I", len(text)), text.encode("ascii"), *frame.blobs])


class _Frame:
    """A frame being built. `cached` has the assets that the browser holds, and `used` those of this frame."""

    def __init__(self, cached: dict[Hashable, _SentAsset], moving: bool, probes: Probes) -> None:
        self.cached, self.moving, self.probes = cached, moving, probes
        self.used: dict[Hashable, _SentAsset] = {}
        self.new: list[Json] = []
        self.blobs: list[bytes] = []

    def add_widget(self, widget: Widget) -> Json:
        try:
            entry = {"type": type(widget).__name__} | widget.props()
            if isinstance(widget, Viewer):
                probes = {at: (x, y) for at, x, y in self.probes.get(widget.key, ())}
                hover = not isinstance(widget, Gallery)
                entry["panels"] = [
                    self._add(it, probes.get(at), hover) for at, it in enumerate(widget.panels)
                ]
        except Exception as error:
            return self.add_widget(Alert("error", error_message(error)))
        if (children := widget.children()) is not None:
            entry["children"] = [self.add_widget(child) for child in children]
        return entry

    def _add(self, panel: Panel, probe: tuple[int, int] | None, hover: bool) -> Json:
        """The panel's entry in the header."""
        entry: dict[str, Any] = {name: getattr(panel, name) for name in _COPIED_ATTRIBUTES}
        original = panel.sample
        if original is None or (panel.show != "picture" and original.mask is None):
            return entry
        display = panel.display or DisplaySettings()
        sample = display.apply_window(middle_slice(original))
        colours = DisplaySettings(bands=display.valid_bands(sample), colour_map=display.colour_map)
        height, width = sample.size
        reduced = max(height, width) > panel.max_side
        shown_as_stored = (
            is_full_range_uint8(sample) and colours == DisplaySettings() and len(sample.image) in (1, 3)
        )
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
            assets=self._add_assets(panel, original, sample, colours, probe, hover),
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
        colours: DisplaySettings,
        probe: tuple[int, int] | None,
        hover: bool,
    ) -> dict[str, str]:
        """The tokens of a panel's assets. `sample` is the slice and window of `original` that is shown."""
        tokens = {}

        def add(name: str, owner: object, variant: Hashable, encode: _Encoder) -> None:
            tokens[name] = self._get_token(owner, (name, variant), encode)

        side = panel.max_side
        levels = tuple(tuple(end.tolist()) if isinstance(end, Tensor) else end for end in sample.value_range)
        display = (levels, colours.bands and tuple(colours.bands), colours.colour_map, side)
        labels = (tuple(original.classes.items()), original.ignore, original.planes)
        if panel.show in ("picture", "overlay"):
            # If the browser has a lossless copy, no JPEG is needed while a control moves.
            is_cached = self._find(original.image, ("picture", (display, True))) is not None
            lossless = panel.exact or not self.moving or is_cached
            encode = partial(assets.picture_asset, sample, colours, side, lossless, original)
            add("picture", original.image, (display, lossless), encode)
        if original.mask is not None and (panel.show != "picture" or hover):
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
            add("detail", original.image, detail, lambda: assets.detail_asset(sample, colours, side, x, y))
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


def _to_json(value: Json) -> str:
    """NaN and infinity become null, since a browser refuses a whole frame that holds one."""
    try:
        return json.dumps(value, separators=(",", ":"), allow_nan=False)
    except ValueError:
        return _to_json(json.loads(json.dumps(value), parse_constant=lambda _: None))
