// Draws a text and its translation so that pointing at a word lights its partners.

import { byId, fill, make, warningNote } from "./dom.js";
import { openAt } from "./sentence.js";
import { state } from "./state.js";

const [source, mirror, target] = ["source", "mirror", "target"].map(byId);
export const DOUBTFUL = 0.5; // a sentence of a lower quality is shaded
const about = new WeakMap(); // what each element shows
const wordsIn = (pane) => [...pane.querySelectorAll(".word")];

/** Spans count code points. */
function withWords(text, words, sentence) {
  const [points, nodes] = [[...text], []];
  let done = 0;
  for (const word of words) {
    const element = make("span", { class: "word" }, points.slice(word.start, word.end).join(""));
    about.set(element, { word, sentence });
    nodes.push(points.slice(done, word.start).join(""), element);
    done = word.end;
  }
  return [...nodes, points.slice(done).join("")];
}

function sentenceNodes(sentence) {
  const { text, words, notes, quality, edited, recalled } = sentence;
  const marks = [notes.length && "warned", edited && "edited", recalled && "recalled"];
  const element = make("span", { class: ["sentence", ...marks].filter(Boolean).join(" ") }, ...withWords(text, words, sentence));
  about.set(element, { sentence });
  if (quality < DOUBTFUL) {
    element.style.setProperty("--shade", 0.12 + 0.5 * (DOUBTFUL - quality));
    element.title = "Check this sentence: the translator is unsure of it.";
  }
  return [element, ...notes.map(warningNote)];
}

/** Without a `whole` translation, it shows as much as is `written`. */
export function draw(whole, written) {
  const spans = whole?.source === state.text && whole.sourceWords;
  fill(mirror, [state.text, spans], () => [...withWords(state.text, spans || []), "\n"]);
  fill(target, [whole ?? written], () => {
    if (!whole) return [written];
    // A note is a line of its own, so the space after its sentence would indent the next.
    const gap = (text, index) => (whole.parts[index - 1]?.notes.length ? text.replace(/^\s/, "") : text);
    return [...whole.parts.flatMap((part, index) => (part.id ? sentenceNodes(part) : gap(part, index))), ...whole.notes.map(warningNote)];
  });
  target.lang = whole?.translation.targetLanguage || state.to;
  for (const element of target.querySelectorAll(".sentence")) element.classList.toggle("open", about.get(element).sentence.id === state.open?.id);
}

function light(element) {
  for (const word of document.querySelectorAll(".lit")) word.classList.remove("lit");
  if (!element) return;
  const read = wordsIn(mirror);
  const index = read.indexOf(element);
  const partners = index < 0 ? about.get(element).word.partners.map((own) => read[own]) : wordsIn(target).filter((word) => about.get(word).word.partners.includes(index));
  for (const word of [element, ...partners]) word?.classList.add("lit");
}

// The source's words lie under its text field.
const wordAt = ({ clientX, clientY }) => document.elementsFromPoint(clientX, clientY).find((element) => element.matches(".word"));

for (const pane of [source, target]) {
  pane.onpointermove = pane.onpointerdown = (event) => light(wordAt(event));
  // A finger leaves as soon as it has tapped, and its word must stay lit.
  pane.onpointerleave = ({ pointerType }) => pointerType === "mouse" && light();
}
source.onkeyup = ({ key }) => {
  if (!key.startsWith("Arrow")) return;
  const caret = [...source.value.slice(0, source.selectionStart)].length;
  light(wordsIn(mirror).find((element) => about.get(element).word.start <= caret && caret <= about.get(element).word.end));
};
target.onclick = (event) => {
  const { sentence, word } = about.get(event.target.closest(".word, .sentence")) ?? {};
  if (sentence && getSelection().isCollapsed) openAt(sentence, word, event.pointerType !== "touch");
};
target.onkeydown = (event) => {
  const [words, step] = [wordsIn(target), { ArrowRight: 1, ArrowLeft: -1 }[event.key]];
  if (!words.length || !(step || event.key === "Enter")) return;
  event.preventDefault();
  const at = words.findIndex((word) => word.classList.contains("cursor"));
  const forward = getComputedStyle(target).direction === "rtl" ? -step : step;
  const next = words[Math.min(Math.max(at + (forward || 0), 0), words.length - 1)];
  words[at]?.classList.remove("cursor");
  next.classList.add("cursor");
  next.scrollIntoView({ block: "nearest" });
  light(next);
  byId("spoken").textContent = `${next.textContent}: ${[...mirror.querySelectorAll(".lit")].map((word) => word.textContent).join(" ")}`;
  if (!step) openAt(about.get(next).sentence, about.get(next).word, true);
};
