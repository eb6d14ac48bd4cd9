"""The Masks page's controls: the order of the planes, and HisDB's boundary rule."""

import streamlit as st

from vizaug.core.errors import InputError
from vizaug.pipeline.controls import Flag
from vizaug.render.class_stats import class_name
from vizaug.views.callbacks import with_value
from vizaug.views.controls import ControlSpec, control_group
from vizaug.views.masks.encoding import MaskEncoder, parse_encodings
from vizaug.views.text import error_message, escape_markdown
from vizaug.views.workspace import Workspace

_TEXT_KEY = "class-encodings"
_MAX_LINE_LENGTH = 40
_RULE = Flag("use_boundary_pixel: a pixel with any red counts as background, code 1, whatever its blue says.")


def boundary_rule(encoder: MaskEncoder) -> bool:
    """Shows the switch for a HisDB mask, and returns whether the rule is on."""
    setting = ControlSpec(_RULE, True, label="Boundary pixels are background")
    return encoder.is_hisdb and control_group({"rule": setting}, key="masks")["rule"]


def class_encodings(workspace: Workspace, encoder: MaskEncoder) -> tuple[int, ...]:
    """Shows the editable list of ids, and returns it, or the default order while it is invalid."""
    default = encoder.default_encodings or (0 if encoder.sample.ignore != 0 else 1,)
    # An order lasts from picture to picture and over a page switch, for as long as the classes are the same.
    typed = workspace.cached("class encodings", default, lambda: [_format_ids(default)])

    def write(text: str) -> None:
        typed[0] = text

    st.session_state[_TEXT_KEY] = typed[0]
    box = st.text_input if len(_format_ids(default)) <= _MAX_LINE_LENGTH else st.text_area
    box(
        "Order of the planes: `class_encodings`",
        key=_TEXT_KEY,
        on_change=with_value(_TEXT_KEY, write),
        help="Plane i is 1 where the id equals entry i. Argmax returns these positions, not the ids.",
    )
    try:
        encodings = parse_encodings(typed[0])
        encoder.check(encodings)
    except InputError as error:
        st.error(escape_markdown(f"{error_message(error)} Until then the classes' own order is used."))
        encodings = default
    with st.container(horizontal=True, wrap=False, gap="xsmall"):
        for title, icon, order in (("Reverse", "swap_horiz", encodings[::-1]), ("Reset", "undo", default)):
            st.button(
                title,
                key=f"encodings-{title.lower()}",
                icon=f":material/{icon}:",
                on_click=write,
                args=(_format_ids(order),),
                width="stretch",
            )
    return encodings


def explain_round_trip(encoder: MaskEncoder, encodings: tuple[int, ...], rule: bool) -> str:
    """Why the round trip changes the pixels that it does."""
    sample = encoder.sample
    if sample.ignore in encoder.counts:
        return (
            f"Ignored pixels ({sample.ignore}) are zero in every plane, so argmax puts them in plane 0, "
            f"{class_name(sample, encodings[0])}. Keep the ids for the loss."
        )
    if encoder.is_hisdb and rule:
        return (
            "Boundary pixels carry a class's flag, but this rule puts them in the background's plane. "
            "Class balance counts the ids, before the rule."
        )
    return "Every pixel is 1 in exactly one plane, so the round trip loses nothing."


def example_code(encoder: MaskEncoder, encodings: tuple[int, ...], rule: bool) -> str:
    """The library's calls for what the page shows."""
    if encoder.is_hisdb:
        encode = f"va.gt_to_one_hot_hisdb(stored, class_encodings, use_boundary_pixel={rule})"
    else:
        encode = f"va.one_hot(sample.mask, class_encodings, ignore={encoder.sample.ignore})"
    return (
        f"class_encodings = [{_format_ids(encodings)}]\n"
        f"planes = {encode}\n"
        "positions = va.argmax_onehot(planes)  # places in the list, not ids\n"
        "ids = torch.tensor(class_encodings)[positions]"
    )


def _format_ids(encodings: tuple[int, ...]) -> str:
    return ", ".join(map(str, encodings))
