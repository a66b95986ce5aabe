// The user's translation memory, where the server stores memories.

import { act, answerTo, failure } from "./answers.js";
import * as api from "./api.js";
import { byId, choosing, fill, make, offer } from "./dom.js";
import { base, usualSource } from "./languages.js";
import { counted } from "./messages.js";
import { change, state } from "./state.js";

const USUAL = "my-memory";
const NEAR = 0.5; // a match that is less similar is not worth a look

const asked = () => answerTo("memories", [state.key, state.writes], (signal) => api.call("v1/tms", undefined, signal));
const listing = () => asked().value ?? asked().earlier?.value ?? { tms: [] };
const chosen = () => listing().tms.find(({ id }) => id === (state.memory ?? USUAL));

export const isStored = () => Boolean(listing().canStore);

/** A part of a request. */
export function memoryFor(from, to) {
  const fits = (own) => base(own.targetLanguage) === base(to) && (from === "auto" || base(own.sourceLanguage) === base(from));
  return chosen()?.directions.some(fits) ? { tm: { ids: [chosen().id] } } : {};
}

async function update(request) {
  const { tm } = await api.call("v1/update-tm", { id: state.memory || USUAL, ...request });
  change({ memory: tm.id, writes: state.writes + 1 });
  return tm;
}

export const remember = (add, { sourceLanguage, targetLanguage }) => update({ add, sourceLanguage, targetLanguage });

export function matchNote(match) {
  if (!(match?.similarity >= NEAR)) return "";
  const how = match.similarity === 1 ? "In your memory: " : `${Math.round(100 * match.similarity)}% like this in your memory: `;
  return make("span", { class: "match", dir: "ltr" }, how, make("bdi", {}, match.source), " → ", make("bdi", {}, match.target));
}

export function draw() {
  const [answer, adding] = [asked(), state.actions.get("memory file")];
  byId("memory").hidden = !isStored() && !answer.error;
  byId("memory-shared").hidden = Boolean(state.key);
  offer(byId("memories"), [["", "None"], ...listing().tms.map(({ id }) => [id, id])], chosen()?.id ?? "");
  fill(byId("pair-count"), [answer.error ? "not in use" : chosen() ? counted(chosen().pairCount, "translation") : ""]);
  const failed = [answer, adding].find((each) => each?.error);
  const said = adding?.waiting ? "Adding the file…" : adding?.value ? `Added ${adding.value}.` : "";
  fill(byId("memory-status"), [failed ?? said], () => (failed ? failure(failed, byId("memories")) : [said]));
}

byId("memories").onchange = ({ target }) => change({ memory: target.value });
choosing(byId("add-pairs"), byId("memory-file"), ([file]) => {
  // Other files name their own languages.
  const languages = /\.[ct]sv$/i.test(file.name) && { sourceLanguage: usualSource(), targetLanguage: state.to };
  act("memory file", async () => {
    await update({ files: [{ name: file.name, content: await api.inBase64(file) }], ...languages });
    return file.name;
  });
});
