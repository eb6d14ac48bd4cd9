// Streamlit sends all that is set before its next timer as one request, and reruns only the first sender's
// fragment. The other would get no answer, so each component waits until that request has left.

const turn = (globalThis.vizaugTurn ??= { holder: null });

export function takingTurns(component) {
  const inTurn = (set) =>
    function attempt(...args) {
      if (turn.holder !== null && turn.holder !== component.parentElement) return void setTimeout(attempt, 0, ...args);
      set(...args);
      if (turn.holder === null) setTimeout(() => (turn.holder = null));
      turn.holder = component.parentElement;
    };
  return { ...component, setStateValue: inTurn(component.setStateValue), setTriggerValue: inTurn(component.setTriggerValue) };
}
