// Streamlit sends all that is set before its next timer as one request, which reruns a single fragment. A tab,
// a button or another component that shared it would get no answer. So each of our messages leaves alone:
// after any request that is being gathered, and before anything else can join it.

// Shared by all components, which are scripts of their own.
const turns = (globalThis.vizaugTurns ??= { waiting: [], manager: undefined, take: takingTurns });

function takingTurns(component) {
  turns.manager ??= widgetManager(component.parentElement.host);
  const inTurn = (set) => (...args) => {
    turns.waiting.push(() => set(...args));
    sendWaiting();
  };
  return { ...component, setStateValue: inTurn(component.setStateValue), setTriggerValue: inTurn(component.setTriggerValue) };
}

function sendWaiting() {
  if (turns.manager?.hasPendingFlush?.()) return void setTimeout(sendWaiting);
  while (turns.waiting.length) withoutDelay(turns.waiting.shift());
}

function withoutDelay(set) {
  const [later, timers] = [globalThis.setTimeout, []];
  globalThis.setTimeout = (timer) => timers.push(timer);
  try {
    set();
  } finally {
    globalThis.setTimeout = later;
  }
  for (const timer of timers) timer();
}

// Streamlit offers no way to it but through React's tree.
function widgetManager(node) {
  let fiber = node[Object.keys(node).find((key) => key.startsWith("__reactFiber$"))];
  while (fiber && !fiber.memoizedProps?.widgetMgr) fiber = fiber.return;
  return fiber?.memoizedProps.widgetMgr;
}
