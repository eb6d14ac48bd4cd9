// What the live checks found in a step: a line each, which opens to the message and the fix.

import { el, setText, viewList } from "../dom.js";

// A shape and a word for each, so that severity never rests on colour.
const SEVERITIES = { error: "✖ Error", warning: "▲ Warning", note: "● Note" };

/** Gives a node, and `show(badges)`. They are checked only at rest, so without a list the last ones stay. */
export function badgeList(key, send) {
  const node = el("div", { class: "badges" });
  const show = viewList(node, ({ check, severity }) => `${check} ${severity}`, (first) => badge(first, key, send));
  return { node, show: (byStep) => byStep && show(byStep[key] ?? []) };
}

function badge({ check, severity, title }, key, send) {
  const [message, advice] = [el("p"), el("p")];
  // The second click of a double click could land on the next finding's fix.
  const button = el("button", { class: "fix", onclick: ({ detail }) => detail < 2 && send({ op: "fix", key, check }) });
  const summary = el("summary", {}, el("b", {}, SEVERITIES[severity]), ` ${title}`);
  const open = severity === "note" ? null : "";
  const node = el("details", { class: `badge ${severity}`, open }, summary, message, advice, button);

  function update(finding) {
    setText(message, finding.message);
    setText(advice, finding.fix);
    setText(button, `Fix: ${finding.repair}`);
    [advice.hidden, button.hidden] = [Boolean(finding.repair), !finding.repair];
  }

  return { node, update };
}
