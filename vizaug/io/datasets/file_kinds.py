"""Sorts a data set's files into images, texts that may be annotations, and the rest."""

import contextlib
import re
from collections import defaultdict

from vizaug.core.errors import InputError
from vizaug.io.annotations.tables.reading import is_table_name
from vizaug.io.datasets.class_files import is_class_file
from vizaug.io.datasets.entries import Layout, Problem
from vizaug.io.datasets.file_tree import FileTree
from vizaug.io.datasets.path_hints import extension_of
from vizaug.io.datasets.splits import is_split_list
from vizaug.io.pairing import IMAGE_EXTENSIONS
from vizaug.io.volumes import is_volume_file

_IMAGE_EXTENSION = re.compile(IMAGE_EXTENSIONS)
_TEXT_EXTENSIONS = {"txt", "json", "xml"}
_IGNORED_EXTENSION = re.compile(
    r"ya?ml|csv|tsv|md|names|data|cache|py|ipynb|sh|html?|pdf|pt|pth|log|cfg|toml|ini"
)
_UNSUPPORTED_EXTENSION = re.compile(r"avif|jp2|jxl|p[bgp]m|exr|svs|czi|nd2|npz|h5|mat|mp4|avi|mov|zip|tar")
_MAX_SNIFFED = 20
_MAX_TABLES = 2000
_MANIFEST = "manifest.csv"


def separate_images_and_texts(tree: FileTree, layout: Layout) -> tuple[list[str], list[str]]:
    """Returns the images, and the text files that may be annotations. Unknown extensions are sniffed."""
    groups = defaultdict(list)
    for name in tree.files:
        groups[extension_of(name)].append(name)
    pictures, texts = [], []
    for extension, names in groups.items():
        # So many tables are no labels for the data set, but one file for each image.
        if extension in _TEXT_EXTENSIONS or (is_table_name(names[0]) and len(names) <= _MAX_TABLES):
            texts += names
        elif _IMAGE_EXTENSION.fullmatch(extension):
            pictures += names
        elif _UNSUPPORTED_EXTENSION.fullmatch(extension):
            reason = f"vizaug does not read .{extension} files in a data set. Unpack or convert it."
            layout.problems += [Problem(name, reason) for name in names]
        elif not _IGNORED_EXTENSION.fullmatch(extension):
            sniffed = [name for name in names[:_MAX_SNIFFED] if _is_image(tree, name)]
            pictures += sniffed + (names[_MAX_SNIFFED:] if sniffed else [])
    class_files = set(layout.class_files.values())
    texts = [name for name in texts if name not in class_files and not is_split_list(name)]
    texts = [name for name in texts if not is_class_file(tree, name) and name != _MANIFEST]
    return sorted(pictures), sorted(texts)


def _is_image(tree: FileTree, name: str) -> bool:
    with contextlib.suppress(InputError):
        is_volume_file(tree.file(name))
        return not name.endswith("gz")
    return False
