// The page's call, as curl and as Python. A key is read from the environment, and never shown.

import { byId, copy, fill } from "./dom.js";
import { state } from "./state.js";

const forShell = (text) => `'${text.replaceAll("'", "'\\''")}'`;

export function showCode(request) {
  const url = new URL("v1/translate", location).href;
  const body = JSON.stringify({ ...request, text: request.text || "Peter slept early." });
  const keyed = Boolean(state.key);
  fill(byId("curl"), [[
    `curl ${forShell(url)}`,
    ...(keyed ? ['-H "Authorization: Bearer $WORDFERRY_API_KEY"'] : []),
    "-H 'Content-Type: application/json'",
    `-d ${forShell(body)}`,
  ].join(" \\\n  ")]);
  fill(byId("python"), [[
    keyed ? "import json, os, urllib.request" : "import json, urllib.request",
    "",
    `call = ${body}`,
    `headers = {"Content-Type": "application/json"${keyed ? ', "Authorization": "Bearer " + os.environ["WORDFERRY_API_KEY"]' : ""}}`,
    `request = urllib.request.Request(${JSON.stringify(url)}, json.dumps(call).encode(), headers)`,
    'print(json.load(urllib.request.urlopen(request))["translation"]["text"])',
  ].join("\n")]);
}

for (const button of document.querySelectorAll("[data-copies]")) {
  button.onclick = () => copy(button, byId(button.dataset.copies).textContent);
}
