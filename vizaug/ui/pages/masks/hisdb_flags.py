"""DIVA-HisDB's flags, one picture each."""

import torch
from torch import Tensor

from vizaug.core.sample import Sample
from vizaug.io.masks.conventions import HISDB_BACKGROUND, HISDB_FLAGS
from vizaug.ui.pages.masks.encoding import MaskEncoder
from vizaug.ui.pages.masks.panels import format_pixel_count
from vizaug.ui.viewer import Panel

_FLAGS = {HISDB_BACKGROUND: "background", **HISDB_FLAGS}


def flag_panels(encoder: MaskEncoder) -> list[Panel]:
    panels = []
    for flag, name in _FLAGS.items():
        codes = ", ".join(str(code) for code in sorted(encoder.counts) if code & flag) or "none"
        panels.append(_panel(f"Blue & {flag}: {name}", encoder.ids & flag != 0, f" · codes {codes}"))
    return [*panels, _panel("Red 128: boundary", encoder.boundary)]


def _panel(title: str, is_set: Tensor, more: str = "") -> Panel:
    picture = Sample(is_set.to(torch.uint8), value_range=(0, 1))
    return Panel(title, picture, caption=format_pixel_count(int(is_set.sum()), is_set) + more)
