"""Joins what the masks hold with what a legend or a well-known data set says that they hold."""

from dataclasses import replace

from vizaug.core.text import format_list
from vizaug.io.datasets.class_maps import ClassMap
from vizaug.io.masks import LabelScheme
from vizaug.io.masks.conventions import voc_colour
from vizaug.io.masks.raw_mask import colour_name, pack_colour

VOC_CLASSES = (
    "background", "aeroplane", "bicycle", "bird", "boat", "bottle", "bus", "car", "cat", "chair", "cow",
    "diningtable", "dog", "horse", "motorbike", "person", "pottedplant", "sheep", "sofa", "train",
    "tvmonitor",
)  # fmt: skip
# The label ids that Cityscapes evaluates. Their places here are the train ids.
_CITYSCAPES = {
    7: "road", 8: "sidewalk", 11: "building", 12: "wall", 13: "fence", 17: "pole", 19: "traffic light",
    20: "traffic sign", 21: "vegetation", 22: "terrain", 23: "sky", 24: "person", 25: "rider", 26: "car",
    27: "truck", 28: "bus", 31: "train", 32: "motorcycle", 33: "bicycle",
}  # fmt: skip
_CITYSCAPES_LABEL_IDS = range(34)


def cityscapes_scheme(has_train_ids: bool) -> LabelScheme:
    train_ids = {label_id: train_id for train_id, label_id in enumerate(_CITYSCAPES)}
    remap = {} if has_train_ids else {id_: train_ids.get(id_, 255) for id_ in _CITYSCAPES_LABEL_IDS}
    return LabelScheme("ids", dict(enumerate(_CITYSCAPES.values())), ignore=255, remap=remap)


def apply_class_map(found: LabelScheme, legend: ClassMap) -> LabelScheme | None:
    """`found` with the legend's classes, or None if nothing says which value is which class."""
    values = [*found.classes, *([] if found.ignore is None else [found.ignore])]
    if found.kind == "hisdb":
        return None
    if legend.colors:
        greys = [(value,) * 3 for value in values if found.kind in ("ids", "binary")]
        are_greys = greys and set(greys) <= set(legend.colors) and not set(values) <= set(legend.names)
        is_listed_palette = found.colors and set(found.colors) <= set(legend.colors)
        if found.kind == "color" or are_greys or is_listed_palette:
            return _by_colour(found, legend)
    if found.kind == "color":
        if any(pack_colour(colour) != voc_colour(id_) for colour, id_ in found.colors.items()):
            return None
        table = {tuple(voc_colour(id_).to_bytes(3)): id_ for id_ in legend.names if id_ < 255}
        found = replace(found, classes={**legend.names, **found.classes}, colors=table | dict(found.colors))
    return _by_number(found, legend)


def _by_colour(found: LabelScheme, legend: ClassMap) -> LabelScheme:
    classes, colours = dict(legend.names), dict(legend.colors)
    # Noise shifts the colours that were found, and the legend's are the true ones.
    extra = [] if found.damage == "noisy" else [colour for colour in found.colors if colour not in colours]
    ignore = found.ignore if found.ignore not in classes else None
    strays = []
    for colour in extra:
        if found.colors[colour] == ignore:
            colours[colour] = found.colors[colour]
        else:
            colours[colour] = max(classes) + 1
            strays.append(classes.setdefault(colours[colour], colour_name(int(pack_colour(colour)))))
    ignore = ignore if ignore in colours.values() and ignore not in classes else None
    doubt = _doubt(found, legend, strays)
    return LabelScheme("color", classes, ignore=ignore, colors=colours, damage=found.damage, doubt=doubt)


def _by_number(found: LabelScheme, legend: ClassMap) -> LabelScheme | None:
    names, seen, ignore = dict(legend.names), list(found.classes), found.ignore
    if found.kind == "binary" and len(names) <= 2 and not set(seen) <= set(names):
        *background, foreground = names.values()
        return replace(found, classes={0: (background or ["background"])[0], max(seen): foreground})
    if found.kind == "binary" and max(seen) not in (1, *names):  # the spread met only ground and void
        seen, ignore = [0], max(seen)
    if legend.ignore is not None:
        seen, ignore = [*seen, *([] if ignore is None else [ignore])], legend.ignore
    elif ignore in names:
        ignore = None
    is_background_listed = "background" in names.get(0, "").casefold()
    if not legend.is_numbered and not is_background_listed and max(seen) == len(names):
        names = {0: "background"} | {id_ + 1: name for id_, name in names.items()}
    strays = [id_ for id_ in seen if id_ not in names and id_ != ignore]
    if 2 * len(strays) > len(seen) and not legend.is_numbered:  # such as the greys 0, 128 and 255
        return None
    classes = dict(sorted((names | {id_: f"class {id_}" if id_ else "background" for id_ in strays}).items()))
    kind = "ids" if found.kind == "binary" and len(classes) + (ignore is not None) > 2 else found.kind
    doubt = _doubt(found, legend, [id_ for id_ in strays if id_])
    return replace(found, kind=kind, classes=classes, ignore=ignore, doubt=doubt)


def _doubt(found: LabelScheme, legend: ClassMap, strays: list[int] | list[str]) -> str:
    missing = f"The masks hold {format_list(strays)}, which {legend.source} does not list." if strays else ""
    return f"{found.doubt} {missing}".strip()
