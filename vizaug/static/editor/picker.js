// The sheets that open over the page: the steps to add, as thumbnails, and the presets.

import { el, setText } from "../dom.js";
import { relevance } from "./search.js";

/** `onBrowse` hears when it opens and closes, so that Python makes the thumbnails only for those who look. */
export function stepPicker(onPick, onBrowse) {
  let [catalogue, matches, options] = [[], [], []];
  let previews; // none on a page that has no picture to try the steps on
  let chosen = 0;
  let into = "";
  const search = el("input", {
    type: "search",
    role: "combobox",
    placeholder: "Search: rotate, blur, one-hot …",
    "aria-label": "Search the steps",
    "aria-controls": "choices",
    "aria-expanded": "true",
    autofocus: "",
    oninput: filter,
    onkeydown,
  });
  const heading = el("b");
  const list = el("div", { id: "choices", role: "listbox", "aria-label": "Steps to add" });
  const about = el("p", { class: "about" });
  const ontoggle = (event) => previews && onBrowse(event.newState === "open");
  const head = el("div", { class: "search" }, heading, search);
  const sheet = el("div", { class: "sheet picker", popover: "auto", ontoggle }, head, list, about);

  function open(key = "", title = "") {
    into = key;
    previews &&= {}; // the picture may have changed since
    setText(heading, key ? `Add into ${title}` : "Add a step");
    search.value = "";
    sheet.showPopover();
    filter();
  }

  function filter() {
    const scores = new Map(catalogue.map((entry) => [entry, relevance(entry, search.value)]));
    const families = Map.groupBy(catalogue.filter((entry) => scores.get(entry)), (entry) => entry.family);
    matches = [...families.values()].flat();
    options = matches.map(({ name, summary }, at) =>
      el(
        "div",
        { id: `choice-${at}`, role: "option", "aria-label": name, onclick: () => pick(at), onpointermove: () => choose(at) },
        el("div", { class: "preview" }),
        el("b", {}, ...name.split(/(?<=[a-z])(?=[A-Z])/).flatMap((part) => [part, el("wbr")])),
        el("span", { class: "summary" }, summary),
      ),
    );
    const section = ([family, entries]) =>
      el(
        "div",
        { class: "family", role: "group", "aria-label": family },
        el("h4", {}, family),
        el("div", { class: "tiles" }, ...entries.map((entry) => options[matches.indexOf(entry)])),
      );
    list.replaceChildren(...[...families].map(section));
    if (!matches.length) list.append(el("p", { class: "empty" }, "No step matches. Try a shorter word."));
    const best = Math.max(...scores.values());
    chosen = Math.max(matches.findIndex((entry) => scores.get(entry) === best), 0);
    showPreviews();
    options[chosen]?.scrollIntoView({ block: "nearest" });
  }

  function showPreviews() {
    sheet.classList.toggle("pictured", Boolean(previews));
    options.forEach((option, at) => {
      const { picture, problem } = previews?.[matches[at].name] ?? {};
      option.classList.toggle("unfit", Boolean(problem));
      option.ariaDescription = problem ?? matches[at].summary;
      option.firstChild.replaceChildren(picture ? el("img", { src: picture, alt: "" }) : problem ? "Cannot run on this sample" : "");
    });
    choose(chosen);
  }

  function choose(at) {
    chosen = at;
    options.forEach((option, own) => (option.ariaSelected = own === at));
    search.setAttribute("aria-activedescendant", `choice-${at}`);
    const { name = "", summary = "" } = matches[at] ?? {};
    about.replaceChildren(el("b", {}, name), ` ${summary} `, el("em", {}, previews?.[name]?.problem));
  }

  function pick(at) {
    sheet.hidePopover();
    onPick(matches[at].name, into);
  }

  // The nearest tile in the row above (-1) or below (1).
  function neighbour(by) {
    const boxes = options.map((option) => option.getBoundingClientRect());
    const distance = ({ top, left }) => 1e4 * Math.abs(top - boxes[chosen].top) + Math.abs(left - boxes[chosen].left);
    const beyond = boxes.filter((box) => by * (box.top - boxes[chosen].top) > 1);
    return beyond.length ? boxes.indexOf(beyond.sort((a, b) => distance(a) - distance(b))[0]) : chosen + by;
  }

  function onkeydown(event) {
    const next = {
      ArrowLeft: () => chosen - 1,
      ArrowRight: () => chosen + 1,
      ArrowUp: () => neighbour(-1),
      ArrowDown: () => neighbour(1),
    }[event.key];
    if (!matches.length || event.shiftKey || (!next && event.key !== "Enter")) return;
    event.preventDefault();
    if (!next) return pick(chosen);
    choose((next() + matches.length) % matches.length);
    options[chosen].scrollIntoView({ block: "nearest" });
  }

  function update(data) {
    catalogue = data.catalogue ?? catalogue;
    const hadPictures = Object.keys(previews ?? {}).length > 0;
    previews = data.previews;
    if (sheet.matches(":popover-open") && !hadPictures) showPreviews();
  }

  return { node: sheet, open, update };
}

export function presetPicker(onPick) {
  const sheet = el("div", { class: "sheet presets", popover: "auto", role: "group", "aria-label": "Presets" });
  const button = el("button", { class: "reroll", hidden: "" }, "Presets");
  button.popoverTargetElement = sheet;

  function entry({ id, title, source }) {
    const onclick = () => {
      sheet.hidePopover();
      onPick(id);
    };
    return el("button", { onclick }, el("b", {}, title), el("span", { class: "summary" }, source));
  }

  function update({ presets }) {
    if (!presets?.length || !button.hidden) return;
    button.hidden = false;
    const note = "A preset replaces the recipe; undo brings yours back. Your own data stays open.";
    sheet.append(...presets.map(entry), el("p", { class: "about" }, note));
  }

  return { button, sheet, update };
}
