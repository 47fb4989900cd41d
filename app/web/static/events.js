// The Events page: filters, the live timeline and its export.

import { get } from "./api.js";
import { field, fill, h } from "./dom.js";
import { timeline } from "./timeline.js";

const KINDS = [
  ["", "Everything"],
  ["identified unknown", "Arrivals"],
  ["identified", "Named arrivals"],
  ["unknown", "Strangers"],
  ["departed", "Departures"],
  ["camera_up camera_down", "Camera changes"],
];

export async function eventsPage({ signal, query: chosen }) {
  const [cameras, people] = await Promise.all([get("cameras", signal), get("people", signal)]);
  const select = (name, options) => h("select", { name },
    options.map(([value, text]) => h("option", { value, selected: chosen.get(name) === value }, text)));
  const moment = (name) => h("input", { name, type: "datetime-local", max: "9999-12-31T23:59", value: chosen.get(name) });
  people.sort((a, b) => a.name.localeCompare(b.name));
  const filters = h("form.filters", { onchange: () => apply().catch(fail) },
    field("Camera", select("camera", [["", "All cameras"], ...cameras.map(({ name }) => [name, name])])),
    field("Person", select("person", [["", "Anyone"], ...people.map(({ id, name }) => [id, name])])),
    field("Kind", select("type", KINDS)),
    field("From", moment("start")),
    field("Until", moment("end")));
  const [status, results, foot] = [h("span"), h(".card"), h(".bar.actions")];
  const exporter = h("a.button", { download: true }, "Export CSV");
  const fail = (error) => error.name === "AbortError" || fill(results, h("p.bad.padded", error.message));
  let current;

  async function apply() {
    current?.abort();
    current = new AbortController();
    const values = [...new FormData(filters)].filter(([, value]) => value);
    history.replaceState(null, "", `#/events?${new URLSearchParams(values)}`);
    const query = new URLSearchParams(values.flatMap(([name, value]) => {
      if (name === "type") return value.split(" ").map((type) => [name, type]);
      return [[name, name === "start" || name === "end" ? new Date(value).toISOString() : value]];
    }));
    exporter.href = `api/v1/events.csv?${query}`;
    const shown = await timeline(query, AbortSignal.any([signal, current.signal]), { filtered: values.length > 0 });
    fill(results, shown.list);
    fill(status, shown.status);
    fill(foot, shown.older);
  }

  await apply();
  // On a phone the filters would fill the screen, so they start folded unless one is in use.
  const open = chosen.size > 0 || !matchMedia("(max-width: 32rem)").matches;
  const folded = h("details", { open }, h("summary", "Filters"), filters);
  return [h(".bar", h("h1", "Events"), status, exporter), folded, results, foot];
}
