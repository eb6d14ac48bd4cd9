"""The ids and the planes as files. Each is made only when its button is pressed."""

from collections.abc import Sequence

import streamlit as st

from vizaug.core.errors import format_size
from vizaug.core.limits import ARRAY_BYTES
from vizaug.io.writing import encode_npy, encode_png
from vizaug.views.downloads import MAX_PNG_ID, download_button, file_stem
from vizaug.views.masks.encoding import MaskEncoder


def download_buttons(encoder: MaskEncoder, encodings: Sequence[int], boundary_rule: bool) -> None:
    stem = file_stem(encoder.sample.name)
    fits_png = min(encoder.counts) >= 0 and max(encoder.counts) <= MAX_PNG_ID
    suffix, encode = ("png", encode_png) if fits_png else ("npy", encode_npy)
    is_too_large = len(encodings) * encoder.ids.numel() > ARRAY_BYTES.value
    with st.container(horizontal=True, wrap=False, gap="xsmall"):
        download_button(
            f"Ids .{suffix}",
            lambda: encode(encoder.ids),
            file_name=f"{stem}_ids.{suffix}",
            key="download-ids",
            width="stretch",
        )
        download_button(
            "One-hot .npy",
            lambda: encode_npy(encoder.planes(encodings, boundary_rule)),
            file_name=f"{stem}_one_hot.npy",
            key="download-one-hot",
            width="stretch",
            disabled=is_too_large,
        )
    shape = format_size((len(encodings), *encoder.sample.size))
    if is_too_large:
        st.caption(f"Planes of {shape} are past the limit on an array. Raise `{ARRAY_BYTES.variable}`.")
    else:
        st.caption(f"The planes are uint8, {shape}, in the order above.")
