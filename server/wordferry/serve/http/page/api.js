// Calls the server. A failure has its `reason`, which messages.js puts into words.

import { change, state } from "./state.js";

export const failed = (reason, message = "", status = "") => Object.assign(new Error(message), { reason, status });

const wellFormed = (_, value) => value?.toWellFormed?.() ?? value;
const broken = () => Promise.reject(failed("BROKEN"));

async function send(path, body, signal) {
  const form = body instanceof FormData;
  const headers = form ? {} : { "Content-Type": "application/json" };
  const { key } = state;
  if (key) headers.Authorization = `Bearer ${key.replace(/[^ -~]/g, "?")}`;
  const posted = body && { method: "POST", body: form ? body : JSON.stringify(body, wellFormed) };
  const response = await fetch(path, { headers, signal, ...posted }).catch(() => Promise.reject(failed("UNREACHABLE")));
  if (response.ok) return response;
  if (response.status === 401 && key === state.key) change({ locked: true });
  const { error } = await response.json().catch(() => ({}));
  const usual = { 401: "BAD_API_KEY", 403: "FORBIDDEN", 413: "REQUEST_TOO_LARGE", 429: "RATE_LIMITED" }[response.status];
  throw failed(error?.reason ?? usual, error?.message, error?.status);
}

export const call = async (path, body, signal) => (await send(path, body, signal)).json().catch(broken);

/** Hands each message to `take`, and returns the `last` field of the one that has it. */
export async function stream(path, body, signal, last, take) {
  const reader = (await send(path, body, signal)).body.pipeThrough(new TextDecoderStream()).getReader();
  let held = "";
  for (let read; !(read = await reader.read().catch(broken)).done; ) {
    const lines = read.value.split("\n");
    lines[0] = held + lines[0];
    held = lines.pop();
    for (const line of lines.filter((line) => line.startsWith("data: "))) {
      const message = JSON.parse(line.slice(6));
      if (message.error) throw failed(message.error.reason, message.error.message, message.error.status);
      if (message[last]) return message[last];
      take(message);
    }
  }
  return broken();
}

export function inBase64(file) {
  if (file.size > 32 << 20) return Promise.reject(failed("REQUEST_TOO_LARGE"));
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split("base64,")[1] ?? "");
    reader.onerror = () => reject(failed("UNREADABLE"));
    reader.readAsDataURL(file);
  });
}
