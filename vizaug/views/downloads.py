"""The names and limits of downloaded files."""

import re
from pathlib import PurePosixPath

MAX_PNG_ID = 65535


def file_stem(name: str) -> str:
    """A sample's name without its suffix, and without characters that are unsafe in files or shells."""
    return re.sub(r"[^\w-]+", "_", PurePosixPath(name).stem).strip("_-")[:80] or "picture"
