// The widgets of views/widgets/containers.py.

import { el, setText } from "../dom.js";
import { caption, symbol } from "./parts.js";

// A frozen container comes without children, and keeps those that it has.
function holding(node, show, update = () => {}) {
  return {
    node,
    update(data) {
      if (data.children) show(data.children);
      update(data);
    },
    remove: () => show([]),
  };
}

export function Column(_, __, widgetList) {
  const node = el("div");
  return holding(node, widgetList(node));
}

export const Row = Column;

export function Menu(_, __, widgetList) {
  const { icon, text, show } = caption();
  const sheet = el("div", { class: "vz-column vz-sheet", popover: "auto" });
  const button = el("button", { class: "vz-button plain" }, icon, text, symbol("expand_more"));
  button.popoverTargetElement = sheet;
  sheet.onbeforetoggle = () => {
    const { bottom, right } = button.getBoundingClientRect();
    sheet.style.inset = `${bottom + 4}px ${innerWidth - right}px auto auto`;
  };
  return holding(el("div", {}, button, sheet), widgetList(sheet), (data) => show(button, data));
}

export function Dialog({ key }, connection, widgetList) {
  const [title, body] = [el("h2"), el("div", { class: "vz-column" })];
  const close = el("button", { class: "vz-button link", "aria-label": "Close", onclick: () => node.close() }, symbol("close"));
  const node = el("dialog", { closedby: "any", onclose: () => connection.send(key) }, el("header", {}, title, close), body);
  return holding(node, widgetList(body), (data) => {
    setText(title, (node.ariaLabel = data.title));
    if (!node.open && connection.caughtUp && node.isConnected) node.showModal();
  });
}

export function Details({ key }, connection, widgetList) {
  const [head, body] = [el("summary"), el("div", { class: "vz-column" })];
  const node = el("details", {}, head, body);
  head.onclick = () => connection.send(key, !node.open);
  const [showHead, showBody] = [head, body].map(widgetList);
  const show = (children) => {
    showHead(children.slice(0, 1));
    showBody(children.slice(1));
  };
  return holding(node, show, (data) => connection.caughtUp && (node.open = data.is_open));
}

export function Table(_, __, widgetList) {
  const [head, body] = [el("tr"), el("tbody")];
  const node = el("div", { tabindex: 0, role: "group" }, el("table", {}, el("thead", {}, head), body));
  const collator = new Intl.Collator("en", { numeric: true });
  const numberOf = (text) => (/^[-−]?[\d,.]+%?$/.test(text) ? parseFloat(text.replace("−", "-").replaceAll(",", "")) : NaN);
  let [shape, cells, rows, order] = ["", [], [], null];

  function sort() {
    const textOf = ({ cells }) => cells[order.column].textContent || cells[order.column].querySelector("input")?.value || "";
    const compare = (a, b) => numberOf(a) - numberOf(b) || collator.compare(a, b);
    body.append(...(order ? rows.toSorted((a, b) => order.sign * compare(textOf(a), textOf(b))) : rows));
    for (const cell of head.cells) cell.ariaSort = cell.cellIndex === order?.column ? (order.sign > 0 ? "ascending" : "descending") : null;
  }

  function build({ header, rows: texts }) {
    const heading = (text, column) => {
      const onclick = () => sort((order = { column, sign: order?.column === column ? -order.sign : 1 }));
      const isNumeric = texts.some((row) => row[column]) && texts.every((row) => !row[column] || !Number.isNaN(numberOf(row[column])));
      return el("th", { class: isNumeric ? "number" : null }, text ? el("button", { onclick }, text) : null);
    };
    head.replaceChildren(...header.map(heading));
    rows = texts.map((row) => el("tr", {}, ...row.map((text, at) => el("td", { class: head.cells[at].className }, text))));
    cells = rows.flatMap((row, at) => [...row.cells].filter((cell) => texts[at][cell.cellIndex] === null)).map(widgetList);
    if (order?.column >= header.length) order = null;
    body.replaceChildren();
  }

  function update(data) {
    const isNew = shape !== (shape = JSON.stringify([data.header, data.rows]));
    if (isNew) build(data);
    cells.forEach((show, at) => show([data.children[at]]));
    if (isNew) sort();
    node.ariaLabel = data.label;
    node.style.setProperty("--rows", data.max_rows);
  }

  return { node, update };
}
