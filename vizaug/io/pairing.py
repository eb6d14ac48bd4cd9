"""Pairs images with their mask or annotation files by name."""

import functools
import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from unicodedata import normalize

IMAGE_EXTENSIONS = r"png|jpe?g|jpe|jfif|webp|bmp|gif|tiff?|hei[cf]|npy|nii|dcm|dicom|ima|nrrd|nhdr|mh[ad]"
# Words that give a file's role, and so do not identify its sample.
MASK_WORDS = re.compile(
    r"masks?|msk|labels?|labeltxt|lbls?|label(?:train)?ids|instanceids|segs?|segmentations?|semantic|gts?|gtfine|"
    r"gtcoarse|truth|groundtruth|anns?|annos?|annot|annotations?|targets?|manual|trimaps?|"
    r"segmentation(?:class|object)\w*"
)
IMAGE_WORDS = re.compile(
    r"(jpeg|png)?images?|imaging|imgs?|photos?|pictures?|rgb|raw|inputs?|sat|leftimg|vol|volumes?|frames"
)

_ROLE_WORDS = re.compile(f"{MASK_WORDS.pattern}|{IMAGE_WORDS.pattern}|ground|colou?r")
_EXTENSIONS = re.compile(rf"(\.({IMAGE_EXTENSIONS}|ome|gz|txt|json|xml))+$")
_LAST_EXTENSION = re.compile(r"(\.ome)?\.[a-z]\w{1,4}(\.gz)?$", re.IGNORECASE)
_WORDS = re.compile(r"\d+|[^\W\d_]+")
# CamVid's trainannot, and nnU-Net's imagesTr and labelsTr.
_COMPOUND_WORDS = re.compile(r"(train|val|test)(annot)|(images|labels)(t[rs])\b")
_JOINED_MASK = re.compile(r"(?<=[a-z])(?=Masks?(?![a-z]))")  # leftMask

SPLIT_WORDS = {
    "train": "train", "training": "train", "tr": "train",
    "val": "val", "valid": "val", "validation": "val",
    "test": "test", "testing": "test", "ts": "test",
}  # fmt: skip

Words = tuple[str, ...]


def pair_names(images: Sequence[str], masks: Sequence[str], exact: bool = False) -> dict[int, int]:
    """Maps image indices to mask indices: by stem, then (unless `exact`) ignoring words such as "mask".

    A wrong pair is worse than none, so a name that fits several files stays unpaired.
    """
    image_paths, mask_paths = ([_split_path(path) for path in paths] for paths in (images, masks))
    image_locations = {_location(folder) for folder in {folder for folder, _ in image_paths}}
    free_images, free_masks = dict(enumerate(image_paths)), dict(enumerate(mask_paths))
    pairs: dict[int, int] = {}
    for image_key, mask_key in _key_functions(image_paths, mask_paths, exact):
        candidates = _group_by(free_masks, mask_key)
        for key, group in _group_by(free_images, image_key).items():
            if len(group) == len(candidates.get(key, ())) == 1:
                (image,), (mask,) = group, candidates[key]
                mask_at, image_at = _location(free_masks[mask][0]), _location(free_images[image][0])
                # val/masks/1.png is not for train/images/1.png if val has images too. Nor is
                # case2/mask.png for case1/image.png, where only the folders identify the cases.
                if (
                    not mask_at
                    or mask_at == image_at
                    or (mask_at not in image_locations and (not image_at or _id_words(*free_masks[mask])))
                ):
                    pairs[image] = mask
                    del free_images[image], free_masks[mask]
        if not free_images or not free_masks:
            break
    return pairs


def stem_of(path: str) -> str:
    """The file's name in lower case, without extensions such as .nii.gz."""
    return _folded_stem(*_split_path(path))


@functools.lru_cache(maxsize=1 << 8)
def _extension_length(ending: str) -> int:
    return len(match[0]) if (match := _LAST_EXTENSION.search(ending)) else 0


def split_extension(path: str) -> tuple[str, str]:
    """Splits off an extension such as .png or .nii.gz, and keeps the letter case."""
    if (dot := path.find(".", max(len(path) - 12, 0))) < 0 or not (length := _extension_length(path[dot:])):
        return path, ""
    return path[:-length], path[-length:]


def stem_words(path: str) -> Words:
    """The words that identify a file's sample: "cat" for cat_mask.png, and none for seg.nii.gz."""
    return _id_words(*_split_path(path))


def location_words(path: str) -> Words:
    """The words of a file's folders, without those such as "images" and "masks"."""
    return _location(_split_path(path)[0])


def common_prefix_length(rows: Sequence[Sequence[str]]) -> int:
    return len(list(itertools.takewhile(lambda items: len(set(items)) == 1, zip(*rows, strict=False))))


def split_words(text: str) -> list[str]:
    """Splits text into runs of letters and runs of digits, in lower case."""
    return _WORDS.findall(text.casefold().replace("leftimg8bit", "leftimg"))


@functools.lru_cache(maxsize=1 << 16)
def folder_words(folder: str) -> Words:
    folder = _JOINED_MASK.sub(" ", folder)
    return tuple(split_words(_COMPOUND_WORDS.sub(r"\1\3 \2\4", folder.casefold())))


Key = Callable[[str, str], Hashable]


def _key_functions(
    image_paths: list[tuple[str, str]], mask_paths: list[tuple[str, str]], exact: bool
) -> Iterator[tuple[Key, Key]]:
    """Yields pairs of key functions for matching images with masks, the strictest first."""
    for key in (_stem, _located_stem, _folded_stem, *((_name,) if exact else (_id_words, _located_id_words))):
        yield key, key
    if not exact:
        if any(word in SPLIT_WORDS for folder in dict(image_paths) for word in _location(folder)):
            yield _case_without_split, _located_id_words  # ground_truth/crack/1.png for test/crack/1.png
            yield _split_and_id_words, _split_and_id_words  # train/semantic/1.png for train/image_2/1.png
        suffixes = _common_suffix(image_paths), _common_suffix(mask_paths)
        # cat_2_mask and dog_2_mask belong to other frames than cat_1 and dog_1.
        if suffixes[0] == suffixes[1] or not all("".join(suffix).isdigit() for suffix in suffixes):
            yield _key_without_last(len(suffixes[0])), _key_without_last(len(suffixes[1]))


def _group_by(paths: Mapping[int, tuple[str, str]], key: Key) -> dict[Hashable, list[int]]:
    groups = defaultdict(list)
    for index, path in paths.items():
        groups[key(*path)].append(index)
    return groups


def _split_path(path: str) -> tuple[str, str]:
    folder, _, name = normalize("NFC", path).replace("\\", "/").rpartition("/")  # macOS stores names as NFD
    return folder, name


def _name(_: str, name: str) -> str:
    return name


def _stem(_: str, name: str) -> str:
    return name.rpartition(".")[0] or name


def _located_stem(folder: str, name: str) -> Hashable:
    return _location(folder), _stem(folder, name)


def _folded_stem(_: str, name: str) -> str:
    return _EXTENSIONS.sub("", name.casefold())


def _id_words(folder: str, name: str) -> Words:
    return tuple(word for word in split_words(_folded_stem(folder, name)) if not is_role_word(word))


def _located_id_words(folder: str, name: str) -> Hashable:
    return _location(folder), _id_words(folder, name)


def _case_without_split(folder: str, name: str) -> Hashable:
    return tuple(word for word in _location(folder) if word not in SPLIT_WORDS), _id_words(folder, name)


def _split_and_id_words(folder: str, name: str) -> Hashable:
    return tuple(SPLIT_WORDS[word] for word in _location(folder) if word in SPLIT_WORDS), _id_words(
        folder, name
    )


def _unsplit_words(folder: str, name: str) -> Words:
    """The id words without a last one that repeats the folder's split, as in DRIVE's test/01_test.tif."""
    words = _id_words(folder, name)
    return words[:-1] if words[1:] and words[-1] in SPLIT_WORDS and words[-1] in _location(folder) else words


def _common_suffix(paths: list[tuple[str, str]]) -> Words:
    """The last words common to all names, reversed, such as CamVid's _L and DRIVE's _manual1."""
    backwards = [_unsplit_words(*path)[::-1] for path in paths]
    return backwards[0][: common_prefix_length(backwards)] if len(set(backwards)) > 1 else ()


def _key_without_last(count: int) -> Key:
    return lambda folder, name: _unsplit_words(folder, name)[: -count or None]


@functools.lru_cache(maxsize=1 << 16)
def _location(folder: str) -> Words:
    """The words that distinguish train/images from val/images, but not from train/masks."""
    return tuple(word for word in folder_words(folder) if not is_role_word(word))


@functools.lru_cache(maxsize=1 << 12)
def is_role_word(word: str) -> bool:
    return bool(_ROLE_WORDS.fullmatch(word))
