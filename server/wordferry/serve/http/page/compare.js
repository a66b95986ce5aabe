// The third view: one sentence through every model that has the pair.

import * as api from "./api.js";
import { byId, latest, make, say, warningNote } from "./dom.js";
import * as languages from "./languages.js";

const [source, status, cards] = ["compare-source", "compare-status", "models"].map(byId);
const FAMILIES = { phrase: "Phrase-based", rnn: "RNN", "attention-rnn": "RNN with attention", transformer: "Transformer" };
const order = (model) => Object.keys(FAMILIES).indexOf(model.family); // as the field came to them

export const rivals = () => languages.serving(languages.source() || "en").sort((a, b) => order(a) - order(b));

export const refresh = latest((signal) => {
  const text = source.value.trim();
  say(status, text ? "" : "Type a sentence to see what each model makes of it.");
  cards.replaceChildren(...(text ? rivals() : []).map((model) => card(model, text, signal)));
});

function card(model, text, signal) {
  const output = make("p", { class: "output", dir: "auto" }, "Translating…");
  const about = make("p", { class: "hint" }, model.name);
  const element = make("article", { class: "card" }, make("h2", {}, FAMILIES[model.family] ?? model.family), about, output);
  const request = { text, ...languages.direction(), sourceLanguage: languages.source() || "en", model: model.name };
  // What each model writes by itself is the point here, so nothing is repaired or withheld.
  api.call("translate", { ...request, options: { verify: false } }, signal).then(
    ({ translation }) => {
      say(output, translation.text);
      const phrases = translation.sentences.flatMap((sentence) => sentence.hypotheses[0].phrases);
      const pair = ({ source, target }) => make("span", { class: "phrase" }, make("bdi", {}, source), " → ", make("bdi", {}, target));
      element.append(...phrases.map(pair), ...translation.warnings.map((warning) => warningNote(warning.message)));
    },
    (error) => say(output, error.message, true),
  );
  return element;
}

export function open(text) {
  source.value ||= text;
  refresh(true);
}

source.oninput = refresh;
