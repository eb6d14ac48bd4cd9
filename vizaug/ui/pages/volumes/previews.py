"""The step picker's thumbnails of a volume: the middle slice of what each step makes of it."""

import functools

import vizaug as va
from vizaug.core.sample import Sample
from vizaug.render.volumes import Orientation, View
from vizaug.ui.editor import Draft, edits
from vizaug.ui.editor.previews import Preview, previews
from vizaug.ui.pages.volumes.steps import volume_step
from vizaug.ui.pages.volumes.views import Stage

_SIDE = 128


def step_previews(stage: Stage, draft: Draft) -> dict[str, Preview]:
    # In the plane of the last two axes, since many steps act on those alone.
    view = next(view for view in stage.views if view.across == 0)
    look = stage.look
    picture_of = functools.partial(middle_slice, view=view, channel=look.channel)
    return stage.memory.remember(
        "step previews",
        (view, look.display, look.channel),
        lambda: previews(stage.source, look.display, edits.on_offer(draft).values(), volume_step, picture_of),
    )


def middle_slice(volume: Sample, view: View, channel: int | None) -> Sample:
    """Hung as on the page, and in true proportions."""
    if len(volume.size) == 2:  # a step has taken a slice
        return volume
    picture = view.slice(volume, volume.size[view.across] // 2, channel)
    height, width = picture.size[0] * view.aspect(Orientation.of(volume.affine)), picture.size[1]
    zoom = _SIDE / max(height, width)
    return va.Resize((max(round(height * zoom), 1), max(round(width * zoom), 1)), "nearest")(picture)
