// Draws shapes and the hover mark. `place` is the picture's left, top and scale in CSS pixels.

import { channelsOf, clamp } from "./dom.js";
import { insidePolygon } from "./spaces.js";

// Under every line, so that it shows on any picture.
const HALO = "rgb(0 0 0 / 0.4)";
const LINE_WIDTHS = { spotlight: 2, polygon: 1.5, segments: 1, points: 1, inside: 1, outside: 0 };
const LABEL_HEIGHT = 14;
const HATCH_PITCH = 7;

// Boxes, tags and outlines at once are too busy. So beside boxes, an object's own outline shows only under
// the pointer, or when objects have their own colours.
export function objectShapes({ shapes, boxed }, byObject, pixel) {
  if (byObject) return shapes.map((shape) => (shape.own ? { ...shape, colour: shape.own } : shape));
  return shapes.filter((shape) => !shape.own || !boxed || (pixel && encloses(shape, pixel)));
}

function encloses({ kind, points }, pixel) {
  const [x, y] = pixel.map((at) => at + 0.5);
  if (kind === "polygon") return insidePolygon(points, [x, y]);
  let inside = false;
  for (let at = 0; at < points.length; at += 4) {
    if (points[at] < x && points[at + 1] < y !== points[at + 3] < y) inside = !inside;
  }
  return inside;
}

// `quiet` shapes are thin and have no labels. Those of the `lit` group stand out, and the other groups fade.
export function drawShapes(context, shapes, panel, place, { quiet, lit = null, overhang = Infinity }) {
  const picture = new Path2D();
  picture.rect(place.left, place.top, panel.width * place.scale, panel.height * place.scaleY);
  const isLit = (shape) => lit !== null && shape.group === lit;
  const rank = (shape) => 2 * isLit(shape) + Boolean(shape.selected);
  const anyLit = shapes.some(isLit);
  const tags = [];
  for (const shape of shapes.toSorted((a, b) => rank(a) - rank(b))) {
    const { kind, colour } = shape;
    const points = onScreen(shape.points, place);
    const path = tracePath(kind, points, quiet ? 1.75 : 3);
    const alpha = anyLit && shape.group !== null && !isLit(shape) ? 0.45 : 1;
    context.globalAlpha = alpha;
    if (kind === "spotlight") fillBetween(context, picture, path, "rgb(0 0 0 / 0.5)");
    if (kind === "outside") fillBetween(context, picture, path, hatching(context, colour));
    if (kind === "inside") fillBetween(context, path, new Path2D(), hatching(context, colour));
    if (kind === "polygon" && panel.margin) fillBetween(context, path, picture, hatching(context, colour));
    const isFaint = quiet && !rank(shape);
    const width = rank(shape) ? 3 : Math.min(LINE_WIDTHS[kind], quiet ? 1 : Infinity);
    if (width) strokeWithHalo(context, path, colour, width, isFaint && kind !== "points" ? "transparent" : HALO);
    if (kind === "points") {
      context.fillStyle = colour;
      context.fill(path);
    }
    if (!quiet && shape.label && points.length) tags.push({ shape, points, alpha });
  }
  const taken = [];
  for (const { shape, points, alpha } of tags.sort((a, b) => rank(b.shape) - rank(a.shape))) {
    context.globalAlpha = alpha;
    drawLabel(context, shape, points, place, taken, overhang);
  }
  context.globalAlpha = 1;
}

// Fills what is inside `outer` and outside `inner`.
function fillBetween(context, outer, inner, style) {
  const rest = new Path2D(inner);
  rest.addPath(outer);
  context.save();
  context.clip(outer);
  context.fillStyle = style;
  context.fill(rest, "evenodd");
  context.restore();
}

// Stripes of a colour with dark ones between, which show on any ground.
function hatching(context, colour) {
  const tile = new OffscreenCanvas(HATCH_PITCH, HATCH_PITCH).getContext("2d");
  const stripes = new Path2D();
  for (const start of [0, HATCH_PITCH, 2 * HATCH_PITCH]) {
    stripes.moveTo(start + 1, -1);
    stripes.lineTo(-1, start + 1);
  }
  strokeWithHalo(tile, stripes, colour, 1, HALO);
  return context.createPattern(tile.canvas, "repeat");
}

// Fills each object's own outline with its own colour.
export function fillObjects(context, shapes, place, opacity) {
  context.globalAlpha = opacity;
  for (const { own, kind, points: numbers } of shapes.filter((shape) => shape.own)) {
    const points = onScreen(numbers, place);
    const path = kind === "polygon" ? tracePath(kind, points) : new Path2D();
    // A mask comes as its pixels' edges. What is inside lies to the right of an odd number of upright ones.
    for (let at = 0; kind === "segments" && at < points.length; at += 2) {
      const [[x, from], [, to]] = [points[at], points[at + 1]].map((point) => point.map(Math.round));
      path.rect(x, from, Math.max(0, context.canvas.width - x), to - from);
    }
    context.fillStyle = own;
    context.fill(path, "evenodd");
  }
  context.globalAlpha = 1;
}

function onScreen(numbers, { left, top, scale, scaleY }) {
  const points = [];
  for (let at = 0; at < numbers.length; at += 2) {
    points.push([left + (numbers[at] ?? NaN) * scale, top + (numbers[at + 1] ?? NaN) * scaleY]);
  }
  return points;
}

function tracePath(kind, points, radius) {
  const path = new Path2D();
  points.forEach(([x, y], at) => {
    if (kind === "points") {
      path.moveTo(x + radius, y);
      path.arc(x, y, radius, 0, 2 * Math.PI);
    } else if (at === 0 || (kind === "segments" && at % 2 === 0)) path.moveTo(x, y);
    else path.lineTo(x, y);
  });
  if (kind !== "points" && kind !== "segments") path.closePath();
  return path;
}

export function strokeWithHalo(context, path, colour, width, halo) {
  context.lineJoin = "round";
  context.lineCap = "square";
  for (const [style, lineWidth] of [
    [halo, width + 1.5],
    [colour, width],
  ]) {
    Object.assign(context, { strokeStyle: style, lineWidth });
    context.stroke(path);
  }
}

// A label that would cover another, or is over `overhang` times as wide as its shape, is left out until
// zooming makes room for it.
function drawLabel(context, { label, colour }, points, { stageWidth, stageHeight }, taken, overhang) {
  const xs = points.map(([x]) => x);
  const ys = points.map(([, y]) => y);
  if (Math.max(...xs) < 0 || Math.min(...xs) > stageWidth) return;
  if (Math.max(...ys) < 0 || Math.min(...ys) > stageHeight) return;
  const text = label.length > 24 ? `${label.slice(0, 23)}…` : label;
  const width = context.measureText(text).width + 6;
  if (width > overhang * (Math.max(...xs) - Math.min(...xs))) return;
  // A label belongs to the top or the left side, and goes when both are out of view.
  if (Math.min(...xs) < -1 && Math.min(...ys) < -1) return;
  const highest = points[ys.indexOf(Math.min(...ys))] ?? points[0];
  const x = clamp(highest[0] - 1, 0, stageWidth - width);
  const y = Math.max(highest[1] - LABEL_HEIGHT, 0);
  if (taken.some(([u, v, w]) => x < u + w && u < x + width && Math.abs(y - v) < LABEL_HEIGHT)) return;
  taken.push([x, y, width]);
  context.fillStyle = colour;
  context.fillRect(x, y, width, LABEL_HEIGHT);
  // Reading the style back gives any opaque CSS colour as #rrggbb.
  context.fillStyle = inkOn(channelsOf(context.fillStyle));
  context.fillText(text, x + 3, y + LABEL_HEIGHT - 3.5);
}

export function inkOn([red, green, blue]) {
  return 0.3 * red + 0.59 * green + 0.11 * blue < 115 ? "#fff" : "#000";
}

// A pixel's own square once it is large enough to see; before that, a ring around it.
export function drawHover(context, [x, y], { left, top, scale, scaleY }) {
  const path = new Path2D();
  if (Math.min(scale, scaleY) >= 6) path.rect(left + x * scale, top + y * scaleY, scale, scaleY);
  else path.arc(left + (x + 0.5) * scale, top + (y + 0.5) * scaleY, 5, 0, 2 * Math.PI);
  strokeWithHalo(context, path, "#fff", 2, "#000");
}
