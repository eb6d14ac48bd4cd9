// The recipe editor: seed, steps and the recipe's own settings. Python owns the recipe; this shows it.

import { controlStyle } from "../controls/controls.js";
import { el, icon, iconButton, setText, shadowed } from "../dom.js";
import { fieldList, seedBar } from "../controls/fields.js";
import { badgeList } from "./badges.js";
import { presetPicker, stepPicker } from "./picker.js";
import { stepList } from "./steps.js";

const OPEN_AT_FIRST = 2;

export function Editor({ key }, connection) {
  let gesture; // values that are set in one drag, or in one run of arrow keys, are undone together
  const newGesture = () => (gesture = Math.random());
  const send = (edit) => {
    if (edit.op === "set") connection.send(key, { ...edit, gesture }, { moving: true, merge: `${edit.key} ${edit.name}` });
    else connection.send(key, edit, { moving: edit.op !== "preset" });
  };
  const seed = seedBar("Seed", (value) => send({ op: "set", key: null, name: "seed", value }));
  const picker = stepPicker(
    (name, into) => send({ op: "add", name, into }),
    (open) => send({ op: "browse", open }),
  );
  const presets = presetPicker((id) => send({ op: "preset", id }));
  const undo = iconButton("undo", "Undo (Ctrl+Z)", () => send({ op: "undo" }));
  const redo = iconButton("redo", "Redo (Ctrl+Shift+Z)", () => send({ op: "redo" }));
  const add = el("button", { class: "add", onclick: () => picker.open() }, icon("plus"), "Add a step");
  const actions = el("div", { class: "actions" }, add, presets.button, undo, redo, picker.node, presets.sheet);
  const refusal = el("p", { class: "problem", role: "alert" });
  const steps = el("ol", { "aria-label": "Steps of the recipe" });
  const empty = el("p", { class: "empty" }, "No steps yet, so the output is the source. Add one to begin.");
  const settings = el("div", { class: "settings" });
  const unplaced = badgeList("", send);
  const root = el("div", { class: "editor" }, seed.node, refusal, steps, empty, unplaced.node, actions, settings);
  root.addEventListener("pointerdown", newGesture, true);
  root.addEventListener("keydown", (event) => event.key.startsWith("Arrow") || newGesture(), true);
  listenForUndo(root, (op) => send({ op }));

  // A step that is added opens. Of many that come at once, as a preset's do, only the first few do.
  let known = [];
  let arriving = [];
  let badges;
  const startsOpen = ({ key }) => arriving.slice(0, OPEN_AT_FIRST).includes(key);
  const leads = ({ key }) => key === arriving[0];
  const showSteps = stepList(steps, { send, startsOpen, leads, badges: () => badges, pickInto: picker.open });
  const showSettings = fieldList(settings, "", (name, value) => send({ op: "set", key: null, name, value }));

  function update({ data }) {
    picker.update(data);
    presets.update(data);
    if (connection.caughtUp) seed.show(data.seed);
    setText(refusal, data.refusal);
    const keys = keysOf(data.steps);
    [arriving, known] = [keys.filter((key) => !known.includes(key)), keys];
    unplaced.show((badges = data.badges));
    showSteps(data.steps, connection.caughtUp);
    showSettings(data.settings, connection.caughtUp);
    empty.hidden = data.steps.length > 0;
    [undo.disabled, redo.disabled] = [!data.undo, !data.redo];
  }

  return { node: shadowed(root, controlStyle), update };
}

function keysOf(steps) {
  return steps.flatMap((step) => [step.key, ...keysOf(step.steps ?? [])]);
}

// Anywhere on the page, except in a box for text or a number, which has an undo of its own.
function listenForUndo(root, onKey) {
  addEventListener("keydown", function listener(event) {
    if (!root.isConnected) return removeEventListener("keydown", listener);
    const op = { z: event.shiftKey ? "redo" : "undo", y: "redo" }[event.key?.toLowerCase()];
    const isTyping = event.composedPath()[0].matches?.("textarea, input:is([type=text], [type=search], [type=number])");
    if (!op || !(event.ctrlKey || event.metaKey) || event.altKey || isTyping) return;
    event.preventDefault();
    onKey(op);
  });
}
