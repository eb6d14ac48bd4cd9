"""Holes, fog and shadows."""

from typing import Any

from vizaug.interop.converter_registry import (
    ALBU,
    TV,
    Calls,
    ImportedSteps,
    exporter,
    importer,
    register_pair,
)
from vizaug.interop.converter_utils import round_float, unwrap_single
from vizaug.interop.export_context import ExportContext
from vizaug.interop.import_context import ImportContext
from vizaug.transforms.occlusion.erasing import CoarseDropout, GridDropout, RandomErasing
from vizaug.transforms.occlusion.weather import RandomFog, RandomShadow


def _hole(fill: Any, step: Any, out: ExportContext) -> dict[str, Any]:
    out.differs("Its noise is uniform." * (fill is None))
    out.add_warning("Steps that cut holes also drop the boxes that they hide, or shrink them.")
    hidden = {"fill_mask": out.mask_padding()} if step.ignore_mask else {}
    return {"fill": "random" if fill is None else unwrap_single(fill), **hidden}


def _hole_options(other: Any, into: ImportContext, name: str = "fill") -> dict[str, Any]:
    fill = other.fill
    if isinstance(fill, str) and fill != "random":
        into.note_loss(f"Its fill, {fill}, became noise.")
    into.differs("The noise in a hole is normal, and not uniform." * (fill == "random"))
    into.differs("Boxes stay as they are, however much a hole hides." * into.has_boxes)
    if other.fill_mask is not None:
        into.fill_mask(other.fill_mask)
    return {name: None if isinstance(fill, str) else fill, "ignore_mask": other.fill_mask is not None}


def _tv_erasing(step: Any, out: ExportContext) -> dict[str, Any]:
    out.differs("Its noise is standard normal, which suits only a normalised picture." * (step.value is None))
    return {"value": "random" if step.value is None else unwrap_single(step.value)}


register_pair(TV, RandomErasing, "p scale ratio value", extra_args=_tv_erasing)


@exporter(ALBU, RandomErasing)
def _albu_erasing(step: Any, out: ExportContext) -> Calls:
    out.differs("It draws the shape evenly, among those that fit.")
    ratio = tuple(round_float(1 / end) for end in step.ratio[::-1])  # its ratio is width over height
    return out.call("Erasing", scale=step.scale, ratio=ratio, **_hole(step.value, step, out))


@importer(ALBU, "Erasing")
def _read_erasing(other: Any, into: ImportContext) -> ImportedSteps:
    into.differs("The shape's logarithm is drawn evenly, as in torchvision." * (len(set(other.ratio)) > 1))
    ratio = [round(1 / end, 4) for end in other.ratio[::-1]]
    return RandomErasing(other.p, other.scale, ratio, **_hole_options(other, into, "value"))


@exporter(ALBU, CoarseDropout)
def _albu_holes(step: Any, out: ExportContext) -> Calls:
    step.mark_used("hole_depth_range")
    low, high = step.num_holes_range
    out.differs("It places the holes by its own draws.")
    out.differs("It cuts at least one." * (low < 1))
    names = ("hole_height_range", "hole_width_range")
    if step.hole_height_px and step.hole_width_px:
        step.mark_used(*names)
        out.differs("A hole is at least a pixel long." * (0 in (*step.hole_height_px, *step.hole_width_px)))
        pixels = (step.hole_height_px, step.hole_width_px)
        sides = {name: tuple(max(end, 1) for end in span) for name, span in zip(names, pixels, strict=True)}
    else:  # from 1 on, it would count pixels
        out.differs("It rounds a hole's sides down, not up.")
        out.differs("It takes both sides as shares." * bool(step.hole_height_px or step.hole_width_px))
        sides = {name: tuple(min(max(end, 1e-6), 0.9999) for end in getattr(step, name)) for name in names}
    holes = out.call(
        "CoarseDropout", num_holes_range=(max(low, 1), high), **sides, **_hole(step.fill, step, out)
    )
    return holes if high else []


@importer(ALBU, "CoarseDropout")
def _read_holes(other: Any, into: ImportContext) -> ImportedSteps:
    heights, widths = other.hole_height_range, other.hole_width_range
    options = _hole_options(other, into)
    if heights[1] < 1:
        return CoarseDropout(other.num_holes_range, heights, widths, **options)
    heights, widths = ([int(end) for end in span] for span in (heights, widths))
    return CoarseDropout(other.num_holes_range, hole_height_px=heights, hole_width_px=widths, **options)


@exporter(ALBU, GridDropout)
def _albu_grid(step: Any, out: ExportContext) -> Calls:
    out.differs("It shifts the grid less far, and cuts only whole cells.")
    low, high = step.unit_size_range
    options = {"random_offset": step.random_offset, "unit_size_range": (low, max(high, low + 1))}
    if step.cells is not None:  # despite its name, it is read as (down, across)
        options = {"random_offset": step.random_offset, "holes_number_xy": step.cells}
    grid = out.call("GridDropout", ratio=step.ratio, **options, **_hole(step.fill, step, out))
    return grid if step.ratio else []


@importer(ALBU, "GridDropout")
def _read_grid(other: Any, into: ImportContext) -> ImportedSteps:
    into.differs(
        "The holes shift together, where the original shifts each within its cell."
        if other.random_offset
        else "The cells are all alike, where the original stretches some to fill the picture."
    )
    units, options = other.unit_size_range, _hole_options(other, into)
    if other.holes_number_xy or units is None:
        return GridDropout(other.ratio, other.random_offset, cells=other.holes_number_xy or 10, **options)
    return GridDropout(other.ratio, other.random_offset, (units[0], max(units[1] - 1, units[0])), **options)


register_pair(ALBU, RandomFog, "fog_coef_range", differs="It paints the fog as blurred discs.")
register_pair(
    ALBU,
    RandomShadow,
    "num_shadows_limit shadow_intensity_range",
    differs="It casts hard shadows of any size, within `shadow_roi`.",
    extra_args=lambda step, out: {
        "num_shadows_limit": tuple(max(count, 1) for count in step.num_shadows_limit),
        "shadow_roi": (0, 0, 1, 1),
    },
)
