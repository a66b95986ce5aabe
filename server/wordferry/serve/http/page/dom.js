// Small helpers for the page. Users' text only ever goes into text nodes and attribute values.

export const byId = (id) => document.getElementById(id);

/** An attribute whose name starts with "on" is a handler. */
export function make(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else element.setAttribute(name, value);
  }
  element.append(...children.filter(Boolean));
  return element;
}

const drawn = new WeakMap();

/** Builds an element's children again only if what they show has changed, so that focus stays. */
export function fill(element, shows, build = () => shows) {
  const last = drawn.get(element);
  if (last?.length === shows.length && last.every((each, index) => each === shows[index])) return;
  drawn.set(element, shows);
  const children = document.createDocumentFragment();
  for (const child of build()) if (child) children.append(child);
  element.replaceChildren(children);
}

/** Setting a field's value would clear what the user can undo in it. */
export function setValue(field, value) {
  if (field.value !== value) field.value = value;
}

/** `options` are pairs of a value and its name. */
export function offer(select, options, value) {
  fill(select, options.flat(), () => options.map(([own, name]) => new Option(name, own)));
  setValue(select, value);
}

export const warningNote = (text) => make("span", { class: "warning", role: "note", dir: "ltr", lang: "en" }, text);

/** Calls back with the files that the user picks. */
export function choosing(button, field, take) {
  button.onclick = () => field.click();
  field.onchange = () => {
    const files = [...field.files];
    field.value = "";
    if (files.length) take(files);
  };
}

export async function copy(button, text) {
  let copied = true;
  try {
    await navigator.clipboard.writeText(text);
  } catch {
    // A page that is served over plain HTTP has no clipboard object.
    const field = document.body.appendChild(make("textarea", { "aria-label": "To copy" }, text));
    field.select();
    copied = document.execCommand("copy");
    field.remove();
    button.focus();
  }
  button.textContent = copied ? "Copied" : "Not copied";
  setTimeout(() => (button.textContent = "Copy"), 1500);
}
