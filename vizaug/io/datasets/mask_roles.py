"""Gives roles to the sets of files that were paired as masks, from what a few of them hold."""

import contextlib
import re
from dataclasses import replace

from vizaug.core.errors import InputError
from vizaug.io.datasets.content import count_objects, read_content, read_few_masks, sample_few
from vizaug.io.datasets.entries import Layout
from vizaug.io.datasets.file_tree import FileTree
from vizaug.io.datasets.mask_parts import ANNOTATOR_WORD
from vizaug.io.datasets.part_reading import has_cityscapes_instances
from vizaug.io.datasets.path_hints import folder_of, is_image_folder, is_in_mask_folder, mask_set_rank
from vizaug.io.datasets.picture_roles import UNNAMED_MASKS, role_beside
from vizaug.io.datasets.roles import MASK_ROLES, FileGroup
from vizaug.io.masks import infer_scheme
from vizaug.io.masks.analysis import PHOTO_WARNING
from vizaug.io.masks.binary import is_binary
from vizaug.io.pairing import split_words
from vizaug.io.raw_samples import read_any_mask

# What restoration and depth estimation call their targets, which are pictures and not masks.
_TARGET_WORDS = re.compile(r"gts?|truth|groundtruth|targets?")
_LABEL_FOLDER = re.compile(r"(^|/)((train|val|test)[-_ ]?)?(labels?|annotations?)/", re.IGNORECASE)
_INSTANCE_WORD = re.compile(r"instance|object|(?<![a-z])inst(?![a-z])", re.IGNORECASE)
# With fewer numbers than this, a mask in which each is in one piece is as likely to show organs or parts.
_MANY_OBJECTS = 16


def check_content(tree: FileTree, group: FileGroup, sample_count: int) -> list[FileGroup]:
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


def rank_unnamed(groups: list[FileGroup]) -> list[FileGroup]:
    """Orders the masks that only their content shows to be masks, the likeliest to hold classes first."""
    return sorted(groups, key=lambda group: (mask_set_rank(group.name.casefold()), not group.is_settled))


def choose_masks(tree: FileTree, layout: Layout, groups: list[FileGroup]) -> list[FileGroup]:
    """Of several sets for the same pictures, the first that can be read is used."""
    sets = [group for group in groups if group.role == "mask"]
    if len(sets) > 1:
        masks = {group: read_few_masks(tree, list(group.files)) for group in sets}
        are_unnamed = all(
            g.reason == UNNAMED_MASKS and not ANNOTATOR_WORD.search(g.name.casefold()) for g in sets
        )
        if are_unnamed and all(is_binary(mask) for few in masks.values() for mask in few):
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
    class_lists = layout.class_files.keys() - {"labels"}
    if "map" in class_lists:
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
        if is_named or (is_varied and not class_lists):
            return replace(group, role="instance_ids", reason=reason)
        return replace(group, reason=f"{reason} They are read as classes.", is_settled=bool(class_lists))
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
