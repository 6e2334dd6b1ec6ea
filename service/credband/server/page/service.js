// The service's public routes. Paths are relative, so the page works behind a path prefix.

export const address = new URL(".", document.baseURI).href;

const PATIENCE_MS = 30_000;
const SEARCH_PATIENCE_MS = 300_000; // the service ends a long search itself, and says why
let key = null;

export class Refusal extends Error {
  /** `status` is null if no answer came. */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export const hasKey = () => key !== null;
export const useKey = (text) => (key = text);

export const listModels = (signal) => call("models", signal);
export const describe = (name, signal) => call(`models/${encodeURIComponent(name)}`, signal);
export const predict = (question, signal) =>
  call("predict", signal, { method: "POST", body: JSON.stringify(question) });
export const ask = (name, route, question, signal) =>
  call(`models/${encodeURIComponent(name)}/${route}`, signal, {
    method: "POST",
    body: JSON.stringify(question),
  });
export const optimise = (question, signal) =>
  call("optimise", signal, { method: "POST", body: JSON.stringify(question) }, SEARCH_PATIENCE_MS);

async function call(path, signal, request = {}, patience = PATIENCE_MS) {
  const response = await fetch(address + path, {
    ...request,
    headers: headers(),
    cache: "no-store",
    signal: AbortSignal.any([signal, AbortSignal.timeout(patience)]),
  }).catch(() => null);
  const body = await response?.json().catch(() => null); // a proxy's errors are not JSON
  signal.throwIfAborted();
  if (!response) throw new Refusal("The service did not answer.", null);
  if (response.ok && body) return body;
  const fallback = `The service could not answer (status ${response.status}).`;
  throw new Refusal(body?.error ?? fallback, response.status);
}

function headers() {
  const all = new Headers({ "Content-Type": "application/json" });
  try {
    if (hasKey()) all.set("Authorization", `Bearer ${key}`);
  } catch {
    throw new Refusal("No header can carry this key, so it cannot be the right one.", 401);
  }
  return all;
}
