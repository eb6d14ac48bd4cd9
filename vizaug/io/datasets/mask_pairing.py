"""Tells masks from pictures, and picks one set where the pictures have several."""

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

_MOST_LOOKED_AT = 3


def separate_images_and_masks(
    tree: FileTree, names: list[str], chosen_pictures: GlobMatches, chosen_labels: GlobMatches
) -> tuple[list[str], list[str]]:
    """The pictures, and what may be their masks."""
    masks = [name for name in names if name not in chosen_pictures and has_mask_name(name)]
    if chosen_labels:
        # Of "*.png" and "*_m.png", the narrower pattern gets the files that fit both.
        keep = chosen_pictures if chosen_pictures and chosen_pictures.keys() < chosen_labels.keys() else {}
        chosen = [name for name in names if name in chosen_labels and name not in keep]
        rest = _without(chosen_pictures or names, chosen)
        return _without(rest, masks) or rest, chosen
    if chosen_pictures:
        masks += [name for name in chosen_pictures if has_mask_name(name)]
        if pictures := _without(chosen_pictures, masks):
            return pictures, sorted(masks)
        return list(chosen_pictures), _without(masks, chosen_pictures)
    if len(masks) == len(names):  # as with images/seg_1.png, or the classes with_mask and without_mask
        masks = [name for name in names if is_in_mask_folder(name)]
        masks = masks if len(masks) < len(names) else []
    masks = masks or _lossless_twins(tree, names)
    return _without(names, masks), masks


def pair_masks(
    tree: FileTree,
    layout: Layout,
    names: list[str],
    masks: list[str],
    pictures: GlobMatches,
    chosen: GlobMatches,
) -> None:
    """Gives the entries, which go by `names`, their masks. Sets of masks for the same pictures never mix."""
    families = defaultdict(list)
    for mask in masks:
        families["" if chosen else mask_set_name(mask)].append(mask)
    strays: list[SampleFiles] = []
    for family in sorted(
        families, key=lambda family: (mask_set_rank(family), -len(families[family]), family)
    ):
        members = families[family]
        partners = {} if is_visualisation(family) else _by_wildcards(names, members, pictures, chosen)
        if len(partners) < len(members) and not is_visualisation(family):
            named = pair_names(names, members)
            partners = named if len(named) > len(partners) else partners
        if len(names) == len(masks) == 1 and (chosen or look_like_masks(tree, masks)):
            partners = {0: 0}
        if partners and not chosen and _is_a_class(tree, members, names[next(iter(partners))]):
            partners = {}
        if is_visualisation(family) or any(layout.entries[at].mask for at in partners):
            layout.notes.append(
                f"Masks such as {members[0]} are not used. To use them, name them in the masks pattern."
            )
        elif partners or chosen or pictures or look_like_masks(tree, members):
            for picture, mask_at in partners.items():
                layout.entries[picture].mask = members[mask_at]
            reason = "No picture has a matching name, or several files fit it. Rename it, or give patterns."
            unpaired = _without(members, (members[at] for at in partners.values()))
            layout.problems += [Problem(name, reason) for name in unpaired]
        else:  # photographs of a class such as ski_mask
            strays += [SampleFiles((name,)) for name in members]
    if strays:
        layout.entries = sorted([*layout.entries, *strays], key=lambda entry: entry.name)


def _by_wildcards(
    names: list[str], masks: list[str], pictures: GlobMatches, chosen: GlobMatches
) -> dict[int, int]:
    """With two patterns, files pair where the wildcards stand for the same text."""
    if not pictures or not chosen:
        return {}
    if not all(
        any(text[-1] == "/" for texts in side.values() for text in texts) for side in (pictures, chosen)
    ):
        pictures, chosen = (  # only one pattern has **/
            {name: tuple(text for text in texts if text[-1] != "/") for name, texts in side.items()}
            for side in (pictures, chosen)
        )
    counts = Counter(pictures.values()) + Counter(chosen[mask] for mask in masks)
    by_text = {chosen[mask]: at for at, mask in enumerate(masks)}
    texts = ((at, pictures[name]) for at, name in enumerate(names) if name in pictures)
    return {at: by_text[text] for at, text in texts if text in by_text and counts[text] == 2}


def _is_a_class(tree: FileTree, members: list[str], partner: str) -> bool:
    """Whether ski_mask/1.jpg is a photograph that only happens to share its name with hat/1.jpg."""
    if not is_in_mask_folder(members[0]) or any(map(is_image_folder, folder_of(partner).split("/"))):
        return False
    for name in _few(members):
        with contextlib.suppress(InputError):
            infer_scheme([read_any_mask(tree.file(name))])
            return False
    return len(members) > 1


def _few(names: list[str]) -> list[str]:
    return names[:: len(names) // _MOST_LOOKED_AT + 1]


def _lossless_twins(tree: FileTree, names: list[str]) -> list[str]:
    """1.png beside 1.jpg is its mask, unless it is the same photograph again."""
    if not (pngs := [name for name in names if name[-4:].lower() == ".png"]):
        return []
    photos = {name.rpartition(".")[0] for name in names if extension_of(name) in ("jpg", "jpeg")}
    twins = [name for name in pngs if name[:-4] in photos]
    return twins if look_like_masks(tree, twins) else []


def look_like_masks(tree: FileTree, names: list[str]) -> bool:
    """Whether most of a few of them consist of even areas. A damaged file does not speak against it."""
    votes = []
    for name in _few(names):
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
