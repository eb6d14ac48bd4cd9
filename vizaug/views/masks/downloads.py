"""The ids and the planes as files. Each is made only when its button is pressed."""

from collections.abc import Sequence

from vizaug.core.errors import format_size
from vizaug.core.limits import ARRAY_BYTES
from vizaug.io.writing import encode_npy, encode_png
from vizaug.views.downloads import MAX_PNG_ID, file_stem
from vizaug.views.masks.encoding import MaskEncoder
from vizaug.views.widgets import Download, Row, Text, Widgets


def mask_downloads(encoder: MaskEncoder, encodings: Sequence[int], rule: bool, is_stand_in: bool) -> Widgets:
    stem = file_stem(encoder.sample.name) + "_stand_in" * is_stand_in
    fits_png = min(encoder.counts) >= 0 and max(encoder.counts) <= MAX_PNG_ID
    suffix, encode = ("png", encode_png) if fits_png else ("npy", encode_npy)
    is_too_large = len(encodings) * encoder.ids.numel() > ARRAY_BYTES.value

    def planes() -> bytes:
        return encode_npy(encoder.planes(encodings, rule))

    yield Row(
        Download("download-ids", f"Ids .{suffix}", f"{stem}_ids.{suffix}", lambda: encode(encoder.ids)),
        Download("download-one-hot", "One-hot .npy", f"{stem}_one_hot.npy", planes, disabled=is_too_large),
    )
    shape = format_size((len(encodings), *encoder.sample.size))
    too_large = f"Planes of {shape} are past the limit on an array. Raise {ARRAY_BYTES.variable}."
    yield Text(
        too_large if is_too_large else f"The planes are uint8, {shape}, in the order above.", style="caption"
    )
