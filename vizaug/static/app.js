// The entry point. Streamlit calls `mount` for each component of ui/regions.py, in every run.

import "./clicker.js";
import { Connection } from "./connection.js";
import { el } from "./dom.js";
import { Status } from "./status.js";
import { widgetList } from "./widgets/index.js";

// Streamlit must not show a region before its style has come.
await new Promise((onload) => document.head.append(el("link", { rel: "stylesheet", href: new URL("app.css", import.meta.url), onload })));

const regions = new Map();
const status = new Status();
const connection = new Connection(new URL("../", import.meta.url), status, show);
let [frame, page, switchPage] = [];

function show(latest) {
  frame = latest;
  for (const draw of regions.values()) draw();
  if (!connection.caughtUp || frame.moving) return;
  if (frame.page === page) return connection.writeAddress(frame.query);
  switchPage(frame.page);
}

function mountRegion(name, parent) {
  const root = el("div", { class: `vz region-${name}` });
  parent.append(root);
  const showWidgets = widgetList(root, connection);
  const draw = () => {
    const tree = frame?.page === page || name === "header" ? frame?.regions[name] : null;
    showWidgets(tree ? [{ ...tree, key: name === "header" ? name : `${frame.page} ${name}` }] : []);
  };
  regions.set(parent, draw);
  draw();
  // Streamlit also cleans up after a run that the next one overtook, while the component stays.
  const removeIfGone = () => {
    if (parent.isConnected) return;
    regions.delete(parent);
    showWidgets([]);
    root.remove();
  };
  return () => setTimeout(removeIfGone);
}

const cleanUps = new WeakMap();

export function mount({ data, parentElement, setTriggerValue }) {
  if (!parentElement.isConnected) return; // its page was left while this script loaded
  if (data.region) {
    if (!regions.has(parentElement)) cleanUps.set(parentElement, mountRegion(data.region, parentElement));
    return cleanUps.get(parentElement);
  }
  switchPage = (name) => setTriggerValue("switch", name);
  // Also if the page is the same: Streamlit has cleared the address, or the theme has changed.
  connection.send("page", (page = document.documentElement.dataset.page = data.page), { merge: "page" });
}
