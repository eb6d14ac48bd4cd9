"""What a path says about its file: whether it is a mask, of which kind, and in which split."""

import functools
import re
from collections.abc import Iterable

from vizaug.io.pairing import IMAGE_WORDS, MASK_WORDS, folder_words, stem_of

_SPLITS = {
    "train": "train", "training": "train", "tr": "train",
    "val": "val", "valid": "val", "validation": "val",
    "test": "test", "testing": "test", "ts": "test",
}  # fmt: skip
_BESIDE_A_SPLIT = re.compile(rf"\d+|set|data|extra|dir|obj|split|{MASK_WORDS.pattern}|{IMAGE_WORDS.pattern}")
# Words that tell one set of masks from another of the same pictures.
_VARIANTS = r"colou?r|rgb|instances?|objects?|panoptic|polygons|vis|viz|visuali[sz]ations?|overlay|st|nd"
_MASK_IN_NAME = re.compile(rf"(?<![^\W\d_])(?:{MASK_WORDS.pattern})(?![^\W\d_])")
_TELLING = re.compile(rf"(?<![^\W\d_])(?:{MASK_WORDS.pattern}|{_VARIANTS})(?![^\W\d_])")
_FOR_THE_EYE = re.compile(r"visuali[sz]ation|overlay|\bvi[sz]\b")
# The later a pattern, the less likely that such masks hold the class ids.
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
    return " ".join([_folder_family(folder_of(name)), *_TELLING.findall(stem_of(name))]).strip()


def is_visualisation(family: str) -> bool:
    """Labelling tools export masks drawn over their pictures, too."""
    return bool(_FOR_THE_EYE.search(family))


def mask_set_rank(family: str) -> tuple[int, bool]:
    """Sorts sets of masks. Beside other labels, a plain "mask" is often only the field of view."""
    rank = max((at for at, pattern in enumerate(_LESS_LIKELY, 1) if pattern.search(family)), default=0)
    return rank, set(family.split()) <= {"mask"}


@functools.lru_cache(maxsize=1 << 16)
def split_of(folder: str) -> str:
    """ "train", "val" or "test" if a part of the path names one and says nothing else, as test_tubes does."""
    for part in folder.split("/"):
        words = [word for word in folder_words(part) if not _BESIDE_A_SPLIT.fullmatch(word)]
        if len(words) == 1 and words[0] in _SPLITS:
            return _SPLITS[words[0]]
    return ""


def split_in_name(name: str) -> str:
    """The split in a name such as instances_val2017.json."""
    found = {_SPLITS[word] for word in folder_words(stem_of(name)) if word in _SPLITS}
    return found.pop() if len(found) == 1 else ""


def is_image_folder(part: str) -> bool:
    return all(IMAGE_WORDS.fullmatch(word) for word in folder_words(part) or ("",))


@functools.lru_cache(maxsize=1 << 16)
def _holds_masks(folder: str) -> bool:
    """The deepest folder that says anything decides."""
    for part in reversed(folder.split("/")):
        words = folder_words(part)
        if any(map(MASK_WORDS.fullmatch, words)):
            return True
        if any(map(IMAGE_WORDS.fullmatch, words)) and words != ("rgb",):
            return False
    return False


@functools.lru_cache(maxsize=1 << 16)
def _folder_family(folder: str) -> str:
    return " ".join(_TELLING.findall(" ".join(folder_words(folder))))
