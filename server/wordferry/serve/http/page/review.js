// A translated file as a table to check and correct, with the doubtful rows first.

import { act, failure } from "./answers.js";
import * as api from "./api.js";
import { fill, make, warningNote } from "./dom.js";
import { isStored, matchNote, remember } from "./memory.js";
import { counted, named, nameOf } from "./messages.js";
import { change, state } from "./state.js";
import { DOUBTFUL } from "./words.js";

const AT_FIRST = 50; // rows, and then four times as many at each request for more
const MARK = /⟨\d+⟩/g;

const marksOf = (text) => [...new Set(text.match(MARK))].sort().join(" ");
const placeOf = ({ line, key }) => key || (line ? `line ${line}` : "");
const doubt = (row) => (row.reasons.length ? 1 + Boolean(row.warnings.length) - (row.quality ?? 0) : 0);

/** A text that repeats has one row. Marks that only surround the whole text are not shown. */
function rowsOf({ texts }) {
  const rows = [...Map.groupBy(texts, ({ source, target }) => JSON.stringify([source, target])).values()].map((same) => {
    const [text] = same;
    const [read, written] = [text.source, text.target].map((side) => side.match(/^((?:⟨\d+⟩)*)([^⟨]+)((?:⟨\d+⟩)*)$/));
    const [, before, target, after] = read && written ? written : [null, "", text.target, ""];
    const unsure = text.quality < DOUBTFUL && !text.warnings.length ? ["The translator is unsure of this."] : [];
    const reasons = [...text.warnings.map(({ message }) => named(message)), ...unsure];
    return { ...text, source: read && written ? read[2] : text.source, before, target, after, reasons, same };
  });
  return rows.sort((a, b) => doubt(b) - doubt(a));
}

function problemOf(row, text) {
  if (!text.replace(MARK, "").trim()) return "Type a translation. To leave this untranslated, copy its source.";
  if (marksOf(text) === marksOf(row.target)) return "";
  return marksOf(row.target) ? `Keep each of ${marksOf(row.target)}. They stand for formatting, links or pictures.` : "Take out the numbered marks.";
}

/** All texts go back to the server, so the file has what the table shows, and nothing is translated again. */
async function corrected({ file, request, result, corrections }, rows) {
  const edits = new Map(rows.filter((row) => row.index in corrections).flatMap((row) => row.same.map(({ index }) => [index, row.before + corrections[row.index] + row.after])));
  if (!edits.size) return result;
  const texts = result.texts.map(({ index, target, quality, warnings, recalled }) => (edits.has(index) ? { index, target: edits.get(index), corrected: true } : { index, target, quality, warnings, recalled }));
  const languages = { sourceLanguage: result.sourceLanguage, targetLanguage: request.targetLanguage };
  return (await api.call("v1/translate-file", { name: file.name, content: await api.inBase64(file), encoding: request.encoding, ...languages, texts })).file;
}

function download(name, content) {
  const written = atob(content);
  const bytes = new Uint8Array(written.length).map((_, index) => written.charCodeAt(index));
  const href = URL.createObjectURL(new Blob([bytes], { type: "application/octet-stream" }));
  make("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** Builds the table in `body`, and returns the function that draws it. `job()` is the job as it is now. */
export function reviewOf({ id, file, result }, body, job, update) {
  const rows = rowsOf(result);
  const name = file.name.replace(/(\.[^.]*)?$/, (suffix) => `.${result.targetLanguage}${suffix}`);
  const told = new Set(result.texts.flatMap((text) => text.warnings.map(({ message }) => message)));
  const note = (warning) => warningNote([placeOf(warning), named(warning.message)].filter(Boolean).join(": "));
  const others = result.warnings.filter(({ message }) => !told.has(message));
  const views = [];
  const [table, outcome] = [make("tbody"), make("p", { role: "status" })];
  const faulty = () => rows.find((row) => row.index in job().corrections && problemOf(row, job().corrections[row.index]));

  function rowView(row) {
    const where = placeOf(row) + (row.same.length > 1 ? `, and ${row.same.length - 1} more` : "");
    const oninput = () => {
      const { [row.index]: _, ...corrections } = job().corrections;
      update({ corrections: field.value === unchanged ? corrections : { ...corrections, [row.index]: field.value }, saved: false });
    };
    const field = make("textarea", { dir: "auto", lang: result.targetLanguage, "aria-label": `Translation of ${placeOf(row) || "the text"}`, rows: Math.ceil(row.target.length / 50), oninput }, row.target);
    const unchanged = field.value; // a field changes line endings
    field.value = job().corrections[row.index] ?? unchanged;
    const notes = make("div", { role: "status" });
    const source = make("td", {}, make("span", { class: "hint" }, where), make("div", { dir: "auto", lang: result.sourceLanguage }, row.source));
    return { row, field, notes, element: make("tr", {}, source, make("td", {}, field, notes, matchNote(row.match))) };
  }

  function show(count) {
    for (const row of rows.slice(views.length, count)) table.append(views[views.push(rowView(row)) - 1].element);
  }

  /** Whether every correction can be used. If not, the keyboard goes to the first that cannot. */
  function checked() {
    const row = faulty();
    if (row) change(show(rows.indexOf(row) + 1));
    views[rows.indexOf(row)]?.field.focus();
    return !row;
  }

  const save = () => checked() && act(`save ${id}`, async () => {
    const sent = job();
    const made = await corrected(sent, rows);
    download(name, made.content);
    update({ saved: job()?.corrections === sent.corrections });
    return { corrections: sent.corrections, warnings: made.warnings.filter(({ code }) => code.endsWith("PLACEHOLDER_BROKEN")) };
  });
  const learn = () => checked() && act(`learn ${id}`, async () => {
    const { corrections } = job();
    const bare = (text) => text.replace(MARK, "");
    await remember(rows.filter((row) => row.index in corrections).map((row) => ({ source: bare(row.source), target: bare(corrections[row.index]) })), result);
    return { corrections };
  });
  const saver = make("button", { class: "primary", onclick: save }, "Save ", make("bdi", {}, name));
  const learner = make("button", { onclick: learn });
  const more = make("button", { onclick: () => {
    const first = views.length;
    change(show(first + 4 * AT_FIRST));
    views[first].field.focus();
  } });
  const head = make("thead", {}, make("tr", {}, ...[result.sourceLanguage, result.targetLanguage].map((tag) => make("th", { scope: "col" }, nameOf(tag)))));
  const marks = rows.some((row) => marksOf(row.target)) && make("p", { class: "hint" }, "Marks such as ⟨1⟩ stand for formatting, links and pictures. Move them with their words.");
  const scroller = (label, ...inner) => make("div", { class: "scroller", tabindex: 0, role: "group", "aria-label": label }, ...inner);
  const notes = scroller("Other warnings");
  fill(notes, [others], () => others.map(note));
  body.append(...[make("p", { class: "buttons" }, saver, learner), outcome, others.length && notes, marks].filter(Boolean));
  if (rows.length && result.model.name) body.append(scroller("Texts to check", make("table", { class: "review" }, head, table), more));
  show(AT_FIRST);

  return ({ corrections }, status) => {
    const [doubtful, count] = [rows.filter((row) => row.reasons.length && !(row.index in corrections)).length, Object.keys(corrections).length];
    const done = `Translated from ${nameOf(result.sourceLanguage)} into ${nameOf(result.targetLanguage)}: ${counted(rows.length, "text")}, ${doubtful || "none"} to check.`;
    const idle = rows.length ? `It is in ${nameOf(result.targetLanguage)} already. Choose another language under To, and add it again.` : "It has no text to translate.";
    fill(status, [result.model.name ? done : idle]);
    for (const { row, field, notes, element } of views) {
      const problem = row.index in corrections ? problemOf(row, corrections[row.index]) : null;
      field.setAttribute("aria-invalid", Boolean(problem));
      element.className = problem === "" ? "edited" : "";
      fill(notes, [problem], () => (problem === null ? row.reasons.map(warningNote) : [make("span", { class: problem ? "failed" : "hint" }, problem || "Corrected")]));
    }
    more.hidden = views.length === rows.length;
    fill(more, [`Show more (${(rows.length - views.length).toLocaleString("en")} left)`]);
    learner.hidden = !count || !isStored();
    fill(learner, [`Remember ${counted(count, "correction")}`]);
    const [saving, learning] = ["save", "learn"].map((verb) => state.actions.get(`${verb} ${id}`));
    const [saved, learnt] = [saving, learning].map((action) => action?.value?.corrections === corrections);
    fill(outcome, [saving, saving?.waiting, saved, learning, learning?.waiting, learnt], () => [
      ...(saving?.error ? failure(saving, saver) : [saving?.waiting && "Making the file… ", saved && "Saved. "]),
      ...(learning?.error ? failure(learning, saver) : [learnt && "The corrections are in your memory."]),
      ...(saved ? saving.value.warnings.map(note) : []),
    ]);
  };
}
