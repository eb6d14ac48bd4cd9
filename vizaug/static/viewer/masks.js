// Paints class ids, a screen pixel at a time: so pixels stay sharp and hatching keeps its size at any zoom.

import { blank, channelsOf, clamp } from "./dom.js";

const CLEAR = 0;
const STRIPE = 3;
const MARKED = ["#ff3ddb", "#2b0024"];
const HEAT_LEVELS = 255;
const maskLayer = document.createElement("canvas");

// Two colours for each class, between which its stripes alternate. Only ignored pixels have two.
export function classInks(mask, isolated) {
  return mask.classes.flatMap(({ id, colour, ignored }) => {
    if (isolated !== null && id !== isolated) return [CLEAR, CLEAR];
    return (ignored ? mask.hatch : [colour, colour]).map(packColour);
  });
}

export function planeInks(mask, id) {
  const [zero, one] = ["#000000", "#ffffff"].map(packColour);
  return mask.classes.flatMap((entry) => (entry.id === id ? [one, one] : [zero, zero]));
}

function packColour(colour) {
  return packChannels(channelsOf(colour));
}

function packChannels(channels) {
  return new Uint32Array(Uint8Array.of(...channels, 255).buffer)[0];
}

// `place` is the picture's left, top and scales in the canvas's own pixels.
export function paintMask(context, panel, place, inks, opacity) {
  const { mask, detail } = panel;
  const parts = [[wholeOf(panel), mask, mask.places]];
  if (detail?.ids) parts.push([detail, detail, detailPlaces(detail, mask)]);
  paintCells(context, parts, place, inks, panel.show === "overlay" ? opacity : null);
}

// A plane that holds more than 0 and 1, in grey.
export function paintBlend(context, panel, place) {
  const greys = Array.from({ length: 2 * 256 }, (_, at) => packChannels(Array(3).fill(at >> 1)));
  paintCells(context, [[wholeOf(panel), panel.mask.blend, blendLevels(panel.mask, panel.plane)]], place, greys, null);
}

// The value of a class's plane at a pixel; or nothing, while that is not known.
export function planeAt(panel, id, x, y) {
  const { blend } = panel.mask;
  if (!blend) return classAt(panel, x, y) && Number(classAt(panel, x, y).id === id);
  const [row, column] = cellAt(panel, blend, x, y);
  return Number((blendLevels(panel.mask, id)[row * blend.width + column] / 255).toFixed(2));
}

function blendLevels({ blend, values }, id) {
  const [area, at] = [blend.width * blend.height, blend.ids.indexOf(id)];
  return values.subarray(at * area, (at + 1) * area);
}

export function paintMarked(context, panel, place) {
  const inks = [CLEAR, CLEAR, ...MARKED.map(packColour)];
  paintCells(context, [[wholeOf(panel), panel.marked, panel.marked.places]], place, inks, 0.9);
}

export function paintHeat(context, panel, place, opacity) {
  const { heat } = panel;
  const [low, high] = heat.range;
  const level = (value) => Math.round(clamp((value - low) / (high - low) || 0, 0, 1) * (HEAT_LEVELS - 1));
  heat.places ??= new Uint8Array(heat.values.map((value) => (Number.isFinite(value) ? level(value) : HEAT_LEVELS)));
  const stops = heat.colours.map(channelsOf);
  const inks = Array.from({ length: HEAT_LEVELS }, (_, at) => {
    const along = (at / (HEAT_LEVELS - 1)) * (stops.length - 1);
    const [from, to] = [stops[Math.floor(along)], stops[Math.ceil(along)]];
    return packChannels(from.map((value, channel) => value + (to[channel] - value) * (along % 1)));
  });
  const pairs = [...inks, CLEAR].flatMap((ink) => [ink, ink]);
  paintCells(context, [[wholeOf(panel), heat, heat.places]], place, pairs, opacity);
}

function wholeOf({ width, height }) {
  return { left: 0, top: 0, width, height };
}

// Each part is an area of the picture, the grid that covers it, and each cell's place among the inks.
// With no opacity, the cells replace what the canvas holds.
function paintCells(context, parts, { left, top, scale, scaleY }, inks, opacity) {
  const { width, height } = context.canvas;
  const layer = new ImageData(width, height);
  const pixels = new Uint32Array(layer.data.buffer);
  for (const [area, grid, places] of parts) {
    const columns = lookup(width, left + area.left * scale, area.width * scale, grid.width);
    const rows = lookup(height, top + area.top * scaleY, area.height * scaleY, grid.height);
    fillLayer(pixels, columns, rows, grid.width, places, Uint32Array.from(inks));
  }
  if (opacity === null) return context.putImageData(layer, 0, 0);
  blank(maskLayer, width, height).putImageData(layer, 0, 0);
  context.globalAlpha = opacity;
  context.drawImage(maskLayer, 0, 0);
  context.globalAlpha = 1;
}

function fillLayer(pixels, columns, rows, stride, places, inks) {
  const stripe = Math.round(STRIPE * devicePixelRatio) || 1;
  const stripes = new Uint8Array(rows.length + columns.length);
  for (let at = 0; at < stripes.length; at++) stripes[at] = (at / stripe) & 1;
  const [first, last] = [columns.findIndex((cell) => cell >= 0), columns.findLastIndex((cell) => cell >= 0)];
  for (let y = 0; first >= 0 && y < rows.length; y++) {
    if (rows[y] < 0) continue;
    const [from, to] = [rows[y] * stride, y * columns.length];
    for (let x = first; x <= last; x++) pixels[to + x] = inks[2 * places[from + columns[x]] + stripes[x + y]];
  }
}

// For each of `count` screen pixels, which of the cells that span start to start + extent is under it, or -1.
function lookup(count, start, extent, cells) {
  return new Int32Array(count).map((_, at) => {
    const cell = Math.floor(((at + 0.5 - start) / extent) * cells);
    return cell >= 0 && cell < cells ? cell : -1;
  });
}

function detailPlaces(detail, mask) {
  if (!detail.places) {
    const places = new Map(mask.classes.map((entry, place) => [entry.id, place]));
    detail.places = Uint32Array.from(detail.ids, (id) => places.get(id));
  }
  return detail.places;
}

// The class of a pixel; or nothing, while only a reduced mask is at hand.
export function classAt({ mask, detail, reduced }, x, y) {
  if (!mask) return undefined;
  if (!reduced) return mask.classes[mask.places[y * mask.width + x]];
  const at = detailIndex(detail, x, y);
  return at === null || !detail.ids ? undefined : mask.classes[detailPlaces(detail, mask)[at]];
}

// Where a pixel lies in a grid of cells that is stretched over the picture.
export function cellAt({ width, height }, grid, x, y) {
  return [Math.floor(((y + 0.5) * grid.height) / height), Math.floor(((x + 0.5) * grid.width) / width)];
}

export function detailIndex(detail, x, y) {
  if (!detail) return null;
  const [column, row] = [x - detail.left, y - detail.top];
  return column >= 0 && row >= 0 && column < detail.width && row < detail.height
    ? row * detail.width + column
    : null;
}
