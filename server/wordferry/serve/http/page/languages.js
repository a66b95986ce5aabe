// The languages that the server's models have, and the two lists that choose among them.

import { byId, offer } from "./dom.js";
import { nameOf } from "./messages.js";
import { change, state } from "./state.js";

const known = new WeakMap();

export const base = (tag) => tag.split("-")[0];
export const byName = (tags) => [...new Set(tags)].map((tag) => [tag, nameOf(tag)]).sort((a, b) => a[1].localeCompare(b[1]));

/** Each source's targets. */
function direct() {
  if (!known.has(state.models)) {
    const pairs = new Map();
    for (const group of state.models.flatMap((model) => model.languages)) {
      for (const tag of group.sourceLanguages) pairs.set(tag, [...new Set([...(pairs.get(tag) ?? []), ...group.targetLanguages])]);
    }
    known.set(state.models, pairs);
  }
  return known.get(state.models);
}

export const sources = () => [...direct().keys()];

/** Also through one other language. */
export function reachable(source) {
  const near = source === "auto" ? [...direct().values()].flat() : (direct().get(source) ?? []);
  return [...new Set([...near, ...near.flatMap((middle) => direct().get(middle) ?? [])])].filter((tag) => tag !== source);
}

/** The models that have the pair by themselves. */
export function serving(source) {
  const has = (group) => group.targetLanguages.includes(state.to) && group.sourceLanguages.includes(source);
  return state.models.filter((model) => model.languages.some(has));
}

/** The language that is chosen, or else the likeliest, for when no answer says. */
export function usualSource() {
  if (state.from !== "auto") return state.from;
  return [state.lastSource, "en", ...sources()].find((tag) => reachable(tag).includes(state.to)) ?? "";
}

export function bestTarget(source, ...wanted) {
  const [targets, own] = [reachable(source), navigator.languages.map(base).filter((tag) => tag !== "en")];
  return [...wanted, ...own, "de", ...targets.filter((tag) => tag !== "en"), "en"].find((tag) => targets.includes(tag)) ?? "";
}

/** A choice that this server has, as near as can be to the one given. */
export function possible(from, to) {
  const all = sources();
  if (from !== "auto" && !all.includes(from)) from = all.length === 1 ? all[0] : "auto";
  return { from, to: bestTarget(from, to) };
}

export const choose = (from, to) => change({ ...possible(from, to), open: null, notice: "" });

export function draw(detected) {
  const auto = state.from === "auto" && detected ? `${nameOf(detected)} (detected)` : "Detect the language";
  offer(byId("from"), [["auto", ""], ...byName(sources())], state.from);
  byId("from").options[0].text = auto; // in place, since the list may be open
  offer(byId("to"), byName(reachable(state.from)), state.to);
}

byId("from").onchange = ({ target }) => choose(target.value, target.value === state.to ? usualSource() : state.to);
byId("to").onchange = ({ target }) => choose(state.from, target.value);
