// The widgets of views/widgets/content.py.

import { el, setText } from "../dom.js";
import { symbol } from "./parts.js";

export function Text({ style }) {
  const [icon, lead, words] = [symbol(), el("b"), el("span")];
  function update(data) {
    icon.dataset.icon = data.icon;
    setText(lead, data.lead && `${data.lead} `);
    setText(words, data.text);
  }
  return { node: el("p", { class: style }, icon, lead, words), update };
}

function showsMarkup(node) {
  let shown;
  return ({ markup }) => markup !== shown && (node.innerHTML = shown = markup);
}

export function Html() {
  const node = el("div");
  return { node, update: showsMarkup(node) };
}

export function Swatch() {
  const node = el("span");
  return { node, update: ({ colour }) => node.style.setProperty("--colour", colour) };
}

export function Code() {
  const code = el("code");
  // `navigator.clipboard` is missing on a classroom's plain HTTP.
  const onclick = () => {
    getSelection().selectAllChildren(code);
    document.execCommand("copy");
  };
  const copy = el("button", { class: "vz-button link", "aria-label": "Copy", title: "Copy", onclick }, symbol("content_copy"));
  return { node: el("div", {}, el("pre", {}, code), copy), update: showsMarkup(code) };
}

export function Alert({ key }, connection) {
  const lines = el("div");
  const close = el("button", { class: "vz-button link", "aria-label": "Dismiss", onclick: () => connection.send(key) }, symbol("close"));
  const node = el("div", { role: "alert" }, lines, close);
  let shown;
  function update(data) {
    [node.dataset.kind, close.hidden] = [data.kind, !data.can_dismiss];
    if (shown !== (shown = String(data.lines))) lines.replaceChildren(...data.lines.map((line) => el("p", {}, line)));
  }
  return { node, update };
}
