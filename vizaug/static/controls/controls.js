// A page's own group of controls (see views/controls/group.py).

import { el, loadStyle, shadowed } from "../dom.js";
import { fieldList } from "./fields.js";

export const controlStyle = await loadStyle("controls/controls.css");

export function Controls({ key }, connection) {
  const root = el("div", { class: "editor controls" });
  const showFields = fieldList(root, "", (name, value) => connection.send(key, { name, value }, { moving: true, merge: name }));
  function update({ across, fields }) {
    root.classList.toggle("across", across);
    showFields(fields, connection.caughtUp);
  }
  return { node: shadowed(root, controlStyle), update };
}
