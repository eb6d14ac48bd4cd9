// Carries edits to Python, newest value only, so a drag never builds a backlog.

const REST_MS = 220;
// With a second message on its way, Python makes the next frame while the browser draws this one.
const MOST_IN_FLIGHT = 2;
const REMINDERS_MS = [4000, 10000, 20000];

// Shared by all components, which are scripts of their own.
const channels = (globalThis.vizaugChannels ??= watchForLooking());

// On a crowded server a page rests later (see crowd.py), unless the visitor turns to its results.
function watchForLooking() {
  const unsettled = new Set();
  for (const type of ["pointerover", "focusin"]) {
    addEventListener(type, ({ target }) => {
      if (target.closest?.(".st-key-pictures")) for (const channel of unsettled) channel.hurry();
    });
  }
  return unsettled;
}

export class Channel {
  /** Goes along with every message. */
  state = {};
  #client = Math.random().toString(36).slice(2);
  #serial = 0;
  #inFlight = [];
  #waiting = [];
  #moving = false;
  #pythonThinksMoving = false;
  #movedAt = 0;
  #pause = 0;
  #restTimer;
  #reminder;
  #post;

  /** True when Python has seen every edit, so that its values are the newest. */
  get caughtUp() {
    return !this.#waiting.length && !this.#inFlight.some((message) => message.edits.length);
  }

  /** True while a resting frame is to come. It runs out, since a control may have left the page. */
  get expectsFrame() {
    return this.busy && performance.now() < this.#movedAt + this.#pause + REMINDERS_MS[0];
  }

  /** True until Python has also answered that the controls are at rest. */
  get busy() {
    return this.#moving || this.#inFlight.length > 0;
  }

  /** Queues an edit. It replaces the last waiting one if both set the same thing. */
  send(edit) {
    if (overrides(edit, this.#waiting.at(-1))) this.#waiting.pop();
    this.#waiting.push(edit);
    this.#moving = true;
    this.#movedAt = performance.now();
    channels.add(this);
    this.#planRest();
    this.#flush();
  }

  /** Rests as soon as on a server of one's own. */
  hurry() {
    this.#pause = 0;
    this.#planRest();
  }

  /** Takes each answer from Python. `seen` names the last message that it has applied. */
  receive({ seen, moving, pause }, post) {
    this.#post = post;
    this.#pythonThinksMoving = moving;
    const answered = this.#inFlight.splice(0, this.#inFlight.findIndex(({ id }) => id === seen) + 1);
    // A run that began before the message arrived, or a restarted server. Python applies an id only once.
    if (!answered.length && this.#inFlight.length) post(this.#inFlight.at(-1));
    if (answered.length && moving) this.#pause = pause;
    this.#planRest();
    this.#flush();
    if (!this.busy) channels.delete(this);
  }

  // A late answer may bring a longer pause, so the rest waits for it.
  #planRest() {
    clearTimeout(this.#restTimer);
    if (!this.#moving || !this.caughtUp) return;
    const rest = () => {
      this.#moving = false;
      this.#flush();
    };
    this.#restTimer = setTimeout(rest, this.#movedAt + REST_MS + this.#pause - performance.now());
  }

  #flush() {
    const isDue = this.#waiting.length || this.#moving !== this.#pythonThinksMoving;
    if (!isDue || !this.#hasRoom()) return;
    const id = `${this.#client}-${++this.#serial}`;
    const message = { ...this.state, id, edits: this.#waiting, moving: this.#moving };
    this.#inFlight.push(message);
    this.#waiting = [];
    this.#post(message);
    this.#remind(0);
  }

  // A lost message or answer would hold back every later edit. Only a changed value makes Streamlit rerun.
  #remind(count) {
    clearTimeout(this.#reminder);
    if (count === REMINDERS_MS.length) return;
    this.#reminder = setTimeout(() => {
      if (!this.#inFlight.length) return;
      this.#post({ ...this.#inFlight.at(-1), reminder: count });
      this.#remind(count + 1);
    }, REMINDERS_MS[count]);
  }

  // Python may see only the later of two messages, so that one must make the earlier needless.
  #hasRoom() {
    const isNeedless = ({ edits }) => edits.length === 1 && overrides(this.#waiting[0], edits[0]);
    return this.#inFlight.length < MOST_IN_FLIGHT && this.#inFlight.every(isNeedless);
  }
}

function overrides(edit, earlier) {
  return edit?.op === "set" && earlier?.op === "set" && edit.key === earlier.key && edit.name === earlier.name;
}
