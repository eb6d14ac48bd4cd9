// The Viewer and Gallery widgets (see views/viewer/widget.py).

import { loadStyle, shadowed } from "../dom.js";
import { element, resizeList } from "./dom.js";
import { lacksDetail, needsDetail } from "./readout.js";
import { groupAt, Spaces, within } from "./spaces.js";
import { Stage } from "./stage.js";
import { Strip } from "./strip.js";
import { Toolbar } from "./toolbar.js";

const PROBE_DELAY_MS = 120;

export const viewerStyle = await loadStyle("viewer/viewer.css");

const viewers = new Set();
let litGroup = null;
// Counts what the user does anywhere on the page.
let gestureCount = 0;
for (const type of ["pointerup", "keydown", "wheel"]) {
  addEventListener(type, () => gestureCount++, { capture: true, passive: true });
}

class PanelsView {
  spaces = new Spaces();
  settings = { isolated: null, showObjects: true, byObject: false, showMarked: true };
  stages = [];
  strips = [];
  // The hovered point in each space.
  hovered = new Map();
  pointer = null;
  framesShown = 0;

  constructor({ key, opacity }, connection) {
    Object.assign(this, { key, connection });
    this.settings.opacity = opacity;
    this.root = element("div", "viewer");
    this.node = shadowed(this.root, viewerStyle);
    this.grid = element("div", "grid", this.root);
    this.toolbar = new Toolbar(this, this.root);
    this.toolbar.root.hidden = true;
    viewers.add(this);
  }

  get litGroup() {
    return litGroup;
  }

  // Lights up a group in every viewer of the page.
  light(group) {
    if (group === litGroup) return;
    litGroup = group;
    for (const viewer of viewers) viewer.drawSoon();
  }

  step({ index }, by) {
    this.connection.send(this.key, { step: [index, by] }, { moving: true });
  }

  remove() {
    this.light(null);
    viewers.delete(this);
    clearTimeout(this.probeTimer);
    for (const view of [...this.stages, ...this.strips]) view.remove();
  }

  update(data) {
    if (this.shown === (this.shown = JSON.stringify(data))) return;
    this.font ??= getComputedStyle(this.root).fontFamily;
    const withAssets = (panel, index) => {
      const decoded = Object.entries(panel.assets ?? {}).map(([role, token]) => [role, this.connection.assets.get(token)]);
      return { ...panel, ...Object.fromEntries(decoded), index };
    };
    this.show({ ...data, gallery: data.type === "Gallery", panels: data.panels.map(withAssets) });
  }

  show(frame) {
    const { panels, gallery, columns, height, selected, wraps = true } = (this.frame = frame);
    const pictures = panels.filter((panel) => panel.show !== "planes");
    const planes = panels.filter((panel) => panel.show === "planes");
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
    // Once for each gesture: on a page that makes its pictures anew for every frame, viewers would never rest.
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
    this.connection.send(this.key, { click: [panel.index, ...pixel, groupAt(panel, pixel) ?? null] });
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
    // The next frame may make every picture anew, so the request covers those that are not lacking, too.
    if (wanted.some(([panel, pixel]) => lacksDetail(panel, pixel))) {
      this.probedAt = gestureCount;
      this.connection.probe(this.key, wanted.map(([panel, pixel]) => [panel.index, ...pixel]));
    }
  }
}

export const Viewer = (first, connection) => new PanelsView(first, connection);
export const Gallery = Viewer;
