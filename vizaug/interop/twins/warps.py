"""Rotations, affine maps and distortions."""

import math
from typing import Any

from vizaug.interop.libraries import (
    ALIASES,
    BOTH,
    CV_BORDERS,
    GROWING_BOXES,
    NO_CUBIC,
    OTHER_CUBIC,
    lone,
    mapped,
    middle,
    reach,
    tidy,
)
from vizaug.interop.reading import Reading
from vizaug.interop.source import Call
from vizaug.interop.table import ALBU, MONAI, TV, Calls, Made, reads, twin, writes
from vizaug.interop.writing import Writing
from vizaug.transforms.distortions import (
    ElasticTransform,
    GridDistortion,
    OpticalDistortion,
    RandomPerspective,
)
from vizaug.transforms.turns import RandomAffine, RandomRotation

_OWN_FIELD = "It draws its own field, and does not weaken one that folds the picture."
_LOSES_KEYPOINTS = "It removes keypoints that leave the picture or cover each other."
_MONAI_BORDERS = {"edge": "border", "reflect": "reflection", "symmetric": "reflection"}
# Ours blurs noise that is uniform on ±1/2. Albumentations' is uniform on ±1, or normal and divided by its
# largest value, which is near 4.7 deviations.
_ELASTIC_GAINS = {"uniform": 2, "gaussian": math.sqrt(12) / 4.7}


def note_quarter_turn(degrees: Any, out: Writing) -> None:
    """A quarter turn of a picture whose sides differ by an odd number reads exactly between two pixels."""
    if degrees[0] == degrees[1] and degrees[0] % 180 == 90:
        out.differs("Where the sides differ by an odd number, the mask may lie one pixel away.")


def _note_turn(step: Any, out: Writing) -> None:
    step.skip("about")
    if any(step.degrees):
        out.caution(GROWING_BOXES)
    if not getattr(step, "expand", False):
        note_quarter_turn(step.degrees, out)


def _tv_rotation(step: Any, out: Writing) -> dict[str, Any]:
    _note_turn(step, out)
    # A grown canvas holds all of the picture, whatever the centre. Given one, torchvision cuts some off.
    return {"center": None} if step.expand and step.center else {}


def _tv_affine(step: Any, out: Writing) -> dict[str, Any]:
    _note_turn(step, out)
    out.differs(ALIASES * (step.scale[0] < 1))
    return {"translate": step.translate[:2]}


twin(TV, RandomRotation, "degrees interpolation expand center fill", also=_tv_rotation)
twin(TV, RandomAffine, "degrees translate scale shear interpolation fill center", also=_tv_affine)
twin(
    TV,
    RandomPerspective,
    "distortion_scale p interpolation fill",
    differs="It moves corners by whole pixels, and shrinks without antialiasing.",
)
twin(
    TV,
    ElasticTransform,
    "alpha sigma interpolation fill",
    differs=_OWN_FIELD,
    also=lambda step, out: {"alpha": lone(step.alpha), "sigma": lone(step.sigma)},
)


@reads(TV, "RandomRotation")
def _read_tv_rotation(other: Any, into: Reading) -> Made:
    if other.expand and other.center:
        into.differs(
            "The grown canvas holds all of the picture, where the original's `center` cuts some off."
        )
    return RandomRotation(
        other.degrees, into.interpolation(other), other.expand, other.center, into.fill(other)
    )


def albu_warp(name: str, step: Any, out: Writing, **options: Any) -> Call:
    shared = {"interpolation": "interpolation", "border": "border_mode", "fill": "fill"}
    if step.border not in ("constant", "minimum"):
        del shared["fill"]
    if step.interpolation == "bicubic":
        out.differs(OTHER_CUBIC)
    if step.border == "reflect" and step.interpolation != "nearest":
        out.differs("It blends the picture's outermost pixels with their mirrored neighbours.")
    return out.call(name, **options, **out.arguments(step, shared))


def warp_options(other: Any, into: Reading) -> dict[str, Any]:
    return into.arguments(other, {"interpolation": "interpolation", "border": "border_mode", "fill": "fill"})


@writes(ALBU, RandomRotation)
def _albu_rotation(step: Any, out: Writing) -> Calls:
    _note_turn(step, out)
    if step.expand:
        out.differs("Its grown canvas may differ by a few pixels.")
        return albu_warp("Affine", step, out, rotate=step.degrees, fit_output=True)
    return albu_warp("Rotate", step, out, limit=step.degrees)


@reads(ALBU, "Rotate")
def _read_rotate(other: Any, into: Reading) -> Made:
    return RandomRotation(other.limit, **warp_options(other, into))


@writes(ALBU, RandomAffine)
def _albu_affine(step: Any, out: Writing) -> Calls:
    _note_turn(step, out)
    out.differs(ALIASES * (step.scale[0] < 1))
    options: dict[str, Any] = {"rotate": mapped(step.degrees, -1), "scale": step.scale, "keep_ratio": True}
    if any(step.translate):
        out.differs("It may round the shift to another pixel.")
        options["translate_percent"] = {
            axis: mapped((-share, share)) for axis, share in zip("xy", step.translate, strict=False)
        }
    if any(step.shear):
        out.differs("It shears in another order.")
        options["shear"] = {"x": step.shear[:2], "y": step.shear[2:]}
    return albu_warp("Affine", step, out, **options)


# Albumentations' `scale` is the deviation of a corner's move as a share of the side, whose mean is 0.8 of it.
# Ours moves a corner by a quarter of `distortion_scale` on average.
_PERSPECTIVE_GAIN = 3.2


@writes(ALBU, RandomPerspective)
def _albu_perspective(step: Any, out: Writing) -> Calls:
    out.differs("It zooms into a random quadrilateral, where ours shrinks the picture into one.")
    return albu_warp("Perspective", step, out, scale=(tidy(step.distortion_scale / _PERSPECTIVE_GAIN),) * 2)


@reads(ALBU, "Perspective")
def _read_perspective(other: Any, into: Reading) -> Made:
    into.differs("The picture shrinks into a random quadrilateral, where the original zooms into one.")
    return RandomPerspective(
        min(tidy(middle(other.scale) * _PERSPECTIVE_GAIN), 1), other.p, **warp_options(other, into)
    )


@writes(ALBU, ElasticTransform)
def _albu_elastic(step: Any, out: Writing) -> Calls:
    out.differs(f"{_OWN_FIELD} {_LOSES_KEYPOINTS}")
    alpha, sigma = middle(step.alpha) / _ELASTIC_GAINS["uniform"], max(middle(step.sigma), 1)
    return albu_warp("ElasticTransform", step, out, alpha=alpha, sigma=sigma, noise_distribution="uniform")


@reads(ALBU, "ElasticTransform")
def _read_elastic(other: Any, into: Reading) -> Made:
    other.skip("approximate")
    into.differs("The field is another, of about the same strength.")
    alpha = round(other.alpha * _ELASTIC_GAINS[other.noise_distribution], 2)
    return ElasticTransform(alpha, other.sigma, **warp_options(other, into))


twin(
    ALBU,
    GridDistortion,
    "num_steps distort_limit interpolation p",
    differs=f"It lets the picture's far edges move inwards. {_LOSES_KEYPOINTS}",
    also=lambda step, out: {"border_mode": CV_BORDERS["edge"]},
)


@reads(ALBU, "GridDistortion")
def _read_grid(other: Any, into: Reading) -> Made:
    other.skip("border_mode", "fill", "fill_mask", "normalized")  # ours never reads beyond the picture
    into.differs("The picture's edges stay in place.")
    limit = _within(other.distort_limit, 0.5, into)
    return GridDistortion(other.num_steps, limit, into.interpolation(other))


# Its radius is in focal lengths, which are the sides, so a corner's square is 1/2.
@writes(ALBU, OpticalDistortion)
def _albu_lens(step: Any, out: Writing) -> Calls:
    out.differs("Its lens has a second term, and is stretched with the picture.")
    out.differs(_LOSES_KEYPOINTS)
    return albu_warp("OpticalDistortion", step, out, distort_limit=mapped(step.distort_limit, 4 / 3))


@reads(ALBU, "OpticalDistortion")
def _read_lens(other: Any, into: Reading) -> Made:
    into.differs("The lens is round, and moves the corners equally far.")
    return OpticalDistortion(
        _within(mapped(other.distort_limit, 3 / 4), 0.18, into), **warp_options(other, into)
    )


def _within(span: Any, limit: float, into: Reading) -> list[float]:
    if reach(span) > limit:
        into.lost("`distort_limit` is cut to the most that does not fold the picture.")
    return [min(max(end, -limit), limit) for end in span]


def _monai(name: str, step: Any, out: Writing, **options: Any) -> Call:
    out.differs("It works in voxels, whatever their spacing, and returns the mask as floats.")
    out.differs(NO_CUBIC * (step.interpolation == "bicubic"))
    border = _MONAI_BORDERS.get(getattr(step, "border", "edge"), "zeros")
    if border == "zeros":
        out.caution("Where a warp reads beyond the volume, the mask takes class 0: MONAI has no other fill.")
        out.differs("It fills the image with black." * (out.scaled_from is not None))
    mode = ("nearest" if step.interpolation == "nearest" else "bilinear", "nearest")
    return out.call(name, BOTH, prob=step.p, **options, mode=mode, padding_mode=border)


def _angles(step: Any, sign: int) -> list[tuple[float, ...]]:
    """Radians about each axis. About the middle one, MONAI turns the other way."""
    spans = [mapped(step.degrees, way * math.pi / 180) for way in (sign, -sign, sign)]
    return [
        tuple(round(end, 4) for end in span) if step.about in ("all", axis) else (0.0, 0.0)
        for axis, span in enumerate(spans)
    ]


@writes(MONAI, RandomRotation)
def _monai_rotation(step: Any, out: Writing) -> Calls:
    ranges = dict(zip(("range_x", "range_y", "range_z"), _angles(step, -1), strict=True))
    return _monai("RandRotated", step, out, **ranges, keep_size=not step.expand)


@writes(MONAI, RandomAffine)
def _monai_affine(step: Any, out: Writing) -> Calls:
    options: dict[str, Any] = {"rotate_range": _angles(step, 1)}
    if step.scale != (1, 1):  # its factor is that of the grid, less 1
        out.differs("Each axis is scaled by its own factor.")
        options["scale_range"] = [tuple(round(1 / end - 1, 4) for end in step.scale[::-1])] * 3
    if any(step.translate):
        out.differs("The shift is left out: give `translate_range` in voxels.")
    return _monai("RandAffined", step, out, **options)


@writes(MONAI, ElasticTransform)
def _monai_elastic(step: Any, out: Writing) -> Calls:
    out.differs(_OWN_FIELD)
    sigma = middle(step.sigma)
    # Blurring along a third axis leaves that much less of the noise.
    magnitude = round(middle(step.alpha) / 2 * math.sqrt(2 * math.sqrt(math.pi) * sigma), 1)
    return _monai(
        "Rand3DElasticd", step, out, sigma_range=(sigma, sigma), magnitude_range=(magnitude, magnitude)
    )


@writes(MONAI, GridDistortion)
def _monai_grid(step: Any, out: Writing) -> Calls:
    out.differs("It lets the volume's far edges move.")
    return _monai(
        "RandGridDistortiond", step, out, num_cells=step.num_steps, distort_limit=step.distort_limit
    )
