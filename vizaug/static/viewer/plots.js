// The Plots widget (see views/viewer/plots.py).

import { shadowed } from "../dom.js";
import { axisScale, drawAxes, formatValue } from "./axes.js";
import { blank, element, resizeList, setText } from "./dom.js";
import { drawSeries } from "./series.js";
import { viewerStyle } from "./viewer.js";

class PlotView {
  width = 0;
  frames = 0;
  // The x of the data point nearest the pointer.
  near = null;

  constructor(parent, onClick) {
    this.root = element("div", "panel plot", parent);
    const head = element("div", "head", this.root);
    this.title = element("div", "title", head);
    this.keys = element("div", "keys", head);
    this.canvas = element("canvas", "", this.root, { role: "img", tabindex: 0 });
    const foot = element("div", "foot", this.root);
    this.caption = element("div", "caption", foot);
    this.readout = element("div", "readout", foot);
    const click = () => this.near !== null && onClick(this.near);
    const pointed = ({ offsetX }) => this.point(nearest(this.xs, (x) => Math.abs(this.toX(x) - offsetX)));
    Object.assign(this.canvas, { onpointermove: pointed, onpointerdown: pointed, onclick: click });
    this.canvas.onpointerleave = (event) => event.pointerType !== "touch" && this.point(null);
    this.canvas.onblur = () => this.point(null);
    this.canvas.onkeydown = ({ key }) => {
      const by = { ArrowLeft: -1, ArrowRight: 1 }[key];
      if (by) this.point(this.xs[this.xs.indexOf(this.near) + by] ?? this.near ?? this.xs[0] ?? null);
      if (key === "Enter") click();
    };
    this.observer = new ResizeObserver(([{ contentRect }]) => {
      [this.width, this.height] = [contentRect.width, contentRect.height];
      this.draw();
    });
    this.observer.observe(this.canvas);
  }

  remove() {
    this.observer.disconnect();
    this.root.remove();
  }

  point(x) {
    if (x === this.near) return;
    this.near = x;
    this.draw();
  }

  show(plot, { height, clickable }) {
    this.plot = plot;
    const [low, high] = plot.x.range ?? [-Infinity, Infinity];
    const isInView = (x) => x !== null && (x - low) * (x - high) <= 0;
    this.xs = [...new Set(plot.series.flatMap(({ x }) => x.filter(isInView)))].sort((a, b) => a - b);
    setText(this.title, plot.title);
    setText(this.caption, plot.caption);
    this.canvas.ariaLabel = plot.caption ? `${plot.title}: ${plot.caption}` : plot.title;
    Object.assign(this.canvas.style, { height: `var(--plot-height, ${height}px)`, cursor: clickable ? "pointer" : "" });
    this.keys.replaceChildren();
    for (const { name, colours, dashed } of plot.series.filter((series) => series.name)) {
      const key = element("span", dashed ? "chip dashed" : "chip", this.keys);
      setText(key, name);
      key.style.setProperty("--class", colours.length === 1 ? colours[0] : "var(--muted)");
    }
    this.frames++;
    this.draw();
  }

  draw() {
    const { plot, canvas } = this;
    if (!this.width) return;
    const style = getComputedStyle(canvas);
    const { color: ink, fontFamily } = style;
    const type = Number(style.getPropertyValue("--type")) || 1;
    const [width, height] = [this.width / type, this.height / type];
    const context = blank(canvas, ...[this.width, this.height].map((side) => Math.round(side * devicePixelRatio)));
    context.scale(type * devicePixelRatio, type * devicePixelRatio);
    context.font = `11px ${fontFamily}`;
    const scales = { x: axisScale(plot, "x", width / 70), y: axisScale(plot, "y", height / 40) };
    const frame = drawAxes(context, plot, scales, { width, height, ink });
    this.toX = (x) => type * frame.toX(x);
    drawSeries(context, plot.series, frame, this.near);
    setText(this.readout, this.near === null ? "" : describeAt(plot, this.near));
    canvas.dataset.frame = this.frames;
  }
}

function nearest(values, distance) {
  return values.reduce((best, value) => (best === null || distance(value) < distance(best) ? value : best), null);
}

function describeAt({ x: xAxis, y: yAxis, series }, x) {
  const named = xAxis.ticks?.find(([at]) => at === x)?.[1];
  const values = series.flatMap((each) => {
    const y = each.y[each.x.indexOf(x)] ?? null;
    return y === null ? [] : [`${each.name || yAxis.label} ${formatValue(y, yAxis.percent)}`.trim()];
  });
  return [named ?? `${xAxis.label || "x"} ${formatValue(x)}`, ...values].join(" · ");
}

export function Plots({ key }, connection) {
  const [grid, views] = [element("div", "viewer grid"), []];
  let isClickable;
  const create = (place) => new PlotView(grid, (x) => isClickable && connection.send(key, [place, x]));
  function update(data) {
    isClickable = data.clickable;
    grid.style.setProperty("--columns", data.columns ?? data.plots.length);
    resizeList(views, data.plots.length, create);
    data.plots.forEach((plot, place) => views[place].show(plot, data));
  }
  return { node: shadowed(grid, viewerStyle), update, remove: () => resizeList(views, 0) };
}
