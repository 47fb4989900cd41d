// A list of events that stays up to date, newest first.

import { get, send } from "./api.js";
import { ask, day, empty, face, fill, h, toast } from "./dom.js";

const PAGE = 100;
const BRIEF = 7;
const RECONNECT_MS = 3000;

export async function timeline(query, signal, { brief = false, filtered = false } = {}) {
  const [list, status] = [h("div"), h("span.pill.warn", "Connecting")];
  const rows = h("ol.rows", { "aria-label": "Events" });
  const older = h("button", { onclick: () => loadOlder().catch((error) => toast(error.message)) }, "Show older");
  const nothing = noEvents(filtered);
  const drawn = new WeakMap();
  let [events, more, limit, source] = [[], false, brief ? BRIEF : PAGE, null];

  function draw() {
    more ||= events.length > limit;
    events = events.slice(0, limit);
    const wanted = [];
    let heading = brief ? day(Date.now()) : null;
    for (const event of events) {
      if (event.time && day(event.time) !== heading) wanted.push(h("li.day", (heading = day(event.time))));
      if (!drawn.has(event)) drawn.set(event, row(event, brief));
      wanted.push(drawn.get(event));
    }
    // Rows that stay are not touched, so that they keep the keyboard's focus.
    const staying = new Set(wanted);
    for (const child of [...rows.children]) if (!staying.has(child)) child.remove();
    wanted.forEach((child, index) => rows.children[index] === child || rows.insertBefore(child, rows.children[index]));
    nothing.hidden = events.length > 0;
    older.hidden = brief || !more;
  }

  async function loadOlder() {
    const page = await get(`events?${query}&limit=${PAGE}&before=${events.at(-1).seq}`, signal);
    events.push(...page.events.filter((event) => event.seq < events.at(-1).seq));
    [more, limit] = [page.next !== null, limit + PAGE];
    draw();
  }

  // Also after any change to the gallery or break in the stream: a name may have been withdrawn.
  async function start() {
    const page = await get(`events?${query}&limit=${Math.min(limit, 1000)}`, signal);
    [events, more] = [page.events, page.next !== null];
    draw();
    source = new EventSource(`api/v1/events/stream?${query}&since=${page.last_seq}`);
    source.onopen = () => tell("good", "Live");
    source.onmessage = (message) => {
      events.unshift(JSON.parse(message.data));
      draw();
    };
    source.onerror = () => restart(RECONNECT_MS);
    for (const name of ["gallery", "gap"]) source.addEventListener(name, () => restart(0));
  }

  function restart(delay) {
    source.close();
    if (delay) tell("warn", "Reconnecting");
    if (!signal.aborted) setTimeout(() => start().catch(() => restart(RECONNECT_MS)), delay);
  }

  function tell(tone, text) {
    status.className = `pill ${tone}`;
    status.textContent = text;
  }

  signal.addEventListener("abort", () => source?.close());
  await start();
  return { list: fill(list, rows, nothing), status, older };
}

const noEvents = (filtered) => filtered
  ? empty("No events match", h("p", "Widen the filters, or wait: new events appear as they happen."))
  : empty("Nobody has been seen yet", h("p", h("a", { href: "#/people" }, "Enrol someone"),
    ", then have them walk past a camera."));

function row(event, brief) {
  const { person, type } = event;
  const who = person && h("a", { href: `#/people/${person.id}` }, h("bdi", person.name));
  const stay = event.duration == null ? null : `after ${event.duration.toFixed(1)} s`;
  const [title, symbol, ...details] = {
    identified: [who, null, !brief && `${percent(event.confidence)} confidence`],
    unknown: ["Stranger", h("span.warn", "?"), !brief && "not enrolled"],
    departed: [[who ?? "Someone", " left"], h("span.muted", "→"), stay, event.reason && `undecided: ${event.reason.replace("_", " ")}`],
    camera_up: ["Camera up", h("span.good", "↑")],
    camera_down: ["Camera down", h("span.bad", "↓"), event.detail],
    redacted: ["Erased", h("span.muted", "–"), "this person was forgotten"],
  }[type];
  return h("li",
    h("span.avatar", { "aria-hidden": "true" }, symbol ?? face(person)),
    h(".grow",
      h("p", h(type === "identified" || type === "unknown" ? "strong" : "span", title)),
      h("p.muted", [event.camera, ...details].filter(Boolean).join(" · "))),
    h(".end",
      type === "identified" && !brief && h("button.quiet", { onclick: () => correct(event) }, "Wrong name?"),
      event.time && h("time", { datetime: event.time }, new Date(event.time).toLocaleTimeString())));
}

// Rounded down, so that it never claims certainty.
const percent = (share) => `${Math.min(Math.floor(share * 1000) / 10, 99.9)}%`;

function correct({ person, track }) {
  ask(
    `This was not ${person.name}?`,
    `Canthus will stop giving this name to this face. To do so it must store a template of the face, which
     belongs to someone who is not enrolled. You can see and erase it under People.`,
    h("button.primary", "Store the correction"),
    () => send("POST", "lookalikes", { track }).then(() => toast("The correction is stored.")),
  );
}
