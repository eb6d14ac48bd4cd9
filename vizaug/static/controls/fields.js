// One widget for each kind of field that fields.py describes. A widget is {node, show(value)}.

import { el, icon, iconButton, setText, viewList } from "../dom.js";
import { numberBox, slider, withEnd } from "./slider.js";

function fieldHead(field, label, ...inputs) {
  const name = el("span", { class: "name", title: field.help }, label);
  if (field.unit) name.append(el("small", {}, field.unit));
  return el("div", { class: "head" }, name, ...inputs);
}

function flagWidget(field, name, set) {
  const box = el("input", { type: "checkbox", role: "switch", "aria-label": name, onchange: () => set(box.checked) });
  return { node: el("label", {}, fieldHead(field, field.label, box)), show: (value) => (box.checked = value) };
}

function choiceWidget(field, name, set) {
  const options = field.options.map((option) => el("option", {}, option));
  const list = el("select", { "aria-label": name, onchange: () => set(list.selectedIndex) }, ...options);
  return { node: fieldHead(field, field.label, list), show: (value) => (list.selectedIndex = value) };
}

function textWidget(field, name, set) {
  let shown;
  const box = el("input", { type: "text", "aria-label": name, spellcheck: "false", onchange: () => set(box.value) });
  const show = (value) => value !== shown && (box.value = shown = value);
  return { node: fieldHead(field, field.label, box), show };
}

/** A row for each number or range in the value. */
function slidersWidget(field, name, set) {
  let value;
  const rows = field.rows.map((part, row) => {
    const start = row * field.ends;
    const own = () => value.slice(start, start + field.ends);
    const setOwn = (ends) => set(value.toSpliced(start, field.ends, ...ends));
    const names = (field.ends === 2 ? ["low", "high"] : [""]).map((end) => [name, part, end].filter(Boolean).join(" "));
    const boxes = names.map((label, end) =>
      numberBox(label, field.step, (typed) => setOwn(withEnd(own(), end, typed))),
    );
    const rail = field.slider && slider(names, field.slider, setOwn);
    const inputs = boxes.flatMap((box, end) => (end ? [el("small", {}, "to"), box.node] : [box.node]));
    const node = el("div", {}, fieldHead(field, `${field.label} ${part}`.trim(), ...inputs), rail?.node);
    const show = () => {
      boxes.forEach((box, end) => box.show(own()[end]));
      rail?.show(own());
    };
    return { node, show };
  });
  const show = (next) => {
    value = next;
    for (const row of rows) row.show();
  };
  return { node: el("div", {}, ...rows.map((row) => row.node)), show };
}

/** Numbers with no useful stretch to slide along, such as one mean for each channel. */
function boxesWidget(field, name, set) {
  let value;
  const boxes = field.rows.map((part, at) =>
    numberBox(`${name} ${part}`.trim(), field.step, (typed) => set(value.with(at, typed))),
  );
  const inputs = el(
    "span",
    { class: "boxes" },
    ...boxes.map((box) => box.node),
    field.shrinks ? iconButton("minus", `${name}: one value fewer`, () => set(value.slice(0, -1))) : null,
    field.grows ? iconButton("plus", `${name}: one value more`, () => set([...value, another(value)])) : null,
  );
  // Whole numbers are ids, which must differ.
  const another = (values) => (field.step === 1 ? Math.max(...values) + 1 : values.at(-1));
  const show = (next) => {
    value = next;
    boxes.forEach((box, at) => at < value.length && box.show(value[at]));
  };
  return { node: fieldHead(field, field.label, inputs), show };
}

/** A box for each side, and one slider that scales them all and keeps their proportions. */
function sizeWidget(field, name, set) {
  let value;
  let shape; // the last size that the slider did not make: rounding at small sizes must not bend it
  const scaled = (longest) => shape.map((side) => Math.max(Math.round((side * longest) / Math.max(...shape)), 1));
  const boxes = field.rows.map((part, side) =>
    numberBox(`${name} ${part}`.trim(), field.step, (typed) => set(value.with(side, typed))),
  );
  const rail = field.slider && slider([name], field.slider, ([longest]) => set(scaled(longest)));
  const inputs = boxes.flatMap((box, side) => (side ? [el("small", {}, "×"), box.node] : [box.node]));

  function show(next) {
    value = next;
    if (!shape || String(scaled(Math.max(...value))) !== String(value)) shape = value;
    boxes.forEach((box, side) => box.show(value[side]));
    rail?.show([Math.max(...value)]);
  }

  return { node: el("div", {}, fieldHead(field, field.label, ...inputs), rail?.node), show };
}

export function seedBar(name, onSet) {
  let seed = 0;
  const set = (value) => {
    show(Math.max(value, 0));
    onSet(seed);
  };
  const box = numberBox(name, 1, set);
  const show = (value) => box.show((seed = value));
  const reroll = () => set((seed + 1 + Math.floor(Math.random() * 9999)) % 10000);
  const node = el(
    "div",
    { class: "seed" },
    el("span", { class: "name", title: "One seed always gives the same draws, here and in the library." }, name),
    el(
      "div",
      { class: "stepper" },
      iconButton("left", `Previous ${name.toLowerCase()}`, () => set(seed - 1)),
      box.node,
      iconButton("right", `Next ${name.toLowerCase()}`, () => set(seed + 1)),
    ),
    el("button", { class: "reroll", onclick: reroll }, icon("dice"), "Re-roll"),
  );
  return { node, show };
}

function seedWidget(field, name, set) {
  const bar = seedBar(name, (seed) => set([seed]));
  return { node: bar.node, show: ([seed]) => bar.show(seed) };
}

const WIDGETS = {
  seed: seedWidget,
  flag: flagWidget,
  choice: choiceWidget,
  text: textWidget,
  sliders: slidersWidget,
  boxes: boxesWidget,
  size: sizeWidget,
  unset: (field) => ({ node: fieldHead(field, field.label, el("small", {}, field.unset ?? "not set")), show() {} }),
};

function fieldView(field, owner, onSet) {
  const name = `${owner} ${field.label}`.trim();
  const widget = WIDGETS[field.kind](field, name, (value) => {
    widget.show(value);
    onSet(field.name, value);
  });
  const onchange = () => onSet(field.name, given.checked ? field.start : null);
  const given = el("input", { type: "checkbox", "aria-label": `Set ${name}`, title: "Set a value", onchange });
  if (field.optional) widget.node.querySelector(".name").before(given);
  const problem = el("p", { class: "problem", role: "alert" });
  return {
    node: el("div", { class: "field" }, widget.node, problem),
    update(latest, caughtUp) {
      setText(problem, latest.problem ?? "");
      if (!caughtUp) return;
      widget.show(latest.value);
      given.checked = field.kind !== "unset";
    },
  };
}

/** Shows fields in `parent`. `owner` starts each one's accessible name. */
export function fieldList(parent, owner, onSet) {
  // A field whose limits or options have changed is made anew.
  const idOf = ({ name, label, kind, rows, slider, options, start }) =>
    JSON.stringify([name, label, kind, rows, slider, options, start]);
  return viewList(parent, idOf, (field) => {
    const view = fieldView(field, owner, onSet);
    view.update(field, true);
    return view;
  });
}
