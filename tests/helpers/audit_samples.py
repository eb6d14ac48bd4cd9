"""A small labelled picture for the audit's tests."""

import torch
from torch.nn.functional import interpolate

import vizaug as va

SQUARES = {1: (10, 12, 34, 36), 3: (44, 40, 72, 70), 5: (62, 80, 100, 104)}


def three_squares(*, boxes: bool = False, points: int = 0) -> va.Sample:
    """Smooth colours through the whole range, and three squares of three classes."""
    noise = torch.rand(1, 3, 9, 9, generator=torch.Generator().manual_seed(0))
    image = (interpolate(noise, 112, mode="bilinear")[0] * 255).byte()
    mask = torch.zeros(112, 112, dtype=torch.uint8)
    for class_id, (x0, y0, x1, y1) in SQUARES.items():
        mask[y0:y1, x0:x1] = class_id
    corners = torch.tensor(list(SQUARES.values()), dtype=torch.float32)
    objects = {}
    if boxes:
        outlines = [[box[[0, 1, 2, 1, 2, 3, 0, 3]].view(4, 2)] for box in corners]
        objects |= {"boxes": corners, "box_labels": list(SQUARES), "instances": outlines}
    if points:
        places = corners[:, None, :2] + 4.5 + 8 * torch.arange(points)[:, None]
        objects["keypoints"] = torch.cat([places, torch.ones(3, points, 1)], dim=-1)
    return va.Sample(image, mask, name="scene.png", **objects)


def with_box_in_corner() -> va.Sample:
    """A crop to the middle loses the first box, but no whole class."""
    boxes = [(0, 0, 8, 8), SQUARES[3], SQUARES[5]]
    return three_squares().replace(boxes=boxes, box_labels=[3, 3, 5])
