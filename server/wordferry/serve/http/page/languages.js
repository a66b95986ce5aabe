// The two lists of languages, and which models serve the choice.

import { byId } from "./dom.js";

const [from, to] = [byId("from"), byId("to")];
const names = new Intl.DisplayNames(["en"], { type: "language" });
const direct = new Map(); // each source's targets
export const events = new EventTarget(); // "change"; "swap"; and "detect"
export let models = [];
let detected = "";

export function nameOf(tag) {
  try {
    return names.of(tag);
  } catch {
    return tag;
  }
}

export const source = () => (from.value === "auto" ? detected : from.value);
export const direction = () => ({ sourceLanguage: from.value, targetLanguage: to.value });

/** The models that have the pair by themselves. */
export function serving(source = "") {
  const has = (group) => group.targetLanguages.includes(to.value) && (!source || group.sourceLanguages.includes(source));
  return models.filter((model) => model.languages.some(has));
}

export function setDetected(tag) {
  detected = tag;
  from.options[0].textContent = tag && from.value === "auto" ? `${nameOf(tag)} (detected)` : "Detect the language";
  byId("swap").disabled = !reachable(to.value).includes(source());
  events.dispatchEvent(new Event("detect"));
}

function reachable(source) {
  const near = [...(direct.get(source) ?? [])];
  return [...new Set([...near, ...near.flatMap((middle) => [...(direct.get(middle) ?? [])])])].filter((tag) => tag !== source);
}

function fill(select, tags, ...wanted) {
  const options = [...new Set(tags)].map((tag) => new Option(nameOf(tag), tag));
  options.sort((a, b) => a.text.localeCompare(b.text));
  if (select === from) options.unshift(new Option("Detect the language", "auto"));
  select.replaceChildren(...options);
  select.value = wanted.find((tag) => options.some((option) => option.value === tag)) ?? options[0]?.value;
}

function choose(target) {
  const targets = from.value === "auto" ? [...direct.values()].flatMap((set) => [...set]) : reachable(from.value);
  const own = navigator.languages.map((tag) => tag.split("-")[0]).filter((tag) => tag !== "en");
  fill(to, targets, target, ...own, "de", ...targets.filter((tag) => tag !== "en"));
  localStorage.setItem("languages", `${from.value} ${to.value}`);
  setDetected("");
  events.dispatchEvent(new Event("change"));
}

export function offer(offered) {
  models = offered;
  direct.clear();
  for (const group of models.flatMap((model) => [...model.languages, ...model.alignmentLanguages])) {
    for (const tag of group.sourceLanguages) direct.set(tag, new Set([...(direct.get(tag) ?? []), ...group.targetLanguages]));
  }
  const [source, target] = (localStorage.getItem("languages") ?? "").split(" ");
  fill(from, direct.keys(), source, ...(direct.size === 1 ? direct.keys() : []));
  choose(target);
}

from.onchange = to.onchange = () => choose(to.value);
byId("swap").onclick = () => {
  const target = source();
  from.value = to.value;
  events.dispatchEvent(new Event("swap"));
  choose(target);
};
