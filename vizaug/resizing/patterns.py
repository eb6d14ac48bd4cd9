"""For the Resampling page: (1, 256, 256) uint8 test patterns on which resizes disagree."""

import math
from collections.abc import Callable

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor

SIDE = 256


def _centres() -> tuple[Tensor, Tensor]:
    """y and x, from the middle of the picture."""
    line = torch.arange(SIDE, dtype=torch.float64) + 0.5 - SIDE / 2
    return line[:, None].expand(SIDE, SIDE), line.expand(SIDE, SIDE)


def _edge() -> Tensor:
    """An edge, vertical above and slanted below, between greys that leave room for overshoot."""
    y, x = _centres()
    return torch.where(x > (y - SIDE / 8).clamp(min=0) / 3, 0.8, 0.2)


def _zone_plate() -> Tensor:
    """Rings that narrow outwards, to two pixels a period at the sides."""
    y, x = _centres()
    return 0.5 + 0.5 * torch.cos(math.pi * (x * x + y * y) / SIDE)


def _checkerboard() -> Tensor:
    """Squares of 1, 2, 4 and 8 pixels, a quarter each."""
    y, x = _centres()
    square = 2 ** ((x > 0).long() + 2 * (y > 0).long())
    return ((x / square).floor() + (y / square).floor()) % 2


def _thin_lines() -> Tensor:
    """Lines one pixel wide: vertical above, and horizontal or diagonal below."""
    y, x = (centres.floor() for centres in _centres())
    return torch.where(y < SIDE / 8, x, torch.where(x < 0, y, x + y)) % 11 == 0


def _text() -> Tensor:
    page = Image.new("L", (SIDE, SIDE), 255)
    pen, top = ImageDraw.Draw(page), 4
    for size in (40, 32, 26, 22, 18, 15, 13, 11, 10, 9, 8):
        line = "Five quick jabs vex my old wizard. 0123456789 Il1 O0 rn m"
        pen.text((6, top), line, fill=0, font=ImageFont.load_default(size))
        top += size + 4
    return torch.from_numpy(np.array(page)) / 255


PATTERNS: dict[str, Callable[[], Tensor]] = {
    "Edge": _edge,
    "Zone plate": _zone_plate,
    "Checkerboard": _checkerboard,
    "Thin lines": _thin_lines,
    "Text": _text,
}


def make_pattern(name: str) -> Tensor:
    return (PATTERNS[name]().double() * 255).round().to(torch.uint8)[None]
