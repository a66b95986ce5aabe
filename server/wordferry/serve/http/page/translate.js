// The first view: a translation that streams as one types, with its alternatives and its code.

import * as api from "./api.js";
import { byId, copy, latest, make, say } from "./dom.js";
import { terms } from "./glossary.js";
import * as languages from "./languages.js";
import { showCode } from "./snippets.js";
import * as words from "./words.js";

const [source, target, status] = ["source", "target", "status"].map(byId);
const RIVALS = 4;
export let shown = null; // the translation on the page

function request() {
  const glossary = terms();
  return { text: source.value, ...languages.direction(), ...(glossary.length && { glossary }) };
}

function show(translation) {
  shown = translation;
  target.classList.remove("stale");
  byId("copy").disabled = !translation?.text;
  if (translation) words.draw(translation);
  else target.replaceChildren();
}

async function translate(signal) {
  const asked = request();
  showCode(asked);
  byId("retry").hidden = true;
  if (!asked.text.trim()) {
    show(null);
    languages.setDetected("");
    say(byId("detected"), "");
    say(status, "");
    return findRivals(true);
  }
  const [first] = languages.serving(languages.source());
  const remote = first?.state === "MODEL_STATE_REMOTE";
  say(status, remote ? "Fetching the model for its first use. This can take a minute…" : "Translating…");
  target.setAttribute("aria-busy", "true");
  try {
    let result;
    let text = "";
    const aligns = !first || !first.alignmentMethod.endsWith("UNSPECIFIED");
    for await (const message of api.stream("stream-translate", { ...asked, ...(aligns && { alignment: {} }) }, signal)) {
      text += message.piece;
      result = message.translation;
      // The last translation stays until this one has caught up, so that typing does not flicker.
      if (!shown?.text.startsWith(text)) target.textContent = text;
    }
    if (!result) throw new Error("The connection broke before the end. Try again.");
    if (remote) first.state = "MODEL_STATE_LOADED";
    target.lang = result.targetLanguage;
    show(result);
    describe(result);
    findRivals(true);
  } catch (error) {
    if (signal.aborted) return;
    show(null);
    say(status, error.message, true);
    byId("retry").hidden = false;
  } finally {
    target.removeAttribute("aria-busy");
  }
}

function describe({ model, pivot, sourceLanguage, sourceConfidence, warnings }) {
  const way = pivot ? `${pivot.model.name}, then ${model.name}` : model.name;
  const checks = warnings.length ? ` · ${warnings.length} to check` : "";
  say(status, (way || (sourceLanguage ? `Already in ${languages.nameOf(sourceLanguage)}` : "Nothing to translate")) + checks);
  const sure = sourceConfidence && `${languages.nameOf(sourceLanguage)}, ${Math.round(100 * sourceConfidence)}% sure`;
  say(byId("detected"), sure || "");
  languages.setDetected(sourceLanguage);
}

const findRivals = latest(async (signal) => {
  const list = byId("rivals");
  const hint = (text) => list.replaceChildren(make("p", { class: "hint" }, text));
  if (!byId("alternatives").open) return;
  if (!shown?.sentences.length) return hint("Translate a sentence, and other ways to say it appear here.");
  hint("Looking for alternatives…");
  try {
    const { translation } = await api.call("translate", { ...request(), options: { nBest: RIVALS } }, signal);
    const found = new Map(translation.sentences.map((sentence) => [sentence.sourceSpan.start, sentence.hypotheses]));
    list.replaceChildren(...shown.sentences.map((sentence) => choices(sentence, found.get(sentence.sourceSpan.start) ?? [])));
  } catch (error) {
    if (!signal.aborted) hint(error.message);
  }
});

function choices(sentence, rivals) {
  const texts = [...new Set([sentence.hypotheses[0], ...rivals].map((hypothesis) => hypothesis.text))];
  const buttons = texts.map((text, index) => make("button", { dir: "auto", "aria-pressed": !index }, text));
  for (const button of buttons) {
    button.onclick = () => {
      for (const other of buttons) other.setAttribute("aria-pressed", other === button);
      replace(sentence, button.textContent);
    };
  }
  return make("ol", {}, ...buttons.map((button) => make("li", {}, button)));
}

/** The chosen sentence has no links or warnings of its own, and what follows it moves. */
function replace(sentence, text) {
  const { start, end } = sentence.targetSpan;
  const points = [...shown.text];
  const growth = [...text].length - (end - start);
  const outside = (span) => !span || span.end <= start || span.start >= end;
  const { targetWords = [], links = [] } = shown.alignment ?? {};
  const kept = targetWords.filter((word) => outside(word.span));
  const moved = links.map((link) => ({ ...link, targetIndex: kept.indexOf(targetWords[link.targetIndex]) }));
  shown.alignment = { ...shown.alignment, targetWords: kept, links: moved.filter((link) => link.targetIndex >= 0) };
  shown.warnings = shown.warnings.filter((warning) => outside(warning.targetSpan));
  const spans = [...kept.map((word) => word.span), ...[...shown.sentences, ...shown.warnings].map((each) => each.targetSpan)];
  for (const span of spans.filter((span) => span?.start >= end)) {
    span.start += growth;
    span.end += growth;
  }
  sentence.targetSpan.end += growth;
  delete sentence.quality;
  shown.text = [...points.slice(0, start), text, ...points.slice(end)].join("");
  show(shown);
}

export const refresh = latest(translate);

source.oninput = () => {
  words.clear();
  target.classList.add("stale");
  refresh();
};
byId("glossary").oninput = refresh;
byId("retry").onclick = () => refresh(true);
byId("alternatives").ontoggle = () => findRivals(true);
byId("copy").onclick = (event) => copy(event.target, shown.text);
languages.events.addEventListener("change", () => refresh(true));
languages.events.addEventListener("swap", () => {
  if (shown) source.value = shown.text;
  words.clear();
});
