// The recipe editor: seed, steps and the recipe's own settings. Python owns the recipe; this shows it.

import { Channel } from "../../controls/web/channel.js";
import { el, icon, iconButton, setText } from "../../controls/web/dom.js";
import { fieldList, seedBar } from "../../controls/web/fields.js";
import { badgeList } from "./badges.js";
import { presetPicker, stepPicker } from "./picker.js";
import { stepList } from "./steps.js";

const OPEN_AT_FIRST = 2;
const NOTICEABLE_MS = 800;

function createEditor(parent) {
  const channel = new Channel();
  let trigger;
  let gesture; // values that are set in one drag, or in one run of arrow keys, are undone together
  const newGesture = () => (gesture = Math.random());
  const send = (edit) => {
    channel.send(edit.op === "set" ? { ...edit, gesture } : edit);
    root.ariaBusy = true;
  };
  const seed = seedBar("Seed", (value) => send({ op: "set", key: null, name: "seed", value }));
  const picker = stepPicker(
    (name, into) => send({ op: "add", name, into }),
    (picking) => {
      channel.state = { picking };
      send({ op: "browse" });
    },
  );
  const presets = presetPicker((id) => trigger("preset", id));
  const undo = iconButton("undo", "Undo (Ctrl+Z)", () => send({ op: "undo" }));
  const redo = iconButton("redo", "Redo (Ctrl+Shift+Z)", () => send({ op: "redo" }));
  const add = el("button", { class: "add", onclick: () => picker.open() }, icon("plus"), "Add a step");
  const actions = el("div", { class: "actions" }, add, presets.button, undo, redo, picker.node, presets.sheet);
  const refusal = el("p", { class: "problem", role: "alert" });
  const steps = el("ol", { "aria-label": "Steps of the recipe" });
  const empty = el("p", { class: "empty" }, "No steps yet, so the output is the source. Add one to begin.");
  const settings = el("div", { class: "settings" });
  const unplaced = badgeList("", send);
  const crowded = el("p", { class: "empty" }, "Many are tuning at once, so the tabs and warnings follow in a few seconds.");
  const root = el("div", { class: "editor" }, seed.node, refusal, steps, empty, unplaced.node, actions, settings, crowded);
  parent.append(root);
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

  return ({ data, setStateValue, setTriggerValue }) => {
    trigger = setTriggerValue;
    channel.receive(data, (message) => setStateValue("message", message));
    root.ariaBusy = channel.busy;
    picker.update(data);
    presets.update(data);
    if (channel.caughtUp) seed.show(data.seed);
    setText(refusal, data.refusal);
    const keys = keysOf(data.steps);
    [arriving, known] = [keys.filter((key) => !known.includes(key)), keys];
    unplaced.show((badges = data.badges));
    showSteps(data.steps, channel.caughtUp);
    showSettings(data.settings, channel.caughtUp);
    crowded.hidden = data.pause < NOTICEABLE_MS;
    empty.hidden = data.steps.length > 0;
    [undo.disabled, redo.disabled] = [!data.undo, !data.redo];
  };
}

function keysOf(steps) {
  return steps.flatMap((step) => [step.key, ...keysOf(step.steps ?? [])]);
}

// Anywhere on the page, except in a box of text, which has an undo of its own.
function listenForUndo(root, onKey) {
  addEventListener("keydown", function listener(event) {
    if (!root.isConnected) return removeEventListener("keydown", listener);
    const op = { z: event.shiftKey ? "redo" : "undo", y: "redo" }[event.key?.toLowerCase()];
    const isTyping = event.composedPath()[0].matches?.("textarea, input:is([type=text], [type=search])");
    if (!op || !(event.ctrlKey || event.metaKey) || event.altKey || isTyping) return;
    event.preventDefault();
    onKey(op);
  });
}

const editors = new WeakMap();

export function mount(component) {
  const parent = component.parentElement;
  if (!editors.has(parent)) editors.set(parent, createEditor(parent));
  editors.get(parent)(component);
}
