// Carries a point or a view from one space of pixels to all that are linked with it.

const WHOLE = { zoom: 1, x: 0.5, y: 0.5 };

export class Spaces {
  sizes = new Map();
  edges = [];
  views = new Map();
  // Where the user last zoomed or panned. Every other view follows from it, also when a warp changes.
  leader = null;

  update(panels) {
    const shown = panels.filter((panel) => panel.assets);
    this.sizes = new Map(shown.map((panel) => [panel.space, panel]));
    const linked = shown.filter((panel) => this.sizes.has(panel.link?.space));
    this.edges = linked.flatMap((panel) => edgesOf(panel, this.sizes.get(panel.link.space)));
    this.lead(this.leader);
  }

  // A view is a zoom, where 1 fits the picture, and its centre in fractions of the picture.
  view(space) {
    return this.views.get(space) ?? WHOLE;
  }

  lead(leader) {
    this.leader = leader && this.sizes.has(leader.space) && leader.view.zoom > 1 ? leader : null;
    this.views = this.leader ? this.spread(leader.space, leader.view, followView) : new Map();
  }

  // The point in every space that shows it, and "padding" in a source that it does not come from.
  locate(space, point) {
    return this.spread(space, point, (edge, from) => (from === "padding" ? null : edge.carry(from)));
  }

  spread(space, value, step) {
    const found = new Map([[space, value]]);
    for (const [from, known] of found) {
      for (const edge of this.edges) {
        const next = edge.from.space === from && !found.has(edge.to.space) && step(edge, known);
        if (next) found.set(edge.to.space, next);
      }
    }
    return found;
  }
}

function edgesOf(child, parent) {
  const { matrix, region } = child.link;
  const forward = matrix ? (point) => project(matrix, point) : (point) => readLattice(child, point);
  const backward = (point) => invert(forward, point, child);
  const isShown = (point) => within(point, parent) && (!region || insidePolygon(region, point));
  const [, area] = slopes(forward, [child.width / 2, child.height / 2]);
  // The logarithm of how much more the parent must zoom for things to look as large as in the child.
  const gap = Math.log(longSide(parent) / longSide(child) / Math.sqrt(Math.abs(area))) || 0;
  // At zoom 1 both show everything. The gap is closed gradually, so that neither jumps.
  const ramp = Math.max(Math.log(4), 2 * Math.abs(gap));
  return [
    {
      from: child,
      to: parent,
      map: forward,
      zoom: (level) => level + gap * Math.min(1, level / ramp),
      carry: (point) => (isShown(forward(point)) ? forward(point) : "padding"),
    },
    {
      from: parent,
      to: child,
      map: backward,
      zoom: (level) => level - gap * Math.min(1, level / (ramp + gap)),
      carry: (point) => {
        const found = isShown(point) && backward(point);
        return found && within(found, child) ? found : null;
      },
    },
  ];
}

function followView({ from, to, map, zoom }, view) {
  const [x, y] = map([view.x * from.width, view.y * from.height]);
  const next = { zoom: Math.exp(zoom(Math.log(view.zoom))), x: x / to.width, y: y / to.height };
  return Number.isFinite(next.zoom + x + y) ? next : null;
}

function longSide({ width, height }) {
  return Math.max(width, height);
}

export function within([x, y], { width, height }) {
  return x >= 0 && y >= 0 && x < width && y < height;
}

function project(m, [x, y]) {
  const w = m[6] * x + m[7] * y + m[8];
  return [(m[0] * x + m[1] * y + m[2]) / w, (m[3] * x + m[4] * y + m[5]) / w];
}

// Bilinear between the nodes, and straight on beyond them.
function readLattice({ link: { lattice, columns }, width, height }, [x, y]) {
  const rows = lattice.length / 2 / columns;
  const [u, v] = [(x / width) * (columns - 1), (y / height) * (rows - 1)];
  const column = Math.max(0, Math.min(columns - 2, Math.floor(u)));
  const row = Math.max(0, Math.min(rows - 2, Math.floor(v)));
  const mix = (a, b, t) => a + (b - a) * t;
  return [0, 1].map((axis) => {
    const along = (at) => mix(lattice[2 * at + axis], lattice[2 * at + 2 + axis], u - column);
    return mix(along(row * columns + column), along((row + 1) * columns + column), v - row);
  });
}

// The map's Jacobian at a point, and its determinant.
function slopes(map, [x, y]) {
  const [here, right, below] = [map([x, y]), map([x + 1, y]), map([x, y + 1])];
  const [a, b, c, d] = [right[0] - here[0], below[0] - here[0], right[1] - here[1], below[1] - here[1]];
  return [[a, b, c, d], a * d - b * c];
}

// Newton's method, which serves a matrix and a lattice alike. It gives NaN where it finds nothing.
function invert(map, target, { width, height }) {
  let [x, y] = [width / 2, height / 2];
  for (let round = 0; round < 40; round++) {
    const [u, v] = map([x, y]).map((value, axis) => target[axis] - value);
    if (Math.hypot(u, v) < 1e-4) return [x, y];
    const [[a, b, c, d], area] = slopes(map, [x, y]);
    // Half steps get out of the cycles that a rough lattice can cause.
    const pace = (round < 6 ? 1 : 0.5) / area;
    [x, y] = [x + pace * (d * u - b * v), y + pace * (a * v - c * u)];
  }
  return [NaN, NaN];
}

// The group of the smallest shape around a pixel, or else the panel's own.
export function groupAt({ shapes = [], group }, pixel) {
  const centre = pixel.map((at) => at + 0.5);
  const around = shapes.filter((shape) => shape.group !== null && insidePolygon(shape.points, centre));
  return around.sort((a, b) => polygonArea(a.points) - polygonArea(b.points))[0]?.group ?? group;
}

function polygonArea(corners) {
  let twice = 0;
  for (let i = 0, j = corners.length - 2; i < corners.length; j = i, i += 2) {
    twice += corners[j] * corners[i + 1] - corners[i] * corners[j + 1];
  }
  return Math.abs(twice) / 2;
}

export function insidePolygon(corners, [x, y]) {
  let inside = false;
  for (let i = 0, j = corners.length - 2; i < corners.length; j = i, i += 2) {
    const [x0, y0, x1, y1] = [corners[j], corners[j + 1], corners[i], corners[i + 1]];
    if (y0 > y !== y1 > y && x < x0 + ((y - y0) * (x1 - x0)) / (y1 - y0)) inside = !inside;
  }
  return inside;
}
