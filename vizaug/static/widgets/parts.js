// Pieces that several widgets share.

import { el, setText } from "../dom.js";

/** A Material Symbol, from the font that Streamlit serves. CSS writes it, so it is no part of the text. */
export function symbol(name = "") {
  return el("span", { class: "vz-icon", "aria-hidden": "true", "data-icon": name });
}

/** An icon and a label, for the inside of a button. `show` also gives `owner` the help and the hidden label. */
export function caption() {
  const [icon, text] = [symbol(), el("span", { class: "vz-label" })];
  function show(owner, { icon: name = "", label, help = "", hide_label: isHidden = false, disabled = false }) {
    icon.dataset.icon = name;
    setText(text, isHidden ? "" : label);
    Object.assign(owner, { title: help || (isHidden && owner.matches("button") ? label : ""), ariaLabel: label, disabled });
  }
  return { icon, text, show };
}
