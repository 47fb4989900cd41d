// The Visits page: one row a visit, or each person's first in and last out for each day.

import { get } from "./api.js";
import { clock, day, fill, h } from "./dom.js";
import { filters } from "./filters.js";
import { follow, journalStamp } from "./live.js";
import { listSlots, liveList } from "./live-list.js";
import { nothingSeen } from "./timeline.js";
import { personLink, undecided, visitRow } from "./visit-row.js";

const OUTCOMES = [["", "Every visit"], ["identified", "Named"], ["unknown", "Strangers"], ["undecided", "Undecided"]];

export async function visitsPage(page) {
  const byDay = page.id === "days";
  const [slots, exporter] = [listSlots(), h("a.button", { download: true }, "Export CSV")];
  const tabs = [["visits", "Each visit", !byDay], ["visits/days", "First in, last out", byDay]].map(([path, text, current]) => {
    // The filters go along to the other view.
    const onclick = ({ currentTarget: link }) => (link.hash = `#/${path}?${location.hash.split("?")[1] ?? ""}`);
    return h("a", { href: `#/${path}`, "aria-current": current && "true", onclick }, text);
  });

  function apply(query, signal) {
    const nothing = nothingSeen("visits", query.size > 0 || byDay);
    query.set("zone", Intl.DateTimeFormat().resolvedOptions().timeZone);
    exporter.href = `api/v1/${byDay ? "attendance" : "visits"}.csv?${query}`;
    const list = { route: "visits", label: "Visits", query, signal, nothing, row, timeOf: (visit) => visit.arrived };
    return slots.put(byDay ? attendance(query, signal, nothing) : liveList(list), signal);
  }

  const controls = await filters({ ...page, path: byDay ? "visits/days" : "visits", kinds: ["outcome", OUTCOMES], apply });
  return [h(".bar", h("h1", "Visits"), slots.status, exporter), h(".tabs", tabs), controls, slots.list, slots.older];
}

function row(visit) {
  const who = visit.person ? personLink(visit.person) : visit.outcome === "unknown" ? "Stranger" : "Someone";
  const stay = visit.left ? visit.duration != null && `stayed ${span(visit.duration)}` : visit.detail ?? "still there";
  return visitRow(visit, h("strong", who), [stay, undecided(visit)], visit.arrived);
}

const span = (seconds) => (seconds < 120 ? `${Math.round(seconds)} s` : `${Math.round(seconds / 60)} min`);

async function attendance(query, signal, nothing) {
  const list = h("div", h("p.muted.padded", "Waiting for Canthus…"));

  async function read() {
    const { days, more } = await get(`attendance?${query}`, signal);
    const heads = ["Person", "First in", "Last out", "Visits"].map((text) => h("th", { scope: "col" }, text));
    const groups = [...Map.groupBy(days, (one) => one.day)].map(([date, people]) => h("tbody",
      h("tr.day", h("th", { colspan: heads.length, scope: "rowgroup" }, day(`${date}T00:00`))),
      people.map((one) => h("tr",
        h("th", { scope: "row" }, personLink(one.person), " ", one.corrected && h("span.tag", "Corrected")),
        h("td", clock(one.first_in)),
        h("td", one.last_out ? clock(one.last_out) : "still there"),
        h("td", one.visits)))));
    fill(list, days.length ? h("table", h("thead", h("tr", heads)), groups) : nothing,
      more && h("p.muted.padded", "There are older days. Narrow the dates, or export them all."));
  }

  await follow(signal, journalStamp, read, (error) => fill(list, h("p.bad.padded", error.message)));
  return { list };
}
