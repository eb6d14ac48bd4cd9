// The component. Streamlit calls `mount` with every frame, and when the theme changes.

import { Channel } from "../../controls/web/channel.js";
import { readFrame } from "./assets.js";
import { element, resizeList } from "./dom.js";
import { lacksDetail, needsDetail } from "./readout.js";
import { groupAt, Spaces, within } from "./spaces.js";
import { Stage } from "./stage.js";
import { Strip } from "./strip.js";
import { Toolbar } from "./toolbar.js";

const PROBE_DELAY_MS = 120;

const viewers = new Map();
let litGroup = null;
// Counts what the user does anywhere on the page.
let gestureCount = 0;
for (const type of ["pointerup", "keydown", "wheel"]) {
  addEventListener(type, () => gestureCount++, { capture: true, passive: true });
}

class Viewer {
  spaces = new Spaces();
  settings = { opacity: 0.55, isolated: null, showObjects: true, byObject: false, showMarked: true };
  channel = new Channel();
  // Python tells running totals of steps apart by this name.
  counter = Math.random().toString(36).slice(2);
  stepTotals = [];
  stages = [];
  strips = [];
  // The hovered point in each space.
  hovered = new Map();
  pointer = null;
  framesReceived = 0;
  newestShown = 0;
  framesShown = 0;

  constructor(parent) {
    this.root = element("div", "viewer", parent);
    this.grid = element("div", "grid", this.root);
    this.toolbar = new Toolbar(this, this.root);
    this.toolbar.root.hidden = true;
    this.font = getComputedStyle(this.root).fontFamily;
  }

  get litGroup() {
    return litGroup;
  }

  // Lights up a group in every viewer of the page.
  light(group) {
    if (group === litGroup) return;
    litGroup = group;
    for (const viewer of viewers.values()) viewer.drawSoon();
  }

  step({ index }, by) {
    this.stepTotals[index] = (this.stepTotals[index] ?? 0) + by;
    this.channel.send({ op: "set", key: this.counter, name: index, value: this.stepTotals[index] });
  }

  remove() {
    this.light(null);
    clearTimeout(this.probeTimer);
    for (const view of [...this.stages, ...this.strips]) view.remove();
    this.root.remove();
  }

  async receive(bytes) {
    const number = ++this.framesReceived;
    const { header, decoding } = readFrame(bytes);
    this.channel.receive(header, this.post);
    // Streamlit drops a frame that a newer one overtakes, and with it the assets that it brought.
    if (!decoding) return this.send("lost", true);
    const frame = await decoding;
    // A large frame can finish decoding after a later, smaller one.
    if (number < this.newestShown || !this.root.isConnected) return;
    this.newestShown = number;
    this.show(frame);
  }

  show(frame) {
    const { panels, gallery, columns, height, selected, wraps = true } = (this.frame = frame);
    const pictures = panels.filter((panel) => panel.show !== "planes");
    const planes = panels.filter((panel) => panel.show === "planes");
    if (gallery !== this.root.classList.contains("gallery")) resizeList(this.stages, 0);
    this.root.classList.toggle("gallery", gallery);
    this.grid.classList.toggle("row", !wraps);
    this.grid.style.setProperty("--columns", columns ?? (gallery ? "auto-fill" : pictures.length));
    this.grid.style.setProperty("--least", gallery && !columns ? `${height}px` : "0px");
    this.grid.style.setProperty("--height", height ? `${height}px` : "");
    // Another picture has nothing at the place that the last one was zoomed to.
    const name = panels.find((panel) => panel.assets)?.name;
    if (name !== this.pictureName) this.spaces.lead(null);
    this.pictureName = name;
    this.spaces.update(panels);
    resizeList(this.stages, pictures.length, () => new Stage(this, this.grid, { thumbnail: gallery }));
    resizeList(this.strips, planes.length, () => new Strip(this, this.root));
    pictures.forEach((panel, at) => this.stages[at].show(panel, { selected: panel.index === selected }));
    planes.forEach((panel, at) => this.strips[at].show(panel));
    this.toolbar.show(frame);
    this.framesShown++;
    this.locate();
    this.draw();
    this.root.dispatchEvent(new CustomEvent("vizaug-frame", { bubbles: true, composed: true }));
    // Once for each gesture: on a page that makes its pictures anew in every run, viewers would never rest.
    const isAtRest = panels.every((panel) => panel.picture?.lossless ?? true);
    if (!isAtRest) {
      clearTimeout(this.probeTimer);
      this.probedAt = null; // on a slow server, this gesture's probe may have read the picture before it
    } else if (this.probedAt !== gestureCount) this.probeSoon();
  }

  draw() {
    for (const view of [...this.stages, ...this.strips, this.toolbar]) view.draw();
  }

  drawSoon() {
    this.drawRequest ??= requestAnimationFrame(() => {
      this.drawRequest = null;
      this.draw();
    });
  }

  set(changes) {
    Object.assign(this.settings, changes);
    this.drawSoon();
  }

  // Shows one class alone, or all of them again if it already is.
  isolate(id) {
    this.set({ isolated: this.settings.isolated === id ? null : id });
    for (const strip of this.strips) strip.reveal(id);
  }

  look(leader) {
    this.spaces.lead(leader);
    this.probeSoon();
    this.drawSoon();
  }

  click(panel, pixel) {
    if (!panel.clickable || !pixel) return;
    // A probe's rerun would cut short the one that handles the click.
    clearTimeout(this.probeTimer);
    this.send("click", [panel.index, ...pixel, groupAt(panel, pixel)]);
  }

  hover(panel, pixel) {
    this.pointer = pixel && { space: panel.space, point: pixel.map((at) => at + 0.5) };
    this.locate();
    this.drawSoon();
    this.light(pixel && groupAt(panel, pixel));
    this.probeSoon();
  }

  probeSoon() {
    clearTimeout(this.probeTimer);
    this.probeTimer = setTimeout(() => this.probe(), PROBE_DELAY_MS);
  }

  locate() {
    const { space, point } = this.pointer ?? {};
    const size = this.spaces.sizes.get(space);
    this.hovered = size && within(point, size) ? this.spaces.locate(space, point) : new Map();
  }

  // Real values are several times a picture's size, so they are fetched only once someone looks.
  probe() {
    const wanted = this.stages
      .map((stage) => [stage.panel, stage.watchedPixel()])
      .filter(([panel, pixel]) => pixel && needsDetail(panel));
    // The rerun may make every picture anew, so the request covers those that are not lacking, too.
    if (wanted.some(([panel, pixel]) => lacksDetail(panel, pixel))) {
      this.probedAt = gestureCount;
      this.send(
        "probe",
        wanted.map(([panel, pixel]) => [panel.index, ...pixel]),
      );
    }
  }
}

export function mount({ data, parentElement, setStateValue, setTriggerValue }) {
  if (!viewers.has(parentElement)) viewers.set(parentElement, new Viewer(parentElement));
  const viewer = viewers.get(parentElement);
  viewer.send = setTriggerValue;
  viewer.post = (message) => setStateValue("message", message);
  viewer.receive(data);
  return () => {
    viewer.remove();
    viewers.delete(parentElement);
  };
}
