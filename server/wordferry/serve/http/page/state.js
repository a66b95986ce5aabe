// The page's one state. Every view is drawn from it, and none keeps a copy of what is current.

const KEPT = new Map([
  // Until the tab closes, since the next user of a computer should not find them.
  ["sessionStorage", ["key", "view", "text", "edits", "swaps", "align", "compare"]],
  ["localStorage", ["from", "to", "lastSource", "glossaries", "memory"]],
]);

export const state = {
  key: "",
  locked: false, // the server has asked for a key
  attempts: 0, // at giving it one
  models: [],
  view: "translate",
  from: "",
  to: "",
  lastSource: "", // the language that was last detected. It picks the terms
  text: "",
  edits: {}, // the user's wording of sentences, by their languages and their source
  open: null, // the sentence that is being changed
  follows: true, // whether the rest of it follows what is typed
  swaps: [], // what each swap replaced
  swapping: null, // the request whose answer a swap waits for
  notice: "",
  glossaries: {}, // by the two languages
  memory: null, // its name, or "" for none. Null until the user chooses
  writes: 0, // to memories
  align: null, // what the user typed in that view, if anything
  method: "COMBINED",
  compare: null,
  files: [],
  answers: new Map(), // see answers.js
  actions: new Map(),
  unkept: new Set(), // what the browser refused to store
};

function load() {
  for (const [storage, names] of KEPT) {
    for (const name of names) {
      try {
        state[name] = JSON.parse(window[storage].getItem(`wordferry ${name}`)) ?? state[name];
      } catch {
        // A browser may forbid storage.
      }
    }
  }
}

function keep(patch) {
  for (const [storage, names] of KEPT) {
    for (const name of names.filter((name) => name in patch)) {
      try {
        window[storage].setItem(`wordferry ${name}`, JSON.stringify(state[name]));
        state.unkept.delete(name);
      } catch {
        state.unkept.add(name);
      }
    }
  }
}

let [draw, drawing, again] = [() => {}, false, false];

/** Changes the state and draws the page. A change during a drawing is drawn right after it. */
export function change(patch = {}) {
  Object.assign(state, patch);
  keep(patch);
  again = true;
  if (drawing) return;
  drawing = true;
  try {
    while (again) {
      again = false;
      draw();
    }
  } finally {
    drawing = false;
  }
}

export function start(drawPage) {
  draw = drawPage;
  load();
  change();
}

// Another tab's terms, which this one would otherwise write over.
addEventListener("storage", ({ key, newValue }) => {
  if (key !== "wordferry glossaries") return;
  state.glossaries = JSON.parse(newValue) ?? {};
  change();
});
addEventListener("beforeunload", (event) => state.unkept.size && event.preventDefault());
