"""Ray-traces two frames of toys on a floor, with exact depth, optical flow, turned boxes and a pose.

The floor is the plane z = 0, and lengths are in metres. Between the frames, the toys and the camera move.
"""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tifffile
from PIL import Image
from scipy.spatial import ConvexHull

SAMPLE_DIR = Path(__file__).resolve().parents[2] / "sample_data"
SIDE, FOCAL_LENGTH = 384, 600
RAYS_ACROSS_PIXEL = 3  # odd, so that one ray goes through the pixel's centre
CAMERAS = np.array([[0, -1.35, 1.55], [0.025, -1.34, 1.55]])
PITCH = np.radians(47)
# Its rows are the camera's right, down and forward.
VIEW = np.array([[1, 0, 0], [0, -np.sin(PITCH), -np.cos(PITCH)], [0, np.cos(PITCH), -np.sin(PITCH)]])
SUN = np.array([-0.45, -0.5, 0.74]) / np.linalg.norm([-0.45, -0.5, 0.74])
FIGURE, CAR, PENCIL = 1, 2, 3  # in the order of index.json
# The head; then the left and right shoulder, elbow, wrist, hip, knee and ankle.
JOINTS = np.array([
    [0, 0, 0.70], [0.075, 0, 0.58], [-0.075, 0, 0.58], [0.19, 0, 0.60], [-0.15, 0, 0.47], [0.24, -0.02, 0.73],
    [-0.17, -0.06, 0.36], [0.045, 0, 0.35], [-0.045, 0, 0.35], [0.09, -0.05, 0.19], [-0.06, 0.01, 0.18],
    [0.11, -0.04, 0.03], [-0.10, 0.05, 0.03],
])  # fmt: skip


class Capsule(NamedTuple):
    """The points within `radius` of a line. Like `Block`, it gives each ray's distance and the normal."""

    start: np.ndarray
    end: np.ndarray
    radius: float
    colour: tuple

    def hit(self, origins, rays):
        line = np.subtract(self.end, self.start)
        length = np.linalg.norm(line)
        axis, offsets = line / max(length, 1e-9), origins - self.start
        tube = self._enter(*(each - np.outer(each @ axis, axis) for each in (offsets, rays)))
        along = offsets @ axis + tube * (rays @ axis)
        tube[~((along > 0) & (along < length))] = np.inf
        distance = np.minimum.reduce([tube, self._enter(offsets, rays), self._enter(offsets - line, rays)])
        points = offsets + distance[:, None] * rays
        return distance, (points - np.outer((points @ axis).clip(0, length), axis)) / self.radius

    def _enter(self, offsets, rays):
        a, b, c = (
            np.einsum("ij,ij->i", *pair) for pair in [(rays, rays), (offsets, rays), (offsets, offsets)]
        )
        distance = (-b - np.sqrt(b * b - a * (c - self.radius**2))) / a
        return np.where(distance > 0, distance, np.inf)


class Block(NamedTuple):
    low: tuple
    high: tuple
    colour: tuple

    def hit(self, origins, rays):
        ends = (self.low - origins) / rays, (self.high - origins) / rays
        near, far = np.minimum(*ends), np.maximum(*ends).min(1)
        distance = near.max(1)
        normals = -np.sign(rays) * (near == distance[:, None])
        return np.where((distance > 0) & (distance < far), distance, np.inf), normals


class Toy(NamedTuple):
    """`poses` has its x, y and heading in degrees for each frame. It lies within `reach` of its origin."""

    label: int
    parts: list
    reach: float
    poses: tuple

    def placement(self, frame):
        x, y, heading = self.poses[frame]
        cos, sin = np.cos(np.radians(heading)), np.sin(np.radians(heading))
        return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]]), np.array([x, y, 0])


def figure(*poses):
    wood, shirt, trousers = (0.85, 0.6, 0.36), (0.9, 0.9, 0.86), (0.08, 0.2, 0.45)
    limbs = [(1, 2, shirt), (1, 3, shirt), (2, 4, shirt), (3, 5, wood), (4, 6, wood)]
    limbs += [(hip, hip + 2, trousers) for hip in (7, 8, 9, 10)]
    parts = [Capsule(JOINTS[a], JOINTS[b], 0.03, colour) for a, b, colour in limbs]
    parts += [Capsule((0, 0, 0.4), (0, 0, 0.55), 0.07, shirt), Capsule(JOINTS[0], (0, 0, 0.71), 0.06, wood)]
    return Toy(FIGURE, parts, 0.85, poses)


def car(paint, *poses):
    parts = [
        Block((-0.2, -0.07, 0.03), (0.2, 0.07, 0.085), paint),
        Block((-0.12, -0.062, 0.085), (0.07, 0.062, 0.125), (0.1, 0.17, 0.24)),
        Block((-0.125, -0.066, 0.125), (0.065, 0.066, 0.135), paint),
    ]
    parts += [Capsule((x, -0.052, 0.038), (x, 0.052, 0.038), 0.038, (0.02,) * 3) for x in (-0.12, 0.12)]
    parts += [Capsule((0.195, y, 0.062), (0.195, y, 0.062), 0.014, (1, 0.95, 0.7)) for y in (-0.045, 0.045)]
    return Toy(CAR, parts, 0.26, poses)


def pencil(paint, *poses):
    spans = [(-0.24, -0.21, 0.02, (0.9, 0.4, 0.45)), (-0.2, 0.19, 0.021, paint)]
    spans += [(0.19, 0.215, 0.013, (0.85, 0.6, 0.36)), (0.215, 0.238, 0.006, (0.02,) * 3)]
    parts = [Capsule((a, 0, 0.021), (b, 0, 0.021), radius, colour) for a, b, radius, colour in spans]
    return Toy(PENCIL, parts, 0.28, poses)


TOYS = [
    figure((-0.02, -0.08, 8), (-0.06, -0.11, 16)),
    car((0.75, 0.05, 0.04), (-0.27, -0.38, -35), (-0.21, -0.42, -28)),
    car((0.03, 0.3, 0.7), (0.47, 0.3, 235), (0.43, 0.24, 230)),
    car((0.05, 0.45, 0.2), (-0.5, 0.66, 40), (-0.44, 0.72, 45)),
    pencil((0.95, 0.62, 0.03), (0.28, -0.36, 42), (0.28, -0.36, 52)),
]


def trace(origins, rays, frame):
    """Each unit ray's distance, normal, colour and toy, which is counted from 1, with 0 for the floor."""
    origins = np.broadcast_to(origins, rays.shape)
    distance = np.where(rays[:, 2] < 0, -origins[:, 2] / rays[:, 2], np.inf)
    normals, toys = np.tile([0.0, 0, 1], (len(rays), 1)), np.zeros(len(rays), int)
    tiles = (origins + distance[:, None] * rays) @ np.array([[0.94, 0.34, 0], [-0.34, 0.94, 0]]).T / 0.25
    colours = np.where(np.floor(tiles).sum(1, keepdims=True) % 2, (0.5, 0.42, 0.32), (0.62, 0.55, 0.44))
    colours[(abs(tiles - tiles.round()) < 0.012).any(1)] *= 0.6
    for number, toy in enumerate(TOYS, 1):
        turn, shift = toy.placement(frame)
        near = np.flatnonzero(np.linalg.norm(np.cross(origins - shift, rays), axis=1) < toy.reach)
        local = (origins[near] - shift) @ turn, rays[near] @ turn
        for part in toy.parts:
            found, normal = part.hit(*local)
            closer = found < distance[near]
            at = near[closer]
            distance[at], normals[at] = found[closer], normal[closer] @ turn.T
            colours[at], toys[at] = part.colour, number
    return distance, normals, colours, toys


def render(frame):
    """The picture, and the point and the toy at each pixel's centre."""
    count = RAYS_ACROSS_PIXEL
    across = ((np.arange(SIDE * count) + 0.5) / count - SIDE / 2) / FOCAL_LENGTH
    rays = np.stack(np.broadcast_arrays(across, across[:, None], 1), -1).reshape(-1, 3) @ VIEW
    rays /= np.linalg.norm(rays, axis=1, keepdims=True)
    distance, normals, colours, toys = trace(CAMERAS[frame], rays, frame)
    points = CAMERAS[frame] + distance[:, None] * rays
    is_lit = np.isinf(trace(points + 1e-4 * normals, np.broadcast_to(SUN, rays.shape), frame)[0])
    sunlight = np.outer(is_lit * (normals @ SUN).clip(0), (0.85, 0.8, 0.7))
    light = colours * (sunlight + np.outer(0.75 + 0.25 * normals[:, 2], (0.33, 0.36, 0.43)))
    picture = light.reshape(SIDE, count, SIDE, count, 3).mean((1, 3)).clip(0, 1) ** (1 / 2.2)
    points, toys = (
        each.reshape(SIDE, count, SIDE, count, -1)[:, count // 2, :, count // 2] for each in (points, toys)
    )
    return (picture * 255).round().astype(np.uint8), points, toys[..., 0]


def project(points, frame):
    """The points' (x, y) in the picture, and their depth along the camera's axis."""
    seen = (points - CAMERAS[frame]) @ VIEW.T
    return seen[..., :2] / seen[..., 2:] * FOCAL_LENGTH + SIDE / 2, seen[..., 2]


def smallest_rectangle(inside):
    """The corners of the rectangle of least area around these pixels. One side lies along their hull."""
    corners = (np.argwhere(inside)[:, None, ::-1] + [[0, 0], [0, 1], [1, 0], [1, 1]]).reshape(-1, 2)
    hull = corners[ConvexHull(corners).vertices] @ [1, 1j]
    edges = hull - np.roll(hull, 1)
    heading = min(edges / abs(edges), key=lambda it: np.ptp((hull / it).real) * np.ptp((hull / it).imag))
    x, y = (hull / heading).real, (hull / heading).imag
    found = np.array([x.min(), x.max(), x.max(), x.min()]) + 1j * np.repeat([y.min(), y.max()], 2)
    return np.stack([(found * heading).real, (found * heading).imag], 1)


def main():
    (first, points, toys), (second, _, _) = render(0), render(1)
    moved, rows = points.copy(), []
    for number, toy in enumerate(TOYS, 1):
        (turn, shift), (next_turn, next_shift), inside = toy.placement(0), toy.placement(1), toys == number
        moved[inside] = (points[inside] - shift) @ turn @ next_turn.T + next_shift
        row = {"label": toy.label, "corners": smallest_rectangle(inside).round(2).tolist()}
        if toy.label == FIGURE:
            row["keypoints"] = [
                [x, y, 1] for x, y in project(JOINTS @ turn.T + shift, 0)[0].round(2).tolist()
            ]
        rows.append(json.dumps(row, separators=(",", ":")))
    pixels, depth = project(points, 0)
    flow = np.moveaxis(project(moved, 1)[0] - pixels, -1, 0)
    Image.fromarray(first).save(SAMPLE_DIR / "toys.png", optimize=True)
    Image.fromarray(second).save(SAMPLE_DIR / "toys_next.png", optimize=True)
    mask = np.array([0, *(toy.label for toy in TOYS)], np.uint8)[toys]
    Image.fromarray(mask).save(SAMPLE_DIR / "toys_mask.png", optimize=True)
    (SAMPLE_DIR / "toys_objects.json").write_text("[\n" + ",\n".join(rows) + "\n]\n")
    # Rounded to binary fractions, which compress well.
    for name, values, steps in [("depth", depth, 1024), ("flow", flow, 64)]:
        rounded = ((values * steps).round() / steps).astype(np.float32)
        options = {"photometric": "minisblack", "planarconfig": "separate" if name == "flow" else None}
        tifffile.imwrite(SAMPLE_DIR / f"toys_{name}.tif", rounded, compression="zlib", **options)


if __name__ == "__main__":
    with np.errstate(invalid="ignore", divide="ignore"):  # a ray that misses has no finite distance
        main()
