// The key goes in a header and never in a cookie, so no other site can make a request that carries it.

const keyName = "forebear-token";
export const setToken = (token) => (token ? sessionStorage.setItem(keyName, token) : sessionStorage.removeItem(keyName));
export const hasToken = () => sessionStorage.getItem(keyName) !== null;

export async function post(path, request, signal) {
  const headers = { "Content-Type": "application/json" };
  if (hasToken()) headers.Authorization = "Bearer " + sessionStorage.getItem(keyName);
  const response = await fetch(path, { method: "POST", headers, body: JSON.stringify(request), signal }).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("The server cannot be reached.");
  });
  const reply = await response.json().catch(() => null);
  signal?.throwIfAborted();
  if (response.ok && reply) return reply;
  throw Object.assign(new Error(reply?.message ?? `The server answered ${response.status}.`), { code: reply?.code });
}

export const rpc = (service, method, request, signal) => post(`forebear.v1.${service}Service/${method}`, request, signal);

// latest gives a function whose every call cancels the work of the call before, so that a slow reply
// never replaces a newer one.
export function latest() {
  let controller;
  return () => {
    controller?.abort();
    controller = new AbortController();
    return controller.signal;
  };
}
