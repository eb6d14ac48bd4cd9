"""Padding is not background."""

import torch

import vizaug as va
from vizaug.core.polygons import Polygon, Polygons
from vizaug.core.text import percent
from vizaug.views.lessons.helpers import class_bars, right, slider, true_fraction, wrong
from vizaug.views.lessons.lesson import Demo, Lesson, PageSetup
from vizaug.views.lessons.picture import LessonPicture
from vizaug.views.viewer import Panel, PanelShape


def _make_rotation(angle: int, fill: int) -> va.Compose:
    return va.Compose([va.RandomRotation((angle, angle))], mask_fill=fill)


def _source_outline(run: va.Run) -> Polygon:
    """The outline of the source image in the output. All outside it is padding."""
    assert run.warp is not None
    height, width = run.source.size
    corners, _ = run.warp.to_output(torch.tensor([(0.0, 0), (width, 0), (width, height), (0, height)]))
    return Polygons.of([corners.numpy()]).clipped(run.output.size).corners


def demo(picture: LessonPicture, angle: int) -> Demo:
    sample, ignore = picture.sample, picture.ignore
    first, name = next(iter(sample.classes.items()))  # id 0, where the mask has it
    run = _make_rotation(angle, ignore).run(sample, seed=0)
    good, bad = run.output, _make_rotation(angle, first)(sample, seed=0)
    assert good.mask is not None
    assert bad.mask is not None
    is_padding = good.mask != bad.mask
    outline = PanelShape(_source_outline(run), selected=True)
    headline, caption = f"{percent(true_fraction(is_padding))} padding", "made-up pixels, filled with black"
    panels = [Panel("The turned picture", va.Sample(good.image), headline=headline, caption=caption)]
    for make_panel, title, fill, mask, caption in (
        (wrong, "fill with a class", first, bad.mask, f"the corners are labelled “{name}”"),
        (right, "fill with “ignore”", ignore, good.mask, "the loss skips the corners"),
    ):
        headline = f"{percent(true_fraction(is_padding & (mask != ignore)))} false labels"
        result = good.replace(mask=mask)
        panels.append(
            make_panel(title, result, headline, f"id {fill}: {caption}", show="mask", shapes=[outline])
        )
    masks = {"before": picture.mask, "wrong": bad.mask, "right": good.mask}
    bars = {title: picture.class_shares(mask) for title, mask in masks.items()}
    code = (
        f"turn = va.Compose([va.RandomRotation(({angle}, {angle}))],\n"
        f"                  mask_fill={ignore})\n"
        "turned = turn(sample)\n"
        f"loss = torch.nn.CrossEntropyLoss(ignore_index={ignore})"
    )
    return Demo(panels, class_bars("Share of the labels", picture, bars), code)


def setup(picture: LessonPicture, angle: int) -> PageSetup:
    return PageSetup("playground", _make_rotation(angle, picture.ignore))


LESSON = Lesson(
    place=5,
    title="Padding is not background",
    question="Turning a picture leaves empty corners. By default, what label do most libraries give them?",
    guesses=("No label", "Class 0", "The nearest class"),
    answer="Class 0",
    why="They fill the mask with 0, and 0 is usually a real class. The model then learns that black corners "
    "belong to it, and that class looks more common than it is. Fill the mask with an id that is no class, "
    "and tell the loss to ignore it.",
    settings={"angle": slider("angle", "How far to turn.", 0, 90, 30, unit="°")},
    demo=demo,
    setup=setup,
    default_sample="tissue",
    needs_mask=True,
)
