// The fields for a person's name, consent note and expiry.

import { day, field, h } from "./dom.js";

const localDate = (time) => (time ? new Date(time).toLocaleDateString("sv") : ""); // as YYYY-MM-DD

/** Only what was edited is ever sent, so a page left open undoes nobody else's change. */
export function details() {
  const inputs = {
    name: h("input", { required: true, maxlength: 200, autocomplete: "off" }),
    consent: h("textarea", { rows: 2, maxlength: 2000 }),
    expires: h("input", { type: "date", max: "9998-12-31" }),
  };
  let stored = { name: "", consent: "", expires: "" };
  const edited = () => Object.keys(inputs).filter((key) => inputs[key].value !== stored[key]);

  /** Show a person as they are stored. Edited fields keep their text, except those that were `sent`. */
  function show(person, sent = {}) {
    const kept = edited().filter((key) => !(key in sent));
    stored = { name: person.name, consent: person.consent ?? "", expires: localDate(person.expires) };
    for (const [key, input] of Object.entries(inputs)) if (!kept.includes(key)) input.value = stored[key];
  }

  /** The edited fields as the API takes them. Null clears one. */
  function changes() {
    const changed = Object.fromEntries(edited().map((key) => [key, inputs[key].value || null]));
    if (!changed.expires) return changed;
    const start = new Date(`${changed.expires}T00:00`);
    if (start <= Date.now()) throw new Error(`${day(start)} has already begun. Choose tomorrow or later to forget them on.`);
    return { ...changed, expires: start.toISOString() };
  }

  return {
    show, changes, edited,
    name: field("Name", inputs.name),
    terms: h(".pair",
      field("Consent", inputs.consent, "How and when they agreed. Optional."),
      field("Forget on", inputs.expires, "They are erased as that day begins. Optional.")),
  };
}
