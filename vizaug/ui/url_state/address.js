// Writes the link into the address bar, and asks Python for a new one when the pictures have come to rest.

const REST_MS = 350;

// Streamlit may load this script anew, and the listeners must not pile up.
const address = (globalThis.vizaugAddress ??= watchFrames());

function watchFrames() {
  const state = { ask: null, visit: null };
  let [timer, isDue, isHeld] = [0, false, false];
  const askSoon = () => {
    clearTimeout(timer);
    if (!isDue || isHeld) return;
    timer = setTimeout(() => {
      if ([...(globalThis.vizaugChannels ?? [])].some((channel) => channel.expectsFrame)) return askSoon();
      isDue = false;
      state.ask?.();
    }, REST_MS);
  };
  const after = (type, change) => addEventListener(type, () => (change(), askSoon()), { capture: true });
  after("vizaug-frame", () => (isDue = true));
  after("keydown", () => {});
  after("pointerdown", () => (isHeld = true));
  for (const type of ["pointerup", "pointercancel", "contextmenu"]) after(type, () => (isHeld = false));
  return state;
}

export function mount({ data, setTriggerValue }) {
  // A restarted server is told the link that this tab opened with. The address holds the newer one.
  if ((address.visit ??= data.visit) !== data.visit) return void location.reload();
  address.ask = () => setTriggerValue("rested", true);
  const embedding = [...new URLSearchParams(location.search)].filter(([name]) => name.startsWith("embed"));
  const query = `?${new URLSearchParams([...embedding, ...new URLSearchParams(data.query)])}`;
  if (query !== location.search) history.replaceState(history.state, "", query);
  return () => (address.ask = null);
}
