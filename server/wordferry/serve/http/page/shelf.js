// Keeps the user's files in this browser until they are saved or closed, so a reload loses none.

import { state } from "./state.js";

const opening = new Promise((resolve, reject) => {
  const request = indexedDB.open("wordferry");
  request.onupgradeneeded = () => request.result.createObjectStore("files");
  request.onsuccess = () => resolve(request.result);
  request.onerror = reject;
});

async function transact(work) {
  const transaction = (await opening).transaction("files", "readwrite");
  const request = work(transaction.objectStore("files"));
  await new Promise((resolve, reject) => Object.assign(transaction, { oncomplete: resolve, onabort: reject }));
  return request?.result;
}

/** Each field is stored by itself, so that a correction does not write the file again. */
export function keep(id, fields) {
  const put = (store) => Object.entries(fields).forEach(([name, value]) => store.put({ id, name, value }, [id, name]));
  transact(put).catch(() => state.unkept.add(id));
}

export function forget(id) {
  state.unkept.delete(id);
  transact((store) => store.delete(IDBKeyRange.bound([id], [id, []]))).catch(() => {});
}

export async function restore() {
  const fields = await transact((store) => store.getAll()).catch(() => []);
  const files = [...Map.groupBy(fields, ({ id }) => id).values()];
  return files.map((own) => Object.fromEntries(own.map(({ name, value }) => [name, value]))).filter(({ file }) => file);
}
