// Draws a tree of widgets (see views/widgets). Each type is a function from its first data and the
// connection to a view, {node, update, remove}. A view lives for as long as its widget keeps its place.

import { Controls } from "../controls/controls.js";
import { viewList } from "../dom.js";
import { Editor } from "../editor/editor.js";
import { Plots } from "../viewer/plots.js";
import { Gallery, Viewer } from "../viewer/viewer.js";
import * as containers from "./containers.js";
import * as content from "./content.js";
import * as inputs from "./inputs.js";
import * as transfers from "./transfers.js";

const TYPES = { ...containers, ...content, ...inputs, ...transfers, Controls, Editor, Gallery, Plots, Viewer };

/** Gives `show(widgets)`, which keeps `parent` in step with them. */
export function widgetList(parent, connection) {
  const show = viewList(parent, ({ id }) => id, (first) => createView(first, connection));
  return (widgets) => {
    const counts = new Map();
    show(
      widgets.map((widget) => {
        const name = [widget.type, widget.key, widget.css, widget.style, widget.multiline].join();
        counts.set(name, (counts.get(name) ?? 0) + 1);
        return { ...widget, id: `${name} ${counts.get(name)}` };
      }),
    );
  };
}

function createView(first, connection) {
  const view = TYPES[first.type](first, connection, (parent) => widgetList(parent, connection));
  view.node.classList.add(`vz-${first.type.toLowerCase()}`, ...first.css.split(" ").filter(Boolean));
  if (first.key) view.node.dataset.key = first.key;
  return view;
}
