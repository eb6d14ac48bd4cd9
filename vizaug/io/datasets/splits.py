"""Which split each entry is in: by its folder, else by a YAML file or a list of names."""

import contextlib
from collections import defaultdict
from collections.abc import Iterator

from vizaug.core.errors import InputError
from vizaug.io.annotations import read_class_list
from vizaug.io.annotations.parsing import read_text
from vizaug.io.datasets.entries import Layout
from vizaug.io.datasets.file_tree import FileTree
from vizaug.io.datasets.path_hints import folder_of, split_of, with_extension
from vizaug.io.pairing import stem_of

_LIST_NAMES = {f"{split}.txt" for split in ("train", "val", "valid", "test", "trainval")}


def is_split_list(name: str) -> bool:
    return "ImageSets/" in name or (
        name.rpartition("/")[2].lower() in _LIST_NAMES and not folder_of(name).endswith("labels")
    )


def add_splits(tree: FileTree, layout: Layout) -> None:
    for entry in layout.entries:
        entry.split = split_of(folder_of(entry.name)) or entry.split
    if not (left := [entry for entry in layout.entries if not entry.split]):
        return
    if not (sources := list(_sources(tree, layout))):
        return
    by_stem = defaultdict(list)
    for entry in left:
        by_stem[stem_of(entry.name)].append(entry)
    for split, path in sources:
        if path not in tree.files:
            members = [entry for entry in left if entry.name.startswith(f"{path}/")]
        else:
            members = []
            for line in _lines(tree, layout, path):
                found = by_stem.get(stem_of(line)) or by_stem.get(stem_of(line.split()[0]), [])
                folder = folder_of(line).rpartition("/")[2]
                members += [entry for entry in found if len(found) == 1 or f"/{folder}/" in f"/{entry.name}"]
        for entry in members:
            entry.split = entry.split or split


def _sources(tree: FileTree, layout: Layout) -> Iterator[tuple[str, str]]:
    """Each split with a folder or a list that exists. The first to claim a picture keeps it."""
    source = layout.class_files.get("yaml")
    if source:
        folders = {folder_of(entry.name) for entry in layout.entries}
        with contextlib.suppress(InputError):  # reported where the classes are read
            for split, paths in read_class_list(tree.file(source)).splits.items():
                for path in paths:
                    if found := _existing(path, folder_of(source), tree, folders):
                        yield split_of(split), found
    lists = [name for name in with_extension(tree.files, "txt") if is_split_list(name)]
    # VOC's segmentation and detection tasks split the same pictures differently.
    task = "Segmentation/" if any(entry.mask for entry in layout.entries) else "Main/"
    lists = [name for name in lists if f"ImageSets/{task}" in name] or lists
    for split in ("train", "val", "test"):
        yield from ((split, name) for name in sorted(lists) if split_of(stem_of(name)) == split)


def _existing(path: str, base: str, tree: FileTree, folders: set[str]) -> str | None:
    """The longest ending of a path that is there: what comes before is often of another machine."""
    parts = [part for part in path.replace("\\", "/").split("/") if part not in ("", ".", "..")]
    for start in range(max(len(parts) - 32, 0), len(parts)):
        candidate = "/".join(filter(None, [base, *parts[start:]]))
        if candidate in tree.files or any(f"{folder}/".startswith(f"{candidate}/") for folder in folders):
            return candidate
    return None


def _lines(tree: FileTree, layout: Layout, name: str) -> list[str]:
    try:
        text = read_text(tree.file(name))
    except InputError as error:
        layout.problems.append(tree.problem(name, error))
        return []
    return [line.strip().replace("\\", "/") for line in text.splitlines() if line.strip()]
