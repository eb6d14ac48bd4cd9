"""The arguments that name a data set."""

import argparse
from typing import TYPE_CHECKING

from vizaug.core.errors import InputError

if TYPE_CHECKING:
    from vizaug.io.datasets import Dataset


def add_data_arguments(parser: argparse.ArgumentParser, *, required: bool) -> None:
    parser.add_argument(
        "data",
        nargs=None if required else "?",
        metavar="DATA",
        help="the data set: a folder, a zip, a data.yaml, a COCO file, or one picture or volume",
    )
    parser.add_argument(
        "--labels", metavar="L.json", help="a labels file, as the app saves it: class names and the ignore id"
    )
    parser.add_argument(
        "--images", metavar="PATTERN", help="the pictures inside DATA, in quotes, such as 'scans/*_raw.tif'"
    )
    parser.add_argument(
        "--masks", metavar="PATTERN", help="the masks or annotation files inside DATA, such as 'truth/*.png'"
    )


def open_data(options: argparse.Namespace) -> "Dataset | None":
    """None if no DATA was named."""
    if options.data is None:
        for name in ("labels", "images", "masks"):
            if getattr(options, name) is not None:
                raise InputError(f"--{name} describes DATA. Name a folder or a zip as well.")
        return None

    from vizaug.io.datasets import open_dataset

    return open_dataset(options.data, options.labels, images=options.images, masks=options.masks)
