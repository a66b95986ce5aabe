// Draws the page from its state: asks for the models, and for a key if need be, and shows a view.

import * as align from "./align.js";
import { answerTo, failure, sweep } from "./answers.js";
import * as api from "./api.js";
import * as compare from "./compare.js";
import { byId, fill } from "./dom.js";
import * as files from "./files.js";
import * as glossary from "./glossary.js";
import * as languages from "./languages.js";
import * as memory from "./memory.js";
import { change, start, state } from "./state.js";
import * as swap from "./swap.js";
import * as translate from "./translate.js";
import { current } from "./translation.js";

const VIEWS = { translate, align, compare };
const tabs = [...document.querySelectorAll("[role=tab]")];
const viewOf = (tab) => tab.getAttribute("aria-controls");

/** Shows or hides an element. Only as it appears does the keyboard go to its `field`. */
function reveal(element, shows, field) {
  const appears = shows && element.hidden;
  element.hidden = !shows;
  return () => appears && field.focus();
}

function drawEntry(answer) {
  const other = answer.error && answer.error.reason !== "BAD_API_KEY";
  const said = answer.waiting ? "Checking the key…" : state.key ? "The server does not know that key. Enter another." : "This server needs an API key.";
  fill(byId("key-reason"), [other ? answer : said], () => (other ? failure(answer, byId("key")) : [said]));
  fill(byId("starting"), [answer.error], () => (answer.error ? failure(answer) : ["Asking the server for its languages…"]));
  byId("starting").hidden = state.locked || Boolean(answer.value);
  reveal(byId("key-form"), state.locked, byId("key"))();
}

function drawApp() {
  const offered = { translate: Boolean(state.to), align: true, compare: compare.rivals().length > 1 }; // it may only align
  const view = offered[state.view] ? state.view : state.to ? "translate" : "align";
  for (const tab of tabs) {
    tab.hidden = !offered[viewOf(tab)];
    tab.setAttribute("aria-selected", viewOf(tab) === view);
    tab.tabIndex = viewOf(tab) === view ? 0 : -1;
    byId(viewOf(tab)).hidden = viewOf(tab) !== view;
  }
  byId("languages").hidden = !state.to;
  languages.draw(current()?.value?.sourceLanguage);
  for (const part of [swap, glossary, memory, files, VIEWS[view]]) part.draw();
}

function draw() {
  const answer = answerTo("models", [state.key, state.attempts], (signal) => api.call("v1/models", undefined, signal));
  if (answer.value && answer.value.models !== state.models) {
    change({ models: answer.value.models, locked: false });
    change(languages.possible(state.from, state.to));
  }
  const ready = Boolean(answer.value) && !state.locked;
  const focus = reveal(byId("app"), ready, byId("source"));
  byId("tabs").hidden = !ready;
  drawEntry(answer);
  if (ready) drawApp();
  focus();
  sweep();
}

for (const tab of tabs) {
  tab.onclick = () => change({ view: viewOf(tab) });
  tab.onkeydown = ({ key }) => {
    const [shown, step] = [tabs.filter((each) => !each.hidden), { ArrowRight: 1, ArrowLeft: -1 }[key]];
    if (!step) return;
    const next = shown.at((shown.indexOf(tab) + step) % shown.length);
    next.focus();
    next.click();
  };
}
byId("key-form").onsubmit = (event) => {
  event.preventDefault();
  change({ key: byId("key").value.trim(), attempts: state.attempts + 1 });
};
start(draw);
