// A presenter's clicker sends Page Up and Page Down. They change the lesson, even while a slider has the focus.

function turnPage(event) {
  const name = { PageUp: "previous", PageDown: "next" }[event.key];
  const button = name && document.querySelector(`[data-key="lesson-${name}"]`);
  if (!button || document.querySelector("dialog[open]") || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  event.stopPropagation();
  button.click();
}

addEventListener("keydown", turnPage, { capture: true });
