// The steps' cards. A step that holds others has a list of its own.

import { el, icon, iconButton, setText, viewList } from "../dom.js";
import { fieldList } from "../controls/fields.js";
import { badgeList } from "./badges.js";

const STEP_DRAG = "application/x-vizaug-step";
const REPEAT_MS = 600;

/** `editor` has `send(edit)`, `badges()`, `startsOpen(step)`, `leads(step)` for the new step to scroll to, and `pickInto(key, title)`. */
export function stepList(parent, editor) {
  const show = viewList(parent, (step) => `${step.key} ${step.title}`, (step) => stepCard(step, editor));
  return (steps, caughtUp, ownerPlace) => show(steps, caughtUp, steps, ownerPlace);
}

function ownerOf(key) {
  return key.slice(0, Math.max(key.lastIndexOf("/"), 0));
}

function acceptSteps(node, onDrop) {
  node.ondragleave = () => node.classList.remove("target");
  node.ondragover = (event) => {
    if (!event.dataTransfer.types.includes(STEP_DRAG)) return;
    event.preventDefault();
    event.stopPropagation();
    node.classList.add("target");
  };
  node.ondrop = (event) => {
    if (!event.dataTransfer.types.includes(STEP_DRAG)) return;
    event.preventDefault();
    event.stopPropagation();
    node.ondragleave();
    onDrop(event.dataTransfer.getData(STEP_DRAG));
  };
}

// The card moves away from under the pointer, so an invisible copy of the button stays for the next quick click.
function repeatingButton(name, label, onclick) {
  let timer;
  const remove = () => copy.remove();
  const copy = el("div", { onclick: press, onpointerleave: remove, onmousedown: (event) => event.preventDefault() });
  function press({ detail, clientX, clientY }) {
    onclick();
    if (!detail) return; // the keyboard's focus follows the card
    copy.style.cssText = `position: fixed; inset: ${clientY - 8}px auto auto ${clientX - 8}px; padding: 8px; z-index: 9; cursor: pointer`;
    if (!copy.isConnected) button.getRootNode().append(copy);
    clearTimeout(timer);
    timer = setTimeout(remove, REPEAT_MS);
  }
  const button = iconButton(name, label, press);
  return button;
}

function innerSteps({ key, title }, editor) {
  const list = el("ol", { "aria-label": `Steps of ${title}` });
  const onclick = () => editor.pickInto(key, title);
  const add = el("button", { class: "add", "aria-label": `Add into ${title}`, onclick }, icon("plus"), "Add or drop a step here");
  acceptSteps(add, (moved) => editor.send({ op: "move", key: moved, to: list.children.length, into: key }));
  return { node: el("div", { class: "inner" }, list, add), show: stepList(list, editor) };
}

function stepCard(first, editor) {
  const { key, title, summary } = first;
  const { send } = editor;
  const owner = ownerOf(key);
  let [place, ownerPlace] = [0, 0];
  const moveTo = (to, moved = key, into = owner) => send({ op: "move", key: moved, to, into });
  const number = el("span", { class: "number" });
  const drew = el("span", { class: "drew" });
  const opener = el(
    "button",
    { class: "opener", title: summary, onclick: () => setOpen(body.hidden) },
    number,
    el("span", { class: "titles" }, el("b", {}, title), drew),
    icon("right"),
  );
  const power = el("input", {
    type: "checkbox",
    role: "switch",
    title: "Switch this step on or off",
    "aria-label": `Use ${title}`,
    onchange: () => send({ op: "switch", key, on: power.checked }),
  });
  const up = repeatingButton("up", `Move ${title} up`, () => send({ op: "move", key, by: -1 }));
  const down = repeatingButton("down", `Move ${title} down`, () => send({ op: "move", key, by: 1 }));
  const out = iconButton("out", `Move ${title} out`, () => moveTo(ownerPlace, key, ownerOf(owner)));
  const remove = iconButton("close", `Remove ${title}`, () => send({ op: "remove", key }));
  const [usual, seldom] = [el("div"), el("div", { hidden: "" })];
  const more = el("button", { class: "link", "aria-expanded": "false", onclick: toggleMore }, "More options");
  const foot = el("div", { class: "foot" }, more, owner ? out : null, up, down, remove);
  const body = el("div", { class: "body" }, usual, seldom, foot);
  const problem = el("p", { class: "problem", role: "alert" });
  const ondragstart = (event) => event.dataTransfer.setData(STEP_DRAG, key);
  const top = el("header", { draggable: "true", ondragstart }, opener, power);
  const inner = first.steps && innerSteps(first, editor);
  // Below the sliders, which must not move under the pointer when a badge comes or goes.
  const badges = badgeList(key, send);
  const node = el("li", { class: "step", "aria-label": title }, top, problem, body, badges.node, inner?.node);
  acceptSteps(node, (moved) => moveTo(place, moved));
  const onSet = (name, value) => send({ op: "set", key, name, value });
  const [showUsual, showSeldom] = [usual, seldom].map((parent) => fieldList(parent, title, onSet));

  function setOpen(open, scrolls = open) {
    body.hidden = !open;
    opener.setAttribute("aria-expanded", open);
    if (scrolls) requestAnimationFrame(() => node.scrollIntoView({ block: "nearest" }));
  }

  function toggleMore() {
    seldom.hidden = !seldom.hidden;
    more.setAttribute("aria-expanded", !seldom.hidden);
    setText(more, seldom.hidden ? "More options" : "Fewer options");
  }

  function update(step, caughtUp, steps, placeOfOwner) {
    [place, ownerPlace] = [steps.indexOf(step), placeOfOwner];
    setText(number, String(place + 1));
    setText(drew, step.status);
    drew.title = step.status;
    setText(problem, step.problem);
    badges.show(editor.badges());
    if (caughtUp) power.checked = step.on;
    node.classList.toggle("off", !step.on);
    node.classList.toggle("failed", Boolean(step.problem));
    up.disabled = place === 0;
    down.disabled = place === steps.length - 1;
    const tuckedAway = step.fields.filter((field) => field.advanced);
    more.hidden = !tuckedAway.length;
    showUsual(step.fields.filter((field) => !field.advanced), caughtUp);
    showSeldom(tuckedAway, caughtUp);
    inner?.show(step.steps, caughtUp, place);
  }

  setOpen(editor.startsOpen(first), editor.leads(first));
  return { node, update };
}
