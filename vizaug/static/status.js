// Says what is going on between frames: progress, a wait, a lost connection or a failed transfer.
// <html> has data-busy="false" once every event is answered, the page is at rest and no task runs.

import { el, setText } from "./dom.js";

// Quicker work shows nothing, since a sign would only flicker.
const SLOW_MS = 700;

export class Status {
  /** The views of Task widgets. They show the progress, if there are any. */
  tasks = new Set();
  #state = { isUnanswered: true, needsRest: false, transfers: 0, offline: "", isSlow: false, text: "", failure: "" };
  #timer = null;
  #bar = el("div", { class: "vz-working" });
  #note = el("p", { class: "vz-note", role: "status" });
  #failure = el("button", { class: "vz-note vz-failure", role: "alert", title: "Dismiss", onclick: () => this.fail("") });

  constructor() {
    document.body.append(this.#bar, el("div", { class: "vz-notes" }, this.#failure, this.#note));
    this.#set({});
  }

  expect(isUnanswered, needsRest) {
    this.#set({ isUnanswered, needsRest });
  }

  answered() {
    clearTimeout(this.#timer);
    this.#timer = null;
    this.#set({ isSlow: false, text: "" });
  }

  progress(fraction, text) {
    for (const task of this.tasks) task.progress(fraction, text);
    if (!this.tasks.size) this.#set({ text });
  }

  /** Counts a transfer, until the function that it returns is called. */
  begin() {
    this.#set({ transfers: this.#state.transfers + 1, failure: "" });
    return () => this.#set({ transfers: this.#state.transfers - 1 });
  }

  offline(offline) {
    this.#set({ offline });
  }

  fail(failure) {
    this.#set({ failure });
  }

  #set(changes) {
    const { isUnanswered, needsRest, transfers, offline, isSlow, text, failure } = Object.assign(this.#state, changes);
    const waits = isUnanswered || transfers > 0;
    if (waits) this.#timer ??= setTimeout(() => this.#set({ isSlow: true }), SLOW_MS);
    else if (this.#timer !== null) return this.answered();
    this.#bar.hidden = !isSlow;
    setText(this.#note, offline || (isSlow ? text : ""));
    setText(this.#failure, failure);
    const busy = String(waits || needsRest || this.tasks.size > 0);
    if (document.documentElement.dataset.busy !== busy) document.documentElement.dataset.busy = busy;
  }
}
