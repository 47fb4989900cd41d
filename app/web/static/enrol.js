// The dialog that enrols someone, or adds to them, and gives a verdict on each file.

import { send } from "./api.js";
import { dialog, field, fill, form, h } from "./dom.js";

const STATUSES = { added: ["good", "Added"], repeat: ["muted", "Repeat"], refused: ["bad", "Refused"] };

/** Inputs for the consent note and the expiry. */
export function termsFields({ consent, expires } = {}) {
  const date = (time) => new Date(time).toLocaleDateString("sv"); // the local date, as YYYY-MM-DD
  return [
    field("Consent", h("textarea", { name: "consent", rows: 2, maxlength: 2000 }, consent), "How and when they agreed. Optional."),
    field("Forget on", h("input", { name: "expires", type: "date", value: expires && date(expires) }),
      "They are erased as that day begins. Optional."),
  ];
}

export const startOfDay = (date) => (date ? new Date(`${date}T00:00`).toISOString() : null);

export function enrolDialog({ person, dropped, onchange }) {
  const input = h("input", { type: "file", name: "files", multiple: true, required: true, onchange: listFiles });
  const [chosen, verdicts] = [h("span.muted"), h("ul.verdicts", { "aria-live": "polite" })];
  const mark = (over) => () => zone.classList.toggle("over", over);
  const zone = h("label.drop", { ondragenter: mark(true), ondragleave: mark(false), ondrop: mark(false) },
    h("strong", "Drop photos, a scan or a short video"), chosen, input);
  const submit = h("button.primary", person ? "Add" : "Enrol");
  const leave = h("button", { type: "button" }, "Cancel");
  let changed = false;

  function listFiles() {
    const names = [...input.files].map((file) => file.name).join(", ");
    chosen.textContent = names || "or click to choose. Three to five photos work well.";
  }

  async function enrol(data) {
    if (person) data.set("name", person.name);
    if (data.get("expires")) data.set("expires", startOfDay(data.get("expires")));
    fill(verdicts, h("li", h("span.pill.warn", "Working"), h("p.muted", "Looking at the files…")));
    const outcome = await send("POST", "people", data).finally(() => fill(verdicts));
    changed ||= outcome.person !== null;
    if (changed) leave.textContent = "Done";
    fill(verdicts, outcome.verdicts.map(({ file, status, message }) => h("li",
      h(`span.pill.${STATUSES[status][0]}`, STATUSES[status][1]),
      h("div", h("p", file), h("p.muted", message)))));
    input.value = "";
    listFiles();
  }

  if (dropped) input.files = dropped;
  listFiles();
  dialog(person ? `Add to ${person.name}` : "Enrol a person", (close) => {
    const name = field("Name", h("input", { name: "name", required: true, maxlength: 200, autocomplete: "off" }));
    const fields = person ? [zone, verdicts] : [name, zone, verdicts, h(".pair", termsFields())];
    leave.addEventListener("click", close);
    return form(enrol, fields, [leave, submit]);
  }, () => changed && onchange());
}

/** Files dropped anywhere on the page open the dialog. */
export function acceptDrops(signal, options) {
  const outsideInput = (event) => !event.target.matches("input[type=file]");
  addEventListener("dragover", (event) => outsideInput(event) && event.preventDefault(), { signal });
  addEventListener("drop", (event) => {
    if (!outsideInput(event)) return;
    event.preventDefault();
    const dropped = event.dataTransfer.files;
    if (dropped.length && !document.querySelector("dialog")) enrolDialog({ ...options, dropped });
  }, { signal });
}
