// Words the server's failures for the user of the page. Its own messages are for an operator.

const names = new Intl.DisplayNames(["en"], { type: "language" });
const TAG = String.raw`[a-z]{2,3}(?:-[A-Z]\w+)*`;
const BUSY = "The server is busy. Try again in a moment.";
const NO_MODEL = "The server could not load what it needs for these languages. Try again, or tell whoever runs it.";
const TOO_LONG = "This is more than the server takes at once. Divide it, and send the parts.";
const BY_REASON = {
  UNREACHABLE: "The server cannot be reached. Check your connection, and try again.",
  BROKEN: "The connection broke before the end.",
  UNREADABLE: "The file cannot be read. If it is a folder, choose the files in it.",
  FORBIDDEN: "The server does not accept this page at this address. Tell whoever runs it.",
  BAD_API_KEY: "The server needs an API key that it knows.",
  RATE_LIMITED: "Your key has made too many requests. Wait a moment.",
  OVERLOADED: BUSY,
  TM_BUSY: BUSY,
  GPU_FULL: BUSY,
  DEADLINE_EXCEEDED: BUSY,
  REQUEST_TOO_SLOW: "Sending it took too long. Check your connection.",
  SHUTTING_DOWN: "The server is restarting. Try again in a moment.",
  MODEL_UNAVAILABLE: NO_MODEL,
  DOWNLOAD_FAILED: NO_MODEL,
  MEMORY_TOO_SMALL: NO_MODEL,
  UNKNOWN_MODEL: "The server's languages have changed. Reload the page; your text is kept.",
  REQUEST_TOO_LARGE: TOO_LONG,
  BATCH_TOO_LARGE: TOO_LONG,
  INPUT_TOO_LONG: TOO_LONG,
  CACHE_TOO_SMALL: TOO_LONG,
  UNKNOWN_TM: "That memory is gone. Choose another under Memory.",
};

export function nameOf(tag) {
  try {
    return names.of(tag);
  } catch {
    return tag;
  }
}

/** The server's own words, with the names of languages for their tags. */
export const named = (message) =>
  message
    .replace(new RegExp(`\\b(${TAG})→(${TAG})`, "g"), (_, from, to) => `${nameOf(from)} to ${nameOf(to)}`)
    .replace(new RegExp(`(?<= in )${TAG}(?= \\(\\d+% sure)`), nameOf);

export const needsEncoding = (error) => /--encoding/.test(error.message);

export function explain({ reason, status, message }) {
  if (reason in BY_REASON) return BY_REASON[reason];
  if (reason === "UNKNOWN_LANGUAGE_PAIR") {
    const [, from, to] = message.match(`(${TAG})→(${TAG})`) ?? [];
    const what = `This server cannot translate ${from ? `${nameOf(from)} into ${nameOf(to)}` : "between these languages"}.`;
    return `${what} ${/seems to be/.test(message) ? "If the text is in another language, choose it under From." : "Choose other languages."}`;
  }
  if (!["INVALID_ARGUMENT", "NOT_FOUND", "RESOURCE_EXHAUSTED"].includes(status)) {
    return "Something went wrong on the server. If it happens again, tell whoever runs it.";
  }
  const sentences = message.replace(/^format is needed for (.*), which ends in none of/, "$1 is of no known kind. These can be translated:").split(/(?<=\.) (?=[A-Z])/);
  return named(sentences.filter((sentence, index) => !index || !/ --[a-z]|`/.test(sentence)).join(" "));
}

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
