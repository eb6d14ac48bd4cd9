"""What a path says about its file: whether it is a mask, of which set, and in which split."""

import functools
import re
from collections.abc import Iterable

from vizaug.io.pairing import IMAGE_WORDS, MASK_WORDS, SPLIT_WORDS, folder_words, stem_of

_WORDS_BESIDE_SPLIT = re.compile(
    rf"\d+|set|data|extra|dir|obj|split|{MASK_WORDS.pattern}|{IMAGE_WORDS.pattern}"
)
# Words that distinguish sets of masks for the same images. "st" and "nd" are from 1st and 2nd.
_VARIANTS = r"colou?r|rgb|instances?|objects?|panoptic|polygons|vis|viz|visuali[sz]ations?|overlay|st|nd"
_MASK_IN_NAME = re.compile(rf"(?<![^\W\d_])(?:{MASK_WORDS.pattern})(?![^\W\d_])")
_SET_WORDS = re.compile(rf"(?<![^\W\d_])(?:{MASK_WORDS.pattern}|{_VARIANTS})(?![^\W\d_])")
_VISUALISATION = re.compile(r"visuali[sz]ation|overlay|\bvi[sz]\b")
# The later a pattern, the less likely it is that such masks hold class ids.
_LESS_LIKELY = [
    re.compile(pattern)
    for pattern in ("labeltrainids", r"gtcoarse|\bnd\b", "colou?r|rgb", "npy", "instance|object|panoptic")
]


def folder_of(name: str) -> str:
    return name.rpartition("/")[0]


def extension_of(name: str) -> str:
    _, dot, extension = name.rpartition("/")[2].lower().removesuffix(".gz").rpartition(".")
    return extension if dot else ""


def with_extension(names: Iterable[str], *extensions: str) -> list[str]:
    """The names that have one of the extensions. A test of the ending rules out most names quickly."""
    endings = (*extensions, "gz")
    return [name for name in names if name.lower().endswith(endings) and extension_of(name) in extensions]


def has_mask_name(name: str) -> bool:
    return _holds_masks(folder_of(name)) or bool(_MASK_IN_NAME.search(name.rpartition("/")[2].lower()))


def is_in_mask_folder(name: str) -> bool:
    return _holds_masks(folder_of(name))


def mask_set_name(name: str) -> str:
    """The words that all masks of one set share, such as "gtfine color"."""
    return " ".join([_folder_set_name(folder_of(name)), *_SET_WORDS.findall(stem_of(name))]).strip()


def mask_set_pattern(name: str) -> str:
    """What `Dataset.roles` calls a mask's set: by its folders and suffix, as in "masks" or "*_gt"."""
    parts = [part for part in folder_of(name).split("/") if _folder_set_name(part)]
    words = _SET_WORDS.findall(stem_of(name))
    pattern = "/".join([*parts, *(["*_" + "_".join(words)] if words else [])])
    return pattern or folder_of(name).rpartition("/")[2] or f"*.{extension_of(name)}"


def is_visualisation(set_name: str) -> bool:
    """Whether a set of masks is an overlay on the images, which labelling tools also export."""
    return bool(_VISUALISATION.search(set_name))


def mask_set_rank(set_name: str) -> tuple[int, bool]:
    """A sort key, the likeliest set first. Beside other labels, a plain "mask" is often the field of view."""
    ranks = [rank for rank, pattern in enumerate(_LESS_LIKELY, 1) if pattern.search(set_name)]
    return max(ranks, default=0), set(set_name.split()) <= {"mask"}


@functools.lru_cache(maxsize=1 << 16)
def split_of(folder: str) -> str:
    """Returns "train", "val" or "test" if a folder in the path names just a split (not test_tubes), or ""."""
    for part in folder.split("/"):
        words = [word for word in folder_words(part) if not _WORDS_BESIDE_SPLIT.fullmatch(word)]
        if len(words) == 1 and words[0] in SPLIT_WORDS:
            return SPLIT_WORDS[words[0]]
    return ""


def split_in_name(name: str) -> str:
    """The split in a name such as instances_val2017.json."""
    splits = {SPLIT_WORDS[word] for word in folder_words(stem_of(name)) if word in SPLIT_WORDS}
    return splits.pop() if len(splits) == 1 else ""


def is_image_folder(part: str) -> bool:
    return all(IMAGE_WORDS.fullmatch(word) for word in folder_words(part) or ("",))


def lie_in_class_folders(names: Iterable[str]) -> bool:
    """Whether the files lie in several folders that are named neither for a split nor like "images"."""
    last_folders = {folder.rpartition("/")[2] for folder in set(map(folder_of, names))}
    return sum(not is_image_folder(folder) and not split_of(folder) for folder in last_folders) > 1


@functools.lru_cache(maxsize=1 << 16)
def _holds_masks(folder: str) -> bool:
    """The deepest folder with a mask word or an image word decides."""
    for part in reversed(folder.split("/")):
        words = folder_words(part)
        if any(map(MASK_WORDS.fullmatch, words)):
            return True
        if any(map(IMAGE_WORDS.fullmatch, words)) and words != ("rgb",):
            return False
    return False


@functools.lru_cache(maxsize=1 << 16)
def _folder_set_name(folder: str) -> str:
    return " ".join(_SET_WORDS.findall(" ".join(folder_words(folder))))
