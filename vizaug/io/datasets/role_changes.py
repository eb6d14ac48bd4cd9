"""Fits labels to a data set whose files have other roles than when the labels were made."""

from dataclasses import replace

from vizaug.io.datasets.entries import Layout
from vizaug.io.datasets.labels import Labels
from vizaug.io.datasets.layout import with_roles
from vizaug.io.datasets.part_reading import has_cityscapes_instances
from vizaug.io.datasets.roles import MASK_ROLES, Role


def add_implied_roles(labels: Labels, layout: Layout) -> Labels:
    """Keeps the meaning of labels from before there were roles, when each number or folder was a class."""
    if labels._former_roles is not None or labels.roles:
        return labels
    groups = (layout.uncorrected or layout).groups
    stored = labels._value_to_id()
    roles: dict[str, Role] = {}
    for group in groups:
        if group.role == "instance_ids":
            # Objects give a background and a foreground, or Cityscapes' label ids.
            is_cityscapes = has_cityscapes_instances(next(iter(group.files)))
            if max(stored, default=0) >= 1000 if is_cityscapes else len(stored) > 3:
                roles[group.pattern] = "mask"
        elif group.role != "image" and labels.kind == "none" and group.pattern in labels.names:
            roles[group.pattern] = "image"
    has_objects = any(group.role == "object_mask" for group in groups)
    if has_objects and labels.kind == "binary" and 1 not in stored:  # objects are painted as 1, not as white
        labels = replace(labels, remap={**stored, 1: stored[max(stored)]})
    return replace(labels, roles=roles)


def lack_classes(labels: Labels, layout: Layout) -> bool:
    """Whether the labels hold only roles, or the classes of masks or folders that now have another role."""
    if labels.roles and labels.kind == "none" and not labels.classes:
        return any(entry.is_labelled for entry in layout.entries)
    if labels._former_roles is None or labels._former_roles == labels.roles:
        return False
    return _label_sources(with_roles(layout, labels._former_roles)) != _label_sources(layout)


def _label_sources(layout: Layout) -> set[object]:
    masks = {(group.pattern, group.role) for group in layout.groups if group.role in MASK_ROLES}
    return {*masks, *(entry.folder for entry in layout.entries)}
