"""Turns samples into images and figures, without Streamlit. Importing this does not load matplotlib."""

from vizaug.render.class_stats import MaskClassShare, class_id_map, class_shares
from vizaug.render.display import DisplaySettings, describe_image, describe_mask, middle_slice, to_rgb
from vizaug.render.palette import background_id, class_colour

__all__ = [
    "DisplaySettings",
    "MaskClassShare",
    "background_id",
    "class_colour",
    "class_id_map",
    "class_shares",
    "describe_image",
    "describe_mask",
    "middle_slice",
    "to_rgb",
]
