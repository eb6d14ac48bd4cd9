"""Controls that report their values during a drag, which Streamlit's widgets do not.

    @st.fragment  # without one, each move would interrupt the run that draws the previous move
    def show_patches() -> None:
        count = ControlSpec(Number("How many patches.", 1, 64, whole=True), 8, label="K")
        controls = control_group({"count": count, "seed": ControlSpec(SEED_CONTROL, 0)}, key="patches")
        viewer(panels(controls["count"], controls["seed"]), key="levels", moving=controls.moving)

A control's accessible name is its label. In browser tests, `.editor[aria-busy="false"]` matches a group
whose edits have all been answered.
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
