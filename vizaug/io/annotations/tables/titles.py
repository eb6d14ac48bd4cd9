"""The titles that columns go by, as patterns for `plain_title`. In each tuple the likeliest is first."""

import re

from vizaug.io.pairing import IMAGE_EXTENSIONS

_IMAGE = "(image|img|picture|photo|file|frame|scan|tile)"

IMAGE_TITLES = (
    f"{_IMAGE}?(file)?paths?",
    f"{_IMAGE}(file)?(name)?s?|fname",
    f"{_IMAGE}(id|index|url|uri)|imageidclassid|imagelabel",
    "id|idcode|uid|uuid",
    "(patient|case|sample|subject|study|series|isic)(instance)?u?id|name",
)
CLASS_TITLES = (
    "(label|class|category)names?",
    "labels?",
    "class(es)?",
    "category|categories",
    "(label|class|category)(ids?|index|idx)",
    "targets?",
    "tags?|findinglabels?|attributeids|diagnosis|dx|species|breed|genres?|celltype",
)
RUN_TITLES = ("encodedpixels|rle|rlemask|maskrle|runlengths?", "segmentation|annotation|encoding|mask")
SPLIT_TITLES = ("split|subset|set|dataset|partition",)
# Columns that are about the file or the row, and so cannot be a class.
BOOKKEEPING_TITLES = (*SPLIT_TITLES, "|unnamed0|index|k?fold|isvalid|width|height|(patient|subject)id")

_IMAGE_NAME = re.compile(rf"\.({IMAGE_EXTENSIONS})(\.gz)?$", re.IGNORECASE)
_KNOWN_TITLE = re.compile("|".join([*IMAGE_TITLES, *CLASS_TITLES, *RUN_TITLES, "xmin|bbox"]))


def plain_title(title: str) -> str:
    """Drops letter case, spaces and punctuation, so that "Image ID" and "image_id" are one title."""
    return re.sub(r"[\W_]", "", title.casefold())


def is_known_title(cell: str) -> bool:
    return bool(_KNOWN_TITLE.fullmatch(plain_title(cell)))


def is_image_name(cell: str) -> bool:
    return bool(_IMAGE_NAME.search(cell))
