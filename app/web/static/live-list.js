// A list of events or visits that stays up to date, newest first, under a heading for each day.

import { get } from "./api.js";
import { arrange, button, day, fill, h, reusing } from "./dom.js";
import { follow, journalStamp, live, onStatus } from "./live.js";

const PAGE = 100;
const LARGEST_PAGE = 1000;

/**
 * `route` is also the field of its answer that holds the items. `timeOf` may give null.
 * All that is shown is read again at each change. So no row is skipped, and none keeps a name
 * that was since corrected, changed or forgotten.
 */
export async function liveList({ route, query, signal, label, row, timeOf, nothing, most }) {
  const [rows, status] = [h("ol.rows", { "aria-label": label }), h("span")];
  const problem = h("p.muted.padded", "Waiting for Canthus…");
  const older = button("", "Show older", () => {
    wanted += PAGE;
    check();
  });
  const draw = reusing(row);
  let wanted = most ?? PAGE;
  nothing.hidden = older.hidden = true;

  async function read() {
    const items = [];
    let next;
    do {
      const asked = new URLSearchParams(query);
      asked.set("limit", Math.min(wanted - items.length, LARGEST_PAGE));
      if (next) asked.set("before", next);
      const page = await get(`${route}?${asked}`, signal);
      items.push(...page[route]);
      next = page.next;
    } while (next && items.length < wanted);
    show(inTimeOrder(items, timeOf));
    problem.hidden = true;
    nothing.hidden = items.length > 0;
    older.hidden = most || !next;
  }

  function show(items) {
    let heading = most ? day(Date.now()) : null;
    arrange(rows, draw(items).flatMap((element, index) => {
      const time = timeOf(items[index]);
      return time && day(time) !== heading ? [h("li.day", (heading = day(time))), element] : [element];
    }));
  }

  function fail(error) {
    problem.textContent = error.message;
    problem.hidden = false;
  }

  const check = await follow(signal, () => `${journalStamp()} ${wanted}`, read, fail);
  onStatus(signal, () => {
    status.className = `pill ${live.reachable ? "good" : "warn"}`;
    status.textContent = live.reachable ? "Live" : "Reconnecting";
  });
  return { list: fill(h("div"), problem, rows, nothing), status, older };
}

/** Events are numbered as they are decided, which can be seconds after their time. */
function inTimeOrder(items, timeOf) {
  let latest = Number.MAX_SAFE_INTEGER; // one with no time stays beside its neighbour
  const timed = items.map((item) => [(latest = Date.parse(timeOf(item)) || latest), item]);
  return timed.sort(([a], [b]) => b - a).map(([, item]) => item);
}

/** The places on a page for a list that is replaced whenever its filters change. */
export function listSlots() {
  const slots = { status: h("span"), list: h(".card"), older: h(".bar.actions") };
  async function put(coming, signal) {
    const parts = await coming;
    if (!signal.aborted) for (const [name, slot] of Object.entries(slots)) fill(slot, parts[name]);
  }
  return { ...slots, put };
}
