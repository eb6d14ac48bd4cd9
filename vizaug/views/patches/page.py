"""The Patches page: where patches fall, by attention down a pyramid or by any crop sampler."""

from vizaug.render import class_shares
from vizaug.views.choices import select
from vizaug.views.data_picker import data_picker
from vizaug.views.display import display_controls
from vizaug.views.patches.attention import attention_view
from vizaug.views.patches.crops import crops_view
from vizaug.views.widgets import Column, Regions
from vizaug.views.workspace import Workspace

_VIEWS = {"Attention": attention_view, "Crops": crops_view}


def view(workspace: Workspace) -> Regions:
    data, sample = data_picker(workspace, default_sample="large"), workspace.sample()
    selector = select(workspace, "patches-view", "View", list(_VIEWS), style="segments")
    shares = workspace.cached(
        "patches: classes", sample, lambda: [] if sample.mask is None else class_shares(sample)
    )
    classes = [entry for entry in shares if not entry.ignored]
    controls, panels = _VIEWS[str(selector.value)](workspace, sample, classes)
    controls = Column(controls, display_controls(workspace, sample))
    return {"data": [data, selector], "controls": controls, "panels": panels}
