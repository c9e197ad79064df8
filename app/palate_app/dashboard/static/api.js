// The key lives in this tab only, and travels only as a header.
const KEY = "palate-admin-key";

export const hasKey = () => sessionStorage.getItem(KEY) !== null;
export const setKey = (key) => sessionStorage.setItem(KEY, key);

export function signOut() {
  sessionStorage.removeItem(KEY);
  dispatchEvent(new HashChangeEvent("hashchange"));
}

export async function api(path, { method = "GET", body, query } = {}) {
  const search = query ? `?${new URLSearchParams(query)}` : "";
  const response = await fetch(path + search, {
    method,
    headers: { Authorization: `Bearer ${sessionStorage.getItem(KEY)}` },
    body: body instanceof FormData ? body : JSON.stringify(body),
  }).catch(() => {
    throw new Error("The server does not answer. Check that it is running.");
  });
  if (response.ok) return response.status === 204 ? null : response.json();
  if (response.status === 401 || response.status === 403) {
    signOut();
    throw new Error("That is not the admin key.");
  }
  const problem = await response.json().catch(() => ({ detail: response.statusText }));
  throw Object.assign(new Error(problem.detail), { status: response.status, errors: problem.errors });
}
