"""Finds each picture's mask or annotation file by name."""

import functools
import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from unicodedata import normalize

IMAGE_EXTENSIONS = r"png|jpe?g|jpe|jfif|webp|bmp|gif|tiff?|hei[cf]|npy|nii"
# Words that say what a file is, and not which scene it shows.
MASK_WORDS = re.compile(
    r"masks?|msk|labels?|lbls?|label(?:train)?ids|instanceids|segs?|segmentations?|semantic|gts?|gtfine|"
    r"gtcoarse|truth|groundtruth|anns?|annos?|annot|annotations?|targets?|manual|trimaps?|"
    r"segmentation(?:class|object)\w*"
)
IMAGE_WORDS = re.compile(
    r"(jpeg|png)?images?|imaging|imgs?|photos?|pictures?|rgb|raw|inputs?|sat|leftimg|vol|volumes?|frames"
)

_ROLES = re.compile(f"{MASK_WORDS.pattern}|{IMAGE_WORDS.pattern}|ground|colou?r")
_EXTENSIONS = re.compile(rf"(\.({IMAGE_EXTENSIONS}|ome|gz|txt|json|xml))+$")
_WORDS = re.compile(r"\d+|[^\W\d_]+")
# CamVid's trainannot, and nnU-Net's imagesTr and labelsTr.
_JOINED = re.compile(r"(train|val|test)(annot)|(images|labels)(t[rs])\b")

Words = tuple[str, ...]


def pair_names(images: Sequence[str], masks: Sequence[str], exact: bool = False) -> dict[int, int]:
    """Picture's index to mask's index: by stem, then (unless `exact`) by stem without words such as "mask".

    A wrong pair is worse than none, so names that fit several files pair with none of them.
    """
    lefts, rights = ([_split(path) for path in paths] for paths in (images, masks))
    places = {_place(folder) for folder in {folder for folder, _ in lefts}}
    left, right = dict(enumerate(lefts)), dict(enumerate(rights))
    partners: dict[int, int] = {}
    for image_key, mask_key in _keys(lefts, rights, exact):
        candidates = _grouped(right, mask_key)
        for key, group in _grouped(left, image_key).items():
            if len(group) == len(candidates.get(key, ())) == 1:
                (image,), (mask,) = group, candidates[key]
                place, own = _place(right[mask][0]), _place(left[image][0])
                # val/masks/1.png is not for train/images/1.png, if val has pictures of its own. Nor is
                # case2/mask.png for case1/image.png, where only the folders tell the cases apart.
                if not place or place == own or (place not in places and (not own or _scene(*right[mask]))):
                    partners[image] = mask
                    del left[image], right[mask]
        if not left or not right:
            break
    return partners


def stem_of(path: str) -> str:
    """The file's name in lower case, without extensions such as .nii.gz."""
    return _folded_stem(*_split(path))


def stem_words(path: str) -> Words:
    """The words of a file's name that say what it shows: none for seg.nii.gz, and "cat" for cat_mask.png."""
    return _scene(*_split(path))


def location_words(path: str) -> Words:
    """The words of a file's folders, without those such as "images" and "masks"."""
    return _place(_split(path)[0])


def common_prefix_length(rows: Sequence[Sequence[str]]) -> int:
    """How many items at their start all rows have in common."""
    return len(list(itertools.takewhile(lambda items: len(set(items)) == 1, zip(*rows, strict=False))))


def split_words(text: str) -> list[str]:
    """Runs of letters and runs of digits, in lower case."""
    return _WORDS.findall(text.casefold().replace("leftimg8bit", "leftimg"))


@functools.lru_cache(maxsize=1 << 16)
def folder_words(folder: str) -> Words:
    return tuple(split_words(_JOINED.sub(r"\1\3 \2\4", folder.casefold())))


Key = Callable[[str, str], Hashable]


def _keys(
    lefts: list[tuple[str, str]], rights: list[tuple[str, str]], exact: bool
) -> Iterator[tuple[Key, Key]]:
    """Ways to compare a picture with a mask, the strictest first."""
    for key in (_stem, _placed_stem, _folded_stem, *((_name,) if exact else (_scene, _placed_scene))):
        yield key, key
    if not exact:
        endings = _shared_ending(lefts), _shared_ending(rights)
        # cat_2_mask and dog_2_mask belong to other frames than cat_1 and dog_1.
        if endings[0] == endings[1] or not all("".join(ending).isdigit() for ending in endings):
            yield _without_last(len(endings[0])), _without_last(len(endings[1]))


def _grouped(paths: Mapping[int, tuple[str, str]], key: Key) -> dict[Hashable, list[int]]:
    groups = defaultdict(list)
    for index, path in paths.items():
        groups[key(*path)].append(index)
    return groups


def _split(path: str) -> tuple[str, str]:
    folder, _, name = normalize("NFC", path).replace("\\", "/").rpartition("/")  # macOS splits accents off
    return folder, name


def _name(_: str, name: str) -> str:
    return name


def _stem(_: str, name: str) -> str:
    return name.rpartition(".")[0] or name


def _placed_stem(folder: str, name: str) -> Hashable:
    return _place(folder), _stem(folder, name)


def _folded_stem(_: str, name: str) -> str:
    return _EXTENSIONS.sub("", name.casefold())


def _scene(folder: str, name: str) -> Words:
    return tuple(word for word in split_words(_folded_stem(folder, name)) if not _is_role(word))


def _placed_scene(folder: str, name: str) -> Hashable:
    return _place(folder), _scene(folder, name)


def _shared_ending(paths: list[tuple[str, str]]) -> Words:
    """For endings that no list could know, such as CamVid's _L and DRIVE's _manual1."""
    backwards = [_scene(*path)[::-1] for path in paths]
    return backwards[0][: common_prefix_length(backwards)] if len(set(backwards)) > 1 else ()


def _without_last(count: int) -> Key:
    return lambda folder, name: _scene(folder, name)[: -count or None]


@functools.lru_cache(maxsize=1 << 16)
def _place(folder: str) -> Words:
    """What tells train/images from val/images, and not from train/masks."""
    return tuple(word for word in folder_words(folder) if not _is_role(word))


@functools.lru_cache(maxsize=1 << 12)
def _is_role(word: str) -> bool:
    return bool(_ROLES.fullmatch(word))
