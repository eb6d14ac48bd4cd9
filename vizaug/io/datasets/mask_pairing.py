"""Separates masks from images and pairs them, choosing one set if there are several."""

import contextlib
from collections import Counter, defaultdict
from collections.abc import Iterable

from vizaug.core.errors import InputError
from vizaug.io.datasets.entries import Layout, Problem, SampleFiles
from vizaug.io.datasets.file_tree import FileTree
from vizaug.io.datasets.path_hints import (
    extension_of,
    folder_of,
    has_mask_name,
    is_image_folder,
    is_in_mask_folder,
    is_visualisation,
    mask_set_name,
    mask_set_rank,
)
from vizaug.io.datasets.patterns import GlobMatches
from vizaug.io.masks import infer_scheme
from vizaug.io.masks.colour_distance import find_uniform_blocks
from vizaug.io.pairing import pair_names
from vizaug.io.raw_samples import read_any_mask, read_raw_sample

_MAX_SAMPLED = 3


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
    names: list[str],
    masks: list[str],
    image_matches: GlobMatches,
    label_matches: GlobMatches,
) -> None:
    """Sets the mask of each entry, whose names are `names`. Different sets of masks are never mixed."""
    mask_sets = defaultdict(list)
    for mask in masks:
        mask_sets["" if label_matches else mask_set_name(mask)].append(mask)
    photographs: list[SampleFiles] = []
    order = sorted(mask_sets, key=lambda name: (mask_set_rank(name), -len(mask_sets[name]), name))
    for set_name in order:
        members = mask_sets[set_name]
        is_overlay = is_visualisation(set_name)
        pairs = {} if is_overlay else _pair_by_wildcards(names, members, image_matches, label_matches)
        if len(pairs) < len(members) and not is_overlay:
            by_name = pair_names(names, members)
            pairs = by_name if len(by_name) > len(pairs) else pairs
        if len(names) == len(masks) == 1 and (label_matches or look_like_masks(tree, masks)):
            pairs = {0: 0}
        if pairs and not label_matches and _is_class_folder(tree, members, names[next(iter(pairs))]):
            pairs = {}
        if is_overlay or any(layout.entries[index].mask for index in pairs):
            note = f"Masks such as {members[0]} are not used. To use them, name them in the masks pattern."
            layout.notes.append(note)
        elif pairs or label_matches or image_matches or look_like_masks(tree, members):
            for picture, mask_index in pairs.items():
                layout.entries[picture].mask = members[mask_index]
            reason = "No picture has a matching name, or several files fit it. Rename it, or give patterns."
            unpaired = _without(members, (members[index] for index in pairs.values()))
            layout.problems += [Problem(name, reason) for name in unpaired]
        else:  # photographs of a class such as ski_mask
            photographs += [SampleFiles((name,)) for name in members]
    if photographs:
        layout.entries = sorted([*layout.entries, *photographs], key=lambda entry: entry.name)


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


def _is_class_folder(tree: FileTree, members: list[str], partner: str) -> bool:
    """Whether a mask folder is really a class, as when ski_mask/1.jpg is a photograph beside hat/1.jpg."""
    if not is_in_mask_folder(members[0]) or any(map(is_image_folder, folder_of(partner).split("/"))):
        return False
    for name in _sample_few(members):
        with contextlib.suppress(InputError):
            infer_scheme([read_any_mask(tree.file(name))])
            return False
    return len(members) > 1


def _sample_few(names: list[str]) -> list[str]:
    return names[:: len(names) // _MAX_SAMPLED + 1]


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
    for name in _sample_few(names):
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
