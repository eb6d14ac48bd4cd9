"""Controls that stream while they are dragged, for any page.

    @st.fragment  # without one, each move would cut short the run that draws the move before it
    def stage() -> None:
        left, right = st.columns([1, 3])
        with left:
            strip = controls(
                {
                    "count": Setting(Number("How many patches.", 1, 64, whole=True), 8, label="K"),
                    "size": Setting(Size("Of a patch.", lengths=(2,)), (64, 64)),
                    "rule": Setting(Choice("Where they fall.", ("edges", "uniform")), "edges"),
                    "seed": Setting(SEED, 0),
                },
                key="patches",
            )
        with right:
            viewer(panels(strip["count"], strip["size"]), key="levels", moving=strip.moving)

A control's accessible name is its label. For browser tests, `.editor[aria-busy="false"]` is a strip whose
every edit has been answered.
"""

from vizaug.ui.controls.display import current_display, display_controls, get_display_controls
from vizaug.ui.controls.group import SEED_CONTROL, ControlGroup, ControlSpec, control_group, get_control_group

__all__ = [
    "SEED_CONTROL",
    "ControlGroup",
    "ControlSpec",
    "control_group",
    "current_display",
    "display_controls",
    "get_control_group",
    "get_display_controls",
]
