"""Separates masks from images and pairs them, choosing one set if there are several."""

import contextlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

from vizaug.core.errors import InputError
from vizaug.io.datasets.content import count_objects, read_content, read_few_masks, sample_few
from vizaug.io.datasets.entries import Layout, Problem
from vizaug.io.datasets.file_tree import FileTree
from vizaug.io.datasets.mask_parts import group_mask_parts
from vizaug.io.datasets.part_reading import has_cityscapes_instances
from vizaug.io.datasets.path_hints import (
    extension_of,
    folder_of,
    has_mask_name,
    is_image_folder,
    is_in_mask_folder,
    is_visualisation,
    mask_set_name,
    mask_set_pattern,
    mask_set_rank,
)
from vizaug.io.datasets.patterns import GlobMatches
from vizaug.io.datasets.picture_roles import UNNAMED_MASKS, plain_pictures, role_beside
from vizaug.io.datasets.roles import EXTRA_KINDS, MASK_ROLES, FileGroup, Role
from vizaug.io.masks import infer_scheme
from vizaug.io.masks.analysis import PHOTO_WARNING
from vizaug.io.masks.binary import is_binary
from vizaug.io.masks.colour_distance import find_uniform_blocks
from vizaug.io.pairing import pair_names, split_words
from vizaug.io.raw_samples import read_any_mask, read_raw_sample

# What restoration and depth estimation call their targets, which are pictures and not masks.
_TARGET_WORDS = re.compile(r"gts?|truth|groundtruth|targets?")
_LABEL_FOLDER = re.compile(r"(^|/)((train|val|test)[-_ ]?)?(labels?|annotations?)/", re.IGNORECASE)
_INSTANCE_WORD = re.compile(r"instance|object|(?<![a-z])inst(?![a-z])", re.IGNORECASE)
# With fewer numbers than this, a mask in which each is in one piece is as likely to show organs or parts.
_MANY_OBJECTS = 16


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
        files = _pair_set(samples, layout.cases, members, image_matches, label_matches)
        if len(samples) == len(masks) == 1 and (label_matches or look_like_masks(tree, masks)):
            files = {masks[0]: samples[0]}
        pattern = mask_set_pattern(members[0])
        group = FileGroup(pattern, pattern.strip("*_."), "mask", "They are named as masks.", True, files)
        groups = [group] if files else []
        if is_visualisation(set_name):
            reason = "They are named as a visualisation."
            found.append(
                replace(group, role="unused", reason=reason, files=dict.fromkeys(members, "") | files)
            )
            continue
        if files and not label_matches:
            groups = _check_content(tree, group, len(samples))
        if len(files) < len(members) and (not files or (groups and groups[0].role == "mask")):
            paths = {sample: layout.cases.get(sample, sample) for sample in samples}
            groups = group_mask_parts(tree, paths, members, bool(files)) or groups
        if groups or label_matches or image_matches or (not files and look_like_masks(tree, members)):
            found += groups
            reason = "No picture has a matching name, or several files fit it. Rename it, or give patterns."
            unpaired = _without(members, (file for group in groups for file in group.files))
            layout.problems += [Problem(name, reason) for name in unpaired]
        else:  # photographs of a class such as ski_mask, or of a wine's label
            layout.groups += plain_pictures(members)
    found += _rank_unnamed(unnamed)
    layout.groups = [group for group in layout.groups if group not in unnamed]
    layout.groups += _choose_masks(tree, layout, found)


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


def _check_content(tree: FileTree, group: FileGroup, sample_count: int) -> list[FileGroup]:
    """Gives files that are only named like masks another role, or none if they are samples themselves."""
    names = list(group.files)
    content = read_content(tree, names)
    is_depth = "depth" in names[0].casefold()
    if content is None or content.texture != "continuous" or not (is_depth or _are_pictures(tree, names)):
        return [group]
    is_target = any(map(_TARGET_WORDS.fullmatch, split_words(group.pattern))) or _LABEL_FOLDER.search(
        names[0]
    )
    picture = read_content(tree, [group.files[name] for name in sample_few(names)])
    if (
        (is_target or is_depth)
        and picture
        and (2 * len(names) >= sample_count or is_in_mask_folder(names[0]))
    ):
        role, reason, is_settled = role_beside(f"{group.name} {'depth' * is_depth}", content, picture)
        return [replace(group, role=role, reason=reason, is_settled=is_settled)]
    if is_in_mask_folder(names[0]):
        is_class = not any(map(is_image_folder, folder_of(group.files[names[0]]).split("/")))
        return [] if is_class and content.channels > 1 and len(names) > 1 else [group]
    return [] if content.channels > 1 or 2 * len(names) < sample_count else [group]


def _are_pictures(tree: FileTree, names: list[str]) -> bool:
    """Whether none of a few files can be read as a mask, not even as a noisy or blended one."""
    for name in sample_few(names):
        with contextlib.suppress(InputError):
            if PHOTO_WARNING not in infer_scheme([read_any_mask(tree.file(name))]).doubt:
                return False
    return True


def _rank_unnamed(groups: list[FileGroup]) -> list[FileGroup]:
    """Orders the masks that only their content shows to be masks, the likeliest to hold classes first."""
    return sorted(groups, key=lambda group: (mask_set_rank(group.name.casefold()), not group.is_settled))


def _choose_masks(tree: FileTree, layout: Layout, groups: list[FileGroup]) -> list[FileGroup]:
    """Of several sets for the same pictures, the first that can be read is used."""
    sets = [group for group in groups if group.role == "mask"]
    if len(sets) > 1:
        masks = {group: read_few_masks(tree, list(group.files)) for group in sets}
        if all(group.reason == UNNAMED_MASKS and all(map(is_binary, masks[group])) for group in sets):
            reason = "They are binary, and a picture has one under each of several names."
            is_all = len(sets) == len([group for group in groups if group.role in MASK_ROLES])
            changes = {group: replace(group, role="class_mask", reason=reason) for group in sets if is_all}
        else:
            reason = "They cannot be read as masks."
            unreadable = [group for group in sets if not masks[group]] if any(masks.values()) else []
            changes = {g: replace(g, role="unused", reason=reason, is_settled=False) for g in unreadable}
        groups = [changes.get(group, group) for group in groups]
    chosen: list[FileGroup] = []
    masked: set[str] = set()
    first: FileGroup | None = None
    for group in groups:
        is_further_class = first is not None and first.role == group.role == "class_mask"
        if group.role in MASK_ROLES and first and not is_further_class and masked & {*group.files.values()}:
            group = replace(group, role="unused", reason=f"The mask is {first.pattern}.", is_settled=True)
        elif group.role in MASK_ROLES:
            first = first or group
            masked.update(group.files.values())
        if group.role == "unused":
            example = next(iter(group.files))
            layout.notes.append(f"Masks such as {example} are not used. To use them, correct their role.")
        chosen.append(_check_for_objects(tree, layout, group) if group.role == "mask" else group)
    return chosen


def _check_for_objects(tree: FileTree, layout: Layout, group: FileGroup) -> FileGroup:
    """Tells a number for each object from a number for each class."""
    names = list(group.files)
    if has_cityscapes_instances(names[0]):
        return replace(group, role="instance_ids", reason="They are Cityscapes' instance ids.")
    if layout.class_files.keys() & {"map", "labels"}:
        return group
    masks = read_few_masks(tree, names)
    is_named = bool(_INSTANCE_WORD.search(group.pattern))
    if not is_named and all(len(mask.distinct) <= _MANY_OBJECTS for mask in masks):
        return group
    counts = [count_objects(mask) for mask in masks if mask.distinct.any()]
    if counts and all(counts):
        reason = "Their numbers count up from 1, and each is in one piece, as with instance ids."
        # Organs and parts of a face are in one piece too, but every picture has about as many.
        is_varied = max(counts) > 1.2 * min(counts) and masks[0].values.ndim == 2
        if is_named or (is_varied and not layout.class_files):
            return replace(group, role="instance_ids", reason=reason)
        return replace(
            group, reason=f"{reason} They are read as classes.", is_settled=bool(layout.class_files)
        )
    if is_named:
        return replace(group, reason="They are named as instance ids, but read as classes.", is_settled=False)
    return group


def check_for_lone_masks(tree: FileTree, groups: list[FileGroup]) -> list[FileGroup]:
    """Marks pictures without labels as doubtful if they look like masks."""
    if len(groups) != 1 or not (content := read_content(tree, list(groups[0].files))) or not content.is_mask:
        return groups
    reason = (
        "They look like masks, and are opened as pictures. If they are masks, open their pictures with them."
    )
    return [replace(groups[0], reason=reason, is_settled=False)]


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
