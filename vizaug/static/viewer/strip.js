// A row of one-hot planes. Only those that fit are made; the rest are a page away.

import { button, clamp, element, percent, resizeList, setText } from "./dom.js";
import { classAt } from "./masks.js";
import { Stage } from "./stage.js";

const PLANE_ROOM = 110;
const FEWEST_COLUMNS = 6;

export class Strip {
  stages = [];
  page = 0;
  capacity = 1;

  constructor(viewer, parent) {
    this.viewer = viewer;
    this.root = element("section", "strip", parent);
    const head = element("div", "head", this.root);
    this.title = element("div", "title", head);
    this.caption = element("div", "caption", head);
    this.pager = element("div", "pager", head);
    this.back = button(this.pager, "‹", "Previous planes", () => this.turn(-1));
    this.range = element("span", "", this.pager);
    this.forward = button(this.pager, "›", "Next planes", () => this.turn(1));
    this.row = element("div", "planes", this.root);
    this.observer = new ResizeObserver(([{ contentRect }]) => {
      this.capacity = Math.max(1, Math.floor(contentRect.width / PLANE_ROOM));
      requestAnimationFrame(() => this.turn(0));
    });
    this.observer.observe(this.root);
  }

  remove() {
    this.observer.disconnect();
    resizeList(this.stages, 0);
    this.root.remove();
  }

  turn(pages) {
    this.page += pages;
    this.show(this.panel);
    this.draw();
  }

  reveal(id) {
    const at = this.planes.findIndex((entry) => entry.id === id);
    if (at >= 0) this.turn(Math.floor(at / this.capacity) - this.page);
  }

  show(panel) {
    this.panel = panel;
    const { capacity } = this;
    let planes = panel.mask?.classes.filter((entry) => !entry.ignored) ?? [];
    planes = planes.map((entry, number) => ({ ...entry, number }));
    const blend = panel.mask?.blend;
    if (blend) planes = planes.map((entry) => ({ ...entry, share: blend.shares[blend.ids.indexOf(entry.id)] }));
    // Where they do not all fit, empty planes go last.
    if (planes.length > capacity) planes = planes.toSorted((a, b) => (b.share > 0) - (a.share > 0));
    this.planes = planes;
    this.page = clamp(this.page, 0, Math.ceil(planes.length / capacity) - 1);
    const first = this.page * capacity;
    const visible = planes.slice(first, first + capacity);

    setText(this.title, panel.title);
    setText(this.caption, panel.mask ? describePlanes(panel, planes.length) : panel.message);
    setText(this.range, `${first + 1}–${first + visible.length} of ${planes.length}`);
    this.pager.hidden = planes.length <= capacity;
    this.back.disabled = first === 0;
    this.forward.disabled = first + capacity >= planes.length;
    this.row.style.setProperty(
      "--columns",
      clamp(planes.length, Math.min(FEWEST_COLUMNS, capacity), capacity),
    );
    resizeList(this.stages, visible.length, () => new Stage(this.viewer, this.row));
    visible.forEach(({ id, name, share, colour, number }, at) => {
      const label = `${panel.title}: ${name}, ${percent(share)}`;
      this.stages[at].show({ ...panel, plane: id, title: name, caption: percent(share), label });
      this.stages[at].root.style.setProperty("--class", colour);
      this.stages[at].area.dataset.number = number;
    });
  }

  draw() {
    for (const stage of this.stages) {
      stage.draw();
      const pixel = stage.hoveredPixel();
      const entry = pixel && classAt(stage.panel, ...pixel);
      stage.root.classList.toggle("hot", entry?.id === stage.panel.plane);
    }
  }
}

function describePlanes({ caption, mask, height, width }, count) {
  const ignored = mask.classes.find((entry) => entry.ignored);
  const note = ignored ? ` · ${percent(ignored.share)} ignored: zero in every plane` : "";
  return (caption ?? `${count} × ${height} × ${width}`) + (mask.blend ? " · blended: grey is a share" : "") + note;
}
