// The second view: any pair's links, on a grid that is shaded by each one's confidence.

import { answerTo, failure } from "./answers.js";
import * as api from "./api.js";
import { byId, fill, make, offer, setValue, warningNote } from "./dom.js";
import { byName, reachable, sources } from "./languages.js";
import { named, nameOf } from "./messages.js";
import { change, state } from "./state.js";
import { current, shown, translationOf } from "./translation.js";

const [source, target, status, grid] = ["align-source", "align-target", "align-status", "grid"].map(byId);
const menus = ["align-from", "align-to"].map(byId);
const MOST_WORDS = 120;
const COMMON = "ar bn cs de en es fa fr he hi id it ja ko nl pl pt ru sv th tr uk ur vi zh".split(" ");

/** It follows the first view. What is typed here holds until the text there changes. */
function pair() {
  const own = state.align?.beside === state.text ? state.align : {};
  return { beside: state.text, source: state.text, target: null, languages: ["", ""], ...own };
}

export function draw() {
  const own = pair();
  // Until the user types a translation, it is always that of this very sentence.
  const made = own.target !== null ? undefined : own.source === state.text ? current() : translationOf("align translation", own.source);
  const texts = [own.source, own.target ?? (made?.value ? shown(made).text : "")];
  setValue(source, texts[0]);
  setValue(target, texts[1]);
  byId("align-back").hidden = !state.align || state.align.beside === state.text;
  const ready = texts.every((text) => text.trim());
  const detecting = ready && !made?.value.model.name ? answerTo("sides", texts, (signal) => api.call("v1/detect", { texts }, signal), 250) : undefined;
  const found = detecting ? (detecting.value?.results.map((result) => result.detection?.language) ?? []) : [made?.value?.sourceLanguage, made?.value?.targetLanguage];
  const languages = own.languages.map((tag, side) => tag || found[side] || "");
  menus.forEach((menu, side) => {
    offer(menu, [["", ""], ...byName([...COMMON, ...sources(), ...reachable("auto")])], own.languages[side]);
    menu.options[0].text = found[side] ? `${nameOf(found[side])} (detected)` : "Detect the language";
  });
  const aligning = ready && (!detecting || detecting.value) ? alignment(texts, languages) : undefined;
  const [last, links] = [aligning ?? detecting ?? made, aligning?.value];
  const fits = links && Math.max(links.sourceWords.length, links.targetWords.length) <= MOST_WORDS;
  fill(grid, [links], () => (fits ? [table(links)] : []));
  grid.hidden = !fits;
  fill(status, [last, last?.waiting], () => {
    if (aligning?.error?.reason === "NO_ALIGNER") return [unreadable(languages)];
    if (last?.error) return failure(last, source);
    if (last?.waiting) return [last === made ? "Translating…" : "Aligning…"];
    if (!links) return ["Type a sentence and its translation to see which words correspond."];
    if (!fits) return [`The grid has room for ${MOST_WORDS} words a side. Try one sentence at a time.`];
    return ["A dot is a link, and a stronger colour is a higher confidence.", ...links.warnings.map(({ message }) => warningNote(named(message)))];
  });
}

function alignment(texts, [sourceLanguage, targetLanguage]) {
  const pairs = [{ source: { text: texts[0] }, target: { text: texts[1] } }];
  const request = { pairs, sourceLanguage, targetLanguage, options: { method: `ALIGNMENT_METHOD_${state.method}`, softMatrix: true } };
  return answerTo("alignment", request, async (signal) => {
    const [{ alignment, error }] = (await api.call("v1/align", request, signal)).results;
    if (error) throw api.failed(error.reason, error.message);
    return alignment;
  });
}

function unreadable(languages) {
  const which = languages.every(Boolean) ? languages.map(nameOf).join(" and ") : "these two texts";
  if (state.method !== "COMBINED") return `This server has no model that translates between ${which}. Choose all its methods.`;
  const how = "whoever runs it can add sentence-transformers/LaBSE to its models, which reads over a hundred languages";
  return `No model on this server can align ${which}. If a language is wrong, choose it above. Otherwise, ${how}.`;
}

function table({ sourceWords, targetWords, links, softMatrix }) {
  const linked = new Set(links.map((link) => `${link.sourceIndex} ${link.targetIndex}`));
  const heads = targetWords.map((word) => make("th", { scope: "col" }, make("span", { dir: "auto" }, word.text)));
  const rows = sourceWords.map((word, row) => {
    const cells = targetWords.map((other, column) => {
      const confidence = softMatrix[row * targetWords.length + column];
      const title = `${word.text} – ${other.text}: ${confidence.toFixed(2)}`;
      const cell = make("td", { title }, linked.has(`${row} ${column}`) && make("span", { role: "img", "aria-label": "Linked" }));
      cell.style.setProperty("--shade", confidence);
      return cell;
    });
    return make("tr", {}, make("th", { scope: "row" }, make("bdi", {}, word.text)), ...cells);
  });
  return make("table", {}, make("thead", {}, make("tr", {}, make("td"), ...heads)), make("tbody", {}, ...rows));
}

const update = (patch) => change({ align: { ...pair(), ...patch } });
source.oninput = () => update({ source: source.value, target: pair().target || null });
target.oninput = () => update({ target: target.value });
for (const menu of menus) menu.onchange = () => update({ languages: menus.map(({ value }) => value) });
byId("methods").onchange = (event) => change({ method: event.target.value });
byId("align-back").onclick = () => {
  source.focus();
  change({ align: { ...state.align, beside: state.text } });
};
