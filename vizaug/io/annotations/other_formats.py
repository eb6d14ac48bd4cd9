"""Recognises annotation formats that vizaug does not read, so that a message can name them."""

import re

_NUMBER = r"-?\d+(\.\d+)?"
_IMAGE = r"\S+\.(jpe?g|png)"
# Each pattern matches the start of a file.
_FORMATS = {
    "KITTI's object labels": rf"[a-z_]+( {_NUMBER}){{14,15}} *$",
    "VisDrone's boxes": r"(\d+,){4}[01],\d+,[012],[012],? *$",
    "WIDER FACE's list of boxes": rf"{_IMAGE}\s+\d+\s+(\d+ ){{9}}\d",
    "Tiny ImageNet's list of classes and boxes": rf"{_IMAGE}\t(n\d+\t)?(\d+\t){{3}}\d+$",
    "a file of the VGG Image Annotator": r'(?s:\{.*"(shape_attributes|_via_settings)")',
    "Cityscapes' polygons": r'(?s:\{.*"imgHeight".*"objects")',
    "GeoJSON": r'(?s:\{.*"FeatureCollection")',
}
_PATTERNS = {name: re.compile(pattern, re.IGNORECASE | re.MULTILINE) for name, pattern in _FORMATS.items()}


def describe_other_format(start: str) -> str:
    """Why a file that starts with this text is not read, or "" if its format is not among those above."""
    text = start.lstrip().replace("\r\n", "\n")
    for name, pattern in _PATTERNS.items():
        if pattern.match(text):
            return (
                f"It looks like {name}, which vizaug does not read. Convert it to COCO, YOLO or a CSV table."
            )
    return ""
