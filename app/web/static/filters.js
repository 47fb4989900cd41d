// The filters of the Events and Visits pages, which are kept in the address.

import { get } from "./api.js";
import { field, fill, h } from "./dom.js";
import { follow, live, onPeople } from "./live.js";

/**
 * `kinds` is the page's own filter: its name, and its options as [value, text].
 * Calls `apply(query, signal)` now and at each change, with the API's parameters.
 */
export async function filters({ signal, query: chosen, path, kinds: [kind, kinds], apply }) {
  const [camera, person, kindSelect] = ["camera", "person", kind].map((name) => h("select", { name }));
  const [start, end] = [moment("From", chosen.get("start")), moment("Until", chosen.get("end"))];
  const element = h("form.filters", { onchange: change },
    field("Camera", camera), field("Person", person), field("Kind", kindSelect), start.element, end.element);
  let current;

  // A choice that has gone stays on offer: dropping it would widen the filter in silence.
  function offer(select, options, gone) {
    const value = (select.length ? select.value : chosen.get(select.name)) ?? "";
    if (!options.some(([one]) => one === value)) options = [...options, [value, gone ?? value]];
    fill(select, options.map(([one, text]) => h("option", { value: one, selected: one === value }, text)));
  }

  function change() {
    current?.abort();
    current = new AbortController();
    const picked = [...new FormData(element)].filter(([, value]) => value);
    const given = (pairs) => pairs.filter(([, value]) => value);
    const typed = given([["start", start.typed()], ["end", end.typed()]]);
    if (!signal.aborted) history.replaceState(null, "", `#/${path}?${new URLSearchParams([...picked, ...typed])}`);
    const choices = picked.flatMap(([name, value]) => (name === kind ? value.split(" ") : [value]).map((one) => [name, one]));
    const query = new URLSearchParams([...choices, ...given([["start", start.instant(0)], ["end", end.instant(1)]])]);
    return apply(query, AbortSignal.any([signal, current.signal]));
  }

  const watching = () => live.cameras.map(({ name }) => name);
  function offerCameras(recorded) {
    const others = recorded.filter((name) => !watching().includes(name));
    offer(camera, [["", "All cameras"], ...watching().map((name) => [name, name]), ...others.map((name) => [name, `${name} (not watched)`])]);
  }

  offer(kindSelect, kinds);
  offerCameras([]);
  onPeople(signal, (people) => offer(person, [["", "Anyone"], ...people.map(({ id, name }) => [id, name])], "(no longer enrolled)"));
  await Promise.all([change(), follow(signal, () => JSON.stringify([watching(), live.imports]), async () => offerCameras(await get("events/cameras", signal)))]);
  // On a phone the filters would fill the screen, so they start folded unless one is in use.
  const open = chosen.size > 0 || !matchMedia("(max-width: 32rem)").matches;
  return h("details", { open }, h("summary", "Filters"), element);
}

/** A date with an optional time. One datetime-local input has no value until both are typed. */
function moment(label, text) {
  const [dateText, timeText] = (text ?? "").split("T");
  const date = h("input", { type: "date", max: "9998-12-31", value: dateText, "aria-label": `${label} date` });
  const time = h("input", { type: "time", value: timeText, "aria-label": `${label} time` });
  const enable = () => (time.disabled = !date.value);
  date.addEventListener("change", enable);
  enable();
  return {
    element: h("fieldset", h("legend", label), date, time),
    typed: () => date.value && [date.value, time.value].filter(Boolean).join("T"),
    /** With no time, it is the midnight that is `days` after the date began. */
    instant(days) {
      const at = new Date(`${date.value}T${time.value || "00:00"}`);
      if (!time.value) at.setDate(at.getDate() + days);
      return at.toJSON();
    },
  };
}
