// The second view: any pair's links, on a grid that is shaded by each one's confidence.

import * as api from "./api.js";
import { byId, latest, make, say, warningNote } from "./dom.js";
import { direction } from "./languages.js";

const [source, target, status, grid] = ["align-source", "align-target", "align-status", "grid"].map(byId);
const MOST_WORDS = 120;

export const refresh = latest(async (signal) => {
  grid.replaceChildren();
  if (!source.value.trim() || !target.value.trim()) return say(status, "Type a sentence and its translation to see which words correspond.");
  say(status, "Aligning…");
  const method = `ALIGNMENT_METHOD_${document.querySelector("[name=method]:checked").value}`;
  const pairs = [{ source: { text: source.value }, target: { text: target.value } }];
  try {
    const { results } = await api.call("align", { pairs, ...direction(), options: { method, softMatrix: true } }, signal);
    const [{ alignment, error }] = results;
    if (error) throw new Error(error.message);
    if (Math.max(alignment.sourceWords.length, alignment.targetWords.length) > MOST_WORDS) {
      throw new Error(`The grid has room for ${MOST_WORDS} words a side. Try one sentence at a time.`);
    }
    const models = alignment.aligners.map((aligner) => aligner.model.name).join(" and ");
    say(status, `A dot is a link, and a stronger colour is a higher confidence. From ${models}.`);
    grid.replaceChildren(table(alignment), ...alignment.warnings.map((warning) => warningNote(warning.message)));
  } catch (error) {
    if (!signal.aborted) say(status, error.message, true);
  }
});

function table({ sourceWords, targetWords, links, softMatrix }) {
  const linked = new Set(links.map((link) => `${link.sourceIndex} ${link.targetIndex}`));
  const heads = targetWords.map((word) => make("th", { scope: "col" }, make("span", { dir: "auto" }, word.text)));
  const rows = sourceWords.map((word, row) => {
    const cells = targetWords.map((other, column) => {
      const confidence = softMatrix[row * targetWords.length + column];
      const title = `${word.text} – ${other.text}: ${confidence.toFixed(2)}`;
      const cell = make("td", { title }, linked.has(`${row} ${column}`) ? "●" : "");
      cell.style.setProperty("--shade", confidence);
      return cell;
    });
    return make("tr", {}, make("th", { scope: "row" }, make("bdi", {}, word.text)), ...cells);
  });
  return make("table", {}, make("thead", {}, make("tr", {}, make("td"), ...heads)), make("tbody", {}, ...rows));
}

/** It starts from the first view's texts, until the user types here. */
export function open(text, translation) {
  if (!byId("align").dataset.typed && translation) [source.value, target.value] = [text, translation];
  refresh(true);
}

byId("align").oninput = (event) => {
  if (event.target.type !== "radio") byId("align").dataset.typed = "yes";
  refresh();
};
