"""From a mask file to class ids.

`read_mask` gives the values as stored, `infer_scheme` settles what they mean from one or several masks,
and `LabelScheme.apply` turns each mask into ids.
"""

from vizaug.io.masks.inference import infer_scheme
from vizaug.io.masks.raw_mask import RawMask, read_mask
from vizaug.io.masks.scheme import LabelScheme

__all__ = ["LabelScheme", "RawMask", "infer_scheme", "read_mask"]
