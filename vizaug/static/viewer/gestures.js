// Turns the pointer and the keyboard on a stage into zooming, panning, hovering and clicking.

import { clamp } from "./dom.js";
import { within } from "./spaces.js";

const LARGEST_PIXEL = 64;
const DRAG_SLACK = 4;
const KEY_STRIDE = 8;
const NOTCH = 30;
const WHEEL_DELTA_A_NOTCH = 120;
const STEPS = { ArrowUp: 1, ArrowDown: -1, PageUp: 10, PageDown: -10 };
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

export function listenToThumbnail(stage, viewer) {
  stage.root.onclick = () => viewer.click(stage.panel, [0, 0]);
  stage.root.onpointerenter = stage.root.onfocus = () => viewer.light(stage.panel.group);
  stage.root.onpointerleave = stage.root.onblur = () => viewer.light(null);
  stage.root.onkeydown = (event) => {
    const step = ARROWS[event.key];
    if (event.key === "Enter" || event.key === " ") stage.root.click();
    else if (step) stage.root[step[0] + step[1] < 0 ? "previousSibling" : "nextSibling"]?.focus();
    else return;
    event.preventDefault();
  };
}

export function listenToStage(stage, viewer) {
  const { area } = stage;
  let drag = null;
  let rolled = 0;

  const offsetOf = (event) => {
    const box = area.getBoundingClientRect();
    return [event.clientX - box.left, event.clientY - box.top];
  };
  const pointAt = ([x, y]) => {
    const { left, top, scale, scaleY } = stage.place();
    return [(x - left) / scale, (y - top) / scaleY];
  };
  const pixelAt = (offset) => (within(pointAt(offset), stage.panel) ? pointAt(offset).map(Math.floor) : null);
  const middle = () => [stage.width / 2, stage.height / 2];
  const zoomNow = () => viewer.spaces.view(stage.panel.space).zoom;
  const centrePixel = () => [stage.panel.width >> 1, stage.panel.height >> 1];
  const cursor = () => stage.hoveredPixel() ?? pixelAt(middle()) ?? centrePixel();

  // Zooms by `factor`, and puts the picture's `point` at `offset` on the stage.
  const hold = (point, offset, factor = 1) => {
    const { width, height, space, margin, aspect } = stage.panel;
    const fit = stage.place().scale / zoomNow();
    const zoom = clamp(zoomNow() * factor, 1, Math.max(2, zoomNow(), LARGEST_PIXEL / fit));
    const [x, y] = [width, height].map((side, axis) => {
      const pitch = fit * zoom * (axis ? aspect : 1);
      const half = Math.min(0.5, (middle()[axis] / pitch - margin) / side);
      return clamp((point[axis] + (middle()[axis] - offset[axis]) / pitch) / side, half, 1 - half);
    });
    viewer.look({ space, view: { zoom, x, y } });
  };
  const on = (type, handle) =>
    area.addEventListener(type, (event) => stage.panel.assets && handle(event), { passive: false });

  on("wheel", (event) => {
    if (stage.panel.steps && !event.ctrlKey && !event.metaKey) {
      event.preventDefault();
      // A wheel's notch is one step. A touchpad's small moves add up to one.
      rolled += event.deltaMode ? event.deltaY * NOTCH : event.deltaY;
      if (Math.abs(rolled) < NOTCH) return;
      // While the page is busy, the browser merges several notches into one event.
      const notches = Math.max(1, Math.trunc(Math.abs(event.wheelDeltaY ?? 0) / WHEEL_DELTA_A_NOTCH));
      viewer.step(stage.panel, -Math.sign(rolled) * notches);
      return (rolled = 0);
    }
    // With nothing left to zoom out of, the wheel scrolls the page.
    if (event.deltaY === 0 || (event.deltaY > 0 && zoomNow() === 1)) return;
    event.preventDefault();
    // A pinch on a touchpad arrives as small steps with the control key.
    const distance = event.deltaY * (event.deltaMode ? 33 : 1) * (event.ctrlKey && Math.abs(event.deltaY) < NOTCH ? 4 : 1);
    hold(pointAt(offsetOf(event)), offsetOf(event), Math.exp(-clamp(distance, -240, 240) / 300));
  });
  on("pointerdown", (event) => {
    if (event.button !== 0) return;
    drag = { start: offsetOf(event), point: pointAt(offsetOf(event)), moved: false };
    area.setPointerCapture(event.pointerId);
    viewer.hover(stage.panel, pixelAt(drag.start));
  });
  on("pointermove", (event) => {
    const offset = offsetOf(event);
    if (drag) drag.moved ||= Math.hypot(offset[0] - drag.start[0], offset[1] - drag.start[1]) > DRAG_SLACK;
    if (drag?.moved && zoomNow() > 1) hold(drag.point, offset);
    viewer.hover(stage.panel, pixelAt(offset));
  });
  on("pointerup", (event) => {
    if (drag && !drag.moved) viewer.click(stage.panel, pixelAt(offsetOf(event)));
  });
  on("lostpointercapture", () => (drag = null));
  on("pointerleave", (event) => event.pointerType !== "touch" && viewer.hover(stage.panel, null));
  on("blur", () => area.matches(":hover") || viewer.hover(stage.panel, null));
  on("dblclick", () => viewer.look(null));
  on("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const centreOf = (pixel) => pixel.map((at) => at + 0.5);
    const factor = { "+": 2, "=": 2, "-": 0.5 }[event.key];
    if (stage.panel.steps && STEPS[event.key] && !event.shiftKey) viewer.step(stage.panel, STEPS[event.key]);
    else if (ARROWS[event.key]) {
      const stride = event.shiftKey ? 1 : Math.ceil(KEY_STRIDE / stage.place().scale);
      const limits = [stage.panel.width - 1, stage.panel.height - 1];
      const pixel = cursor().map((at, axis) => clamp(at + stride * ARROWS[event.key][axis], 0, limits[axis]));
      if (zoomNow() > 1) hold(centreOf(pixel), middle());
      viewer.hover(stage.panel, pixel);
    } else if (factor) hold(centreOf(cursor()), middle(), factor);
    else if (event.key === "0" || event.key === "Escape") viewer.look(null);
    else if (event.key === "Enter") viewer.click(stage.panel, cursor());
    else return;
    event.preventDefault();
  });
}
