"""Rotations, affine maps and distortions."""

import math
from typing import Any

from vizaug.interop.converter_registry import (
    ALBU,
    MONAI,
    TV,
    Calls,
    ImportedSteps,
    exporter,
    importer,
    register_pair,
)
from vizaug.interop.converter_utils import (
    BOTH_KEYS,
    BOX_GROWTH_NOTE,
    CUBIC_KERNEL_NOTE,
    CV_BORDERS,
    NO_ANTIALIAS_NOTE,
    NO_CUBIC_NOTE,
    max_abs,
    midpoint,
    rescale_range,
    round_float,
    unwrap_single,
)
from vizaug.interop.export_context import ExportContext
from vizaug.interop.import_context import ImportContext
from vizaug.interop.syntax_tree import Call
from vizaug.transforms.distort import ElasticTransform, GridDistortion, OpticalDistortion, RandomPerspective
from vizaug.transforms.flip_and_turn.rotation import RandomAffine, RandomRotation

_OWN_FIELD = "It draws its own field, and does not weaken one that folds the picture."
_LOSES_KEYPOINTS = "It removes keypoints that leave the picture or cover each other."
_MONAI_BORDERS = {"edge": "border", "reflect": "reflection", "symmetric": "reflection"}
# Ours blurs noise that is uniform on ±1/2. Albumentations' is uniform on ±1, or normal and divided by its
# largest value, which is near 4.7 deviations.
_ELASTIC_GAINS = {"uniform": 2, "gaussian": math.sqrt(12) / 4.7}


def note_quarter_turn(degrees: Any, out: ExportContext) -> None:
    """A quarter turn of a picture whose sides differ by an odd number reads exactly between two pixels."""
    if degrees[0] == degrees[1] and degrees[0] % 180 == 90:
        out.differs("Where the sides differ by an odd number, the mask may lie one pixel away.")


def _note_turn(step: Any, out: ExportContext) -> None:
    step.mark_used("about")
    if any(step.degrees):
        out.add_warning(BOX_GROWTH_NOTE)
    if not getattr(step, "expand", False):
        note_quarter_turn(step.degrees, out)


def _tv_rotation(step: Any, out: ExportContext) -> dict[str, Any]:
    _note_turn(step, out)
    # A grown canvas holds all of the picture, whatever the centre. Given one, torchvision cuts some off.
    return {"center": None} if step.expand and step.center else {}


def _tv_affine(step: Any, out: ExportContext) -> dict[str, Any]:
    _note_turn(step, out)
    out.differs(NO_ANTIALIAS_NOTE * (step.scale[0] < 1))
    return {"translate": step.translate[:2]}


register_pair(TV, RandomRotation, "degrees interpolation expand center fill", extra_args=_tv_rotation)
register_pair(
    TV, RandomAffine, "degrees translate scale shear interpolation fill center", extra_args=_tv_affine
)
register_pair(
    TV,
    RandomPerspective,
    "distortion_scale p interpolation fill",
    differs="It moves corners by whole pixels, and shrinks without antialiasing.",
)
register_pair(
    TV,
    ElasticTransform,
    "alpha sigma interpolation fill",
    differs=_OWN_FIELD,
    extra_args=lambda step, out: {"alpha": unwrap_single(step.alpha), "sigma": unwrap_single(step.sigma)},
)


@importer(TV, "RandomRotation")
def _read_tv_rotation(other: Any, into: ImportContext) -> ImportedSteps:
    if other.expand and other.center:
        into.differs(
            "The grown canvas holds all of the picture, where the original's `center` cuts some off."
        )
    return RandomRotation(
        other.degrees, into.interpolation(other), other.expand, other.center, into.fill(other)
    )


def albu_warp_call(name: str, step: Any, out: ExportContext, **options: Any) -> Call:
    shared = {"interpolation": "interpolation", "border": "border_mode", "fill": "fill"}
    if step.border not in ("constant", "minimum"):
        del shared["fill"]
    if step.interpolation == "bicubic":
        out.differs(CUBIC_KERNEL_NOTE)
    if step.border == "reflect" and step.interpolation != "nearest":
        out.differs("It blends the picture's outermost pixels with their mirrored neighbours.")
    return out.call(name, **options, **out.arguments(step, shared))


def import_warp_args(other: Any, into: ImportContext) -> dict[str, Any]:
    return into.arguments(other, {"interpolation": "interpolation", "border": "border_mode", "fill": "fill"})


@exporter(ALBU, RandomRotation)
def _albu_rotation(step: Any, out: ExportContext) -> Calls:
    _note_turn(step, out)
    if step.expand:
        out.differs("Its grown canvas may differ by a few pixels.")
        return albu_warp_call("Affine", step, out, rotate=step.degrees, fit_output=True)
    return albu_warp_call("Rotate", step, out, limit=step.degrees)


@importer(ALBU, "Rotate")
def _read_rotate(other: Any, into: ImportContext) -> ImportedSteps:
    return RandomRotation(other.limit, **import_warp_args(other, into))


@exporter(ALBU, RandomAffine)
def _albu_affine(step: Any, out: ExportContext) -> Calls:
    _note_turn(step, out)
    out.differs(NO_ANTIALIAS_NOTE * (step.scale[0] < 1))
    options: dict[str, Any] = {
        "rotate": rescale_range(step.degrees, -1),
        "scale": step.scale,
        "keep_ratio": True,
    }
    if any(step.translate):
        out.differs("It may round the shift to another pixel.")
        options["translate_percent"] = {
            axis: rescale_range((-share, share)) for axis, share in zip("xy", step.translate, strict=False)
        }
    if any(step.shear):
        out.differs("It shears in another order.")
        options["shear"] = {"x": step.shear[:2], "y": step.shear[2:]}
    return albu_warp_call("Affine", step, out, **options)


# Albumentations' `scale` is the deviation of a corner's move as a share of the side, whose mean is 0.8 of it.
# Ours moves a corner by a quarter of `distortion_scale` on average.
_PERSPECTIVE_GAIN = 3.2


@exporter(ALBU, RandomPerspective)
def _albu_perspective(step: Any, out: ExportContext) -> Calls:
    out.differs("It zooms into a random quadrilateral, where ours shrinks the picture into one.")
    return albu_warp_call(
        "Perspective", step, out, scale=(round_float(step.distortion_scale / _PERSPECTIVE_GAIN),) * 2
    )


@importer(ALBU, "Perspective")
def _read_perspective(other: Any, into: ImportContext) -> ImportedSteps:
    into.differs("The picture shrinks into a random quadrilateral, where the original zooms into one.")
    return RandomPerspective(
        min(round_float(midpoint(other.scale) * _PERSPECTIVE_GAIN), 1),
        other.p,
        **import_warp_args(other, into),
    )


@exporter(ALBU, ElasticTransform)
def _albu_elastic(step: Any, out: ExportContext) -> Calls:
    out.differs(f"{_OWN_FIELD} {_LOSES_KEYPOINTS}")
    alpha, sigma = midpoint(step.alpha) / _ELASTIC_GAINS["uniform"], max(midpoint(step.sigma), 1)
    return albu_warp_call(
        "ElasticTransform", step, out, alpha=alpha, sigma=sigma, noise_distribution="uniform"
    )


@importer(ALBU, "ElasticTransform")
def _read_elastic(other: Any, into: ImportContext) -> ImportedSteps:
    other.mark_used("approximate")
    into.differs("The field is another, of about the same strength.")
    alpha = round(other.alpha * _ELASTIC_GAINS[other.noise_distribution], 2)
    return ElasticTransform(alpha, other.sigma, **import_warp_args(other, into))


register_pair(
    ALBU,
    GridDistortion,
    "num_steps distort_limit interpolation p",
    differs=f"It lets the picture's far edges move inwards. {_LOSES_KEYPOINTS}",
    extra_args=lambda step, out: {"border_mode": CV_BORDERS["edge"]},
)


@importer(ALBU, "GridDistortion")
def _read_grid(other: Any, into: ImportContext) -> ImportedSteps:
    other.mark_used("border_mode", "fill", "fill_mask", "normalized")  # ours never reads beyond the picture
    into.differs("The picture's edges stay in place.")
    limit = _within(other.distort_limit, 0.5, into)
    return GridDistortion(other.num_steps, limit, into.interpolation(other))


# Its radius is in focal lengths, which are the sides, so a corner's square is 1/2.
@exporter(ALBU, OpticalDistortion)
def _albu_lens(step: Any, out: ExportContext) -> Calls:
    out.differs("Its lens has a second term, and is stretched with the picture.")
    out.differs(_LOSES_KEYPOINTS)
    return albu_warp_call(
        "OpticalDistortion", step, out, distort_limit=rescale_range(step.distort_limit, 4 / 3)
    )


@importer(ALBU, "OpticalDistortion")
def _read_lens(other: Any, into: ImportContext) -> ImportedSteps:
    into.differs("The lens is round, and moves the corners equally far.")
    return OpticalDistortion(
        _within(rescale_range(other.distort_limit, 3 / 4), 0.18, into), **import_warp_args(other, into)
    )


def _within(span: Any, limit: float, into: ImportContext) -> list[float]:
    if max_abs(span) > limit:
        into.note_loss("`distort_limit` is cut to the most that does not fold the picture.")
    return [min(max(end, -limit), limit) for end in span]


def _monai(name: str, step: Any, out: ExportContext, **options: Any) -> Call:
    out.differs("It works in voxels, whatever their spacing, and returns the mask as floats.")
    out.differs(NO_CUBIC_NOTE * (step.interpolation == "bicubic"))
    border = _MONAI_BORDERS.get(getattr(step, "border", "edge"), "zeros")
    if border == "zeros":
        out.add_warning(
            "Where a warp reads beyond the volume, the mask takes class 0: MONAI has no other fill."
        )
        out.differs("It fills the image with black." * (out.scaled_from is not None))
    mode = ("nearest" if step.interpolation == "nearest" else "bilinear", "nearest")
    return out.call(name, BOTH_KEYS, prob=step.p, **options, mode=mode, padding_mode=border)


def _angles(step: Any, sign: int) -> list[tuple[float, ...]]:
    """Radians about each axis. About the middle one, MONAI turns the other way."""
    spans = [rescale_range(step.degrees, way * math.pi / 180) for way in (sign, -sign, sign)]
    return [
        tuple(round(end, 4) for end in span) if step.about in ("all", axis) else (0.0, 0.0)
        for axis, span in enumerate(spans)
    ]


@exporter(MONAI, RandomRotation)
def _monai_rotation(step: Any, out: ExportContext) -> Calls:
    ranges = dict(zip(("range_x", "range_y", "range_z"), _angles(step, -1), strict=True))
    return _monai("RandRotated", step, out, **ranges, keep_size=not step.expand)


@exporter(MONAI, RandomAffine)
def _monai_affine(step: Any, out: ExportContext) -> Calls:
    options: dict[str, Any] = {"rotate_range": _angles(step, 1)}
    if step.scale != (1, 1):  # its factor is that of the grid, less 1
        out.differs("Each axis is scaled by its own factor.")
        options["scale_range"] = [tuple(round(1 / end - 1, 4) for end in step.scale[::-1])] * 3
    if any(step.translate):
        out.differs("The shift is left out: give `translate_range` in voxels.")
    return _monai("RandAffined", step, out, **options)


@exporter(MONAI, ElasticTransform)
def _monai_elastic(step: Any, out: ExportContext) -> Calls:
    out.differs(_OWN_FIELD)
    sigma = midpoint(step.sigma)
    # Blurring along a third axis leaves that much less of the noise.
    magnitude = round(midpoint(step.alpha) / 2 * math.sqrt(2 * math.sqrt(math.pi) * sigma), 1)
    return _monai(
        "Rand3DElasticd", step, out, sigma_range=(sigma, sigma), magnitude_range=(magnitude, magnitude)
    )


@exporter(MONAI, GridDistortion)
def _monai_grid(step: Any, out: ExportContext) -> Calls:
    out.differs("It lets the volume's far edges move.")
    return _monai(
        "RandGridDistortiond", step, out, num_cells=step.num_steps, distort_limit=step.distort_limit
    )
