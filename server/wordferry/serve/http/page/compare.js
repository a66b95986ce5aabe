// The third view: one sentence through every model that has the pair.

import { answerTo, failure } from "./answers.js";
import * as api from "./api.js";
import { byId, fill, make, setValue, warningNote } from "./dom.js";
import { serving, usualSource } from "./languages.js";
import { change, state } from "./state.js";
import { notesOf } from "./translation.js";

const [source, cards] = ["compare-source", "models"].map(byId);
const FAMILIES = { phrase: "Phrase-based", rnn: "RNN", "attention-rnn": "RNN with attention", transformer: "Transformer", llm: "Language model" };
const order = (model) => Object.keys(FAMILIES).indexOf(model.family); // as the field came to them

export const rivals = () => serving(usualSource()).sort((a, b) => order(a) - order(b));

/** It follows the first view. What is typed here holds until the text there changes. */
export function draw() {
  const text = state.compare?.beside === state.text ? state.compare.text : state.text;
  const models = text.trim() ? rivals() : [];
  setValue(source, text);
  byId("compare-hint").hidden = Boolean(models.length);
  fill(cards, models, () => models.map((model) => make("article", { class: "card" }, make("h2", {}, FAMILIES[model.family] ?? model.family), make("p", { class: "hint" }, model.name), make("div"))));
  models.forEach(({ name }, index) => {
    // What each model writes by itself is the point here, so nothing is repaired or withheld.
    const request = { text, sourceLanguage: usualSource(), targetLanguage: state.to, model: name, options: { verify: false } };
    const answer = answerTo(`compare ${name}`, request, (signal) => api.call("v1/translate", request, signal), 250);
    fill(cards.children[index].lastChild, [answer, answer.waiting], () => (answer.error ? failure(answer, source) : answer.waiting ? ["Translating…"] : output(answer.value.translation)));
  });
}

function output({ text, sentences, warnings, targetLanguage }) {
  const phrase = ({ source, target }) => make("span", { class: "phrase" }, make("bdi", {}, source), " → ", make("bdi", {}, target));
  const phrases = sentences.flatMap((sentence) => sentence.hypotheses[0].phrases).map(phrase);
  return [make("p", { class: "output", dir: "auto", lang: targetLanguage }, text), ...phrases, ...notesOf(warnings).map(warningNote)];
}

source.oninput = () => change({ compare: { beside: state.text, text: source.value } });
