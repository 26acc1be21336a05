import { byId } from "./dom.js";

// The gate names what a program sends. A person sees these.
const ON_SCREEN = [[/(?:Give )?frame_index,?/g, "“DICOM frame”"], [/X-Case-ID|^case(?=:)/g, "“Case”"]];

export function currentKey() {
  const key = byId("key").value.trim();
  if (/[^!-~]/.test(key)) throw new Error("A key holds only ASCII letters, digits and punctuation.");
  return key;
}

export const inScreenWords = (detail) =>
  ON_SCREEN.reduce((text, [name, words]) => text.replace(name, (found) => (found.startsWith("Give") ? `Fill in ${words},` : words)), detail);

/** The reply, or an Error whose message can be shown. The key is kept nowhere but in its field. */
export async function call(path, { headers = {}, ...options } = {}) {
  const key = currentKey();
  let reply;
  try {
    reply = await fetch(path, { ...options, headers: key ? { ...headers, Authorization: `Bearer ${key}` } : headers });
  } catch (error) {
    throw error.name === "AbortError" ? error : Object.assign(new Error("The gate cannot be reached."), { isUnreachable: true });
  }
  if (reply.ok) return reply;
  if (reply.status === 401) throw new Error("Enter a valid key at the top of the page.");
  const problem = await reply.json().catch(() => ({}));
  throw Object.assign(new Error(inScreenWords(problem.detail ?? problem.error?.message ?? `The gate replied with HTTP ${reply.status}.`)), { code: problem.code });
}

export const callJson = async (path, options) => (await call(path, options)).json();
