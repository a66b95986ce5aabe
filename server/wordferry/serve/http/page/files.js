// Translates the files that are dropped on the page or chosen. Each has a card until it is closed.

import { answerTo, failure } from "./answers.js";
import * as api from "./api.js";
import { byId, choosing, fill, make } from "./dom.js";
import { nameOf, needsEncoding } from "./messages.js";
import { reviewOf } from "./review.js";
import * as shelf from "./shelf.js";
import { change, state } from "./state.js";
import { wording } from "./translation.js";

const list = byId("files");
const AT_ONCE = 2; // a browser has few connections to one server, and typing needs one
const ENCODINGS = {
  cp1252: "Western European",
  cp1250: "Central European",
  cp1251: "Cyrillic",
  cp1253: "Greek",
  cp1254: "Turkish",
  cp1255: "Hebrew",
  cp1256: "Arabic",
  gb18030: "Chinese, simplified",
  big5: "Chinese, traditional",
  cp932: "Japanese",
  cp949: "Korean",
  "utf-16-le": "Unicode (UTF-16)",
};
const cards = new Map();

const find = (id) => state.files.find((job) => job.id === id);

/** A job has its `file`, the rest of its `request`, and later its `result` and `corrections`. */
function update(id, patch) {
  const [old, job] = [find(id), { ...find(id), ...patch }];
  if (!old) return;
  if (job.saved) shelf.forget(id);
  else shelf.keep(id, old.saved ? job : patch);
  change({ files: state.files.map((each) => (each === old ? job : each)) });
}

function add(files) {
  const jobs = files.map((file, index) => ({ id: `${Date.now()} ${index} ${Math.random()}`, file, request: wording(), corrections: {} }));
  for (const job of jobs) shelf.keep(job.id, job);
  change({ files: [...state.files, ...jobs], view: "translate" });
  cards.get(jobs[0].id)?.element.scrollIntoView({ block: "nearest" });
}

function close(id) {
  const { result, saved, file } = find(id);
  if (result && !saved && !confirm(`The translation of ${file.name} is not saved. Close it all the same?`)) return;
  shelf.forget(id);
  byId("choose").focus({ preventScroll: true });
  change({ files: state.files.filter((job) => job.id !== id) });
}

function translation({ id, file, request }) {
  return answerTo(`file ${id}`, request, async (signal, tell) => {
    const body = { name: file.name, content: await api.inBase64(file), listTexts: true, ...request };
    return api.stream("v1/stream-translate-file", body, signal, "file", ({ progress }) => tell(progress));
  });
}

/** If its language turns out to have other terms, it is translated again with those. */
function finish({ id, request }, result) {
  const { glossary, encoding, targetLanguage } = request;
  const { sourceLanguage } = result;
  const right = wording(sourceLanguage, targetLanguage, sourceLanguage);
  const wrong = request.sourceLanguage === "auto" && result.model.name && JSON.stringify(right.glossary) !== JSON.stringify(glossary);
  update(id, wrong ? { request: { ...right, encoding } } : { result });
}

function cardOf({ id, file }) {
  const [status, body] = [make("p", { role: "status" }), make("div")];
  const [bar, closer] = [make("progress", { "aria-label": "Progress" }), make("button", { onclick: () => close(id) })];
  const head = make("div", { class: "head" }, make("h2", {}, make("bdi", {}, file.name)), bar, closer);
  return { element: make("article", { class: "card" }, head, status, body), status, body, bar, closer };
}

/** Trying again takes the languages and the memory that are chosen now, if the message asked for others. */
function trouble({ id, request }, answer, closer) {
  const options = Object.entries(ENCODINGS).map(([value, name]) => new Option(name, value, false, value === request.encoding));
  const encodings = needsEncoding(answer.error) && make("select", {}, ...options);
  const again = () => {
    answer.repeated = true;
    const others = /^UNKNOWN_|TM_LACKS/.test(answer.error.reason) ? wording() : request;
    update(id, { request: { ...others, encoding: encodings ? encodings.value : request.encoding } });
  };
  const [what, space, button] = failure({ error: answer.error, again }, closer);
  return ["It was not translated. ", what, space, encodings && make("label", {}, "It was saved as ", encodings), space, button];
}

export function draw() {
  for (const [id, card] of cards) if (!find(id) && cards.delete(id)) card.element.remove();
  let running = 0;
  for (const job of state.files) {
    if (!cards.has(job.id)) list.append(cards.set(job.id, cardOf(job)).get(job.id).element);
    const card = cards.get(job.id);
    const answer = !job.result && (running < AT_ONCE || state.answers.has(`file ${job.id}`)) ? translation(job) : undefined;
    running += Boolean(answer?.waiting);
    if (answer?.value) finish(job, answer.value);
    card.bar.hidden = !answer?.waiting;
    if (answer?.progress) card.bar.value = answer.progress;
    else card.bar.removeAttribute("value");
    fill(card.closer, [job.result || answer?.error ? "Close" : "Cancel"]);
    if (job.result) {
      card.review ??= reviewOf(job, card.body, () => find(job.id), (patch) => update(job.id, patch));
      card.review(job, card.status);
    } else {
      const said = answer ? `Translating into ${nameOf(job.request.targetLanguage)}…` : "Waiting for its turn…";
      fill(card.status, [answer?.error ?? said], () => (answer?.error ? trouble(job, answer, card.closer) : [said]));
    }
  }
}

choosing(byId("choose"), byId("file"), add);
document.ondragover = document.ondragleave = document.ondrop = (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  byId("source-pane").classList.toggle("dropping", event.type === "dragover");
  if (event.type === "drop" && state.to && event.dataTransfer.files.length) add([...event.dataTransfer.files]);
};
shelf.restore().then((kept) => change({ files: [...kept.filter(({ id }) => !find(id)), ...state.files] }));
