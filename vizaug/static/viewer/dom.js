// Small helpers.

export function element(tag, className, parent, attributes = {}) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  parent?.append(node);
  return node;
}

export function button(parent, text, label, onClick) {
  const node = element("button", "", parent, { type: "button", "aria-label": label, title: label });
  node.textContent = text;
  node.onclick = onClick;
  return node;
}

// The only way by which text reaches the page. The tooltip shows what an ellipsis hides.
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = node.title = text;
}

// Grows or shrinks a list of views, so that those which stay keep their focus and do not flicker.
export function resizeList(views, count, create) {
  while (views.length > count) views.pop().remove();
  while (views.length < count) views.push(create(views.length));
}

export function clamp(value, low, high) {
  return Math.max(low, Math.min(high, value));
}

// A canvas's context, cleared and at this size.
export function blank(canvas, width, height, options) {
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const context = canvas.getContext("2d", options);
  context.resetTransform();
  context.clearRect(0, 0, width, height);
  return context;
}

// As in core/text.py.
export function percent(share) {
  const value = 100 * share;
  if (value > 0 && value < 0.001) return "under 0.001%";
  if (value > 99.9 && value < 99.9999) return "over 99.9%";
  return `${Number(value < 10 ? value.toPrecision(2) : value.toFixed(1))}%`;
}

export function channelsOf(colour) {
  return [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
}
