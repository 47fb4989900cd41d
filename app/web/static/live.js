// What the service is doing now, and who is enrolled. Each tab asks once a second.
// A stream in each tab would use up the six connections that a browser makes to one host.

import { get } from "./api.js";
import { pause } from "./dom.js";

const POLL_MS = 1000;
const HUNG_MS = 5000;

/** The newest /status, with `people`, and whether the last try was answered. */
export const live = { reachable: false, problem: null, role: null, cameras: [], people: [] };
export const isAdmin = () => live.role === "admin";
export const enrolled = (id) => live.people.find((person) => person.id === id);

const news = new EventTarget();
let [asking, ownChanges] = [Promise.resolve(), 0];

async function ask() {
  try {
    const status = await get("status", null, HUNG_MS);
    if (status.revision !== live.revision || !live.reachable) {
      const people = await get("people");
      live.people = people.sort((a, b) => a.name.localeCompare(b.name, undefined, { numeric: true }));
    }
    Object.assign(live, status, { reachable: true, problem: null });
  } catch (error) {
    Object.assign(live, { reachable: false, problem: error.message });
  }
  news.dispatchEvent(new Event("status"));
}

const poll = () => (asking = asking.then(ask));

/** Call after changing something, to have the page show it at once. */
export function refresh() {
  ownChanges += 1;
  return poll();
}

export async function keepUp() {
  document.addEventListener("visibilitychange", poll); // a hidden tab's timers are slowed
  for (;;) {
    await poll();
    await pause(POLL_MS);
  }
}

/** Calls `listener` now, and after each try to reach the service. */
export function onStatus(signal, listener) {
  news.addEventListener("status", listener, { signal });
  listener();
}

/** Calls `listener` now, and whenever the list of people has been read again. */
export function onPeople(signal, listener) {
  let shown;
  onStatus(signal, () => shown === live.people || listener((shown = live.people)));
}

/** Stamps for `follow`. Each differs once what it stands for may have changed. */
export const galleryStamp = () => `${live.revision} ${ownChanges}`;
export const journalStamp = () => `${galleryStamp()} ${live.last_seq} ${live.notices} ${live.imports}`;

/**
 * Runs `read` now, and again whenever `stamp()` differs, the service has been away, or it failed.
 * One runs at a time. Resolves after the first, to a function that checks the stamp at once.
 */
export async function follow(signal, stamp, read, onerror) {
  let [done, busy] = [null, false];

  async function check() {
    if (!live.reachable) done = null;
    if (busy || signal.aborted || !live.reachable || done === stamp()) return;
    [busy, done] = [true, stamp()];
    try {
      await read();
    } catch (error) {
      done = null;
      if (!signal.aborted) onerror?.(error);
    }
    busy = false;
    if (done) check();
  }

  news.addEventListener("status", check, { signal });
  await check();
  return check;
}
