import { byId } from "./dom.js";

/** The reply, or an Error whose message can be shown. The key is kept nowhere but in its field. */
export async function call(path, { headers = {}, ...options } = {}) {
  const key = byId("key").value.trim();
  if (/[^!-~]/.test(key)) throw new Error("A key holds only ASCII letters, digits and punctuation.");
  let reply;
  try {
    reply = await fetch(path, { ...options, headers: key ? { ...headers, Authorization: `Bearer ${key}` } : headers });
  } catch (error) {
    throw error.name === "AbortError" ? error : new Error("The gate cannot be reached.");
  }
  if (reply.ok) return reply;
  if (reply.status === 401) throw new Error("Enter a valid key at the top of the page.");
  const problem = await reply.json().catch(() => ({}));
  throw new Error(problem.detail ?? `The gate replied with HTTP ${reply.status}.`);
}

export const callJson = async (path, options) => (await call(path, options)).json();
