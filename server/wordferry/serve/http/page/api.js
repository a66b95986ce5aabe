// Calls /v1, and words its failures.

export const events = new EventTarget(); // "key": the server wants one
export const key = {
  get: () => sessionStorage.getItem("key") ?? "",
  set: (value) => sessionStorage.setItem("key", value),
};

async function send(path, body, signal) {
  const headers = { "Content-Type": "application/json" };
  if (key.get()) headers.Authorization = `Bearer ${key.get().replace(/[^ -~]/g, "?")}`;
  const posted = body && { method: "POST", body: JSON.stringify(body, wellFormed) };
  let response;
  try {
    response = await fetch(`v1/${path}`, { headers, signal, ...posted });
  } catch (error) {
    throw signal?.aborted ? error : new Error("The server cannot be reached. Check that it is running, and try again.");
  }
  if (response.ok) return response;
  if (response.status === 401) events.dispatchEvent(new Event("key"));
  const { error } = await response.json().catch(() => ({}));
  throw new Error(error?.message ?? error ?? `The server answered with HTTP ${response.status}. Try again in a moment.`);
}

const wellFormed = (_, value) => value?.toWellFormed?.() ?? value;

export const call = async (path, body, signal) => (await send(path, body, signal)).json();

export async function* stream(path, body, signal) {
  const reader = (await send(path, body, signal)).body.pipeThrough(new TextDecoderStream()).getReader();
  let held = "";
  for (let read; !(read = await reader.read()).done; ) {
    const lines = read.value.split("\n");
    lines[0] = held + lines[0];
    held = lines.pop();
    for (const line of lines.filter((line) => line.startsWith("data: "))) {
      const message = JSON.parse(line.slice(6));
      if (message.error) throw new Error(message.error.message);
      yield message;
    }
  }
}
