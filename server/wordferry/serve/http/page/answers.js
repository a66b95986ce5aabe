// What the server has been asked. An answer names its request, and a view gets it only by giving
// that same request, so a result is never shown for another text or another language.

import { make } from "./dom.js";
import { explain } from "./messages.js";
import { change, state } from "./state.js";

const wanted = new Set();

/**
 * The answer to a request: it has a `value`, or an `error`, or is `waiting`. A slot has one at a
 * time, and a new request stops the last. `ask(signal, tell)` may tell of its `progress`.
 */
export function answerTo(slot, request, ask, pause = 0) {
  const [name, old] = [JSON.stringify(request), state.answers.get(slot)];
  wanted.add(slot);
  if (old?.name === name && !old.repeated) return old;
  old?.stopper.abort();
  const stopper = new AbortController();
  const answer = { name, request, stopper, waiting: true, earlier: old?.value ? old : old?.earlier };
  const update = (news) => stopper.signal.aborted || change(void Object.assign(answer, news));
  answer.again = () => change(void (answer.repeated = true));
  setTimeout(async () => {
    if (stopper.signal.aborted) return;
    const asking = ask(stopper.signal, (progress) => update({ progress }));
    const outcome = await asking.then((value) => ({ value }), (error) => ({ error }));
    update({ ...outcome, waiting: false, earlier: undefined });
  }, old?.repeated ? 0 : pause);
  state.answers.set(slot, answer);
  return answer;
}

/** After a drawing: stops and forgets what no view has asked for. */
export function sweep() {
  for (const [slot, answer] of state.answers) {
    if (wanted.has(slot)) continue;
    answer.stopper.abort();
    state.answers.delete(slot);
  }
  wanted.clear();
}

/** Does something that the user asked for. Its outcome has the shape of an answer. */
export async function act(slot, work) {
  if (state.actions.get(slot)?.waiting) return;
  const action = { waiting: true, again: () => act(slot, work) };
  change(void state.actions.set(slot, action));
  Object.assign(action, await work().then((value) => ({ value }), (error) => ({ error })), { waiting: false });
  change();
}

/** What went wrong, and the way to try again. The keyboard then goes to `next`. */
export function failure({ error, again }, next) {
  const button = make("button", { type: "button" }, "Try again");
  button.onclick = () => {
    next?.focus({ preventScroll: true });
    again();
  };
  return [make("span", { class: "failed" }, explain(error)), " ", button];
}
