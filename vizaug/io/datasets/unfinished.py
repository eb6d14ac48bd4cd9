"""Recognises an output folder that `vizaug apply` has not finished."""

from collections.abc import Callable
from os.path import lexists
from pathlib import Path

from vizaug.io.archives import entry_name
from vizaug.io.datasets.entries import Problem
from vizaug.io.datasets.file_tree import FileTree

STATE_FOLDER = ".vizaug"
SETTINGS_FILE = f"{STATE_FOLDER}/run.json"
FINISHED_FILE = f"{STATE_FOLDER}/finished"
# Version 1 of the state folder kept its progress here, and had no FINISHED_FILE.
VERSION_1_PROGRESS = f"{STATE_FOLDER}/done"
UNFINISHED_PROBLEM = Problem(
    STATE_FOLDER,
    "`vizaug apply` has not finished this folder, so samples and labels may be missing. Run the same command "
    "again, with all its shards.",
)


def is_unfinished(tree: FileTree) -> bool:
    """Whether the tree is an unfinished output folder, a zip of one, or a part such as train/images."""
    if tree.root:
        root = Path(tree.root)
        return any(_is_unfinished_at(f"{folder}/", lexists) for folder in (root, *root.parents[:2]))
    for archive in {file[0] for file in tree.files.values() if isinstance(file, tuple)}:
        names = {entry_name(entry).rstrip("/") for entry in archive.entries()}
        names |= {name.rpartition("/")[0] for name in names}
        roots = (name.removesuffix(SETTINGS_FILE) for name in names if name.endswith(SETTINGS_FILE))
        if any(_is_unfinished_at(prefix, names.__contains__) for prefix in roots):
            return True
    return False


def _is_unfinished_at(prefix: str, exists: Callable[[str], bool]) -> bool:
    last_file = "manifest.csv" if exists(prefix + VERSION_1_PROGRESS) else FINISHED_FILE
    return exists(prefix + SETTINGS_FILE) and not exists(prefix + last_file)
