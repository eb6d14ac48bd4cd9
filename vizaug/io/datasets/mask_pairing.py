"""Separates masks from images and pairs them, choosing one set if there are several."""

import contextlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

from vizaug.core.errors import InputError
from vizaug.io.datasets.content import read_content, sample_few
from vizaug.io.datasets.entries import Layout, Problem
from vizaug.io.datasets.file_tree import FileTree
from vizaug.io.datasets.mask_parts import group_mask_parts
from vizaug.io.datasets.mask_roles import check_content, choose_masks, rank_unnamed
from vizaug.io.datasets.path_hints import (
    extension_of,
    folder_of,
    has_mask_name,
    is_in_mask_folder,
    is_visualisation,
    mask_set_name,
    mask_set_pattern,
    mask_set_rank,
    split_of,
)
from vizaug.io.datasets.patterns import GlobMatches
from vizaug.io.datasets.picture_roles import plain_pictures
from vizaug.io.datasets.roles import EXTRA_KINDS, FileGroup, Role
from vizaug.io.masks.colour_distance import find_uniform_blocks
from vizaug.io.pairing import location_words, pair_names, stem_of
from vizaug.io.raw_samples import read_any_mask, read_raw_sample


def separate_images_and_masks(
    tree: FileTree, names: list[str], image_matches: GlobMatches, label_matches: GlobMatches
) -> tuple[list[str], list[str]]:
    """Returns the images and the candidate masks. The matches are those of the user's glob patterns."""
    masks = [name for name in names if name not in image_matches and has_mask_name(name)]
    if label_matches:
        # Of "*.png" and "*_m.png", the narrower pattern gets the files that fit both.
        keep = image_matches if image_matches and image_matches.keys() < label_matches.keys() else {}
        matched = [name for name in names if name in label_matches and name not in keep]
        rest = _without(image_matches or names, matched)
        return _without(rest, masks) or rest, matched
    if image_matches:
        masks += [name for name in image_matches if has_mask_name(name)]
        if pictures := _without(image_matches, masks):
            return pictures, sorted(masks)
        return list(image_matches), _without(masks, image_matches)
    if len(masks) == len(names):  # as with images/seg_1.png, or the classes with_mask and without_mask
        masks = [name for name in names if is_in_mask_folder(name)]
        masks = masks if len(masks) < len(names) else []
    masks = masks or _find_png_masks(tree, names)
    return _without(names, masks), masks


def find_unnamed_masks(tree: FileTree, names: list[str]) -> list[str]:
    """Finds a folder such as organs/ that holds masks, if the other files are pictures that they fit."""
    by_folder = defaultdict(list)
    for name in names:
        by_folder[folder_of(name).rpartition("/")[2]].append(name)
    for folder, members in by_folder.items():
        if not folder or split_of(folder) or not len(names) / 3 <= len(members) < len(names):
            continue
        if (content := read_content(tree, members)) and content.is_mask:
            rest = _without(names, members)
            # Files of the very same names may be two classes, and `group_pictures` has judged those.
            is_renamed = set(map(stem_of, members)).isdisjoint(map(stem_of, rest))
            picture = read_content(tree, rest) if is_renamed else None
            if not picture or picture.texture != "continuous":
                continue
            paired = len(pair_names(rest, members))
            parts = group_mask_parts(tree, dict(zip(rest, rest, strict=True)), members, paired > 0)
            if parts or (2 * paired > len(members) and content.size == picture.size):
                return members
    return []


def pair_masks(
    tree: FileTree,
    layout: Layout,
    masks: list[str],
    image_matches: GlobMatches,
    label_matches: GlobMatches,
    stored: Mapping[str, Role],
) -> None:
    """Adds the masks to the layout's groups. Different sets of masks are never mixed."""
    pictured = (group for group in layout.groups if group.role in ("image", "channel"))
    samples = sorted({sample for group in pictured for sample in group.files.values()})
    paths = {sample: layout.cases.get(sample, sample) for sample in samples}
    mask_sets = defaultdict(list)
    # By their words, masks_2/ and masks/ are one set, unless the labels tell them apart.
    extras = {
        pattern for pattern, role in stored.items() if role in EXTRA_KINDS and "mask" in stored.values()
    }
    for mask in masks:
        own = pattern if extras and (pattern := mask_set_pattern(mask)) in extras else ""
        mask_sets["" if label_matches else own or mask_set_name(mask)].append(mask)
    unnamed = [group for group in layout.groups if group.role == "mask"]
    found: list[FileGroup] = []
    for set_name in sorted(mask_sets, key=lambda name: (mask_set_rank(name), -len(mask_sets[name]), name)):
        members = mask_sets[set_name]
        # With several masks for each of many pictures, pairing them one to one takes seconds and fails.
        if len(members) > 2 * len(samples) > 1000 and not is_visualisation(set_name):
            parts = group_mask_parts(tree, paths, members, has_pairs=True)
            if sum(len(part.files) for part in parts if part.role != "mask") == len(members):
                found += parts
                continue
        files = _pair_set(samples, layout.cases, members, image_matches, label_matches)
        if len(samples) == len(masks) == 1 and (label_matches or look_like_masks(tree, masks)):
            files = {masks[0]: samples[0]}
        pattern = mask_set_pattern(members[0])
        reason = (
            "They are named as masks."
            if has_mask_name(members[0])
            else "They pair with the pictures, and look like masks."
        )
        reason = "They match the masks pattern." if label_matches else reason
        group = FileGroup(pattern, pattern.strip("*_."), "mask", reason, True, files)
        groups = [group] if files else []
        if is_visualisation(set_name):
            reason = "They are named as a visualisation."
            found.append(
                replace(group, role="unused", reason=reason, files=dict.fromkeys(members, "") | files)
            )
            continue
        if files and not label_matches:
            groups = check_content(tree, group, len(samples))
        is_spread = len(files) < len(members) or _lie_in_further_folders(files)
        if is_spread and (not files or (groups and groups[0].role == "mask")):
            groups = group_mask_parts(tree, paths, members, bool(files)) or groups
        if groups or label_matches or image_matches or (not files and look_like_masks(tree, members)):
            found += groups
            reason = "No picture has a matching name, or several files fit it. Rename it, or give patterns."
            unpaired = _without(members, (file for group in groups for file in group.files))
            layout.problems += [Problem(name, reason) for name in unpaired]
        else:  # photographs of a class such as ski_mask, or of a wine's label
            layout.groups += plain_pictures(members)
    found += rank_unnamed(unnamed)
    layout.groups = [group for group in layout.groups if group not in unnamed]
    layout.groups += choose_masks(tree, layout, found)


def _pair_set(
    samples: list[str],
    cases: Mapping[str, str],
    masks: list[str],
    image_matches: GlobMatches,
    label_matches: GlobMatches,
) -> dict[str, str]:
    """Maps masks to their samples. With several files, a mask is named after the case or the picture."""
    pairs = _pair_by_wildcards(samples, masks, image_matches, label_matches)
    for names in ([cases.get(sample, sample) for sample in samples], samples)[: 2 if cases else 1]:
        if len(pairs) < len(masks):
            pairs = max(pairs, pair_names(names, masks), key=len)
    return {masks[mask]: samples[sample] for sample, mask in sorted(pairs.items())}


def _lie_in_further_folders(files: Mapping[str, str]) -> bool:
    """Whether masks are sorted into folders that their pictures are not, as masks/rust/1.png for 1.jpg."""
    pairs = list(files.items())[:: len(files) // 500 + 1]
    further = {frozenset(location_words(mask)) - {*location_words(picture)} for mask, picture in pairs}
    return len(further) > 1


def _pair_by_wildcards(
    names: list[str], masks: list[str], image_matches: GlobMatches, label_matches: GlobMatches
) -> dict[int, int]:
    """Pairs files for which the wildcards of the two patterns matched the same text."""
    if not image_matches or not label_matches:
        return {}
    if not all(
        any(text[-1] == "/" for texts in side.values() for text in texts)
        for side in (image_matches, label_matches)
    ):
        image_matches, label_matches = (  # only one pattern has **/
            {name: tuple(text for text in texts if text[-1] != "/") for name, texts in side.items()}
            for side in (image_matches, label_matches)
        )
    counts = Counter(image_matches.values()) + Counter(label_matches[mask] for mask in masks)
    by_text = {label_matches[mask]: index for index, mask in enumerate(masks)}
    texts = ((index, image_matches[name]) for index, name in enumerate(names) if name in image_matches)
    return {index: by_text[text] for index, text in texts if text in by_text and counts[text] == 2}


def _find_png_masks(tree: FileTree, names: list[str]) -> list[str]:
    """Finds masks such as 1.png beside 1.jpg, unless the PNGs are photographs too."""
    if not (pngs := [name for name in names if name[-4:].lower() == ".png"]):
        return []
    photos = {name.rpartition(".")[0] for name in names if extension_of(name) in ("jpg", "jpeg")}
    candidates = [name for name in pngs if name[:-4] in photos]
    return candidates if look_like_masks(tree, candidates) else []


def look_like_masks(tree: FileTree, names: list[str]) -> bool:
    """Whether most of a few sampled files consist of uniform areas. Damaged files are not counted."""
    votes = []
    for name in sample_few(names):
        try:
            mask = read_any_mask(tree.file(name))
        except InputError:
            with contextlib.suppress(InputError):
                read_raw_sample([tree.file(name)])
                votes.append(False)
        else:
            blocks = find_uniform_blocks(mask.values.reshape(-1, mask.values.shape[-1]))
            votes.append(2 * blocks.sum() > blocks.size and len(mask.distinct) <= 256)
    return not votes or 2 * sum(votes) > len(votes)


def _without(names: Iterable[str], others: Iterable[str]) -> list[str]:
    unwanted = set(others)
    return [name for name in names if name not in unwanted]
