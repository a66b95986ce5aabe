// Translates a file that is dropped on the page or chosen, and offers the result to save.

import * as api from "./api.js";
import { byId, make, warningNote } from "./dom.js";
import { terms } from "./glossary.js";
import { direction, nameOf } from "./languages.js";

const [card, pane, chooser] = ["file-result", "source-pane", "file"].map(byId);
const MOST_BYTES = 32 << 20;
const MOST_WARNINGS = 50;
let running, address;

function inBase64(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split("base64,")[1] ?? "");
    reader.onerror = () => reject(new Error("It cannot be read. If it is a folder, choose one of its files."));
    reader.readAsDataURL(file);
  });
}

async function translate(file) {
  running?.abort();
  URL.revokeObjectURL(address);
  const { signal } = (running = new AbortController());
  const [bar, cancel] = [make("progress", { "aria-label": "Progress" }), make("button", {}, "Cancel")];
  cancel.onclick = () => {
    running.abort();
    card.hidden = true;
  };
  card.hidden = false;
  card.replaceChildren("Translating ", make("bdi", {}, file.name), "… ", bar, " ", cancel);
  try {
    if (file.size > MOST_BYTES) throw new Error("It is larger than 32 MiB. Split it, and send the parts.");
    const request = { name: file.name, content: await inBase64(file), ...direction(), glossary: terms() };
    let result;
    for await (const message of api.stream("stream-translate-file", request, signal)) {
      bar.value = message.progress;
      result = message.file;
    }
    if (!result) throw new Error("The connection broke before the end. Try again.");
    offer(file.name, result);
  } catch (error) {
    if (!signal.aborted) card.replaceChildren(make("p", { class: "failed" }, make("bdi", {}, file.name), ` was not translated. ${error.message}`));
  }
}

function offer(name, { content, targetLanguage, warnings }) {
  const bytes = Uint8Array.from(atob(content), (character) => character.charCodeAt(0));
  address = URL.createObjectURL(new Blob([bytes], { type: "application/octet-stream" }));
  const saved = name.replace(/(\.[^.]*)?$/, (suffix) => `.${targetLanguage}${suffix}`);
  const notes = warnings.slice(0, MOST_WARNINGS).map(({ line, key, message }) => `${key || `Line ${line}`}: ${message}`);
  if (warnings.length > MOST_WARNINGS) notes.push(`There are ${warnings.length - MOST_WARNINGS} more warnings.`);
  const link = make("a", { href: address, download: saved }, "Save ", make("bdi", {}, saved));
  card.replaceChildren(make("p", {}, `The file is in ${nameOf(targetLanguage)} now. `, link), ...notes.map(warningNote));
  link.focus();
}

byId("choose").onclick = () => chooser.click();
chooser.onchange = () => {
  if (chooser.files[0]) translate(chooser.files[0]);
  chooser.value = "";
};
document.ondragover = document.ondragleave = document.ondrop = (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  pane.classList.toggle("dropping", event.type === "dragover");
  if (event.type !== "drop") return;
  byId("tab-translate").click();
  const { files } = event.dataTransfer;
  if (files.length === 1) return translate(files[0]);
  card.hidden = false;
  card.replaceChildren("Drop one file at a time. For many, use the command wordferry translate.");
};
