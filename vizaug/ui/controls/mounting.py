"""Makes a Streamlit component of plain JavaScript modules, with no build step."""

import functools
import json
import re
from pathlib import Path
from typing import Any

import streamlit as st
from streamlit.components.v2.types import ComponentRenderer
from streamlit.runtime.scriptrunner import get_script_run_ctx

from vizaug.core.mps_lock import lock_each_call

_IMPORT = re.compile(r'^import [^;]* from "([^"]+)";\n', re.MULTILINE)
_COMMENTS_AND_INDENTS = re.compile(r"^( *//.*\n| */\*\*.*\*/\n| +)", re.MULTILINE)

_INSTALL = """
const sheet = new CSSStyleSheet();
sheet.replaceSync(%(style)s);
globalThis.%(name)s = (component) => {
  const sheets = component.parentElement.adoptedStyleSheets;
  if (!sheets.includes(sheet)) sheets.push(sheet);
  const leave = mount(takingTurns(component));
  // Streamlit also cleans up after a frame that the next one overtook, while the component stays.
  return leave && (() => setTimeout(() => component.parentElement.isConnected || leave()));
};
dispatchEvent(new Event("%(name)s"));
"""
# The script may still be loading, or the frame that brought it may have been overtaken. So a call asks
# for it, and then waits: Streamlit would not call again with the same data.
_CALL = """
export default async (component) => {
if (!globalThis.%(name)s) {
(globalThis.vizaugTurns?.take(component) ?? component).setTriggerValue("unknown", true);
await new Promise((loaded) => addEventListener("%(name)s", loaded, { once: true }));
}
return %(name)s(component);
};"""
_TURNS = Path(__file__).parent / "web/turns.js"
_KNOWN = "components:known"


class Component:
    """`entry` is a module that exports `mount`. Its imports are joined, so top-level names must differ.

    Streamlit sends a component's script and style with every frame. They are larger than a picture, so
    when a fragment reruns, a call of the browser's copy goes in their place.
    """

    def __init__(self, name: str, entry: Path, style: Path) -> None:
        self._name, self._entry, self._style = name, entry, style

    def __call__(self, *, key: str, data: object, **callbacks: Any) -> Any:
        whole, brief = self._renderers
        known: set[str] = st.session_state.setdefault(_KNOWN, set())
        context = get_script_run_ctx()
        is_known = self._name in known and context is not None and bool(context.fragment_ids_this_run)
        known.add(self._name)
        # Callbacks run before the page, and so outside its lock.
        callbacks = {name: lock_each_call()(callback) for name, callback in callbacks.items()}
        return (brief if is_known else whole)(
            key=key, data=data, on_unknown_change=lambda: known.discard(self._name), **callbacks
        )

    def script(self) -> str:
        seen: set[Path] = set()
        modules = "\n".join(_with_imports(_TURNS, seen) + _with_imports(self._entry, seen))
        facts = {"name": self._name, "style": json.dumps(self._style.read_text(encoding="utf-8"))}
        return _COMMENTS_AND_INDENTS.sub("", modules) + (_INSTALL + _CALL) % facts

    @functools.cached_property
    def _renderers(self) -> tuple[ComponentRenderer, ComponentRenderer]:
        return (
            st.components.v2.component(self._name, js=self.script()),
            st.components.v2.component(f"{self._name}_moving", js=_CALL % {"name": self._name}),
        )


def _with_imports(module: Path, seen: set[Path]) -> list[str]:
    """The texts of a module and all that it imports, each after those that it needs."""
    if module in seen:
        return []
    seen.add(module)
    text = module.read_text(encoding="utf-8")
    needed = [(module.parent / name).resolve() for name in _IMPORT.findall(text)]
    return [*(part for each in needed for part in _with_imports(each, seen)), _IMPORT.sub("", text)]
