// Says what is really at a pixel.

import { blank } from "./dom.js";
import { cellAt, classAt, detailIndex, planeAt } from "./masks.js";

const LONGEST_VECTOR = 24;
const pixelReader = document.createElement("canvas");

// Whether the pixel's values or class must first be fetched from the server.
export function lacksDetail(panel, [x, y]) {
  return needsDetail(panel) && detailIndex(panel.detail, x, y) === null;
}

export function needsDetail(panel) {
  if (!panel.assets) return false;
  return panel.show === "picture" ? !panel.plain : panel.reduced;
}

export function describePixel(panel, [x, y]) {
  if (panel.show === "planes") {
    const value = planeAt(panel, panel.plane, x, y);
    return value === undefined ? "…" : `= ${value}`;
  }
  const parts = [`x ${x}, y ${y}`];
  const valueIn = (grid, values) => {
    const [row, column] = cellAt(panel, grid, x, y);
    return values[row * grid.width + column];
  };
  if (panel.show === "picture") parts.push(valuesAt(panel, x, y)?.join(", ") ?? "…");
  if (panel.mask) parts.push(describeClass(classAt(panel, x, y)));
  if (panel.marked && valueIn(panel.marked, panel.marked.places)) parts.push(panel.marked_name);
  const cells = [];
  if (panel.grid) {
    const [row, column] = cellAt(panel, { height: panel.grid[0], width: panel.grid[1] }, x, y);
    cells.push(`cell: row ${row}, column ${column}`);
  }
  if (panel.heat) cells.push(`${panel.heat_name} ${formatFloat(valueIn(panel.heat, panel.heat.values))}`);
  const more = panel.tells.map((what) => TELLS[what](panel, x, y));
  return [parts.join(" · "), cells.join(" · "), ...more].filter(Boolean).join("\n");
}

const TELLS = {
  colour(panel, x, y) {
    if (panel.show !== "picture") return `colour ${classAt(panel, x, y)?.colour ?? "…"}`;
    if (!panel.picture.lossless || (panel.reduced && lacksDetail(panel, [x, y]))) return "colour …";
    const channels = shownColours(panel, x, y, 1, 1)(x, y);
    return `colour #${channels.map((level) => level.toString(16).padStart(2, "0")).join("")}`;
  },
  "one-hot"(panel, x, y) {
    const entry = classAt(panel, x, y);
    if (!entry) return panel.mask && "one-hot …";
    const planes = panel.mask.classes.filter(({ ignored }) => !ignored);
    if (planes.length <= LONGEST_VECTOR) return `one-hot [${planes.map((plane) => planeAt(panel, plane.id, x, y)).join(" ")}]`;
    const hot = planes.indexOf(entry);
    return `one-hot: ${hot < 0 ? "0 in all" : `1 in plane ${hot} of`} ${planes.length}`;
  },
};

// Reads a block of the picture as shown, and gives a function from a pixel in it to its red, green and blue.
export function shownColours({ picture, detail, width, height }, left, top, columns, rows) {
  const context = blank(pixelReader, Math.max(columns, 1), Math.max(rows, 1), { willReadFrequently: true });
  context.imageSmoothingEnabled = false;
  context.drawImage(picture.image, -left, -top, width, height);
  if (detail?.image) context.drawImage(detail.image, detail.left - left, detail.top - top);
  const { data } = context.getImageData(0, 0, pixelReader.width, pixelReader.height);
  return (x, y) => [0, 1, 2].map((channel) => data[4 * ((y - top) * columns + x - left) + channel]);
}

function describeClass(entry) {
  if (!entry) return "…";
  if (entry.ignored) return entry.id < 0 ? "ignored" : `ignored (${entry.id})`;
  return entry.name === `class ${entry.id}` ? entry.name : `${entry.name} (${entry.id})`;
}

export function valuesAt(panel, x, y, colourAt) {
  const { picture, detail, plain, channels } = panel;
  if (plain) {
    // A JPEG's pixels are not the library's.
    if (!picture.lossless) return null;
    return (colourAt ?? shownColours(panel, x, y, 1, 1))(x, y).slice(0, channels).map(String);
  }
  const at = detailIndex(detail, x, y);
  if (at === null) return null;
  const area = detail.width * detail.height;
  const format = detail.dtype.startsWith("float") ? formatFloat : String;
  return Array.from({ length: channels }, (_, channel) =>
    format(detail.values[channel * area + at]).replace(/^-/, "−"),
  );
}

export function formatFloat(value) {
  const size = Math.abs(value);
  if (size !== 0 && (size < 1e-3 || size >= 1e7)) return value.toExponential(3);
  return String(Number(size >= 100 ? value.toFixed(1) : value.toPrecision(4)));
}
