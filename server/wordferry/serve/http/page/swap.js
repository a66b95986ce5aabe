// Swaps the languages, and makes the translation the text. What a swap replaces can be had back.

import { byId, fill } from "./dom.js";
import { reachable, usualSource } from "./languages.js";
import { nameOf } from "./messages.js";
import { change, state } from "./state.js";
import { current, shown } from "./translation.js";

const MOST_SWAPS = 10;

/** The last swap, if the text is as that left it. */
const undoable = () => (state.swaps.at(-1)?.result === state.text ? state.swaps.at(-1) : undefined);

function undo() {
  const { text, from, to } = undoable();
  change({ text, from, to, swaps: state.swaps.slice(0, -1), open: null, notice: "" });
}

function swap(answer) {
  const { text, from, to } = state;
  const source = answer?.value?.model.name ? answer.value.sourceLanguage : usualSource();
  if (!reachable(to).includes(source)) return change({ notice: `This server cannot translate ${nameOf(to)} into ${nameOf(source)}.` });
  const result = answer?.value ? shown(answer).text : text; // after a failure, the text stays
  const swaps = [...state.swaps, { text, from, to, result, pair: `${to} ${source}` }].slice(-MOST_SWAPS);
  change({ text: result, from: to, to: source, swaps, open: null, notice: "" });
}

export function draw() {
  const answer = current();
  if (state.swapping && (state.swapping !== answer?.name || !answer.waiting)) {
    const due = state.swapping === answer?.name && answer.value;
    change({ swapping: null });
    if (due) swap(answer);
  }
  byId("unswap").hidden = !state.text || !undoable();
  fill(byId("notice"), [state.swapping ? "The languages will be swapped when the translation is here." : state.notice]);
}

byId("swap").onclick = () => {
  const answer = current();
  if (undoable()?.pair === `${state.from} ${state.to}`) undo();
  else if (answer?.waiting) change({ swapping: state.swapping ? null : answer.name });
  else swap(answer);
};
byId("unswap").onclick = () => {
  byId("source").focus();
  undo();
};
for (const element of [byId("source"), byId("swap")]) {
  element.addEventListener("keydown", (event) => {
    if (event.key !== "z" || !(event.ctrlKey || event.metaKey) || event.shiftKey || !state.text || !undoable()) return;
    event.preventDefault();
    undo();
  });
}
