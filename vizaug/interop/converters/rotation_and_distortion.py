"""Converters for rotations, RandomAffine and distortions."""

import math
from typing import Any

from vizaug.interop.converter_registry import exporter, importer, register_pair
from vizaug.interop.converter_utils import max_abs, midpoint, rescale_range, round_float, unwrap_single
from vizaug.interop.export_context import ExportContext
from vizaug.interop.import_context import ImportContext, ImportedSteps
from vizaug.interop.libraries import ALBU, BOTH_KEYS, CV_BORDERS, MONAI, TV
from vizaug.interop.notes import BOX_GROWTH_NOTE, CUBIC_KERNEL_NOTE, NO_ANTIALIAS_NOTE, NO_CUBIC_NOTE
from vizaug.interop.syntax_tree import Call, Calls
from vizaug.transforms.distort import ElasticTransform, GridDistortion, OpticalDistortion, RandomPerspective
from vizaug.transforms.flip_and_turn.rotation import RandomAffine, RandomRotation

_FIELD_NOTE = "It draws its own field, and does not weaken one that folds the picture."
_KEYPOINTS_NOTE = "It removes keypoints that leave the picture or cover each other."
_ALBU_WARP_ARGUMENTS = {"interpolation": "interpolation", "border": "border_mode", "fill": "fill"}
_MONAI_BORDERS = {"edge": "border", "reflect": "reflection", "symmetric": "reflection"}
# vizaug's elastic `alpha` for each unit of Albumentations'. vizaug blurs noise that is uniform on ±1/2.
# Albumentations' is uniform on ±1, or normal and divided by its maximum, which is near 4.7 sigma.
_ELASTIC_GAINS = {"uniform": 2, "gaussian": math.sqrt(12) / 4.7}


def note_quarter_turn(degrees: Any, ctx: ExportContext) -> None:
    """If height and width differ by an odd number, a 90° rotation samples exactly between two pixels."""
    if degrees[0] == degrees[1] and degrees[0] % 180 == 90:
        ctx.differs("Where the sides differ by an odd number, the mask may lie one pixel away.")


def _note_rotation(step: Any, ctx: ExportContext) -> None:
    step.mark_used("about")
    if any(step.degrees):
        ctx.add_warning(BOX_GROWTH_NOTE)
    if not getattr(step, "expand", False):
        note_quarter_turn(step.degrees, ctx)


def _tv_rotation_args(step: Any, ctx: ExportContext) -> dict[str, Any]:
    _note_rotation(step, ctx)
    # With `expand`, the centre should not matter, but torchvision cuts part of the image off if it is given.
    return {"center": None} if step.expand and step.center else {}


def _tv_affine_args(step: Any, ctx: ExportContext) -> dict[str, Any]:
    _note_rotation(step, ctx)
    ctx.differs(NO_ANTIALIAS_NOTE, when=step.scale[0] < 1)
    return {"translate": step.translate[:2]}


register_pair(TV, RandomRotation, "degrees interpolation expand center fill", extra_args=_tv_rotation_args)
register_pair(
    TV, RandomAffine, "degrees translate scale shear interpolation fill center", extra_args=_tv_affine_args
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
    differs=_FIELD_NOTE,
    extra_args=lambda step, ctx: {"alpha": unwrap_single(step.alpha), "sigma": unwrap_single(step.sigma)},
)


@importer(TV, "RandomRotation")
def _import_tv_random_rotation(source: Any, ctx: ImportContext) -> ImportedSteps:
    if source.expand and source.center:
        ctx.differs("The grown canvas holds all of the picture, where the original's `center` cuts some off.")
    return RandomRotation(
        source.degrees, ctx.interpolation(source), source.expand, source.center, ctx.fill(source)
    )


def albu_warp_call(name: str, step: Any, ctx: ExportContext, **options: Any) -> Call:
    names = dict(_ALBU_WARP_ARGUMENTS)
    if step.border not in ("constant", "minimum"):
        del names["fill"]
    ctx.differs(CUBIC_KERNEL_NOTE, when=step.interpolation == "bicubic")
    if step.border == "reflect" and step.interpolation != "nearest":
        ctx.differs("It blends the picture's outermost pixels with their mirrored neighbours.")
    return ctx.call(name, **options, **ctx.arguments(step, names))


def import_warp_args(source: Any, ctx: ImportContext) -> dict[str, Any]:
    return ctx.arguments(source, _ALBU_WARP_ARGUMENTS)


@exporter(ALBU, RandomRotation)
def _export_albu_random_rotation(step: Any, ctx: ExportContext) -> Calls:
    _note_rotation(step, ctx)
    if step.expand:
        ctx.differs("Its grown canvas may differ by a few pixels.")
        return albu_warp_call("Affine", step, ctx, rotate=step.degrees, fit_output=True)
    return albu_warp_call("Rotate", step, ctx, limit=step.degrees)


@importer(ALBU, "Rotate")
def _import_albu_rotate(source: Any, ctx: ImportContext) -> ImportedSteps:
    return RandomRotation(source.limit, **import_warp_args(source, ctx))


@exporter(ALBU, RandomAffine)
def _export_albu_random_affine(step: Any, ctx: ExportContext) -> Calls:
    _note_rotation(step, ctx)
    ctx.differs(NO_ANTIALIAS_NOTE, when=step.scale[0] < 1)
    options = {"rotate": rescale_range(step.degrees, -1), "scale": step.scale, "keep_ratio": True}
    if any(step.translate):
        ctx.differs("It may round the shift to another pixel.")
        options["translate_percent"] = {
            axis: rescale_range((-fraction, fraction))
            for axis, fraction in zip("xy", step.translate, strict=False)
        }
    if any(step.shear):
        ctx.differs("It shears in another order.")
        options["shear"] = {"x": step.shear[:2], "y": step.shear[2:]}
    return albu_warp_call("Affine", step, ctx, **options)


# Albumentations' `scale` is the sigma of a corner's shift, as a fraction of the side. The mean shift is 0.8
# sigma there, and a quarter of `distortion_scale` in vizaug.
_PERSPECTIVE_GAIN = 3.2


@exporter(ALBU, RandomPerspective)
def _export_albu_random_perspective(step: Any, ctx: ExportContext) -> Calls:
    ctx.differs("It zooms into a random quadrilateral, where ours shrinks the picture into one.")
    scale = round_float(step.distortion_scale / _PERSPECTIVE_GAIN)
    return albu_warp_call("Perspective", step, ctx, scale=(scale, scale))


@importer(ALBU, "Perspective")
def _import_albu_perspective(source: Any, ctx: ImportContext) -> ImportedSteps:
    ctx.differs("The picture shrinks into a random quadrilateral, where the original zooms into one.")
    distortion = min(round_float(midpoint(source.scale) * _PERSPECTIVE_GAIN), 1)
    return RandomPerspective(distortion, source.p, **import_warp_args(source, ctx))


@exporter(ALBU, ElasticTransform)
def _export_albu_elastic_transform(step: Any, ctx: ExportContext) -> Calls:
    ctx.differs(f"{_FIELD_NOTE} {_KEYPOINTS_NOTE}")
    alpha, sigma = midpoint(step.alpha) / _ELASTIC_GAINS["uniform"], max(midpoint(step.sigma), 1)
    return albu_warp_call(
        "ElasticTransform", step, ctx, alpha=alpha, sigma=sigma, noise_distribution="uniform"
    )


@importer(ALBU, "ElasticTransform")
def _import_albu_elastic_transform(source: Any, ctx: ImportContext) -> ImportedSteps:
    source.mark_used("approximate")
    ctx.differs("The field is another, of about the same strength.")
    alpha = round(source.alpha * _ELASTIC_GAINS[source.noise_distribution], 2)
    return ElasticTransform(alpha, source.sigma, **import_warp_args(source, ctx))


register_pair(
    ALBU,
    GridDistortion,
    "num_steps distort_limit interpolation p",
    differs=f"It lets the picture's far edges move inwards. {_KEYPOINTS_NOTE}",
    extra_args=lambda step, ctx: {"border_mode": CV_BORDERS["edge"]},
)


@importer(ALBU, "GridDistortion")
def _import_albu_grid_distortion(source: Any, ctx: ImportContext) -> ImportedSteps:
    source.mark_used("border_mode", "fill", "fill_mask", "normalized")  # vizaug's needs no padding
    ctx.differs("The picture's edges stay in place.")
    limit = _clamp_distortion(source.distort_limit, 0.5, ctx)
    return GridDistortion(source.num_steps, limit, ctx.interpolation(source))


# Albumentations measures the radius in image sides, so r² is 1/2 at a corner. The factor matches the corners.
@exporter(ALBU, OpticalDistortion)
def _export_albu_optical_distortion(step: Any, ctx: ExportContext) -> Calls:
    ctx.differs("Its lens has a second term, and is stretched with the picture.")
    ctx.differs(_KEYPOINTS_NOTE)
    return albu_warp_call(
        "OpticalDistortion", step, ctx, distort_limit=rescale_range(step.distort_limit, 4 / 3)
    )


@importer(ALBU, "OpticalDistortion")
def _import_albu_optical_distortion(source: Any, ctx: ImportContext) -> ImportedSteps:
    ctx.differs("The lens is round, and moves the corners equally far.")
    limit = _clamp_distortion(rescale_range(source.distort_limit, 3 / 4), 0.18, ctx)
    return OpticalDistortion(limit, **import_warp_args(source, ctx))


def _clamp_distortion(span: Any, limit: float, ctx: ImportContext) -> list[float]:
    if max_abs(span) > limit:
        ctx.note_loss("`distort_limit` is cut to the most that does not fold the picture.")
    return [min(max(end, -limit), limit) for end in span]


def _monai_warp_call(name: str, step: Any, ctx: ExportContext, **options: Any) -> Call:
    ctx.differs("It works in voxels, whatever their spacing, and returns the mask as floats.")
    ctx.differs(NO_CUBIC_NOTE, when=step.interpolation == "bicubic")
    border = _MONAI_BORDERS.get(getattr(step, "border", "edge"), "zeros")
    if border == "zeros":
        ctx.add_warning(
            "Where a warp reads beyond the volume, the mask takes class 0: MONAI has no other fill."
        )
        ctx.differs("It fills the image with black.", when=ctx.scaled_from is not None)
    mode = ("nearest" if step.interpolation == "nearest" else "bilinear", "nearest")
    return ctx.call(name, BOTH_KEYS, prob=step.p, **options, mode=mode, padding_mode=border)


def _monai_angles(step: Any, sign: int) -> list[tuple[float, ...]]:
    """The angle ranges about the three axes, in radians. MONAI rotates the other way about the middle one."""
    spans = [rescale_range(step.degrees, direction * math.pi / 180) for direction in (sign, -sign, sign)]
    return [
        tuple(round(end, 4) for end in span) if step.about in ("all", axis) else (0.0, 0.0)
        for axis, span in enumerate(spans)
    ]


@exporter(MONAI, RandomRotation)
def _export_monai_random_rotation(step: Any, ctx: ExportContext) -> Calls:
    ranges = dict(zip(("range_x", "range_y", "range_z"), _monai_angles(step, -1), strict=True))
    return _monai_warp_call("RandRotated", step, ctx, **ranges, keep_size=not step.expand)


@exporter(MONAI, RandomAffine)
def _export_monai_random_affine(step: Any, ctx: ExportContext) -> Calls:
    options: dict[str, Any] = {"rotate_range": _monai_angles(step, 1)}
    if step.scale != (1, 1):  # MONAI scales the sampling grid, so it takes 1 / scale - 1
        ctx.differs("Each axis is scaled by its own factor.")
        options["scale_range"] = [tuple(round(1 / end - 1, 4) for end in step.scale[::-1])] * 3
    if any(step.translate):
        ctx.differs("The shift is left out: give `translate_range` in voxels.")
    return _monai_warp_call("RandAffined", step, ctx, **options)


@exporter(MONAI, ElasticTransform)
def _export_monai_elastic_transform(step: Any, ctx: ExportContext) -> Calls:
    ctx.differs(_FIELD_NOTE)
    sigma = midpoint(step.sigma)
    # The square root makes up for how much blurring along a third axis weakens the noise.
    magnitude = round(midpoint(step.alpha) / 2 * math.sqrt(2 * math.sqrt(math.pi) * sigma), 1)
    return _monai_warp_call(
        "Rand3DElasticd", step, ctx, sigma_range=(sigma, sigma), magnitude_range=(magnitude, magnitude)
    )


@exporter(MONAI, GridDistortion)
def _export_monai_grid_distortion(step: Any, ctx: ExportContext) -> Calls:
    ctx.differs("It lets the volume's far edges move.")
    return _monai_warp_call(
        "RandGridDistortiond", step, ctx, num_cells=step.num_steps, distort_limit=step.distort_limit
    )
