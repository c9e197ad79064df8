// The key lives in this tab only, and travels only as a header.
const KEY = "palate-admin-key";

export const hasKey = () => sessionStorage.getItem(KEY) !== null;
// A chat or a document puts quotes around a key.
export const setKey = (key) => sessionStorage.setItem(KEY, key.replace(/^[\s"'“”‘’]+|[\s"'“”‘’]+$/g, ""));
export const forgetKey = () => sessionStorage.removeItem(KEY);

export class WrongKey extends Error {
  message = "That is not the admin key.";
}

export class NoAnswer extends Error {
  message = "The server does not answer.";
}

/** The response, read as "text", "json" or "blob". */
export async function ask(path, as, options = {}) {
  const key = sessionStorage.getItem(KEY);
  if (!/^[ -~]+$/.test(key)) throw new WrongKey();
  const lost = () => Promise.reject(new NoAnswer());
  const response = await fetch(path, { ...options, headers: { Authorization: `Bearer ${key}` } }).catch(lost);
  if (response.ok) return response[as]().catch(lost);
  if (response.status === 401 || response.status === 403) throw new WrongKey();
  if (response.status === 413) throw new Error("That is too large to send.");
  throw new Error((await response.json().catch(lost)).detail);
}
