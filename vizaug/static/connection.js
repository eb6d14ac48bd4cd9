// This tab's line to its workspace: numbered messages out, frames in (see server/messages.py).

import { Assets } from "./assets.js";

const REST_MS = 220;
// With a second move on its way, the server makes the next frame while the browser draws this one.
const MOVES_IN_FLIGHT = 2;
const MOST_IN_FLIGHT = 16;
const EVENTS_A_MESSAGE = 8;
const CHARACTERS_AN_EVENT = 30_000;
const REFUSED = 1008;
const RETRY_MS = [100, 500, 1000, 2000];

export class Connection {
  /** The decoded assets of the frame on the screen, by token. */
  assets;
  status;
  #root;
  #show;
  #socket = null; // only once the server has answered the hello
  // Outside the address, so that no link carries the token.
  #tab = JSON.parse(sessionStorage.vizaug ?? "{}");
  #resumes = performance.getEntriesByType("navigation")[0]?.type === "reload";
  #query = location.search.slice(1);
  #serial = 0;
  #lastEdit = 0;
  #shown = 0;
  #waiting = [];
  #inFlight = [];
  #probes = {};
  #needsRest = false;
  #movedAt = 0;
  #restTimer;
  #whenCaughtUp = [];

  constructor(root, status, show) {
    [this.#root, this.status, this.#show] = [root, status, show];
    this.#open(0);
  }

  /** Whether the frame on the screen answers every event, so that its values are the newest. */
  get caughtUp() {
    return !this.#waiting.length && this.#shown >= this.#lastEdit;
  }

  /** Queues an event. Of consecutive ones with the same `merge`, only the last is sent. */
  send(key, value = null, { moving = false, merge = null } = {}) {
    if (JSON.stringify(value).length > CHARACTERS_AN_EVENT) return this.status.fail("This text is too long.");
    const last = this.#waiting.at(-1);
    if (merge !== null && last?.merge === merge && last.event.key === key) this.#waiting.pop();
    this.#waiting.push({ event: { key, value, moving }, merge });
    if (moving) this.#movedAt = performance.now();
    this.#flush();
  }

  /** Asks for the stored values around some pixels of a viewer, each as [panel, x, y]. */
  probe(key, pixels) {
    this.#probes[key] = pixels;
    this.#flush();
  }

  /** Posts to "upload" or "download" once the server has every edit. A failure is shown, and gives null. */
  async post(route, key, body, afterTasks = false) {
    const done = this.status.begin();
    try {
      const isEarly = () => !this.caughtUp || (afterTasks && (this.#needsRest || this.#shown < this.#serial || this.status.tasks.size));
      while (isEarly()) await new Promise((resolve) => this.#whenCaughtUp.push(resolve));
      const address = new URL(`${route}?${new URLSearchParams({ key })}`, this.#root);
      const response = await fetch(address, { method: "POST", body, headers: { "x-vizaug-token": this.#tab.token } });
      if (response.ok) return { headers: response.headers, blob: await response.blob() };
      const refusal = await response.json().catch(() => ({ error: `The ${route} failed with status ${response.status}.` }));
      this.status.fail(refusal.error);
    } catch {
      this.status.fail(`The ${route} did not get through. Try again.`);
    } finally {
      this.send(""); // no widget has this key, so it only brings a frame
      done();
    }
    return null;
  }

  writeAddress(query) {
    const embedding = [...new URLSearchParams(location.search)].filter(([name]) => name.startsWith("embed"));
    this.#query = String(new URLSearchParams([...embedding, ...new URLSearchParams(query)]));
    if (`?${this.#query}` !== location.search) history.replaceState(history.state, "", `?${this.#query}`);
    this.#remember({ query: this.#query });
  }

  #remember(changes) {
    sessionStorage.vizaug = JSON.stringify(Object.assign(this.#tab, changes));
  }

  #open(failures) {
    const socket = new WebSocket(new URL("socket", this.#root).href.replace(/^http/, "ws"));
    const assets = new Assets();
    let showing = Promise.resolve();
    socket.binaryType = "arraybuffer";
    socket.onopen = () => {
      const { token, query, hasOwnData = false } = this.#tab;
      const hello = { token, resumes: this.#resumes, query: this.#query, is_own_query: query === this.#query };
      socket.send(JSON.stringify({ ...hello, page: document.documentElement.dataset.page, had_own_data: hasOwnData }));
    };
    socket.onmessage = ({ data }) => {
      if (typeof data === "string") {
        const note = JSON.parse(data);
        return note.token ? this.#start(socket, note) : this.status.progress(...note.progress);
      }
      failures = 0;
      const { frame, decoded } = assets.read(data);
      this.#answered(frame);
      // A large frame would otherwise be shown after a later, smaller one.
      showing = Promise.allSettled([showing, decoded]).then(async () => {
        this.assets = await decoded;
        this.#shown = frame.id;
        queueMicrotask(() => this.#flush()); // also if a widget throws
        this.#show(frame);
      });
    };
    socket.onclose = ({ code, reason }) => {
      this.#socket = null;
      // The same messages would be refused again. And if another tab took this token, it may keep it.
      if (code === REFUSED) [this.#inFlight, this.#resumes] = [[], false];
      if (failures > 0) this.status.offline(`${reason || "No connection to the server."} Trying again …`);
      setTimeout(() => this.#open(failures + 1), RETRY_MS[failures] ?? RETRY_MS.at(-1));
    };
  }

  // What was under way is sent again. The server skips what it has applied.
  #start(socket, { token, applied }) {
    this.#remember({ token });
    this.status.offline("");
    [this.#socket, this.#resumes, this.#serial] = [socket, true, Math.max(this.#serial, applied)];
    for (const message of this.#inFlight) socket.send(JSON.stringify(message));
    const { page } = document.documentElement.dataset;
    if (page) this.send("page", page, { merge: "page" });
  }

  #answered({ id, moving, has_own_data: hasOwnData }) {
    this.#inFlight = this.#inFlight.filter((message) => message.id > id);
    this.#needsRest = moving;
    if (hasOwnData !== this.#tab.hasOwnData) this.#remember({ hasOwnData });
    this.status.answered();
    this.#flush();
  }

  #flush() {
    clearTimeout(this.#restTimer);
    const isIdle = !this.#inFlight.length && !this.#waiting.length;
    const restsInMs = this.#needsRest ? this.#movedAt + REST_MS - performance.now() : 0;
    if (this.#waiting.length) {
      const onlyMoves = this.#waiting.every(({ event }) => event.moving);
      // Moves wait until frames are drawn, or a slow browser would fall ever further behind.
      if (onlyMoves ? this.#serial - this.#shown < MOVES_IN_FLIGHT : this.#inFlight.length < MOST_IN_FLIGHT) this.#sendMessage(this.#waiting);
    } else if (isIdle && restsInMs > 0) this.#restTimer = setTimeout(() => this.#flush(), restsInMs);
    else if (isIdle && (this.#needsRest || Object.keys(this.#probes).length)) this.#sendMessage([]);
    const isUnanswered = !this.caughtUp || this.#inFlight.length > 0 || this.#shown < this.#serial;
    this.status.expect(isUnanswered, this.#needsRest);
    if (this.caughtUp) for (const resolve of this.#whenCaughtUp.splice(0)) resolve();
  }

  #sendMessage(waiting) {
    if (!this.#socket) return;
    const events = waiting.splice(0, EVENTS_A_MESSAGE).map(({ event }) => event);
    const message = { id: ++this.#serial, events, probes: events.length ? {} : this.#probes };
    if (events.length) this.#lastEdit = message.id;
    else this.#probes = {};
    this.#inFlight.push(message);
    this.#socket.send(JSON.stringify(message));
  }
}
