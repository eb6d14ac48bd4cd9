"""The step picker's thumbnails of a volume: the middle slice of what each step makes of it."""

import functools

import vizaug as va
from vizaug.core.sample import Sample
from vizaug.render.orthogonal_views import Orientation, OrthogonalView
from vizaug.views.editor.previews import StepPreview, build_previews
from vizaug.views.recipe_state import RecipeState
from vizaug.views.volumes.steps import make_volume_step
from vizaug.views.volumes.views import VolumeViews

_SIDE = 128


def step_previews(volume: VolumeViews, state: RecipeState) -> dict[str, StepPreview]:
    # In the plane of the last two axes, since many steps act on those alone.
    view = next(view for view in volume.views if view.slice_axis == 0)
    display, channel = volume.window.display, volume.window.channel
    picture_of = functools.partial(middle_slice, view=view, channel=channel)
    declarations = state.addable_steps().values()
    return volume.cache.cached(
        "step previews",
        (view, display, channel),
        lambda: build_previews(volume.source, display, declarations, make_volume_step, picture_of),
    )


def middle_slice(volume: Sample, view: OrthogonalView, channel: int | None) -> Sample:
    """The middle slice, oriented as in `view` and in true proportions."""
    if len(volume.size) == 2:  # a step has taken a slice
        return volume
    picture = view.slice(volume, volume.size[view.slice_axis] // 2, channel)
    height, width = picture.size[0] * view.aspect(Orientation.from_affine(volume.affine)), picture.size[1]
    zoom = _SIDE / max(height, width)
    return va.Resize((max(round(height * zoom), 1), max(round(width * zoom), 1)), "nearest")(picture)
