"""Converters for erasing, dropout, fog and shadows."""

from typing import Any

from vizaug.interop.converter_registry import exporter, importer, register_pair
from vizaug.interop.converter_utils import round_float, unwrap_single
from vizaug.interop.export_context import ExportContext
from vizaug.interop.import_context import ImportContext, ImportedSteps
from vizaug.interop.libraries import ALBU, TV
from vizaug.interop.syntax_tree import Calls
from vizaug.transforms.occlusion.erasing import CoarseDropout, GridDropout, RandomErasing
from vizaug.transforms.occlusion.weather import RandomFog, RandomShadow


def _export_hole_args(fill: Any, step: Any, ctx: ExportContext) -> dict[str, Any]:
    ctx.differs("Its noise is uniform.", when=fill is None)
    ctx.add_warning("Steps that cut holes also drop the boxes that they hide, or shrink them.")
    mask_args = {"fill_mask": ctx.mask_padding()} if step.ignore_mask else {}
    return {"fill": "random" if fill is None else unwrap_single(fill), **mask_args}


def _import_hole_args(source: Any, ctx: ImportContext, name: str = "fill") -> dict[str, Any]:
    fill = source.fill
    if isinstance(fill, str) and fill != "random":
        ctx.note_loss(f"Its fill, {fill}, became noise.")
    ctx.differs("The noise in a hole is normal, and not uniform.", when=fill == "random")
    ctx.differs("Boxes stay as they are, however much a hole hides.", when=ctx.has_boxes)
    if source.fill_mask is not None:
        ctx.fill_mask(source.fill_mask)
    return {name: None if isinstance(fill, str) else fill, "ignore_mask": source.fill_mask is not None}


def _tv_erasing_args(step: Any, ctx: ExportContext) -> dict[str, Any]:
    ctx.differs(
        "Its noise is standard normal, which suits only a normalised picture.", when=step.value is None
    )
    return {"value": "random" if step.value is None else unwrap_single(step.value)}


register_pair(TV, RandomErasing, "p scale ratio value", extra_args=_tv_erasing_args)


@exporter(ALBU, RandomErasing)
def _export_albu_random_erasing(step: Any, ctx: ExportContext) -> Calls:
    ctx.differs("It draws the shape evenly, among those that fit.")
    ratio = tuple(round_float(1 / end) for end in step.ratio[::-1])  # Albumentations' is width / height
    return ctx.call("Erasing", scale=step.scale, ratio=ratio, **_export_hole_args(step.value, step, ctx))


@importer(ALBU, "Erasing")
def _import_albu_erasing(source: Any, ctx: ImportContext) -> ImportedSteps:
    ctx.differs("The shape's logarithm is drawn evenly, as in torchvision.", when=len(set(source.ratio)) > 1)
    ratio = [round(1 / end, 4) for end in source.ratio[::-1]]
    return RandomErasing(source.p, source.scale, ratio, **_import_hole_args(source, ctx, "value"))


@exporter(ALBU, CoarseDropout)
def _export_albu_coarse_dropout(step: Any, ctx: ExportContext) -> Calls:
    step.mark_used("hole_depth_range")
    low, high = step.num_holes_range
    ctx.differs("It places the holes by its own draws.")
    ctx.differs("It cuts at least one.", when=low < 1)
    names = ("hole_height_range", "hole_width_range")
    if step.hole_height_px and step.hole_width_px:
        step.mark_used(*names)
        ctx.differs("A hole is at least a pixel long.", when=0 in (*step.hole_height_px, *step.hole_width_px))
        pixels = (step.hole_height_px, step.hole_width_px)
        sides = {name: tuple(max(end, 1) for end in span) for name, span in zip(names, pixels, strict=True)}
    else:  # kept below 1, since Albumentations reads 1 or more as pixels
        ctx.differs("It rounds a hole's sides down, not up.")
        ctx.differs("It takes both sides as shares.", when=step.hole_height_px or step.hole_width_px)
        sides = {name: tuple(min(max(end, 1e-6), 0.9999) for end in getattr(step, name)) for name in names}
    options = _export_hole_args(step.fill, step, ctx)
    holes = ctx.call("CoarseDropout", num_holes_range=(max(low, 1), high), **sides, **options)
    return holes if high else []


@importer(ALBU, "CoarseDropout")
def _import_albu_coarse_dropout(source: Any, ctx: ImportContext) -> ImportedSteps:
    heights, widths = source.hole_height_range, source.hole_width_range
    options = _import_hole_args(source, ctx)
    if heights[1] < 1:
        return CoarseDropout(source.num_holes_range, heights, widths, **options)
    heights, widths = ([int(end) for end in span] for span in (heights, widths))
    return CoarseDropout(source.num_holes_range, hole_height_px=heights, hole_width_px=widths, **options)


@exporter(ALBU, GridDropout)
def _export_albu_grid_dropout(step: Any, ctx: ExportContext) -> Calls:
    ctx.differs("It shifts the grid less far, and cuts only whole cells.")
    low, high = step.unit_size_range
    options = {"random_offset": step.random_offset, "unit_size_range": (low, max(high, low + 1))}
    if step.cells is not None:  # despite its name, holes_number_xy is read as (rows, columns)
        options = {"random_offset": step.random_offset, "holes_number_xy": step.cells}
    grid = ctx.call("GridDropout", ratio=step.ratio, **options, **_export_hole_args(step.fill, step, ctx))
    return grid if step.ratio else []


@importer(ALBU, "GridDropout")
def _import_albu_grid_dropout(source: Any, ctx: ImportContext) -> ImportedSteps:
    ctx.differs(
        "The holes shift together, where the original shifts each within its cell."
        if source.random_offset
        else "The cells are all alike, where the original stretches some to fill the picture."
    )
    units, options = source.unit_size_range, _import_hole_args(source, ctx)
    if source.holes_number_xy or units is None:
        return GridDropout(source.ratio, source.random_offset, cells=source.holes_number_xy or 10, **options)
    return GridDropout(source.ratio, source.random_offset, (units[0], max(units[1] - 1, units[0])), **options)


register_pair(ALBU, RandomFog, "fog_coef_range", differs="It paints the fog as blurred discs.")
register_pair(
    ALBU,
    RandomShadow,
    "num_shadows_limit shadow_intensity_range",
    differs="It casts hard shadows of any size, within `shadow_roi`.",
    extra_args=lambda step, ctx: {
        "num_shadows_limit": tuple(max(count, 1) for count in step.num_shadows_limit),
        "shadow_roi": (0, 0, 1, 1),
    },
)
