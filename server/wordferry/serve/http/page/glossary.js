// The terms that a translation must use. Each two languages have their own.

import { act, failure } from "./answers.js";
import * as api from "./api.js";
import { byId, choosing, fill, make, setValue } from "./dom.js";
import { usualSource } from "./languages.js";
import { counted, nameOf, needsEncoding } from "./messages.js";
import { change, state } from "./state.js";

const rows = byId("terms");
const pair = () => `${usualSource()} ${state.to}`;
const glossaryOf = (languages) => ({ rows: [["", ""]], files: [], ...state.glossaries[languages] });
const update = (languages, patch) => change({ glossaries: { ...state.glossaries, [languages]: { ...glossaryOf(languages), ...patch } } });

/** A part of a request. A term that was typed wins over a file's. */
export function termsFor(source, target) {
  const { rows, files } = glossaryOf(`${source} ${target}`);
  const typed = rows.map((row) => row.map((side) => side.trim())).filter(([term]) => term);
  const terms = new Map([...files.flatMap((file) => file.terms), ...typed]);
  return terms.size ? { glossary: [...terms].map(([source, target]) => ({ source, target: target || source })) } : {};
}

function rowAt(index) {
  const inputs = ["Term", "Its translation"].map((name) => make("input", { dir: "auto", placeholder: name, "aria-label": name, maxlength: 256 }));
  const oninput = () => update(pair(), { rows: glossaryOf(pair()).rows.with(index, inputs.map((input) => input.value)) });
  const onclick = () => {
    byId("add-term").focus();
    update(pair(), { rows: glossaryOf(pair()).rows.toSpliced(index, 1) });
  };
  return make("div", { class: "term", oninput }, ...inputs, make("button", { "aria-label": "Remove this term", onclick }, "✕"));
}

function fileLine(file) {
  const onclick = () => {
    byId("add-terms").focus();
    update(pair(), { files: glossaryOf(pair()).files.filter(({ name }) => name !== file.name) });
  };
  return make("p", {}, make("bdi", {}, file.name), `: ${counted(file.terms.length, "term")} `, make("button", { onclick }, "Remove this file"));
}

export function draw() {
  const [glossary, count] = [glossaryOf(pair()), termsFor(usualSource(), state.to).glossary?.length];
  fill(byId("term-count"), [`${nameOf(usualSource())} to ${nameOf(state.to)}${count ? `, ${counted(count, "term")}` : ""}`]);
  fill(rows, [glossary.rows.length], () => glossary.rows.map((_, index) => rowAt(index)));
  rows.querySelectorAll("input").forEach((input, index) => setValue(input, glossary.rows[index >> 1][index & 1]));
  fill(byId("term-files"), glossary.files, () => glossary.files.map(fileLine));
  const reading = state.actions.get(`terms ${pair()}`);
  fill(byId("terms-status"), [reading, reading?.waiting], () => {
    if (!reading?.error) return [reading?.waiting && "Reading the file…"];
    return [...failure(reading, byId("add-terms")), needsEncoding(reading.error) && " Save the file as UTF-8, and add it again."];
  });
}

byId("add-term").onclick = () => {
  update(pair(), { rows: [...glossaryOf(pair()).rows, ["", ""]] });
  rows.lastChild.firstChild.focus();
};
choosing(byId("add-terms"), byId("terms-file"), ([file]) => {
  const [languages, form] = [pair(), new FormData()];
  for (const [name, value] of Object.entries({ source: usualSource(), target: state.to, file })) form.append(name, value);
  act(`terms ${languages}`, async () => {
    const { terms } = await api.call("page/terms", form);
    update(languages, { files: [...glossaryOf(languages).files.filter(({ name }) => name !== file.name), { name: file.name, terms }] });
  });
});
