"""Turns mask files into class ids.

`read_mask` gives the stored values, and `infer_scheme` infers from one or more masks the `LabelScheme` that
maps them to ids.
"""

from vizaug.io.masks.inference import infer_scheme
from vizaug.io.masks.raw_mask import RawMask, read_mask
from vizaug.io.masks.scheme import LabelScheme

__all__ = ["LabelScheme", "RawMask", "infer_scheme", "read_mask"]
