// One picture on screen, with its title and caption. Three canvases lie on each other:
// `pixels` is the picture at its own size, placed by CSS; `paint` has what depends on the zoom, such as a
// mask; `marks` has shapes and the hover mark.

import { blank, clamp, element, setText } from "./dom.js";
import { listenToStage, listenToThumbnail } from "./gestures.js";
import { drawGuides, drawValues, isClose } from "./guides.js";
import { classInks, paintBlend, paintHeat, paintMarked, paintMask, planeInks } from "./masks.js";
import { describePixel } from "./readout.js";
import { drawHover, drawShapes, fillObjects, objectShapes } from "./shapes.js";

const KEYS = "Plus and minus zoom, 0 resets, and the arrow keys move over the pixels.";
const STEP_KEYS = "Up and down step through it, plus and minus zoom, and Shift with an arrow moves over the pixels.";
const PADDING = "That pixel is padding: it has no place here";
const TAG_OVERHANG = 1.25; // wider tags on many small objects would bury the picture
const HIDDEN = { role: null, ariaLabel: null, ariaHidden: "true" };

export class Stage {
  width = 0;
  height = 0;
  // What each canvas was last drawn from.
  drawn = new Map();

  constructor(viewer, parent, { thumbnail = false } = {}) {
    Object.assign(this, { viewer, thumbnail });
    this.root = element("div", "panel", parent);
    this.scale = element("div", "scale", this.root);
    this.scaleParts = ["caption", "ramp", "caption"].map((name) => element("span", name, this.scale));
    this.title = element("div", "title", this.root);
    this.area = element("div", "stage", this.root);
    [this.pixels, this.paint, this.marks] = ["pixels", "paint", "marks"].map((name) =>
      element("canvas", name, this.area, { width: 1, height: 1, "aria-hidden": true }),
    );
    this.message = element("div", "message", this.area);
    const foot = element("div", "foot", this.root);
    this.headline = element("div", "headline", foot);
    this.caption = element("div", "caption", foot);
    this.readout = element("div", "readout", foot);
    (thumbnail ? listenToThumbnail : listenToStage)(this, viewer);
    this.observer = new ResizeObserver(([{ contentRect }]) => {
      [this.width, this.height] = [contentRect.width, contentRect.height];
      this.draw();
    });
    this.observer.observe(this.area);
  }

  remove() {
    this.observer.disconnect();
    this.root.remove();
  }

  show(panel, { selected = false } = {}) {
    this.panel = panel;
    const caption = panel.caption ?? panel.picture?.caption ?? "";
    setText(this.title, panel.title);
    setText(this.caption, caption);
    setText(this.headline, panel.headline);
    const [low, high, ...colours] = panel.scale ?? [];
    this.scale.hidden = !low;
    [low, "", high].forEach((text, at) => setText(this.scaleParts[at], text ?? ""));
    this.scaleParts[1].style.background = low ? `linear-gradient(to right, ${colours})` : "";
    this.root.style.setProperty("--accent", panel.accent);
    this.root.classList.toggle("accented", Boolean(panel.accent));
    setText(this.message, panel.assets ? "" : panel.message);
    this.root.classList.toggle("empty", !panel.assets);
    this.root.classList.toggle("clickable", panel.clickable);
    this.root.classList.toggle("selected", selected);
    this.face = panel.assets && (panel.show === "picture" ? this.pixels : this.paint);
    const told = `${panel.headline} ${caption}`.trim();
    for (const canvas of [this.pixels, this.paint]) {
      const label = panel.label ?? (told ? `${panel.title}: ${told}` : panel.title);
      Object.assign(
        canvas,
        canvas === this.face ? { role: "img", ariaLabel: label, ariaHidden: null } : HIDDEN,
      );
    }
    if (this.thumbnail) {
      offerFocus(
        this.root,
        panel.clickable && { role: "button", ariaLabel: panel.title, ariaCurrent: String(selected) },
      );
    } else {
      offerFocus(
        this.area,
        panel.assets && { role: "application", ariaLabel: `Explore ${panel.title}. ${panel.steps ? STEP_KEYS : KEYS}` },
      );
    }
  }

  // Where the picture lies on the stage, in CSS pixels.
  place() {
    const { width, height, space, margin, aspect } = this.panel;
    const view = this.viewer.spaces.view(space);
    const fit = Math.min(this.width / (width + 2 * margin), this.height / (height + 2 * margin) / aspect);
    const [scale, scaleY] = [fit * view.zoom, fit * view.zoom * aspect];
    const start = (room, side, pitch, centre) => {
      const extent = (side + 2 * margin) * pitch;
      const wanted = room / 2 - (centre * side + margin) * pitch;
      const exact = margin * pitch + (extent <= room ? (room - extent) / 2 : clamp(wanted, room - extent, 0));
      return Math.round(exact * devicePixelRatio) / devicePixelRatio;
    };
    const [left, top] = [start(this.width, width, scale, view.x), start(this.height, height, scaleY, view.y)];
    return { left, top, scale, scaleY, stageWidth: this.width, stageHeight: this.height };
  }

  // The pixel whose real values someone can see: the hovered one, or the middle one when zoomed close.
  watchedPixel() {
    if (this.thumbnail || !this.panel.assets || !this.width) return null;
    const place = this.place();
    const middle = [(this.width / 2 - place.left) / place.scale, (this.height / 2 - place.top) / place.scaleY];
    return this.hoveredPixel() ?? (isClose(this.panel, place) ? middle.map(Math.floor) : null);
  }

  hoveredPixel() {
    const point = this.viewer.hovered.get(this.panel.space);
    return Array.isArray(point) ? point.map(Math.floor) : null;
  }

  draw() {
    const { panel, viewer } = this;
    if (!panel?.assets || !this.width || !this.height) return;
    const place = this.place();
    const where = [...Object.values(place), devicePixelRatio];
    const pixel = this.hoveredPixel();
    const { opacity, isolated, showObjects, byObject, showMarked } = viewer.settings;
    const objects = showObjects && panel.draws_objects ? panel.objects : undefined;
    this.pixels.hidden = panel.show !== "picture";
    if (!this.pixels.hidden) this.drawPixels(place);
    const sources = [panel.show, panel.plane, panel.picture, panel.mask, panel.detail, panel.heat];
    const looks = [opacity, isolated, showMarked && panel.marked, byObject && panel.objects];
    if (this.changed(this.paint, [...where, ...sources, ...looks])) this.drawPaint(place);
    const close = !this.thumbnail && isClose(panel, place);
    const hasFigures = close || panel.shapes.length || panel.grid || panel.crosshair || panel.edge_labels;
    const figures = [hasFigures ? panel : null, objects, byObject, String(pixel), viewer.litGroup];
    if (this.changed(this.marks, [...where, ...figures])) {
      this.marks.hidden = !hasFigures && !objects && !pixel;
      if (!this.marks.hidden) this.drawMarks(place, objects, pixel, close);
    }

    this.root.classList.toggle("lit", panel.group !== null && panel.group === viewer.litGroup);
    const isPadding = viewer.hovered.get(panel.space) === "padding";
    setText(this.readout, pixel ? describePixel(panel, pixel) : isPadding ? PADDING : "");
    this.root.classList.toggle("zoomed", viewer.spaces.view(panel.space).zoom > 1);
    Object.assign(this.face.dataset, {
      left: place.left,
      top: place.top,
      scale: place.scale,
      scaleY: place.scaleY,
      lossless: panel.picture?.lossless ?? true,
      reduced: panel.reduced,
      frame: viewer.framesShown,
    });
  }

  changed(canvas, inputs) {
    const before = this.drawn.get(canvas);
    this.drawn.set(canvas, inputs);
    return !before || inputs.some((input, at) => input !== before[at]);
  }

  drawPixels({ left, top, scale, scaleY }) {
    const { picture, width, height } = this.panel;
    const { image } = picture;
    if (this.changed(this.pixels, [image]))
      blank(this.pixels, image.width, image.height).drawImage(image, 0, 0);
    const [across, down] = [(scale * width) / image.width, (scaleY * height) / image.height];
    this.pixels.style.transform = `matrix(${across}, 0, 0, ${down}, ${left}, ${top})`;
    this.pixels.style.imageRendering = Math.max(across, down) * devicePixelRatio >= 1 ? "pixelated" : "auto";
  }

  drawPaint({ left, top, scale, scaleY }) {
    const { panel } = this;
    const { picture, detail, mask, show } = panel;
    const ratio = devicePixelRatio;
    const place = { left: left * ratio, top: top * ratio, scale: scale * ratio, scaleY: scaleY * ratio };
    const { isolated, opacity, byObject, showMarked } = this.viewer.settings;
    const marked = showMarked && panel.marked;
    // CSS shrinks without a proper filter, which shows as false patterns below half size.
    const tooSmall = picture && place.scale * panel.width < picture.image.width / 2;
    this.paint.hidden = show === "picture" && !tooSmall && !detail?.image && !panel.heat && !marked;
    if (this.paint.hidden) return;
    const context = this.clear(this.paint);
    if (tooSmall || show === "overlay")
      drawPicture(context, picture.image, { ...panel, left: 0, top: 0 }, place);
    if (picture && detail?.image && !tooSmall) drawPicture(context, detail.image, detail, place);
    if (show === "overlay" && byObject && panel.objects) fillObjects(context, panel.objects.shapes, place, opacity);
    else if (show === "planes" && mask.blend) paintBlend(context, panel, place);
    else if (show !== "picture") {
      const inks = show === "planes" ? planeInks(mask, panel.plane) : classInks(mask, isolated);
      paintMask(context, panel, place, inks, opacity);
    }
    if (panel.heat) paintHeat(context, panel, place, opacity);
    if (marked) paintMarked(context, panel, place);
  }

  drawMarks(place, objects, pixel, close) {
    const { panel, thumbnail, viewer } = this;
    const context = this.clear(this.marks);
    context.scale(this.marks.width / this.width, this.marks.height / this.height);
    context.font = `600 11px ${this.viewer.font}`;
    if (close) drawValues(context, panel, place, viewer.font);
    drawGuides(context, panel, place);
    const shapes = objects ? objectShapes(objects, viewer.settings.byObject, pixel) : [];
    // A panel's own shapes are its point, so objects step back beside them.
    const quiet = thumbnail || panel.shapes.length > 0;
    drawShapes(context, shapes, { ...panel, margin: 0 }, place, { quiet, overhang: TAG_OVERHANG });
    drawShapes(context, panel.shapes, panel, place, { quiet: thumbnail, lit: viewer.litGroup });
    if (pixel) drawHover(context, pixel, place);
  }

  clear(canvas) {
    return blank(
      canvas,
      ...[this.width, this.height].map((side) => Math.round(side * devicePixelRatio) || 1),
    );
  }
}

function offerFocus(node, aria) {
  Object.assign(node, aria || { role: null, ariaLabel: null, ariaCurrent: null });
  if (aria) node.tabIndex = 0;
  else node.removeAttribute("tabindex");
}

function drawPicture(context, image, area, { left, top, scale, scaleY }) {
  context.imageSmoothingEnabled = area.width * scale < image.width;
  context.imageSmoothingQuality = "medium";
  context.drawImage(
    image,
    left + area.left * scale,
    top + area.top * scaleY,
    area.width * scale,
    area.height * scaleY,
  );
}
