"""Assigns each entry to a split: by its folder, else by a YAML file or a list of names."""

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
    folder, _, base = name.rpartition("/")
    return "ImageSets/" in name or (base.lower() in _LIST_NAMES and not folder.endswith("labels"))


def add_splits(tree: FileTree, layout: Layout) -> None:
    for entry in layout.entries:
        entry.split = split_of(folder_of(entry.name)) or entry.split
    if not (unassigned := [entry for entry in layout.entries if not entry.split]):
        return
    if not (sources := list(_find_split_sources(tree, layout))):
        return
    by_stem = defaultdict(list)
    for entry in unassigned:
        by_stem[stem_of(entry.name)].append(entry)
    for split, path in sources:
        if path not in tree.files:
            members = [entry for entry in unassigned if entry.name.startswith(f"{path}/")]
        else:
            members = []
            for line in _read_lines(tree, layout, path):
                matches = by_stem.get(stem_of(line)) or by_stem.get(stem_of(line.split()[0]), [])
                folder = folder_of(line).rpartition("/")[2]
                in_folder = [entry for entry in matches if f"/{folder}/" in f"/{entry.name}"]
                members += matches if len(matches) == 1 else in_folder
        for entry in members:
            entry.split = entry.split or split


def _find_split_sources(tree: FileTree, layout: Layout) -> Iterator[tuple[str, str]]:
    """Yields each split with its folder or list file, in order of priority."""
    source = layout.class_files.get("yaml")
    if source:
        folders = {folder_of(entry.name) for entry in layout.entries}
        with contextlib.suppress(InputError):  # reported where the classes are read
            for split, paths in read_class_list(tree.file(source)).splits.items():
                for path in paths:
                    if resolved := _resolve_path(path, folder_of(source), tree, folders):
                        yield split_of(split), resolved
    lists = [name for name in with_extension(tree.files, "txt") if is_split_list(name)]
    # VOC's segmentation and detection tasks split the same images differently.
    task = "Segmentation/" if any(entry.mask for entry in layout.entries) else "Main/"
    lists = [name for name in lists if f"ImageSets/{task}" in name] or lists
    for split in ("train", "val", "test"):
        yield from ((split, name) for name in sorted(lists) if split_of(stem_of(name)) == split)


def _resolve_path(path: str, base: str, tree: FileTree, folders: set[str]) -> str | None:
    """The longest suffix of `path` that exists in the tree, since its start is often from another machine."""
    parts = [part for part in path.replace("\\", "/").split("/") if part not in ("", ".", "..")]
    for start in range(max(len(parts) - 32, 0), len(parts)):
        candidate = "/".join(filter(None, [base, *parts[start:]]))
        if candidate in tree.files or any(f"{folder}/".startswith(f"{candidate}/") for folder in folders):
            return candidate
    return None


def _read_lines(tree: FileTree, layout: Layout, name: str) -> list[str]:
    try:
        text = read_text(tree.file(name))
    except InputError as error:
        layout.problems.append(tree.problem(name, error))
        return []
    return [line.strip().replace("\\", "/") for line in text.splitlines() if line.strip()]
