"""Why masks are never interpolated, and the half-pixel shift."""

import torch
from torch.nn import functional

import vizaug as va
from vizaug.core.text import percent
from vizaug.render.display import preview_size, resize_nearest
from vizaug.resizing.metrics import nearest_shifts, resize_mask_bilinear
from vizaug.views.lessons.helpers import WRONG_COLOUR, right, series_style, slider, true_fraction, wrong
from vizaug.views.lessons.lesson import Demo, Lesson, PageSetup
from vizaug.views.lessons.picture import LessonPicture
from vizaug.views.viewer import Plot, Series

_CONVENTION = "torch_antialias"  # what torchvision's Resize does to a plain tensor


def _busiest_row(picture: LessonPicture) -> int:
    """The row whose ids change most. Rows with the ignore id are avoided, since it would dwarf the others."""
    jumps = picture.mask.long().diff().abs().sum(1)
    among_classes = jumps * (picture.mask != picture.ignore).all(1)
    return int((among_classes if among_classes.any() else jumps).argmax())


def _thick_edges(picture: LessonPicture) -> torch.Tensor:
    return functional.max_pool2d(picture.class_edges[None].float(), 3, 1, 1)[0].bool()


def demo(picture: LessonPicture, side: int) -> Demo:
    ids, size = picture.mask, preview_size(picture.size, side)
    blended, is_invented = resize_mask_bilinear(ids, size, _CONVENTION)
    height, width = picture.size

    def enlarge(mask: torch.Tensor) -> va.Sample:
        return picture.sample.replace(mask=resize_nearest(mask.to(ids.dtype).numpy(), (height, width)))

    invented = true_fraction(is_invented)
    caption = "labels that no pixel near them had" if invented else "by luck: each average is a nearby id"
    panels = [wrong("bilinear", enlarge(blended), f"{percent(invented)} invented", caption, show="mask")]
    shifts = nearest_shifts(width, size[1])
    for make_panel, mode, rule in ((wrong, "nearest", "floor"), (right, "nearest-exact", "centre")):
        sample = enlarge(va.resize(ids, size, mode))
        assert sample.mask is not None
        shift = f"{abs(float(shifts[rule].mean())):.2f} px off"
        caption = f"{percent(true_fraction(ids != sample.mask))} of the pixels change label"
        options = {"show": "mask", "marked": picture.cached(_thick_edges), "marked_name": "true edges"}
        panels.append(make_panel(f"torch's “{mode}”", sample, shift, caption, **options))
    row = picture.cached(_busiest_row)
    centres = (torch.arange(size[1]) + 0.5) * width / size[1]
    series = [
        Series(torch.arange(width) + 0.5, ids[row], "steps", **series_style("true")),
        Series(centres, blended[row * size[0] // height], "points", name="bilinear", colour=WRONG_COLOUR),
    ]
    code = (
        f'image = va.resize(sample.image, {size}, "bilinear",\n'
        '                  "torch_antialias")\n'
        f'mask = va.resize(sample.mask, {size}, "nearest-exact")'
    )
    return Demo(panels, Plot(f"Class ids along row {row}", series, x_label="column"), code)


def setup(picture: LessonPicture, side: int) -> PageSetup:
    groups: dict[str, dict[str, object]] = {
        "resampling-source": {"by": "size", "size": preview_size(picture.size, side)},
        "resampling-A": {"convention": _CONVENTION, "mode": "bilinear"},
        "resampling-B": {"convention": "torch", "mode": "nearest-exact"},
    }
    return PageSetup("resampling", control_groups=groups, choices={"resampling-tab": "Masks"})


LESSON = Lesson(
    place=3,
    title="Never interpolate a mask",
    question="Class 0 touches class 6, and you shrink the mask as you would a photo. What lies along their "
    "border?",
    guesses=("Only 0 and 6", "Other classes", "Holes"),
    answer="Other classes",
    why="Ids are names, not amounts: the average of 0 and 6 is 3, a class that was never there. So copy the "
    "nearest label. But torch's “nearest” reads at each new pixel's corner, which moves the mask by about "
    "half a pixel. “nearest-exact” reads at its centre.",
    settings={"side": slider("new size", "The longer side after shrinking.", 16, 128, 28, unit="px")},
    demo=demo,
    setup=setup,
    needs_mask=True,
    side=384,
)
