// The first view: a text, and its translation as one types.

import { answerTo, failure } from "./answers.js";
import * as api from "./api.js";
import { byId, copy, fill, make, setValue } from "./dom.js";
import { base, bestTarget, choose, serving, sources, usualSource } from "./languages.js";
import { counted, nameOf } from "./messages.js";
import * as sentence from "./sentence.js";
import { showCode } from "./snippets.js";
import { change, state } from "./state.js";
import { current, requestFor, shown } from "./translation.js";
import * as words from "./words.js";

const [source, target, status] = ["source", "target", "status"].map(byId);
const SURE = 0.7;

export function draw() {
  const answer = current();
  // The last translation stays, greyed, until this one has caught up, so typing does not flicker.
  const stale = answer?.waiting && answer.earlier && shown(answer.earlier);
  const whole = answer?.value ? shown(answer) : stale?.text?.startsWith(answer.progress ?? "") ? stale : undefined;
  setValue(source, state.text);
  words.draw(whole, answer?.waiting ? (answer.progress ?? "") : "");
  sentence.draw(whole);
  target.classList.toggle("stale", Boolean(answer?.waiting));
  target.setAttribute("aria-busy", Boolean(answer?.waiting));
  byId("copy").disabled = !answer?.value;
  fill(status, [answer, answer?.waiting, whole], () => described(answer, whole));
  const { sourceLanguage, sourceConfidence } = answer?.value ?? {};
  fill(byId("detected"), [sourceConfidence ? `${nameOf(sourceLanguage)}, ${Math.round(100 * sourceConfidence)}% sure` : ""]);
  const written = alreadyIn(answer);
  fill(byId("already"), [written, state.from], () => (written ? wayOut(written) : []));
  if (byId("code").open) showCode(requestFor(state.text));
}

function described(answer, whole) {
  if (!answer) return [];
  if (answer.error) return failure(answer, target);
  if (answer.waiting) {
    const remote = serving(usualSource())[0]?.state === "MODEL_STATE_REMOTE" && !answer.earlier;
    return [remote ? "Translating… The first use of a language can take a minute." : "Translating…"];
  }
  const { model, pivot, sourceLanguage, targetLanguage } = answer.value;
  if (!model.name) return [sourceLanguage ? "" : "Nothing to translate"];
  const way = `${nameOf(sourceLanguage)} to ${nameOf(targetLanguage)}${pivot ? `, through ${nameOf(pivot.language)}` : ""}`;
  const notes = whole.notes.length + whole.parts.filter((part) => part.notes?.length).length;
  const recalled = whole.parts.filter((part) => part.recalled).length;
  const others = answer.value.sentences.filter((each) => each.model && each.model !== model.name);
  const second = others.length && `${counted(others.length, "sentence")} by ${others[0].model}`;
  return [[way, notes && `${notes} to check`, recalled && `${counted(recalled, "sentence")} from your memory`, second].filter(Boolean).join(" · ")];
}

/** The target language, if the text is in it. */
function alreadyIn(answer) {
  if (!answer) return "";
  if (state.from === "auto") return answer.value && !answer.value.model.name && answer.value.sourceLanguage ? state.to : "";
  const request = { texts: [state.text.slice(0, 2000)] };
  const found = answerTo("detection", request, (signal) => api.call("v1/detect", request, signal), 400).value?.results[0].detection;
  return found?.confidence > SURE && base(found.language) === base(state.to) && base(state.from) !== base(state.to) ? state.to : "";
}

function wayOut(written) {
  const [other, fact] = [bestTarget(written, usualSource(), "en"), `This text seems to be in ${nameOf(written)} already. `];
  if (!other) return [fact, `This server translates from ${new Intl.ListFormat("en").format(sources().map(nameOf).slice(0, 8))}, and not from ${nameOf(written)}.`];
  const onclick = () => {
    source.focus();
    choose(state.from === "auto" ? "auto" : written, other);
  };
  return [fact, make("button", { onclick }, `Translate it into ${nameOf(other)}`)];
}

source.oninput = () => change({ text: source.value, open: null, notice: "" });
byId("code").ontoggle = () => change();
byId("copy").onclick = ({ currentTarget }) => copy(currentTarget, shown(current()).text);
