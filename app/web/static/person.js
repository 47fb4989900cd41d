// One person: their model, name and terms, and forgetting them.

import { get, send } from "./api.js";
import { ask, day, field, form, h, toast } from "./dom.js";
import { acceptDrops, enrolDialog, startOfDay, termsFields } from "./enrol.js";
import { modelViewer } from "./model.js";
import { sources } from "./people.js";
import { sidesCard } from "./sides.js";

export async function personPage({ signal, id, reload }) {
  const path = `people/${encodeURIComponent(id)}`;
  const [person, model] = await Promise.all([get(path, signal), get(`${path}/model`, signal)]);
  acceptDrops(signal, { person, onchange: reload });

  async function save(data) {
    const changes = { name: data.get("name"), consent: data.get("consent") };
    // An expiry may have a time of day, which this form cannot show. Leave it unless it was edited.
    if (data.get("expires") !== details.elements.expires.defaultValue) changes.expires = startOfDay(data.get("expires"));
    await send("PATCH", path, changes);
    toast("Saved.");
    reload();
  }

  const forget = () => ask(
    `Forget ${person.name}?`,
    "Their name, pictures and templates are erased, and their events are blanked. This cannot be undone here. Older backups still hold them, so make a new one and delete those.",
    h("button.danger", "Forget"),
    async () => {
      await send("DELETE", path);
      location.replace("#/people");
    },
  );

  const name = field("Name", h("input", { name: "name", value: person.name, required: true, maxlength: 200, autocomplete: "off" }));
  const details = form(save, [name, ...termsFields(person)], [h("button.primary", "Save")]);
  const viewer = modelViewer(model);
  const shape = model.scanned ? "Their own scanned shape." : "Photos have no depth, so this is an average shape.";
  return [
    h(".bar",
      h(".grow", h("h1", person.name), h("p.muted", `Enrolled ${day(person.enrolled_at)} · ${sources(person)}`)),
      h("a.button", { href: `#/events?person=${person.id}` }, "Events"),
      h("button", { onclick: () => enrolDialog({ person, onchange: reload }) }, "Add files")),
    h(".split",
      h("section.card",
        h(".stage", viewer.canvas),
        h(".bar.padded", h("p.muted.grow", `${shape} Drag it, or use the arrow keys.`), h("label.check", viewer.rays, "Rays"))),
      h(".stack",
        sidesCard(person),
        h("section.card.padded", details),
        h("section.card.padded.bar",
          h("p.muted.grow", "Erase everything about them."),
          h("button.bad", { onclick: forget }, "Forget…")))),
  ];
}
