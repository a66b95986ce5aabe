// Small helpers for the page. Users' text only ever goes into text nodes and attribute values.

export const byId = (id) => document.getElementById(id);

export function make(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

export function say(element, text, failed = false) {
  element.textContent = text;
  element.classList.toggle("failed", failed);
}

export const warningNote = (text) => make("span", { class: "warning", role: "note", dir: "ltr", lang: "en" }, text);

/** Runs `work` once typing has paused. Each run aborts the one before it. */
export function latest(work, pause = 250) {
  let timer, running;
  return (now = false) => {
    clearTimeout(timer);
    running?.abort();
    const { signal } = (running = new AbortController());
    timer = setTimeout(() => work(signal), now === true ? 0 : pause);
  };
}

export async function copy(button, text) {
  try {
    await navigator.clipboard.writeText(text);
  } catch {
    // A page that is served over plain HTTP has no clipboard object.
    const field = document.body.appendChild(make("textarea", {}, text));
    field.select();
    document.execCommand("copy");
    field.remove();
    button.focus();
  }
  button.textContent = "Copied";
  setTimeout(() => (button.textContent = "Copy"), 1500);
}
