// Events as rows.

import { clock, empty, h } from "./dom.js";
import { liveList } from "./live-list.js";
import { personLink, undecided, visitRow } from "./visit-row.js";

const BRIEF = 7;

export function timeline(query, signal, { brief = false } = {}) {
  return liveList({
    route: "events", label: "Events", query, signal, most: brief ? BRIEF : null,
    row: (event) => row(event, brief),
    timeOf: (event) => event.time,
    nothing: nothingSeen("events", !brief && query.size > 0),
  });
}

export const nothingSeen = (noun, filtered) => filtered
  ? empty(`No ${noun} match`, h("p", `Widen the filters, or wait: new ${noun} appear as they happen.`))
  : empty("Nobody has been seen yet", h("p", "Whoever walks past a camera appears here, with their picture."));

function row(event, brief) {
  const { person, type, time, camera } = event;
  const who = person && personLink(person);
  if (type === "identified") {
    return visitRow(event, h("strong", who), [!brief && event.confidence && `${percent(event.confidence)} confidence`], time);
  }
  if (type === "unknown") return visitRow(event, h("strong", "Stranger"), [!brief && "not enrolled"], time);
  if (type === "departed") {
    const stay = event.duration != null && `after ${event.duration.toFixed(1)} s`;
    return visitRow(event, [who ?? "Someone", " left"], [stay, undecided(event)], time);
  }
  const [title, symbol, detail] = {
    camera_up: ["Camera up", h("span.good", "↑")],
    camera_down: ["Camera down", h("span.bad", "↓"), event.detail],
    redacted: ["Erased", h("span.muted", "–"), "this person was forgotten"],
  }[type];
  return h("li",
    h("span.avatar.plain", { "aria-hidden": "true" }, symbol),
    h(".grow", h("p", title), h("p.muted", [camera, detail].filter(Boolean).join(" · "))),
    time && clock(time));
}

// Rounded down, so that it never claims certainty.
const percent = (share) => `${Math.min(Math.floor(share * 1000) / 10, 99.9)}%`;
