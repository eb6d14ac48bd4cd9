// A presenter's clicker sends Page Up and Page Down. Streamlit's own shortcuts rest while a slider has the focus.

globalThis.vizaugClicker ??= (event) => {
  const name = { PageUp: "previous", PageDown: "next" }[event.key];
  const button = name && document.querySelector(`.st-key-lesson-${name} button`);
  const isBusy = document.querySelector('[data-testid="stDialog"], [role="listbox"]');
  if (!button || isBusy || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  button.click();
};
// Adding the same listener again does nothing.
addEventListener("keydown", globalThis.vizaugClicker, { capture: true });
