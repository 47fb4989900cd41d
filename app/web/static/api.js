// Calls to /api/v1. Addresses are relative, so the console also works under a proxy's sub-path.

import { sentence } from "./dom.js";

export const UNREACHABLE = "Canthus cannot be reached.";
const READ_MS = 30_000; // a read that hangs would keep its list from ever being read again

/** Throws an Error with the answer's `status` and its JSON as `answer`, if there was one. */
export async function request(path, options = {}) {
  const response = await fetch(`api/v1/${path}`, options).catch((error) => {
    throw error.name === "AbortError" ? error : new Error(UNREACHABLE);
  });
  const { ok, status } = response;
  if (ok) return response;
  if (status === 401) location.replace(`login${location.hash}`);
  const answer = await response.json().catch(() => ({}));
  // Canthus always gives a message, so an answer without one is a proxy's.
  const byProxy = status === 413 ? "The proxy in front of Canthus refuses so large an upload." : UNREACHABLE;
  throw Object.assign(new Error(answer.message ? sentence(answer.message) : byProxy), { status, answer });
}

export async function get(path, signal, withinMs = READ_MS) {
  const limits = [signal, AbortSignal.timeout(withinMs)].filter(Boolean);
  return (await request(path, { signal: AbortSignal.any(limits) })).json();
}

export async function send(method, path, body, signal) {
  const plain = body && !(body instanceof FormData);
  const headers = plain ? { "content-type": "application/json" } : {};
  const response = await request(path, { method, headers, signal, body: plain ? JSON.stringify(body) : body });
  return response.status === 204 ? null : response.json();
}
