// Elements are built from text nodes alone, so no name or message is ever read as HTML.

export function el(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name.slice(2), value);
    else if (value != null) node.setAttribute(name, value);
  }
  node.append(...children.filter((child) => child != null));
  return node;
}

const ICONS = {
  left: "M10 3.5 5.5 8l4.5 4.5",
  right: "M6 3.5 10.5 8 6 12.5",
  up: "M8 13V3M4 7l4-4 4 4",
  down: "M8 3v10M4 9l4 4 4-4",
  close: "M4 4l8 8M12 4l-8 8",
  plus: "M8 3v10M3 8h10",
  minus: "M3 8h10",
  undo: "M5.5 3 2.5 6l3 3M2.5 6H10a3.5 3.5 0 0 1 0 7H7",
  redo: "M10.5 3l3 3-3 3M13.5 6H6a3.5 3.5 0 0 0 0 7h3",
  out: "M13 12H9a3 3 0 0 1-3-3V3M3 6l3-3 3 3",
  dice: "M4.5 2h7A2.5 2.5 0 0 1 14 4.5v7a2.5 2.5 0 0 1-2.5 2.5h-7A2.5 2.5 0 0 1 2 11.5v-7A2.5 2.5 0 0 1 4.5 2zM5.3 5.3h.1M8 8h.1M10.7 10.7h.1",
};

export function icon(name) {
  const svg = document.createElementNS("http://www.w3.org/2000/svg", "svg");
  svg.setAttribute("viewBox", "0 0 16 16");
  svg.setAttribute("aria-hidden", "true");
  svg.appendChild(document.createElementNS(svg.namespaceURI, "path")).setAttribute("d", ICONS[name]);
  return svg;
}

export function iconButton(name, label, onclick) {
  return el("button", { class: "icon", title: label, "aria-label": label, onclick }, icon(name));
}

/** A style sheet, by its path within this folder. */
export async function loadStyle(path) {
  return new CSSStyleSheet().replace(await (await fetch(new URL(path, import.meta.url))).text());
}

/** A host in which only `style` applies to `content`. */
export function shadowed(content, style) {
  const host = el("div");
  host.attachShadow({ mode: "open" }).append(content);
  host.shadowRoot.adoptedStyleSheets = [style];
  return host;
}

export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/**
 * Makes `parent` show one view for each item, in order. A view is {node, update, remove}. It lives as
 * long as its id does, which is what keeps focus and a running drag from frame to frame.
 */
export function viewList(parent, idOf, create) {
  let views = new Map();
  return (items, ...context) => {
    const next = new Map(items.map((item) => [idOf(item), views.get(idOf(item)) ?? create(item)]));
    const focused = parent.getRootNode().activeElement;
    for (const [id, view] of views) {
      if (next.has(id)) continue;
      view.remove?.();
      view.node.remove();
    }
    [...next.values()].forEach((view, place) => {
      if (parent.children[place] !== view.node) parent.insertBefore(view.node, parent.children[place] ?? null);
      view.update(items[place], ...context);
    });
    // Moving a node drops its focus. A view that was made anew hands it to the control of the same name.
    if (focused && !parent.getRootNode().activeElement) {
      const heir = [...parent.querySelectorAll("[aria-label]")].find((each) => each.ariaLabel === focused.ariaLabel);
      (focused.isConnected ? focused : heir)?.focus();
    }
    views = next;
  };
}
