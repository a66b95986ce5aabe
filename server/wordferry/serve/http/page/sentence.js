// Changes one sentence of the translation: by another way to say it, or by typing over it.

import { act, answerTo, failure } from "./answers.js";
import * as api from "./api.js";
import { byId, fill, make, setValue } from "./dom.js";
import { termsFor } from "./glossary.js";
import { isStored, matchNote, remember } from "./memory.js";
import { change, state } from "./state.js";
import { current, notesOf, shown, withEdit } from "./translation.js";

const [panel, field, rivals] = ["sentence", "wording", "rivals"].map(byId);
const RIVALS = 5;
const WHOLE_ONLY = ["llm", "phrase"]; // families that cannot go on from what the user has typed
const GOES_ON = /^[\p{L}\p{M}\p{N}]/u;
const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}\s]$/u;

const openIn = (whole) => whole?.parts.find((part) => part.id && part.id === state.open?.id);

function opened() {
  const answer = current();
  const whole = shown(answer.value ? answer : answer.earlier);
  return [openIn(whole), whole.translation];
}

/** With a word selected, so that typing replaces it. On a phone, the keyboard would hide the text. */
export function openAt(sentence, word, types) {
  change({ open: { id: sentence.id } });
  const units = (points) => [...sentence.text].slice(0, points).join("").length;
  if (types) field.focus({ preventScroll: true });
  if (types && word) field.setSelectionRange(units(word.start), units(word.end));
}

function close() {
  byId("target").focus({ preventScroll: true });
  change({ open: null });
}

/** A memory is left out, since its one answer is on the page already. */
function ask(slot, { source }, { sourceLanguage, targetLanguage }, targetPrefix, pause) {
  const request = { text: source, sourceLanguage, targetLanguage, targetPrefix, noSplit: true, options: { nBest: RIVALS, secondOpinion: false }, ...termsFor(sourceLanguage, targetLanguage) };
  const asking = async (signal) => {
    const { sentences, warnings } = (await api.call("v1/translate", request, signal)).translation;
    return { texts: sentences.length === 1 ? sentences[0].hypotheses.map(({ text }) => text) : [], notes: notesOf(warnings) };
  };
  return answerTo(slot, request, asking, pause);
}

export function draw(whole) {
  const sentence = openIn(whole);
  panel.hidden = !sentence;
  if (!sentence) return;
  const { translation } = whole;
  const caret = field.selectionStart;
  if (field.value !== sentence.text) {
    setValue(field, sentence.text);
    field.setSelectionRange(caret, caret);
  }
  field.lang = translation.targetLanguage;
  fill(byId("sentence-source"), [sentence.source]);
  fill(byId("match"), [sentence.match], () => [matchNote(sentence.match)]);
  drawRivals(sentence, ask("rivals", sentence, translation, "", 0));
  const continues = !WHOLE_ONLY.includes(state.models.find(({ name }) => name === translation.model.name)?.family);
  Object.assign(byId("follows"), { checked: continues && state.follows, disabled: !continues });
  const rest = continues && state.open.prefix && ask("rest", sentence, translation, state.open.prefix, 350);
  if (rest?.value) follow(sentence, rest.value);
  const saving = state.actions.get(`remember ${sentence.id} ${sentence.text}`);
  byId("remember").hidden = !isStored() || !(sentence.edited || saving);
  const failed = [rest, saving].find((each) => each?.error);
  const said = saving?.value ? "It is in your memory now." : saving?.waiting ? "Saving…" : rest?.waiting ? "Finishing the sentence…" : "";
  fill(byId("sentence-status"), [failed ?? said], () => (failed ? failure(failed, field) : [said]));
}

function drawRivals(sentence, answer) {
  // The server leaves out a rival with a fault of its own, and the first one's warnings hold for all.
  const { texts = [], notes } = answer.value ?? {};
  const choice = (text) => make("li", {}, make("button", { dir: "auto", onclick: () => change({ ...withEdit(sentence, { text, notes, own: 0 }), open: { id: sentence.id } }) }, text));
  const all = [...new Set([sentence.original, ...texts.filter((text) => text !== sentence.source)])];
  fill(rivals, [answer, answer.waiting, sentence.original], () => all.map(choice));
  for (const button of rivals.querySelectorAll("button")) button.setAttribute("aria-pressed", button.textContent === sentence.text);
  const said = answer.waiting ? "Looking for other ways to say it…" : all.length < 2 ? "No other translation passes the checks. You can type your own." : "";
  fill(byId("rivals-status"), [answer, said], () => (answer.error ? failure(answer, field) : [said]));
}

/** The model may go on after the user's last word, and may not make another word of it. */
function follow(sentence, { texts, notes }) {
  const { prefix, id } = state.open;
  const text = texts.find((text) => text.startsWith(prefix) && (UNSPACED.test(prefix) || !GOES_ON.test(text.slice(prefix.length))));
  change({ ...(text && withEdit(sentence, { text, notes, own: prefix.length })), open: { id } });
}

/** What the user has typed is theirs for good. Only the text after the last of it may follow. */
function typed(inserts) {
  const [[sentence], text] = [opened(), field.value];
  const rest = Math.min(sentence.text.length - (sentence.edited ? state.edits[sentence.id].own : 0), text.length - field.selectionEnd);
  const own = text.length - rest;
  const prefix = state.follows && inserts && /\p{L}/u.test(text.slice(own)) && text.slice(0, own).trim() ? text.slice(0, own) : "";
  change({ ...withEdit(sentence, { text, notes: [], own }), open: { id: sentence.id, prefix } });
}

field.oninput = ({ inputType, isComposing }) => typed(inputType?.startsWith("insert") && !isComposing);
field.addEventListener("compositionend", () => typed(true));
panel.onkeydown = (event) => {
  if (event.isComposing || !(event.key === "Escape" || (event.key === "Enter" && event.target === field && !event.shiftKey))) return;
  event.preventDefault();
  close();
};
byId("done").onclick = close;
byId("follows").onchange = ({ target }) => change({ follows: target.checked, open: { id: state.open.id } });
byId("remember").onclick = () => {
  const [{ id, source, text }, translation] = opened();
  act(`remember ${id} ${text}`, () => remember([{ source, target: text }], translation));
};
