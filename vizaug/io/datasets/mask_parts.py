"""Finds masks that are spread over several files: one for each class, object or annotator."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping

from vizaug.io.datasets.content import read_few_masks, sample_few
from vizaug.io.datasets.file_tree import FileTree
from vizaug.io.datasets.name_groups import natural_key
from vizaug.io.datasets.path_hints import folder_of, mask_set_pattern, split_of
from vizaug.io.datasets.roles import FileGroup, Role
from vizaug.io.masks.binary import foreground, is_binary
from vizaug.io.pairing import folder_words, is_role_word, split_extension, stem_of

_TOKENS = re.compile(r"[^\W_]+")
_DIGITS = re.compile(r"\d+")
_CLASS_WORD = re.compile(r"class|categor|^c$")
ANNOTATOR_WORD = re.compile(r"1st|2nd|rater|annotator|expert|observer|reader|grader")
_MAX_CLASSES = 1000

Tokens = tuple[str, ...]


def group_mask_parts(
    tree: FileTree, pictures: Mapping[str, str], masks: list[str], has_pairs: bool
) -> list[FileGroup]:
    """Returns nothing if the `masks` are a plain set, or do not belong to the pictures.

    `pictures` maps each sample to the path that its masks are named after.
    """
    owners = _find_by_folder(pictures, masks, has_pairs) or max(
        _find_by_name(pictures, masks), _find_by_folder_name(pictures, masks), key=len
    )
    repeats = Counter(owners.values())
    owners = {mask: owner for mask, owner in owners.items() if repeats[owner] == 1}
    counts = Counter(sample for sample, _ in owners.values())
    is_one_each = max(counts.values(), default=0) == 1
    if not counts or (is_one_each and len(owners) < len(masks)):
        return []
    by_label: dict[str, dict[str, str]] = defaultdict(dict)
    for mask, (sample, label) in owners.items():
        by_label[label][mask] = sample
    labels = sorted(by_label, key=natural_key)
    kinds = {_DIGITS.sub("", label).strip("_").casefold() for label in labels}
    fullest = counts.most_common(1)[0][0]
    together = [mask for mask, (sample, _) in owners.items() if sample == fullest]
    is_numbered = len(kinds) == 1 and not _CLASS_WORD.search(min(kinds)) and any(map(_DIGITS.search, labels))
    recurs = 2 * len(labels) <= len(owners) or not any(map(_DIGITS.search, labels))
    recurs = recurs or all(map(_CLASS_WORD.search, kinds)) or 2 * sum(map(_is_word, labels)) > len(labels)

    def group(label: str, role: Role, reason: str, is_settled: bool) -> FileGroup:
        pattern = mask_set_pattern(next(iter(by_label[label])))
        if not set(_TOKENS.findall(label)) <= set(_TOKENS.findall(pattern)):
            pattern = f"{pattern}: {label}"
        name = label if role == "class_mask" or ":" in pattern else pattern
        return FileGroup(pattern, name, role, reason, is_settled, by_label[label])

    are_binary = all(map(is_binary, read_few_masks(tree, list(owners))))
    if is_one_each and has_pairs:
        reason = "Each picture has a binary mask in one of several folders, which may be classes."
        may_be_classes = are_binary and recurs and not is_numbered and "" not in labels and len(labels) > 1
        return [group(label, "mask", reason, False) for label in labels] if may_be_classes else []
    are_versions = ("" in by_label and not is_numbered) or any(
        ANNOTATOR_WORD.search(label.casefold()) for label in labels
    )
    if not are_binary or are_versions or (is_numbered and _cover_each_other(tree, together)):
        if len(labels) > 8:
            return []
        reason = "Each picture has several masks, which are not its classes or objects. The first is used."
        return [group(label, "mask", reason, not labels[0]) for label in labels]
    if recurs and not is_numbered and len(labels) <= _MAX_CLASSES:
        reason = "They are binary, and a picture has one under each of several names."
        return [group(label, "class_mask", reason, True) for label in labels]
    reason = "They are binary, and a picture has any number of them."
    files = {mask: sample for mask, (sample, _) in owners.items()}
    # A number that every picture has may as well be a class.
    is_settled = len(counts) < 2 or len(owners) < len(labels) * len(counts)
    return [FileGroup(mask_set_pattern(masks[0]), "objects", "object_mask", reason, is_settled, files)]


def _is_word(label: str) -> bool:
    return label.partition("_")[0].isalpha()


def _cover_each_other(tree: FileTree, names: list[str]) -> bool:
    """Whether two of one picture's masks mostly overlap, as two annotators' do and two objects' do not."""
    areas = [foreground(mask) for mask in read_few_masks(tree, sample_few(names[:3]))]
    return any(
        one.shape == two.shape and 2 * (one & two).sum() > (one | two).sum()
        for at, one in enumerate(areas)
        for two in areas[:at]
    )


def _find_by_folder(
    pictures: Mapping[str, str], masks: list[str], has_pairs: bool
) -> dict[str, tuple[str, str]]:
    """Each mask's sample and label, where every picture has a folder of its own with the masks inside."""
    homes: dict[str, list[str]] = defaultdict(list)
    for sample in pictures:
        parts = folder_of(sample).split("/")
        while parts and all(map(is_role_word, folder_words(parts[-1]))):
            parts.pop()
        homes["/".join(parts)].append(sample)
    alone = {home: samples[0] for home, samples in homes.items() if len(samples) == 1}
    if has_pairs:  # then a further mask in train/masks/ has only lost its picture
        alone = {home: sample for home, sample in alone.items() if home and not split_of(home.split("/")[-1])}
    if len(alone) < 0.8 * len(pictures):
        return {}
    found = {}
    for mask in masks:
        home = folder_of(mask)
        while home and home not in alone:
            home = folder_of(home)
        if home in alone:
            own, tokens = _stem_tokens(pictures[alone[home]]), _stem_tokens(mask)
            label = tokens[len(own) :] if tokens[: len(own)] == own else tokens
            found[mask] = alone[home], _tokens(f"{folder_of(mask).removeprefix(home)}/"), label
    is_sorted = len({folders for _, folders, _ in found.values()}) > 1
    return {
        mask: (sample, "_".join((*folders, *label) if is_sorted else label))
        for mask, (sample, folders, label) in found.items()
    }


def _find_by_name(pictures: Mapping[str, str], masks: list[str]) -> dict[str, tuple[str, str]]:
    """Each mask's sample and label, where its name is the picture's with the label before or after it."""
    by_stem: dict[Tokens, list[str]] = defaultdict(list)
    for sample, path in pictures.items():
        by_stem[tuple(map(_fold, _stem_tokens(path)))].append(sample)
    owners = {}
    for mask in masks:
        tokens, folders = _stem_tokens(mask), _tokens(f"{folder_of(mask)}/")
        folded = tuple(map(_fold, tokens))
        cuts = [(folded[:at], tokens[at:]) for at in range(len(tokens), 0, -1)]
        cuts += [(folded[at:], tokens[:at]) for at in range(1, len(tokens)) if tokens[at - 1].isalpha()]
        stem, label = next((cut for cut in cuts if cut[0] in by_stem), ((), ()))
        # In 1_2_mask.png the 2 belongs to a missing picture's name, unlike in 1_mask_2.png.
        if not stem or ("".join(label).isdigit() and not split_extension(mask)[0].rstrip(")")[-1].isdigit()):
            continue
        split = split_of(folder_of(mask))
        samples = [
            sample for sample in by_stem[stem] if not split or split_of(folder_of(sample)) in ("", split)
        ]
        places = {sample: set(_tokens(f"{folder_of(pictures[sample])}/")) for sample in samples[:64]}
        if len(samples) > 1:
            samples = [sample for sample, place in places.items() if place <= set(folders)]
        if len(samples) == 1:
            further = [token for token in folders if token not in places[samples[0]] and not split_of(token)]
            owners[mask] = samples[0], "_".join(label or further)
    return owners


def _find_by_folder_name(pictures: Mapping[str, str], masks: list[str]) -> dict[str, tuple[str, str]]:
    """Each mask's sample and label, where it lies in a folder that is named after the picture."""
    stems = Counter(map(stem_of, pictures.values()))
    samples = {stem: sample for sample, path in pictures.items() if stems[stem := stem_of(path)] == 1}
    folders = {mask: folder_of(mask).rpartition("/")[2].casefold() for mask in masks}
    return {
        mask: (samples[folder], "_".join(_stem_tokens(mask)))
        for mask, folder in folders.items()
        if folder in samples
    }


def _tokens(path: str) -> Tokens:
    """The path's words and numbers, without those such as "mask" and "images"."""
    return tuple(t for t in _TOKENS.findall(split_extension(path)[0]) if not is_role_word(t.casefold()))


def _stem_tokens(path: str) -> Tokens:
    return _tokens(path.rpartition("/")[2])


def _fold(token: str) -> str:
    return token.lstrip("0") if token.isdigit() else token.casefold()
