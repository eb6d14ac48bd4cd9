"""Joins a COCO keypoints file with the instances file that describes the same objects."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from vizaug.io.annotations.model import AnnotationFile, AnnotationShape, DecodeContext, ImageAnnotations
from vizaug.io.source import prefix_errors


def adds_keypoints(poses: AnnotationFile, instances: AnnotationFile) -> bool:
    """Whether only `poses` has keypoints, and `instances` lists all its images."""
    if {poses.format, instances.format} != {"coco"} or instances.is_panoptic:
        return False
    if instances.keypoint_count or not poses.keypoint_count:
        return False
    return {picture.name for picture in poses.pictures} <= {picture.name for picture in instances.pictures}


def join_keypoints(poses: AnnotationFile, instances: AnnotationFile) -> AnnotationFile:
    by_name = {picture.name: picture for picture in poses.pictures}
    pictures = [
        replace(picture, shapes=partial(_join_shapes, by_name[picture.name], picture))
        if picture.name in by_name
        else picture
        for picture in instances.pictures
    ]
    categories = {category.key: category for category in instances.categories}
    for category in poses.categories:
        own = categories.get(category.key, category)
        is_used, details = own.is_used or category.is_used, {**own.details, **category.details}
        categories[category.key] = replace(own, is_used=is_used, details=details)
    return replace(
        instances,
        pictures=pictures,
        categories=list(categories.values()),
        keypoint_count=poses.keypoint_count,
        keypoint_lists=poses.keypoint_lists,
        companions=(poses.name,),
        notes=(*instances.notes, f"The keypoints come from {poses.name}.", *poses.notes),
    )


def _join_shapes(
    poses: ImageAnnotations, instances: ImageAnnotations, context: DecodeContext
) -> Iterator[AnnotationShape]:
    with prefix_errors(poses.source):
        free = [replace(pose, outline=None) for pose in poses.shapes(context) if pose.keypoints is not None]
    for shape in instances.shapes(context):
        if pose := _find_same_object(shape, free):
            free.remove(pose)
        yield replace(shape, keypoints=pose.keypoints) if pose else shape
    if free:
        context.warn(f"{len(free)} objects of {poses.source} match none of this file's, and are added.")
    yield from free


def _find_same_object(shape: AnnotationShape, poses: Sequence[AnnotationShape]) -> AnnotationShape | None:
    """Finds it by its id, else by its box. Separate exports reuse ids, so the boxes must overlap."""
    alike = [pose for pose in poses if pose.key == shape.key]
    for pose in alike:
        boxes = np.array([box for box in (shape.box, pose.box) if box]).reshape(-1, 4)
        overlaps = len(boxes) < 2 or (boxes[:, :2].max(0) <= boxes[:, 2:].min(0)).all()
        if pose.id is not None and pose.id == shape.id and overlaps:
            return pose
    return next((pose for pose in alike if pose.box and pose.box == shape.box), None)
