// One person: their model, views, name and terms; merging and forgetting them.

import { get, send } from "./api.js";
import { ask, dialog } from "./dialogs.js";
import { arrange, button, day, empty, face, fill, form, h, picture, reusing, toast } from "./dom.js";
import { acceptDrops, enrolDialog } from "./enrol.js";
import { chooser, figure } from "./faces.js";
import { enrolled, follow, galleryStamp, isAdmin, onPeople, refresh } from "./live.js";
import { modelViewer } from "./model.js";
import { sources } from "./people.js";
import { sidesCard, words } from "./sides.js";
import { details } from "./terms.js";
import { turningDialog } from "./turning.js";

const KINDS = { photo: "Photo", frame: "Video frame", texture: "Scan's texture", scan: "Scan" };

export async function personPage({ signal, id }) {
  if (!enrolled(id)) await refresh(); // the link may be newer than this tab's list
  const [path, fields, gone] = [`people/${encodeURIComponent(id)}`, details(), new AbortController()];
  const [heading, sides, stage, views] = [h(".grow"), h("div"), h("section.card"), h("ul.views", { "aria-label": "Views" })];
  const drawViews = reusing((view) => viewItem(view, path, () => enrolled(id)));
  const present = AbortSignal.any([signal, gone.signal]);
  const act = (open) => () => open(enrolled(id));
  let modelled;

  async function save() {
    const changes = fields.changes();
    fields.show(await send("PATCH", path, changes), changes);
    toast("Saved.");
    refresh();
  }

  async function readViews() {
    const found = await get(`${path}/views`, present);
    arrange(views, drawViews(found));
    if (modelled === JSON.stringify(found)) return;
    fill(stage, modelCard(await get(`${path}/model`, present)));
    modelled = JSON.stringify(found);
  }

  const page = h(".stack",
    h(".bar", heading,
      h("a.button", { href: `#/visits?person=${id}` }, "Visits"),
      isAdmin() && [button("", "Use a camera", act(turningDialog)), button("", "Add files", act((person) => enrolDialog({ person })))]),
    h(".split",
      h(".stack", stage, h("section.card.padded.stack", h("h2", "Views and scans"), views)),
      h(".stack", sides, isAdmin() && [
        h("section.card.padded", form(save, [fields.name, fields.terms], [h("button.primary", "Save")])),
        h("section.card.padded.stack",
          action("All that is held about them.", h("a.button", { href: `api/v1/${path}/export`, download: true }, "Export")),
          action("Are they enrolled twice?", button("", "Merge…", act(mergeDialog))),
          action("Erase everything about them.", button(".bad", "Forget…", act(forgetDialog))))])));

  onPeople(present, () => {
    const person = enrolled(id);
    if (!person) {
      gone.abort();
      const advice = h("p", "They were forgotten, or merged into someone else. See ", h("a", { href: "#/people" }, "who is"), ".");
      return fill(page, h(".card", empty("This person is not enrolled", advice)));
    }
    fill(heading, h("h1", person.name), h("p.muted", `Enrolled ${day(person.enrolled_at)} · ${sources(person)}`));
    fill(sides, sidesCard(person));
    fields.show(person);
  });
  if (isAdmin()) acceptDrops(present, () => enrolled(id));
  await follow(present, galleryStamp, readViews, (error) => modelled || fill(stage, h("p.muted.padded", error.message)));
  return page;
}

const action = (text, control) => h(".bar", h("p.muted.grow", text), control);

function modelCard(model) {
  const viewer = modelViewer(model);
  const shape = model.scanned ? "Their own scanned shape." : "Photos have no depth, so this is an average shape.";
  return [
    h(".stage", viewer.canvas),
    h(".bar.padded", h("p.muted.grow", `${shape} Drag it, or use the arrow keys.`), h("label.check", viewer.rays, "Rays")),
  ];
}

function viewItem(view, path, owner) {
  const caption = [KINDS[view.kind] ?? view.kind, words(view.sides)].filter(Boolean).join(" · ");
  const shown = () => figure(picture(view.picture, "", "3D"), caption);
  const remove = () => ask(
    `Remove this ${view.kind === "scan" ? "scan" : "view"}?`,
    [h(".faces", shown()), "It is erased, and no longer helps to name them. This cannot be undone."],
    h("button.danger", "Remove"),
    () => send("DELETE", `${path}/views/${view.id}`),
    owner(),
  );
  return h("li", shown(), isAdmin() && button(".quiet", "Remove", remove));
}

function mergeDialog(person) {
  dialog(`Merge into ${person.name}`, ({ close, signal, about }) => {
    about(person);

    function confirm(other) {
      const [expires] = [person.expires, other.expires].filter(Boolean).sort();
      close();
      ask(
        "Are these the same person?",
        [h(".faces", [person, other].map((one) => figure(face(one), one.name))),
          `The views, scans and visits of ${other.name} go to ${person.name}. This cannot be undone.`,
          ...(expires ? [h("p.warning", `The earlier erase date holds: ${person.name} will be forgotten on ${day(expires)}.`)] : [])],
        h("button.danger", "Merge"),
        () => send("POST", `people/${person.id}/merge`, { from: other.id }).then(() => toast("They are merged.")),
        person, other,
      );
    }

    return h(".stack", chooser("Who is the same person?", person, signal, confirm), h(".bar.actions", button("", "Cancel", close)));
  });
}

const forgetDialog = (person) => ask(
  `Forget ${person.name}?`,
  "Their name, pictures and templates are erased, and their events are blanked. This cannot be undone here. Older backups still hold them, so make a new one and delete those.",
  h("button.danger", "Forget"),
  () => send("DELETE", `people/${person.id}`).then(() => location.replace("#/people")),
  person,
);
