// The widgets of views/widgets/inputs.py. An input takes the server's value only once that has every edit.

import { el, setText, viewList } from "../dom.js";
import { caption } from "./parts.js";

export function Button({ key, style }, connection, _, onclick = () => connection.send(key)) {
  const { icon, text, show } = caption();
  const node = el("button", { class: `vz-button ${style}`, onclick }, icon, text);
  return { node, update: (data) => show(node, data) };
}

export function Toggle({ key }, connection) {
  const { text, show } = caption();
  const box = el("input", { type: "checkbox", role: "switch", onchange: () => connection.send(key, box.checked) });
  const node = el("label", {}, box, text);
  function update(data) {
    show(box, data);
    node.title = data.help;
    if (connection.caughtUp) box.checked = data.value;
  }
  return { node, update };
}

function labelled(input, showValue) {
  const { icon, text, show } = caption();
  const node = el("label", { class: "vz-field" }, text, el("span", { class: "vz-box" }, icon, input));
  function update(data) {
    show(input, data);
    showValue(data);
  }
  return { node, update };
}

export function TextInput({ key, multiline }, connection) {
  let isTyping = false;
  const oninput = () => (isTyping = true);
  const commit = () => {
    if (isTyping) connection.send(key, input.value.toWellFormed());
    isTyping = false;
  };
  const input = el(multiline ? "textarea" : "input", { spellcheck: "false", oninput, onchange: commit, onblur: commit });
  return labelled(input, ({ value, placeholder }) => {
    input.placeholder = placeholder;
    if (connection.caughtUp && !isTyping && input.value !== value) input.value = value;
  });
}

export function Select(first, connection) {
  return (first.style === "menu" ? menu : buttons)(first, connection);
}

function menu({ key }, connection) {
  const list = el("select", { onchange: () => connection.send(key, list.value) });
  let shown;
  return labelled(list, ({ options, value }) => {
    const isNew = shown !== (shown = JSON.stringify(options));
    if (isNew) list.replaceChildren(...options.map(([id, title]) => new Option(title, id)));
    if (isNew || connection.caughtUp) list.value = value;
  });
}

function buttons({ key, style }, connection) {
  const [group, role, state] = style === "tabs" ? ["tablist", "tab", "ariaSelected"] : ["radiogroup", "radio", "ariaChecked"];
  const node = el("div", { class: style, role: group, onkeydown });
  const show = viewList(node, ([id]) => id, ([id]) => {
    const button = el("button", { role, value: id, onclick: () => connection.send(key, mark(id)) });
    return { node: button, update: ([, title]) => setText(button, title) };
  });

  function mark(id) {
    const all = [...node.children];
    const reachable = all.find(({ value }) => value === id) ?? all[0];
    for (const each of all) Object.assign(each, { [state]: String(each.value === id), tabIndex: each === reachable ? 0 : -1 });
    return id;
  }

  function onkeydown(event) {
    const side = { ArrowLeft: "previous", ArrowUp: "previous", ArrowRight: "next", ArrowDown: "next" }[event.key];
    if (!side) return;
    event.preventDefault();
    const neighbour = event.target[`${side}Sibling`];
    neighbour?.focus();
    neighbour?.click();
  }

  function update({ label, help, options, value }) {
    Object.assign(node, { ariaLabel: label, title: help });
    show(options);
    if (connection.caughtUp) mark(value);
  }

  return { node, update };
}

export function Task({ key }, connection) {
  const [bar, text] = [el("progress", { "aria-label": "Progress" }), el("p", { class: "vz-text caption" }, "Starting")];
  const stop = Button({ key, style: "plain" }, connection);
  stop.update({ label: "Stop", icon: "stop" });
  const view = {
    node: el("div", {}, stop.node, el("div", {}, text, bar)),
    update() {},
    remove: () => connection.status.tasks.delete(view),
    progress(fraction, words) {
      setText(text, words);
      if (fraction !== null) bar.value = fraction;
    },
  };
  connection.status.tasks.add(view);
  return view;
}
