"""Why masks are never interpolated, and the half-pixel shift."""

import torch
from torch.nn import functional

import vizaug as va
from vizaug.core.text import percent
from vizaug.render.display import preview_size, resize_nearest
from vizaug.ui.pages.lessons.helpers import (
    NEUTRAL_COLOUR,
    WRONG_COLOUR,
    class_edges,
    right,
    slider,
    true_fraction,
    wrong,
)
from vizaug.ui.pages.lessons.lesson import Demo, Lesson, PageSetup
from vizaug.ui.pages.lessons.picture import LessonPicture
from vizaug.ui.viewer import Plot, Series

_BLEND = ("bilinear", "torch_antialias")  # what torchvision's Resize does to a plain tensor


def _busiest_row(picture: LessonPicture) -> int:
    """The one whose ids jump furthest, if it can be without the ignore id, which would dwarf the rest."""
    jumps = picture.mask.long().diff().abs().sum(1)
    among_classes = jumps * (picture.mask != picture.ignore).all(1)
    return int((among_classes if among_classes.any() else jumps).argmax())


def _bold_edges(picture: LessonPicture) -> torch.Tensor:
    return functional.max_pool2d(class_edges(picture)[None].float(), 3, 1, 1)[0].bool()


def _invented(ids: torch.Tensor, blended: torch.Tensor) -> torch.Tensor:
    """Where the blend has an id that none of the pixels that it averaged has."""
    (rows, down), (columns, across) = (
        va.resize_taps(old, new, *_BLEND)[2:] for old, new in zip(ids.shape, blended.shape, strict=True)
    )
    read = ids.numpy().take(rows.numpy(), 0).take(columns.numpy(), 2)
    found = (read == blended.numpy()[:, None, :, None]) & (down > 0).numpy()[..., None, None]
    return torch.from_numpy(~(found.any(1) & (across > 0).numpy()).any(-1))


def _shift(old: int, new: int, mode: str) -> str:
    """How far a label lies from where it was read, on average, in output pixels."""
    read = (va.resize_taps(old, new, mode).pixels[:, 0] + 0.5) * new / old
    return f"{abs(float((torch.arange(new) + 0.5 - read).mean())):.2f} px off"


def demo(picture: LessonPicture, side: int) -> Demo:
    ids, size = picture.mask, preview_size(picture.size, side)
    blended = va.resize(ids, size, *_BLEND).round().to(ids.dtype)
    height, width = picture.size

    def enlarged(mask: torch.Tensor) -> va.Sample:
        return picture.sample.replace(mask=resize_nearest(mask.numpy(), (height, width)))

    invented = true_fraction(_invented(ids, blended))
    caption = "labels that no pixel near them had" if invented else "by luck: each average is a nearby id"
    panels = [wrong("bilinear", enlarged(blended), f"{percent(invented)} invented", caption, show="mask")]
    for judge, mode in ((wrong, "nearest"), (right, "nearest-exact")):
        sample = enlarged(va.resize(ids, size, mode))
        assert sample.mask is not None
        panels.append(
            judge(
                f"torch's “{mode}”",
                sample,
                _shift(width, size[1], mode),
                f"{percent(true_fraction(ids != sample.mask))} of the pixels change label",
                show="mask",
                marked=picture.cached(_bold_edges),
                marked_name="true edges",
            )
        )
    row = picture.cached(_busiest_row)
    centres = (torch.arange(size[1]) + 0.5) * width / size[1]
    series = [
        Series(torch.arange(width) + 0.5, ids[row], "steps", name="true", colour=NEUTRAL_COLOUR),
        Series(centres, blended[row * size[0] // height], "points", name="bilinear", colour=WRONG_COLOUR),
    ]
    code = (
        f'image = va.resize(sample.image, {size}, "bilinear",\n'
        '                  "torch_antialias")\n'
        f'mask = va.resize(sample.mask, {size}, "nearest-exact")'
    )
    return Demo(panels, Plot(f"Class ids along row {row}", series, x_label="column"), code)


def setup(picture: LessonPicture, side: int) -> PageSetup:
    scale = max(round(side / max(picture.size), 2), 0.1)  # the page shrinks no further
    control_groups = {"resampling-source": {"scale": scale}}
    return PageSetup("Resampling", control_groups=control_groups, widgets={"resampling-tab": "Masks"})


LESSON = Lesson(
    place=3,
    title="Never interpolate a mask",
    question="Class 0 touches class 6, and you shrink the mask as you would a photo. What lies along their "
    "border?",
    guesses=("Only 0 and 6", "Other classes", "Holes"),
    answer="Other classes",
    why="Ids are names, not amounts: the average of 0 and 6 is 3, a class that was never there. So copy the "
    "nearest label. But torch's `nearest` reads at each new pixel's corner, which moves the mask by about "
    "half a pixel. `nearest-exact` reads at its centre.",
    settings={"side": slider("new size", "The longer side after shrinking.", 16, 128, 28, unit="px")},
    demo=demo,
    setup=setup,
    needs_mask=True,
    side=384,
)
