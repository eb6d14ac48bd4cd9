"""The Masks page's controls: the order of the planes, HisDB's boundary rule, and the downloads."""

import functools

from vizaug.core.errors import InputError, format_size
from vizaug.core.limits import ARRAY_BYTES
from vizaug.io.writing import encode_npy, encode_png
from vizaug.pipeline.controls import Flag
from vizaug.render.class_stats import class_name
from vizaug.views.controls import Controls, ControlSpec
from vizaug.views.downloads import MAX_PNG_ID, file_stem
from vizaug.views.masks.encoding import MaskEncoder, parse_encodings
from vizaug.views.text import error_message
from vizaug.views.widgets import Alert, Button, Download, Row, Text, TextInput, Widgets
from vizaug.views.workspace import Workspace

_MAX_LINE_LENGTH = 40
_RULE = Flag("use_boundary_pixel: a pixel with any red counts as background, code 1, whatever its blue says.")


class TypedOrders(dict[str, str]):
    """What the user typed, by the default order: so it holds for every picture with the same classes."""


class PlaneSettings:
    """`encodings` is the typed list of ids, or the default one while `refusal` says what is wrong with it."""

    def __init__(self, workspace: Workspace, encoder: MaskEncoder) -> None:
        self._encoder, self._orders = encoder, workspace.state(TypedOrders)
        rule = ControlSpec(_RULE, True, label="Boundary pixels are background")
        self._group = workspace.controls("masks", {"rule": rule})
        self.boundary_rule: bool = encoder.is_hisdb and self._group["rule"]
        self._default = _format_ids(encoder.default_encodings)
        self._typed = self._orders.get(self._default, self._default)
        self.encodings, self.refusal = encoder.default_encodings, None
        try:
            encoder.check(typed := parse_encodings(self._typed))
            self.encodings = typed
        except InputError as error:
            self.refusal = Alert("error", error_message(error), "Until then the classes' own order is used.")

    def inputs(self) -> Widgets:
        write = functools.partial(self._orders.__setitem__, self._default)
        yield TextInput(
            "class-encodings",
            "Order of the planes: class_encodings",
            self._typed,
            write,
            multiline=len(self._default) > _MAX_LINE_LENGTH,
            help="Plane i is 1 where the id equals entry i. Argmax returns these positions, not the ids.",
        )
        reverse = functools.partial(write, _format_ids(self.encodings[::-1]))
        yield Row(
            Button("encodings-reverse", "Reverse", reverse, icon="swap_horiz"),
            Button("encodings-reset", "Reset", lambda: write(self._default), icon="undo"),
        )
        if self._encoder.is_hisdb:
            yield Controls(self._group)

    def downloads(self, is_stand_in: bool) -> Widgets:
        encoder, stem = self._encoder, file_stem(self._encoder.sample.name) + "_stand_in" * is_stand_in
        fits_png = min(encoder.counts) >= 0 and max(encoder.counts) <= MAX_PNG_ID
        suffix, encode = ("png", encode_png) if fits_png else ("npy", encode_npy)
        too_large = len(self.encodings) * encoder.ids.numel() > ARRAY_BYTES.value

        def planes() -> bytes:
            return encode_npy(encoder.planes(self.encodings, self.boundary_rule))

        yield Row(
            Download("download-ids", f"Ids .{suffix}", f"{stem}_ids.{suffix}", lambda: encode(encoder.ids)),
            Download("download-one-hot", "One-hot .npy", f"{stem}_one_hot.npy", planes, disabled=too_large),
        )
        shape = format_size((len(self.encodings), *encoder.sample.size))
        end = f"past the size limit. Raise {ARRAY_BYTES.variable}" if too_large else "in the order above"
        yield Text(f"The planes are uint8, {shape}, {end}.", style="caption")

    def explain_round_trip(self) -> str:
        """Why the round trip changes the pixels that it does."""
        sample = self._encoder.sample
        if sample.ignore in self._encoder.counts:
            return (
                f"Ignored pixels ({sample.ignore}) are zero in every plane, so argmax puts them in plane 0, "
                f"{class_name(sample, self.encodings[0])}. Keep the ids for the loss."
            )
        if self.boundary_rule:
            return (
                "Boundary pixels carry a class's flag, but the rule puts them in the background's plane. "
                "Class balance counts the ids, before the rule."
            )
        return "Every pixel is 1 in exactly one plane, so the round trip loses nothing."

    def example_code(self) -> str:
        """The library's calls for what the page shows."""
        if self._encoder.is_hisdb:
            call = f"gt_to_one_hot_hisdb(stored, class_encodings, use_boundary_pixel={self.boundary_rule})"
        else:
            call = f"one_hot(sample.mask, class_encodings, ignore={self._encoder.sample.ignore})"
        return (
            f"class_encodings = [{_format_ids(self.encodings)}]\n"
            f"planes = va.{call}\n"
            "positions = va.argmax_onehot(planes)  # places in the list, not ids\n"
            "ids = torch.tensor(class_encodings)[positions]"
        )


def _format_ids(encodings: tuple[int, ...]) -> str:
    return ", ".join(map(str, encodings))
