// A slider with one or two ends that reports every move, and a box to type a number into.

import { el } from "../dom.js";

/** `names` has one entry for each end. Hidden native inputs give the keyboard and screen readers their due. */
export function slider(names, { min, max, step }, onMove) {
  let values = names.map(() => min);
  let [low, high] = [min, max];
  let held = null; // the end under the pointer; "either" while both lie on one spot
  const inputs = names.map((name, end) =>
    el("input", { type: "range", min, max, step, "aria-label": name, oninput: () => move(end, +inputs[end].value) }),
  );
  const thumbs = names.map(() => el("span", { class: "thumb" }));
  const fill = el("span", { class: "fill" });
  const rail = el("div", { class: "rail" }, fill, ...inputs.flatMap((input, end) => [input, thumbs[end]]));
  const gestures = { onpointerdown: grab, onpointermove: drag, onlostpointercapture: drop };
  const node = el("div", { class: "slider", ...gestures }, rail);

  function valueAt(event) {
    const box = rail.getBoundingClientRect();
    const share = Math.min(Math.max((event.clientX - box.left) / box.width, 0), 1);
    return Math.min(+(low + Math.round((share * (high - low)) / step) * step).toFixed(10), high);
  }

  function grab(event) {
    if (event.button !== 0) return;
    event.preventDefault();
    node.setPointerCapture(event.pointerId);
    const distances = values.map((value) => Math.abs(value - valueAt(event)));
    held = values[0] === values[1] ? "either" : distances.indexOf(Math.min(...distances));
    drag(event);
  }

  function drag(event) {
    if (held === null) return;
    const value = valueAt(event);
    if (held === "either" && value === values[0]) return;
    if (held === "either") held = value < values[0] ? 0 : 1;
    inputs[held].focus({ preventScroll: true });
    if (value !== values[held]) move(held, value);
  }

  function drop() {
    held = null;
    show(values);
  }

  function move(end, value) {
    onMove(withEnd(values, end, value));
  }

  function show(next) {
    values = next;
    // A typed value may lie beyond the useful stretch: the rail grows to hold it, and stays put in a drag.
    if (held === null) [low, high] = [min, max];
    low = Math.min(low, min - Math.ceil((min - values[0]) / step - 1e-9) * step);
    high = Math.max(high, ...values);
    const places = values.map((value) => (100 * (value - low)) / (high - low));
    inputs.forEach((input, end) => {
      Object.assign(input, { min: +low.toFixed(10), max: high, value: values[end] });
      thumbs[end].style.left = `${places[end]}%`;
    });
    fill.style.left = `${places.length > 1 ? places[0] : 0}%`;
    fill.style.right = `${100 - places.at(-1)}%`;
  }

  return { node, show };
}

/** `ends` with one of them set. It pushes the other along, so the low end always comes first. */
export function withEnd(ends, end, value) {
  return ends.map((other, at) => (at === end ? value : at < end ? Math.min(other, value) : Math.max(other, value)));
}

export function numberBox(name, step, onType) {
  let shown = "";
  const node = el("input", { type: "number", step, "aria-label": name, onchange: typed });

  function typed() {
    if (Number.isFinite(node.valueAsNumber)) onType(node.valueAsNumber);
    else node.value = shown;
  }

  function show(value) {
    // Only endless fractions such as 4/3 are rounded, and never what was typed.
    const isExact = Number.isInteger(value) || value === node.valueAsNumber || value === +value.toPrecision(12);
    const text = String(isExact ? value : +value.toPrecision(4));
    if (text === shown) return; // leaves half-typed text alone
    node.value = shown = text;
    node.style.setProperty("--digits", text.length);
  }

  return { node, show };
}
