// The Events page: filters, the live timeline and its export.

import { h } from "./dom.js";
import { filters } from "./filters.js";
import { listSlots } from "./live-list.js";
import { timeline } from "./timeline.js";

const KINDS = [
  ["", "Everything"],
  ["identified unknown", "Arrivals"],
  ["identified", "Named arrivals"],
  ["unknown", "Strangers"],
  ["departed", "Departures"],
  ["camera_up camera_down", "Camera changes"],
];

export async function eventsPage(page) {
  const [slots, exporter] = [listSlots(), h("a.button", { download: true }, "Export CSV")];

  function apply(query, signal) {
    exporter.href = `api/v1/events.csv?${query}`;
    return slots.put(timeline(query, signal), signal);
  }

  const controls = await filters({ ...page, path: "events", kinds: ["type", KINDS], apply });
  return [h(".bar", h("h1", "Events"), slots.status, exporter), controls, slots.list, slots.older];
}
