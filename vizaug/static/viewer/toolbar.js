// The legend, and the controls that change only how things are drawn.

import { button, element, percent, resizeList, setText } from "./dom.js";
import { formatFloat } from "./readout.js";

const MOST_CHIPS = 300;
const MOST_WITHOUT_SEARCH = 12;

export class Toolbar {
  chips = [];

  constructor(viewer, parent) {
    this.viewer = viewer;
    const { settings } = viewer;
    this.root = element("div", "toolbar", parent);
    this.search = element("input", "", this.root, { type: "search", placeholder: "Find a class", "aria-label": "Find a class" });
    this.search.oninput = () => {
      this.showLegend();
      this.draw();
    };
    this.legend = element("div", "legend", this.root, { role: "group", "aria-label": "Classes" });
    this.more = element("span", "caption more", this.legend);
    this.scale = element("span", "scale", this.root);
    this.scaleParts = ["caption", "caption", "ramp", "caption"].map((name) => element("span", name, this.scale));
    this.reset = button(this.root, "Reset zoom", "Reset zoom", () => viewer.look(null));
    this.hint = element("span", "caption hint", this.root);
    [this.marked, this.objects, this.byObject] = [
      ["showMarked", ""],
      ["showObjects", "Objects"],
      ["byObject", "By object"],
    ].map(([setting, text]) => {
      const label = element("label", "", this.root);
      const box = element("input", "", label, { type: "checkbox" });
      element("span", text ? "" : "chip marked", label).append(text);
      box.checked = settings[setting];
      box.onchange = () => viewer.set({ [setting]: box.checked });
      return label;
    });

    this.opacity = element("label", "", this.root);
    this.opacity.append("Opacity");
    const slider = element("input", "", this.opacity, { type: "range", min: 0, max: 1, step: 0.05 });
    slider.value = settings.opacity;
    slider.oninput = () => viewer.set({ opacity: slider.valueAsNumber });
  }

  show({ panels, gallery }) {
    const masks = panels.filter((panel) => panel.mask && ["overlay", "mask"].includes(panel.show));
    this.root.hidden = gallery || !panels.some((panel) => panel.assets);
    const heated = panels.filter((panel) => panel.heat);
    const overlays = masks.filter((panel) => panel.show === "overlay");
    const marked = new Set(panels.filter((panel) => panel.marked).map((panel) => panel.marked_name));
    this.opacity.hidden = !overlays.length && !heated.length;
    this.objects.hidden = !panels.some((panel) => panel.objects && panel.draws_objects);
    this.byObject.hidden = !overlays.some((panel) => panel.objects?.shapes.some((shape) => shape.own));
    this.marked.hidden = !marked.size;
    setText(this.marked.lastChild, [...marked].join(", "));
    setText(this.hint, panels.some((panel) => panel.steps) ? "Scroll to step, with Ctrl to zoom" : "Scroll to zoom");
    this.showScale(heated);
    const present = masks.flatMap((panel) => panel.mask.classes.filter((entry) => entry.share > 0));
    const entries = [...new Map(present.map((entry) => [entry.id, entry])).values()];
    entries.sort((a, b) => a.ignored - b.ignored || a.id - b.id);
    // With its chip gone, nothing could bring the other classes back.
    if (!entries.some((entry) => entry.id === this.viewer.settings.isolated))
      this.viewer.settings.isolated = null;
    this.search.hidden = entries.length <= MOST_WITHOUT_SEARCH;
    Object.assign(this, { entries, tellsShares: masks.length === 1 });
    this.showLegend();
  }

  showLegend() {
    const wanted = this.search.hidden ? "" : this.search.value.trim().toLowerCase();
    const entries = this.entries.filter(
      ({ id, name }) => name.toLowerCase().includes(wanted) || String(id) === wanted || id === this.viewer.settings.isolated,
    );
    resizeList(this.chips, Math.min(entries.length, MOST_CHIPS), () => this.addChip());
    this.chips.forEach((chip, at) => {
      const { id, name, colour, ignored, share } = (chip.entry = entries[at]);
      setText(chip, name);
      chip.title = `${name}: id ${id}${this.tellsShares ? `, ${percent(share)}` : ""}. Click to show it alone.`;
      chip.style.setProperty("--class", ignored ? "var(--hatch)" : colour);
    });
    const rest = entries.length > MOST_CHIPS ? `and ${entries.length - MOST_CHIPS} more` : "";
    setText(this.more, wanted && !entries.length ? "No such class here. Try part of a name, or an id." : rest);
  }

  showScale(heated) {
    this.scale.hidden = !heated.length;
    if (!heated.length) return;
    const { range, colours } = heated[0].heat;
    const isShared = heated.every(({ heat }) => String(heat.range) === String(range));
    const [low, high] = isShared ? range.map(formatFloat) : ["least", "most"];
    const names = [...new Set(heated.map((panel) => panel.heat_name))].join(", ");
    [names, low, "", high].forEach((text, at) => setText(this.scaleParts[at], text));
    this.scaleParts[2].style.background = `linear-gradient(to right, ${colours})`;
  }

  addChip() {
    const chip = element("button", "chip", null, { type: "button" });
    chip.onclick = () => this.viewer.isolate(chip.entry.id);
    this.more.before(chip);
    return chip;
  }

  draw() {
    const { settings, spaces } = this.viewer;
    this.reset.hidden = !spaces.leader;
    this.hint.hidden = Boolean(spaces.leader);
    this.legend.classList.toggle("isolating", settings.isolated !== null);
    // While objects have the colours, those of the classes would mislead.
    this.legend.style.visibility = settings.byObject && !this.byObject.hidden ? "hidden" : "";
    for (const chip of this.chips) chip.ariaPressed = String(chip.entry.id === settings.isolated);
  }
}
