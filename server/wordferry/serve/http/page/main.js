// Starts the page: asks for the models, and for a key if need be, and switches between the views.

import * as align from "./align.js";
import * as api from "./api.js";
import * as compare from "./compare.js";
import { byId, make, say } from "./dom.js";
import "./files.js";
import * as languages from "./languages.js";
import * as translate from "./translate.js";

const tabs = [...document.querySelectorAll("[role=tab]")];

function open(tab) {
  for (const each of tabs) {
    each.setAttribute("aria-selected", each === tab);
    each.tabIndex = each === tab ? 0 : -1;
    byId(each.getAttribute("aria-controls")).hidden = each !== tab;
  }
  if (!byId("align").hidden) align.open(byId("source").value, translate.shown?.text);
  if (!byId("compare").hidden) compare.open(byId("source").value);
}

const selected = () => tabs.find((tab) => tab.getAttribute("aria-selected") === "true");

for (const tab of tabs) {
  tab.onclick = () => open(tab);
  tab.onkeydown = ({ key }) => {
    const [shown, step] = [tabs.filter((each) => !each.hidden), { ArrowRight: 1, ArrowLeft: -1 }[key]];
    if (!step) return;
    const next = shown.at((shown.indexOf(tab) + step) % shown.length);
    next.focus();
    open(next);
  };
}

languages.events.addEventListener("detect", () => {
  byId("tab-compare").hidden = compare.rivals().length < 2;
});
languages.events.addEventListener("change", () => open(selected().hidden ? tabs.find((tab) => !tab.hidden) : selected()));

async function start() {
  const notice = byId("starting");
  try {
    const { models } = await api.call("models");
    tabs[0].hidden = !models.some((model) => model.languages.length); // it may only align
    notice.hidden = byId("key-form").hidden = true;
    byId("app").hidden = false;
    languages.offer(models);
    document.querySelector(".languages").hidden = !byId("to").options.length;
    byId("source").focus();
  } catch (error) {
    const again = make("button", {}, "Try again");
    again.onclick = start;
    say(notice, `${error.message} `, true);
    notice.append(again);
    notice.hidden = !byId("key-form").hidden;
  }
}

api.events.addEventListener("key", () => {
  say(byId("key-reason"), api.key.get() ? "The server does not know that key. Enter another." : "This server needs an API key.");
  byId("app").hidden = true;
  byId("key-form").hidden = false;
  byId("key").focus();
});
byId("key-form").onsubmit = (event) => {
  event.preventDefault();
  api.key.set(byId("key").value.trim());
  start();
};
start();
