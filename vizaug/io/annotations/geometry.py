"""Corners of turned boxes and outlines of ellipses, as labelling tools describe them."""

import math

import numpy as np

from vizaug.io.annotations.model import AnnotationShape, Box, ClassKey
from vizaug.labels.rasterise import Polygon, circle_polygon


def turn_points(points: Polygon, degrees: float, pivot: tuple[float, float]) -> Polygon:
    """Turns points clockwise as seen on the screen, where y runs downwards."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return np.asarray((points - pivot) @ np.array([[cos, sin], [-sin, cos]]) + pivot)


def box_corners(box: Box, degrees: float, pivot: tuple[float, float] | None = None) -> Polygon:
    """The (4, 2) corners of a box that is turned clockwise about `pivot`, by default its centre."""
    x0, y0, x1, y1 = box
    corners = np.array([[x0, y0], [x1, y0], [x1, y1], [x0, y1]])
    return turn_points(corners, degrees, pivot or ((x0 + x1) / 2, (y0 + y1) / 2))


def box_shape(
    key: ClassKey, box: Box, degrees: float, pivot: tuple[float, float] | None = None
) -> AnnotationShape:
    return AnnotationShape(key, box=box, corners=box_corners(box, degrees, pivot) if degrees % 360 else None)


def ellipse_polygon(centre: tuple[float, float], radii: tuple[float, float], degrees: float) -> Polygon:
    longest = max(*map(abs, radii), 1.0)
    return turn_points(circle_polygon(np.zeros(2), longest) / longest * radii + centre, degrees, centre)
