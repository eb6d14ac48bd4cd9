"""Finds files whose paths differ in one part only, such as rgb/1.png and depth/1.png, or 1_t1 and 1_t2."""

import functools
import random
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from vizaug.io.datasets.path_hints import split_of
from vizaug.io.pairing import folder_words, split_extension

# From a path to the part that names its group, and the path without that part.
Splitter = Callable[[str], tuple[str, str]]

_MAX_GROUPS = 32
_MAX_FOLDER_DEPTH = 4
_PROBED_NAMES = 256
_AFTER_NUMBER = re.compile(r"(.*(?<![^\W_])\d+\)?)[-_. ]+([^\W\d_].*)")
_LAST_WORD = re.compile(r"(?:(.*)[-_. ])?([^\W_]+)")
_FIRST_WORD = re.compile(r"([^\W\d_][^\W_]*)[-_. ]+(.+)")
_BEFORE_NUMBER = re.compile(r"([^\W\d_]\D*?)[-_. ]+(\d.*)")
_CHANNEL_NUMBER = re.compile(r"(.*)_(\d{4})")
_SPLIT_PREFIX = re.compile(r"(?i:(train|val|valid|test))(?:[-_ ]+|(?=[A-Z]$))(.+)")


@dataclass
class NameGroups:
    """One way to group files.

    Attributes:
        pattern: How a group is written, with {} for its name: "{}" for a folder, "*_{}" for a suffix.
        files: For each group's name, the path without that name (the "case") to the file.
    """

    pattern: str
    files: dict[str, dict[str, str]]


def find_name_groups(names: list[str]) -> Iterator[NameGroups]:
    """Yields each way in which many of the files pair up, by a suffix, folder, prefix or extension."""
    probe = random.Random(0).sample(names, min(len(names), _PROBED_NAMES))
    splitters: list[tuple[str, Splitter]] = [
        ("*_{}", _split_after_number),
        ("*_{}", _split_last_word),
        *(("{}", functools.partial(_split_folder, depth)) for depth in range(1, _MAX_FOLDER_DEPTH + 1)),
        *(("{}_*", functools.partial(_split_prefix, prefix)) for prefix in (_BEFORE_NUMBER, _FIRST_WORD)),
        ("*.{}", _split_extension),
    ]
    for pattern, splitter in splitters:
        # Splitting 100,000 names in every way would take seconds, and most ways fail on a few.
        common = Counter(splitter(name)[0] for name in probe).most_common(_MAX_GROUPS)
        is_promising = len(common) > 1 and 2 * sum(count for _, count in common) >= len(probe)
        if is_promising and (files := _group(names, splitter)):
            yield NameGroups(pattern, files)


def find_numbered_channels(names: list[str]) -> NameGroups | None:
    """Groups nnU-Net's channel files: case_0000, case_0001 and so on."""
    files: dict[str, dict[str, str]] = defaultdict(dict)
    for name in names:
        if match := _CHANNEL_NUMBER.fullmatch(split_extension(name)[0]):
            files[match[2]][match[1]] = name
    return NameGroups("*_{}", dict(sorted(files.items()))) if "0000" in files else None


def _group(names: list[str], splitter: Splitter) -> dict[str, dict[str, str]]:
    split = {name: splitter(name) for name in names}
    cases = Counter(case for _, case in split.values())
    for name, (group, case) in split.items():  # room.png has no suffix if there is a room_depth.png
        if group and (whole := split_extension(name)[0]) != case and whole in cases:
            split[name] = "", whole
    cases = Counter(case for _, case in split.values())
    paired = {group for group, case in split.values() if cases[case] > 1}
    if not 1 < len(paired) <= _MAX_GROUPS or 3 * sum(n for n in cases.values() if n > 1) < len(names):
        return {}
    files: dict[str, dict[str, str]] = {group: {} for group in sorted(paired, key=natural_key)}
    for name, (group, case) in split.items():
        if group in files and files[group].setdefault(case, name) != name:
            return {}
    return files


def natural_key(text: str) -> list[str]:
    """Sorts B2 before B10."""
    return [part.zfill(12) if part.isdigit() else part for part in re.findall(r"\d+|\D+", text.casefold())]


def _split_after_number(name: str) -> tuple[str, str]:
    folder, slash, stem = split_extension(name)[0].rpartition("/")
    match = _AFTER_NUMBER.fullmatch(stem)
    return (match[2], folder + slash + match[1]) if match else ("", folder + slash + stem)


def _split_last_word(name: str) -> tuple[str, str]:
    path = split_extension(name)[0]
    folder, slash, stem = path.rpartition("/")
    match = _LAST_WORD.fullmatch(stem)
    if not match or match[2].isdigit():
        return "", path
    return match[2], folder + slash + match[1] if match[1] else folder


def _split_prefix(prefix: re.Pattern[str], name: str) -> tuple[str, str]:
    path = split_extension(name)[0]
    folder, slash, stem = path.rpartition("/")
    match = prefix.fullmatch(stem)
    return (match[1], folder + slash + match[2]) if match and not split_of(match[1]) else ("", path)


def _split_extension(name: str) -> tuple[str, str]:
    path, extension = split_extension(name)
    return extension[1:].lower(), path


def _split_folder(depth: int, name: str) -> tuple[str, str]:
    folder, _, stem = split_extension(name)[0].rpartition("/")
    group, rest, repeated = _take_folder(depth, folder)
    return group, rest + (repeated.sub("", stem) if repeated else stem)


@functools.lru_cache(maxsize=1 << 12)
def _take_folder(depth: int, folder: str) -> tuple[str, str, re.Pattern[str] | None]:
    """The `depth`-th folder from the end, the other folders, and how a file's name may repeat the first."""
    parts = folder.split("/") if folder else []
    if depth > len(parts) or (split_of(parts[-depth]) and len(folder_words(parts[-depth])) == 1):
        return "", f"{folder}/", None
    group = parts[-depth]
    if match := _SPLIT_PREFIX.fullmatch(group):  # train_A belongs with train_B, and not with test_A
        parts[-depth], group = match.groups()
    else:
        del parts[-depth]
    word = f"(?:{re.escape(group.removesuffix('s'))}s?|img|image|rgb|colou?r)"
    return group, "".join(f"{part}/" for part in parts), re.compile(rf"^{word}[-_. ]|[-_. ]{word}$", re.I)
