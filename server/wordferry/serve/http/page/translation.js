// The translation of a text, as the page shows it: the server's answer, with the user's edits.

import { answerTo } from "./answers.js";
import * as api from "./api.js";
import { termsFor } from "./glossary.js";
import { serving, usualSource } from "./languages.js";
import { memoryFor } from "./memory.js";
import { named } from "./messages.js";
import { change, state } from "./state.js";

const MOST_EDITS = 500;
const MOST_ALIGNED = 20; // of the edited sentences, whose words light their partners too
const segmenter = new Intl.Segmenter(undefined, { granularity: "word" });

/** What a request for a text and one for a file share. `source` picks the terms. */
export const wording = (from = state.from, to = state.to, source = usualSource()) => ({
  sourceLanguage: from,
  targetLanguage: to,
  ...termsFor(source, to),
  ...memoryFor(from, to),
});

export const requestFor = (text) => ({ text, ...wording() });

/** Nothing, for a blank text. Its `progress` is the translation so far. */
export function translationOf(slot, text) {
  if (!text.trim() || !state.to) return undefined;
  const request = requestFor(text);
  const aligns = !serving(usualSource())[0]?.alignmentMethod.endsWith("UNSPECIFIED");
  const ask = (signal, tell) => {
    let written = "";
    const body = { ...request, ...(aligns && { alignment: {} }) };
    return api.stream("v1/stream-translate", body, signal, "translation", ({ piece }) => tell((written += piece)));
  };
  return answerTo(slot, { ...request, writes: request.tm && state.writes }, ask, 200);
}

/** `edit` has the `text`, its `notes`, and how much of its start is the user's `own`. */
export function withEdit(sentence, edit) {
  const { [sentence.id]: _, ...others } = state.edits;
  const kept = Object.entries(others).slice(-MOST_EDITS);
  return { edits: Object.fromEntries(edit.text === sentence.original ? kept : [...kept, [sentence.id, edit]]) };
}

export const notesOf = (warnings) => warnings.filter(({ code }) => !code.endsWith("ALIGNMENT_FAILED")).map(({ message }) => named(message));

/** Spans count code points. */
const cut = (points, { start, end }) => points.slice(start, end).join("");
const composed = new WeakMap();
/** A sentence that is left empty comes back, since nothing of it could be clicked. */
const isBlank = (id) => state.edits[id]?.text.trim() === "";

/** Its `text`, and its `parts`: strings, and sentences with their words and notes. */
export function shown(answer) {
  if (!composed.has(answer)) composed.set(answer, { plain: divided(answer) });
  const known = composed.get(answer);
  const edited = known.plain.parts.filter((part) => part.id in state.edits).slice(0, MOST_ALIGNED);
  const aligned = new Map(answer.value.alignment ? edited.map((part) => [part.id, alignmentOf(part, answer.value)]) : []);
  const made = [state.edits, isBlank(state.open?.id) && state.open.id, ...aligned.values()];
  if (known.made?.length !== made.length || made.some((each, index) => each !== known.made[index])) {
    const parts = known.plain.parts.map((part) => (part.id in state.edits ? changed(part, aligned.get(part.id), known.plain) : part));
    Object.assign(known, { made, whole: { ...known.plain, parts, text: parts.map((part) => part.text ?? part).join("") } });
  }
  return known.whole;
}

function divided({ request, value }) {
  const [read, written] = [[...request.text], [...value.text]];
  const { sourceWords = [], targetWords = [], links = [] } = value.alignment ?? {};
  const partners = Map.groupBy(links, (link) => link.targetIndex);
  const [sentences, general] = [value.sentences.map((sentence) => ({ ...sentence, warnings: [] })), []];
  for (const warning of value.warnings) {
    const { targetSpan: span, sourceSpan, code } = warning;
    const own = span && sentences.findLast(({ targetSpan }) => targetSpan.start < span.end && span.start < targetSpan.end);
    if (!span || !sourceSpan || code.endsWith("LANGUAGE_UNSURE")) general.push(warning);
    else if (own) own.warnings.push(warning);
    else sentences.push({ sourceSpan, targetSpan: span, warnings: [warning] }); // which no model could read
  }
  const parts = [];
  let [done, next] = [0, 0];
  for (const { sourceSpan, targetSpan, warnings, quality, origin, match } of sentences.sort((a, b) => a.targetSpan.start - b.targetSpan.start)) {
    const [start, end] = [Math.max(targetSpan.start, done), Math.max(targetSpan.end, done)];
    const [source, text, words] = [cut(read, sourceSpan), cut(written, { start, end }), []];
    for (; targetWords[next]?.span.end <= end; next++) {
      const { span } = targetWords[next];
      const own = (partners.get(next) ?? []).map((link) => link.sourceIndex);
      if (span.start >= start) words.push({ start: span.start - start, end: span.end - start, partners: own });
    }
    const id = `${value.sourceLanguage} ${value.targetLanguage} ${source}`;
    const sentence = { id, source, at: sourceSpan.start, text, original: text, notes: notesOf(warnings), quality, recalled: /MEMORY|REPAIRED/.test(origin), match };
    parts.push(cut(written, { start: done, end: start }), { ...sentence, words: words.length ? words : unlinked(text) });
    done = end;
  }
  parts.push(cut(written, { start: done }));
  return { parts, source: request.text, sourceWords: sourceWords.map((word) => word.span), notes: notesOf(general), translation: value };
}

function changed(sentence, alignment, { sourceWords }) {
  const { text, notes } = state.edits[sentence.id];
  if (text === sentence.original || (isBlank(sentence.id) && sentence.id !== state.open?.id)) return sentence;
  const place = (link) => sourceWords.findIndex(({ start }) => start === sentence.at + link.sourceSpan.start);
  const linked = alignment?.targetWords.map(({ span }, index) => ({ ...span, partners: alignment.links.filter((link) => link.targetIndex === index).map(place) }));
  return { ...sentence, text, notes, edited: true, recalled: false, quality: undefined, words: linked ?? unlinked(text) };
}

function alignmentOf({ id, source }, { sourceLanguage, targetLanguage }) {
  const request = { pairs: [{ source: { text: source }, target: { text: state.edits[id].text } }], sourceLanguage, targetLanguage };
  return answerTo(`links ${id}`, request, (signal) => api.call("v1/align", request, signal), 500).value?.results[0].alignment;
}

function unlinked(text) {
  let end = 0;
  const spans = [...segmenter.segment(text)].map(({ segment }) => ({ segment, start: end, end: (end += [...segment].length), partners: [] }));
  return spans.filter(({ segment }) => segment.trim());
}

/** The first view's text. With detection, its language decides which terms apply. */
export function current() {
  const answer = translationOf("translation", state.text);
  const found = answer?.value?.model.name && answer.value.sourceLanguage;
  if (found && found !== state.lastSource) change({ lastSource: found });
  return answer;
}
