// Draws a text and its translation so that pointing at a word lights its partners.

import { byId, make, warningNote } from "./dom.js";

const [source, mirror, target] = ["source", "mirror", "target"].map(byId);
const DOUBTFUL = 0.5; // a sentence of a lower quality is shaded
let sides = [[], []]; // the words' elements
let links = [];
let sourceSpans = [];
let current = -1; // the target word that the keyboard is at

/** Spans count code points, so `points` is the text as an array of them. */
function nodes(points, start, end, words, side) {
  const parts = [];
  for (let index = sides[side].length; words[index]?.span.end <= end; index++) {
    const { span } = words[index];
    const word = make("span", { class: "word", "data-index": index }, points.slice(span.start, span.end).join(""));
    parts.push(points.slice(start, span.start).join(""), word);
    sides[side].push(word);
    start = span.end;
  }
  return [...parts, points.slice(start, end).join("")];
}

export function clear() {
  [sides, links, sourceSpans, current] = [[[], []], [], [], -1];
  mirror.textContent = `${source.value}\n`;
}

export function draw(translation) {
  clear();
  const { sourceWords = [], targetWords = [], links: found = [] } = translation.alignment ?? {};
  const [read, written] = [[...source.value], [...translation.text]];
  [links, sourceSpans] = [found, sourceWords.map((word) => word.span)];
  mirror.replaceChildren(...nodes(read, 0, read.length, sourceWords, 0), "\n");

  const parts = new Map(translation.sentences.map((s) => [`${s.targetSpan.start} ${s.targetSpan.end}`, { ...s, notes: [] }]));
  const general = [];
  for (const warning of translation.warnings) {
    const span = warning.targetSpan;
    if (!span || warning.code.endsWith("LANGUAGE_UNSURE")) general.push(warning.message);
    else {
      const name = `${span.start} ${span.end}`;
      if (!parts.has(name)) parts.set(name, { targetSpan: span, notes: [] });
      parts.get(name).notes.push(warning.message);
    }
  }
  target.replaceChildren();
  let done = 0;
  for (const { targetSpan: { start, end }, notes, quality } of [...parts.values()].sort((a, b) => a.targetSpan.start - b.targetSpan.start)) {
    target.append(...nodes(written, done, start, targetWords, 1));
    const inside = nodes(written, Math.max(start, done), end, targetWords, 1);
    const sentence = make("span", { class: notes.length ? "sentence warned" : "sentence" }, ...inside);
    if (quality < DOUBTFUL) {
      sentence.style.setProperty("--shade", 0.12 + 0.5 * (DOUBTFUL - quality));
      sentence.title = `Check this sentence: its quality score is ${quality.toFixed(2)} of 1.`;
    }
    target.append(sentence, ...notes.map(warningNote));
    done = Math.max(done, end) + (notes.length && /\s/.test(written[end] ?? "") ? 1 : 0);
  }
  target.append(...nodes(written, done, written.length, targetWords, 1), ...general.map(warningNote));
}

function light(side, index) {
  for (const word of document.querySelectorAll(".lit")) word.classList.remove("lit");
  sides[side][index]?.classList.add("lit");
  for (const { sourceIndex, targetIndex } of links) {
    const ends = [sourceIndex, targetIndex];
    if (ends[side] === index) sides[1 - side][ends[1 - side]]?.classList.add("lit");
  }
}

// The source's words lie under its text field.
[source, target].forEach((pane, side) => {
  pane.onpointermove = pane.onpointerdown = ({ clientX, clientY }) => {
    const word = document.elementsFromPoint(clientX, clientY).find((element) => element.matches(".word"));
    light(side, Number(word?.dataset.index ?? -1));
  };
  pane.onmouseleave = pane.onblur = () => light(side, -1);
});
source.onkeyup = ({ key }) => {
  if (!key.startsWith("Arrow")) return;
  const caret = [...source.value.slice(0, source.selectionStart)].length;
  light(0, sourceSpans.findIndex(({ start, end }) => start <= caret && caret <= end));
};
target.onkeydown = (event) => {
  const step = { ArrowRight: 1, ArrowLeft: -1 }[event.key];
  if (!step || !sides[1].length) return;
  event.preventDefault();
  const forward = getComputedStyle(target).direction === "rtl" ? -step : step;
  current = Math.min(Math.max(current + forward, 0), sides[1].length - 1);
  light(1, current);
};
