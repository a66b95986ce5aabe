// The rows of terms that a translation must use.

import { byId, make } from "./dom.js";

const rows = byId("terms");

export function terms() {
  const pairs = [...rows.children].map((row) => [...row.querySelectorAll("input")].map((input) => input.value.trim()));
  const found = pairs.filter(([source]) => source).map(([source, target]) => ({ source, target: target || source }));
  byId("term-count").textContent = found.length || "";
  return found;
}

function addRow() {
  const inputs = ["Term", "Its translation"].map((name) => make("input", { dir: "auto", placeholder: name, "aria-label": name }));
  const remove = make("button", { "aria-label": "Remove this term" }, "✕");
  const row = rows.appendChild(make("div", { class: "term" }, ...inputs, remove));
  remove.onclick = () => {
    row.remove();
    rows.dispatchEvent(new Event("input", { bubbles: true }));
    byId("add-term").focus();
  };
  return inputs[0];
}

addRow();
byId("add-term").onclick = () => addRow().focus();
