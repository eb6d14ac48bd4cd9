"""Sorts a data set's files into images, texts that may be annotations, and the rest."""

import contextlib
import re
from collections import defaultdict

from vizaug.core.errors import InputError
from vizaug.io.annotations.tables.reading import is_table_name
from vizaug.io.datasets.class_files import is_class_file
from vizaug.io.datasets.entries import Layout, Problem
from vizaug.io.datasets.file_tree import FileTree
from vizaug.io.datasets.path_hints import extension_of, has_mask_name
from vizaug.io.datasets.splits import is_split_list
from vizaug.io.pairing import IMAGE_EXTENSIONS
from vizaug.io.source import open_file
from vizaug.io.volumes import is_volume_file

TEXT_EXTENSIONS = ("txt", "json", "xml")

_IMAGE_EXTENSION = re.compile(IMAGE_EXTENSIONS)
# Documents, code, settings, model weights, and what other programs keep beside an image.
_COMPANION_EXTENSION = re.compile(
    r"md|rst|rtf|pdf|docx?|html?|bib|cff|url|py|pyc|ipynb|sh|bat|m|r|js|css|log|cfg|conf|toml|ini|lock|names|data|"
    r"cache|md5|sha\d*|pt|pth|ckpt|onnx|safetensors|weights|xmp|aae|ovr|prj|tfw|jgw|pgw|wld"
)
_COMPANION_NAME = re.compile(
    r"(read.?me|licen[cs]e|copying|notice|notes?|citation|authors|changelog|requirements|makefile|dockerfile|"
    r"(md5|sha\d+)sums?|dataset.?(info|description|metadata))(\b|_).*|.*\.aux\.xml"
)
_UNSUPPORTED = {
    "zip|rar|7z|tar|tgz|bz2|xz|zst": ("an archive", "Unpack it."),
    "psd|psb|xcf|kra|ora|svg|ai|eps": ("a drawing program's file", "Export it as PNG or TIFF."),
    "avif|jp2|jxl|p[bgpnf]m|exr|hdr|tga|dds|ico": ("a picture", "Convert it to PNG or TIFF."),
    "svs|ndpi|mrxs|czi|nd2|lif|oib": ("a microscope's file", "Export it as TIFF."),
    "mp4|avi|mov|mkv|webm|wmv|mpe?g": ("a video", "Save its frames as pictures."),
    "npz|h5|hdf5?|mat|nc|pkl|pickle|tfrecords?": ("a store of arrays", "Save each as .npy, TIFF or NIfTI."),
    "xls[xm]?|ods|numbers|parquet|arrow|feather": ("a table", "Save it as CSV."),
    "geojson|shp|shx|dbf|gpkg|kml": ("a map of shapes", "Rasterise it as a mask for each picture."),
}
_MAX_SNIFFED = 20
_MAX_TABLES = 2000


def separate_images_and_texts(tree: FileTree, layout: Layout) -> tuple[list[str], list[str]]:
    """Returns the images, and the text files that may be annotations. Unknown extensions are sniffed."""
    groups = defaultdict(list)
    for name in tree.files:
        groups[extension_of(name)].append(name)
    pictures, texts = [], []
    for extension, names in groups.items():
        if extension in TEXT_EXTENSIONS:
            texts += names
        elif is_table_name(f".{extension}"):
            tables = [name for name in names if is_table_name(name) and not is_apply_manifest(tree, name)]
            texts += tables if len(tables) <= _MAX_TABLES else []
        elif _IMAGE_EXTENSION.fullmatch(extension):
            pictures += names
        elif reason := _describe_unsupported(extension):
            layout.problems += [Problem(name, reason) for name in names]
        else:
            names = [name for name in names if not is_companion(name)]
            sniffed = [name for name in names[:_MAX_SNIFFED] if _is_image(tree, name)]
            pictures += sniffed + (names[_MAX_SNIFFED:] if sniffed else [])
    class_files = set(layout.class_files.values())
    texts = [name for name in texts if name not in class_files and not is_split_list(name)]
    return sorted(pictures), sorted(name for name in texts if not is_class_file(tree, name))


def is_companion(name: str) -> bool:
    """Whether it is a README, a script, a settings file or the like, in which nobody expects data."""
    base, extension = name.rpartition("/")[2].lower(), extension_of(name)
    if extension in ("yaml", "yml"):
        return not has_mask_name(name)
    is_named = _COMPANION_NAME.fullmatch(base) and not is_table_name(name)
    return bool(is_named or _COMPANION_EXTENSION.fullmatch(extension))


def is_apply_manifest(tree: FileTree, name: str) -> bool:
    """Whether it is the table in which `vizaug apply` lists each output's source."""
    if name.rpartition("/")[2] == "manifest.csv":
        with contextlib.suppress(InputError), open_file(tree.file(name)) as stream:
            return bool(re.match(rb"image,(.*,)?source\b", stream.readline(1024)))
    return False


def describe_extension(name: str) -> str:
    """Why a file that is no image and no annotation file is not used."""
    if is_table_name(name):
        return "A table for each picture is not read. Join them into one, with a column `image`."
    if name.lower().endswith(".gz"):
        return "It is compressed, which vizaug reads only for NIfTI. Unpack it."
    kind = f"This .{extension} file" if (extension := extension_of(name)) else "It"
    return f"{kind} is no picture, volume or label file that vizaug reads, so it is not used."


def _describe_unsupported(extension: str) -> str:
    for pattern, (kind, advice) in _UNSUPPORTED.items():
        if re.fullmatch(pattern, extension):
            return f"It is {kind}, and vizaug does not read .{extension} files in a data set. {advice}"
    return ""


def _is_image(tree: FileTree, name: str) -> bool:
    with contextlib.suppress(InputError):
        is_volume_file(tree.file(name))
        return not name.endswith("gz")
    return False
