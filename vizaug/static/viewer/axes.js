// A plot's ranges, ticks and frame.

const TEXT_HEIGHT = 14;
const TICK_GAP = 8;
const SLANT = Math.PI / 4;

export function formatValue(value, asPercent = false) {
  const text = asPercent ? `${+(100 * value).toPrecision(3)}%` : String(+value.toPrecision(6));
  return text.replace(/^-/, "−");
}

// The ends of the axis "x" or "y", and about `count` ticks as [position, text].
export function axisScale(plot, name, count) {
  const axis = plot[name];
  let [low, high] = axis.range ?? dataRange(plot, name);
  if (low === high) [low, high] = [low - 0.5, high + 0.5];
  const [least, most] = [Math.min(low, high), Math.max(low, high)];
  const isWhole = name === "x" && plot.series.every(({ x, kind }) => kind !== "curve" && x.every(Number.isInteger));
  const stride = Math.max(roundStride((most - least) / Math.max(count, 2)), isWhole ? 1 : 0);
  const first = Math.ceil(least / stride - 1e-9);
  const round = Array.from({ length: Math.floor(most / stride + 1e-9) - first + 1 }, (_, at) => (first + at) * stride);
  const ticks = axis.ticks ?? round.map((at) => [at, formatValue(at, axis.percent)]);
  return { low, high, ticks: ticks.filter(([at]) => at >= least - stride * 1e-9 && at <= most + stride * 1e-9) };
}

function roundStride(rough) {
  const power = 10 ** Math.floor(Math.log10(rough));
  return power * [1, 2, 5, 10].find((factor) => factor * power * 1.3 >= rough);
}

function dataRange(plot, name) {
  let [low, high] = [Infinity, -Infinity];
  const hold = (value, reach = 0) => {
    if (value !== null) [low, high] = [Math.min(low, value - reach), Math.max(high, value + reach)];
  };
  for (const series of plot.series) {
    const reach = name === "x" && ["bars", "steps"].includes(series.kind) ? spacing(series.x) / 2 : 0;
    for (const value of series[name]) hold(value, reach);
    if (name === "y" && ["bars", "stems"].includes(series.kind)) hold(0);
  }
  for (const value of plot[name].rules) hold(value);
  if (low > high) return [0, 1];
  const hasDots = plot.series.some(({ kind }) => ["points", "stems"].includes(kind));
  const hasLabels = plot.series.some(({ labels }) => labels.length);
  const room = (high - low) * (name === "y" ? (hasLabels ? 0.16 : 0.06) : hasDots ? 0.03 : 0);
  return [name === "y" && low === 0 && !hasDots ? 0 : low - room, high + room];
}

// The least distance between neighbouring values.
export function spacing(values) {
  const sorted = values.filter((value) => value !== null).sort((a, b) => a - b);
  const least = sorted.reduce((gap, value, at) => Math.min(gap, value - sorted[at - 1] || Infinity), Infinity);
  return Number.isFinite(least) ? least : 1;
}

// Draws all that lies behind the data, and returns where the data goes.
export function drawAxes(context, plot, { x, y }, { width, height, ink }) {
  const measure = (text) => context.measureText(text).width;
  const yTexts = y.ticks.map(([, text]) => shorten(context, text, width / 3));
  const left = Math.max(26, ...yTexts.map(measure)) + 6 + (plot.y.label ? TEXT_HEIGHT + 2 : 0);
  const [top, right] = [6, width - 10];
  // Names are shortened to their room. Where that would leave too little of them, they slant.
  const pitch = (right - left) / x.ticks.length - TICK_GAP;
  const slants = plot.x.ticks && pitch < 48 && x.ticks.some(([, text]) => measure(text) > pitch);
  const xTexts = x.ticks.map(([, text]) => (plot.x.ticks ? shorten(context, text, slants ? height / 2.5 : pitch) : text));
  const drop = slants ? Math.max(...xTexts.map(measure)) * Math.sin(SLANT) - 5 : 0;
  const bottom = Math.round(height - TEXT_HEIGHT * (plot.x.label ? 2 : 1) - 4 - drop);
  const toX = (value) => left + ((value - x.low) / (x.high - x.low)) * (right - left);
  const scaled = plot.y.sqrt ? Math.sqrt : Number;
  const toY = (value) => bottom - ((scaled(value) - scaled(y.low)) / (scaled(y.high) - scaled(y.low))) * (bottom - top);
  const inked = (alpha, draw) => {
    context.save();
    Object.assign(context, { globalAlpha: alpha, fillStyle: ink, textAlign: "center", textBaseline: "middle" });
    draw();
    context.restore();
  };
  const inside = (value) => Math.max(left, Math.min(right, toX(value)));
  const across = (at) => context.fillRect(left, Math.round(toY(at) - 0.5), right - left, 1);
  const isOn = ({ low, high }) => (at) => at !== null && (at - low) * (at - high) <= 0;

  inked(0.09, () => {
    for (const [from, to] of plot.spans) context.fillRect(inside(from), top, inside(to) - inside(from), bottom - top);
    for (const [at] of y.ticks) across(at);
  });
  inked(0.3, () => context.fillRect(left, bottom, right - left, 1));
  inked(0.6, () => {
    plot.y.rules.filter(isOn(y)).forEach(across);
    for (const at of plot.x.rules.filter(isOn(x))) context.fillRect(Math.round(toX(at) - 0.5), top, 1, bottom - top);
  });
  inked(0.7, () => {
    let last = null;
    for (const [tick, [at]] of x.ticks.entries()) {
      const text = xTexts[tick];
      const half = slants ? TICK_GAP / 2 : measure(text) / 2;
      const centre = Math.min(toX(at), width - half);
      if (last && Math.abs(centre - last.centre) < half + last.half + TICK_GAP / 2) continue;
      context.save();
      context.translate(centre, bottom + (slants ? 7 : 11));
      context.rotate(slants ? -SLANT : 0);
      context.fillText(text, slants ? -measure(text) / 2 : 0, 0);
      context.restore();
      context.fillRect(Math.round(toX(at) - 0.5), bottom, 1, 3);
      last = { centre, half };
    }
    y.ticks.forEach(([at], tick) => context.fillText(yTexts[tick], left - 6 - measure(yTexts[tick]) / 2, toY(at)));
    context.fillText(plot.x.label, (left + right) / 2, height - TEXT_HEIGHT / 2);
    context.rotate(-Math.PI / 2);
    context.fillText(plot.y.label, -(top + bottom) / 2, TEXT_HEIGHT / 2);
  });
  return { toX, toY, left, top, right, bottom, ink };
}

function shorten(context, text, room) {
  const share = room / context.measureText(text).width;
  return share >= 1 ? text : `${text.slice(0, Math.max(1, Math.floor(text.length * share) - 1))}…`;
}
