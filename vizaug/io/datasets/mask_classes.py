"""Combines the classes found in masks with those of a class list or a well-known data set."""

import re
from dataclasses import replace

from vizaug.core.text import format_list
from vizaug.io.datasets.class_maps import ClassMap
from vizaug.io.masks.conventions import voc_colour
from vizaug.io.masks.raw_mask import colour_name, pack_colour
from vizaug.io.masks.scheme import LabelScheme, default_class_name

VOC_CLASSES = (
    "background", "aeroplane", "bicycle", "bird", "boat", "bottle", "bus", "car", "cat", "chair", "cow",
    "diningtable", "dog", "horse", "motorbike", "person", "pottedplant", "sheep", "sofa", "train",
    "tvmonitor",
)  # fmt: skip
# The label ids that Cityscapes evaluates, in the order of their train ids.
_CITYSCAPES = {
    7: "road", 8: "sidewalk", 11: "building", 12: "wall", 13: "fence", 17: "pole", 19: "traffic light",
    20: "traffic sign", 21: "vegetation", 22: "terrain", 23: "sky", 24: "person", 25: "rider", 26: "car",
    27: "truck", 28: "bus", 31: "train", 32: "motorcycle", 33: "bicycle",
}  # fmt: skip
_CITYSCAPES_LABEL_IDS = range(34)
_NO_CLASS = re.compile(r"unlabel|unknown|unclassif|void|ignore|\b(bg|none|other|no.?data)\b", re.IGNORECASE)


def cityscapes_scheme(has_train_ids: bool) -> LabelScheme:
    train_ids = {label_id: train_id for train_id, label_id in enumerate(_CITYSCAPES)}
    remap = {} if has_train_ids else {id_: train_ids.get(id_, 255) for id_ in _CITYSCAPES_LABEL_IDS}
    return LabelScheme("ids", dict(enumerate(_CITYSCAPES.values())), ignore=255, remap=remap)


def apply_class_map(scheme: LabelScheme, class_map: ClassMap) -> LabelScheme | None:
    """Gives an inferred scheme the listed classes, or returns None if they cannot be matched to values."""
    values = scheme._ids
    if scheme.kind == "hisdb":
        return None
    if class_map.colors:
        greys = [(value,) * 3 for value in values if scheme.kind in ("ids", "binary")]
        are_greys = greys and set(greys) <= set(class_map.colors) and not set(values) <= set(class_map.names)
        is_listed_palette = scheme.colors and set(scheme.colors) <= set(class_map.colors)
        if scheme.kind == "color" or are_greys or is_listed_palette:
            return _match_by_colour(scheme, class_map)
    if scheme.kind == "color":
        if any(pack_colour(colour) != voc_colour(id_) for colour, id_ in scheme.colors.items()):
            return None
        table = {tuple(voc_colour(id_).to_bytes(3)): id_ for id_ in class_map.names if id_ < 255}
        classes = {**class_map.names, **scheme.classes}
        scheme = replace(scheme, classes=classes, colors=table | dict(scheme.colors))
    return _match_by_number(scheme, class_map)


def _match_by_colour(scheme: LabelScheme, class_map: ClassMap) -> LabelScheme:
    classes, colours = dict(class_map.names), dict(class_map.colors)
    # In noisy masks an unlisted colour is only a shifted listed one.
    extra = [] if scheme.damage == "noisy" else [colour for colour in scheme.colors if colour not in colours]
    ignore = scheme.ignore if scheme.ignore not in classes else None
    unlisted = []
    for colour in extra:
        if scheme.colors[colour] == ignore:
            colours[colour] = scheme.colors[colour]
        else:
            colours[colour] = max(classes) + 1
            unlisted.append(classes.setdefault(colours[colour], colour_name(int(pack_colour(colour)))))
    ignore = ignore if ignore in colours.values() and ignore not in classes else None
    doubt = _build_warning(scheme, class_map, unlisted)
    return LabelScheme("color", classes, ignore=ignore, colors=colours, damage=scheme.damage, doubt=doubt)


def _match_by_number(scheme: LabelScheme, class_map: ClassMap) -> LabelScheme | None:
    names, seen, ignore = dict(class_map.names), list(scheme.classes), scheme.ignore
    if scheme.kind == "binary" and len(names) <= 2 and not set(seen) <= set(names):
        *background, foreground = names.values()
        return replace(scheme, classes={0: (background or ["background"])[0], max(seen): foreground})
    # The masks read so far may hold only background and ignore.
    if scheme.kind == "binary" and max(seen) not in (1, *names):
        seen, ignore = [0], max(seen)
    if class_map.ignore is not None:
        seen, ignore = [*seen, *([] if ignore is None else [ignore])], class_map.ignore
    elif ignore in names:
        ignore = None
    is_background_listed = "background" in names.get(0, "").casefold()
    start_doubt = ""
    if not class_map.is_numbered and not is_background_listed:
        if max(seen) == len(names):
            names = {0: "background"} | {id_ + 1: name for id_, name in names.items()}
        elif max(seen) < len(names) - 1 and not _NO_CLASS.search(names[0]):
            start_doubt = (
                f" {class_map.source} is counted from 0, which makes 0 {names[0]!r}, but the masks also fit "
                "counting from 1. For that, put `background` first in the list."
            )
    unlisted = [id_ for id_ in seen if id_ not in names and id_ != ignore]
    if 2 * len(unlisted) > len(seen) and not class_map.is_numbered:  # such as the greys 0, 128 and 255
        return None
    classes = dict(sorted((names | {id_: default_class_name(id_) for id_ in unlisted}).items()))
    kind = "ids" if scheme.kind == "binary" and len(classes) + (ignore is not None) > 2 else scheme.kind
    doubt = (_build_warning(scheme, class_map, [id_ for id_ in unlisted if id_]) + start_doubt).strip()
    return replace(scheme, kind=kind, classes=classes, ignore=ignore, doubt=doubt)


def _build_warning(scheme: LabelScheme, class_map: ClassMap, unlisted: list[int] | list[str]) -> str:
    missing = f"The masks hold {format_list(unlisted)}, which {class_map.source} does not list."
    return f"{scheme.doubt} {missing if unlisted else ''}".strip()
