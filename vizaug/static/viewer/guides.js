// What helps to read a picture: a grid of cells, a crosshair, edge labels, and the pixels' own values.

import { channelsOf, clamp } from "./dom.js";
import { classAt } from "./masks.js";
import { shownColours, valuesAt } from "./readout.js";
import { inkOn, strokeWithHalo } from "./shapes.js";

const CROSSHAIR = "#5df2c8";
const CROSSHAIR_GAP = 6;
const SMALLEST_CELL = 5;
const SMALLEST_WRITTEN_PIXEL = 24;
const VALUE_HEIGHT = 11;
const TALLEST_VALUE = 28;

export function drawGuides(context, panel, place) {
  if (panel.grid) drawGrid(context, panel, place);
  if (panel.crosshair) drawCrosshair(context, panel, place);
  if (panel.edge_labels) drawEdgeLabels(context, panel, place);
}

function drawGrid(context, { grid: [rows, columns], width, height }, { left, top, scale, scaleY }) {
  const [across, down] = [width * scale, height * scaleY];
  if (Math.min(across / columns, down / rows) < SMALLEST_CELL) return;
  const path = new Path2D();
  for (let column = 1; column < columns; column++) path.rect(Math.round(left + (column * across) / columns), top, 1, down);
  for (let row = 1; row < rows; row++) path.rect(left, Math.round(top + (row * down) / rows), across, 1);
  // A middle grey shows on dark and light pictures alike.
  context.fillStyle = "rgb(170 170 170 / 0.5)";
  context.fill(path);
}

function drawCrosshair(context, { crosshair, width, height }, { left, top, scale, scaleY }) {
  const [x, y] = [left + crosshair[0] * scale, top + crosshair[1] * scaleY];
  const gap = Math.max(CROSSHAIR_GAP, scale / 2, scaleY / 2);
  const path = new Path2D();
  for (const [x0, y0, x1, y1] of [
    [Math.min(left, x - gap), y, x - gap, y],
    [x + gap, y, Math.max(left + width * scale, x + gap), y],
    [x, Math.min(top, y - gap), x, y - gap],
    [x, y + gap, x, Math.max(top + height * scaleY, y + gap)],
  ]) {
    path.moveTo(x0, y0);
    path.lineTo(x1, y1);
  }
  strokeWithHalo(context, path, CROSSHAIR, 1, "rgb(0 0 0 / 0.25)");
}

// At the picture's edges, or at the stage's where it is zoomed beyond them.
function drawEdgeLabels(context, panel, place) {
  const [x0, y0, x1, y1] = visibleBox(panel, place);
  const [x, y] = [(x0 + x1) / 2, (y0 + y1) / 2];
  context.save();
  Object.assign(context, { textAlign: "center", textBaseline: "middle" });
  panel.edge_labels.forEach((text, edge) => {
    if (!text) return;
    const half = context.measureText(text).width / 2 + 4;
    const [u, v] = [[x0 + half + 2, y], [x1 - half - 2, y], [x, y0 + 10], [x, y1 - 10]][edge];
    context.fillStyle = "rgb(0 0 0 / 0.7)";
    context.fillRect(u - half, v - 8, 2 * half, 16);
    context.fillStyle = "#fff";
    context.fillText(text, u, v + 0.5);
  });
  context.restore();
}

function visibleBox({ width, height }, { left, top, scale, scaleY, stageWidth, stageHeight }) {
  const [right, bottom] = [left + width * scale, top + height * scaleY];
  return [Math.max(left, 0), Math.max(top, 0), Math.min(right, stageWidth), Math.min(bottom, stageHeight)];
}

// Whether there is room in a pixel for its values.
export function isClose({ show, channels }, { scale, scaleY }) {
  const lines = show === "picture" ? Math.min(channels, 3) : 1;
  return show !== "planes" && scale >= SMALLEST_WRITTEN_PIXEL && scaleY >= lines * VALUE_HEIGHT + 4;
}

export function drawValues(context, panel, place, font) {
  const { left, top, scale, scaleY } = place;
  const [u0, v0, u1, v1] = visibleBox(panel, place);
  const [x0, y0] = [Math.floor((u0 - left) / scale), Math.floor((v0 - top) / scaleY)];
  const x1 = Math.min(panel.width, Math.ceil((u1 - left) / scale));
  const y1 = Math.min(panel.height, Math.ceil((v1 - top) / scaleY));
  const room = Math.floor((scaleY - 4) / VALUE_HEIGHT);
  const pitch = clamp(Math.min(scale, scaleY) / 4, VALUE_HEIGHT, TALLEST_VALUE);
  const colourAt = panel.show === "picture" && shownColours(panel, x0, y0, x1 - x0, y1 - y0);
  context.save();
  Object.assign(context, { textAlign: "center", textBaseline: "middle" });
  for (let y = y0; y < y1; y++) {
    for (let x = x0; x < x1; x++) {
      const entry = !colourAt && classAt(panel, x, y);
      let lines = colourAt ? valuesAt(panel, x, y, colourAt) : entry && entry.id >= 0 && [String(entry.id)];
      if (!lines) continue;
      if (lines.length > room) lines = [...lines.slice(0, room - 1), "…"];
      const leading = Math.min(pitch, (scaleY - 4) / lines.length);
      context.font = `${leading - 1}px ${font}`;
      context.fillStyle = inkOn(colourAt ? colourAt(x, y) : channelsOf(entry.colour));
      lines.forEach((text, line) => {
        const level = top + (y + 0.5) * scaleY + (line - (lines.length - 1) / 2) * leading;
        context.fillText(text, left + (x + 0.5) * scale, level, scale - 3);
      });
    }
  }
  context.restore();
}
