// Draws a plot's data into the frame that axes.js gives.

import { spacing } from "./axes.js";

const DOT_RADIUS = 3.5;
const [STRIPE, STRIPE_GAP] = [3, 2];

export function drawSeries(context, allSeries, frame, near) {
  const { toX, toY, left, top, right, bottom, ink } = frame;
  context.save();
  context.beginPath();
  context.rect(left, top - DOT_RADIUS, right - left, bottom - top + 2 * DOT_RADIUS);
  context.clip();
  Object.assign(context, { lineWidth: 1.75, lineJoin: "round" });
  const bars = allSeries.filter(({ kind }) => kind === "bars");
  const written = [];
  for (const series of allSeries) {
    const pitch = Math.abs(toX(spacing(series.x)) - toX(0));
    const width = Math.max(1, (0.8 * pitch) / bars.length);
    const shift = series.kind === "bars" ? (bars.indexOf(series) - (bars.length - 1) / 2) * width : 0;
    const points = series.x.map((x, at) => {
      const y = series.y[at];
      const colour = series.colours[at % series.colours.length];
      return x === null || y === null ? null : { x: toX(x) + shift, y: toY(y), colour, label: series.labels[at], dashed: series.dashed };
    });
    context.setLineDash(series.dashed ? [5, 4] : []);
    const base = Math.max(top, Math.min(bottom, toY(0)));
    if (["curve", "steps"].includes(series.kind)) drawLine(context, points, series.kind === "steps" ? pitch / 2 : 0);
    else for (const point of points.filter(Boolean)) MARKS[series.kind](context, point, base, width);
    written.push(...points.filter((point) => point?.label).map((point) => ({ ...point, below: point.y > base })));
  }
  context.fillStyle = ink;
  if (near !== null) {
    context.globalAlpha = 0.4;
    context.fillRect(toX(near) - 0.5, top, 1, bottom - top);
  }
  context.restore();
  writeLabels(context, written, frame);
}

function drawLine(context, points, reach) {
  context.beginPath();
  points.forEach((point, at) => {
    if (!point) return;
    context[points[at - 1] ? "lineTo" : "moveTo"](point.x - reach, point.y);
    if (reach) context.lineTo(point.x + reach, point.y);
  });
  context.strokeStyle = points.find(Boolean)?.colour;
  context.stroke();
}

const MARKS = {
  points(context, { x, y, colour, dashed }) {
    context.fillStyle = colour;
    context.beginPath();
    context.arc(x, y, DOT_RADIUS, 0, 2 * Math.PI);
    context.fill();
    if (dashed) context.clearRect(x - DOT_RADIUS, y - STRIPE_GAP / 2, 2 * DOT_RADIUS, STRIPE_GAP);
  },
  stems(context, point, base) {
    MARKS.bars(context, point, base, 1.5);
    MARKS.points(context, point);
  },
  bars(context, { x, y, colour, dashed }, base, width) {
    context.fillStyle = colour;
    // A value that is not zero never looks like zero.
    context.fillRect(x - width / 2, base, width, Math.sign(y - base) * Math.max(1, Math.abs(y - base)));
    for (let at = Math.min(y, base) + STRIPE; dashed && at + STRIPE_GAP < Math.max(y, base); at += STRIPE + STRIPE_GAP)
      context.clearRect(x - width / 2, Math.round(at), width, STRIPE_GAP);
  },
};

function writeLabels(context, points, { left, top, right, bottom, ink }) {
  Object.assign(context, { fillStyle: ink, textAlign: "center", textBaseline: "middle" });
  const taken = [];
  for (const { x, y, label, below } of points) {
    const half = context.measureText(label).width / 2 + 2;
    const level = Math.max(top, y + (below && y + 16 < bottom ? 11 : -10));
    if (x < left || x > right || y > bottom + 1) continue;
    if (taken.some(([u, v, reach]) => Math.abs(x - u) < half + reach && Math.abs(level - v) < 11)) continue;
    taken.push([x, level, half]);
    context.fillText(label, x, level);
  }
}
