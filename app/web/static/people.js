// The People page: who is enrolled, and which look-alikes are stored.

import { get, send } from "./api.js";
import { ask } from "./dialogs.js";
import { arrange, button, count, day, empty, face, fill, h, reusing } from "./dom.js";
import { acceptDrops, enrolDialog } from "./enrol.js";
import { nameSearch } from "./faces.js";
import { follow, galleryStamp, isAdmin, live } from "./live.js";
import { sidesInBrief } from "./sides.js";
import { turningDialog } from "./turning.js";

const SHOWN = 120;

export const sources = ({ views, scans }) =>
  [scans && count(scans, "scan"), views && count(views, "view")].filter(Boolean).join(", ") || "no face yet";

export async function peoplePage({ signal }) {
  const [grid, note, lookalikes] = [h("ul.people"), h("p.muted", { role: "status" }), h("div")];
  const advice = "Canthus names only people who were enrolled. Drop a few photos of someone here, or a 3D scan.";
  const nobody = h(".card", empty("Nobody is enrolled yet", isAdmin() && h("p", advice)));
  const draw = reusing(card);
  const search = nameSearch(signal, SHOWN, (people, text) => {
    arrange(grid, draw(people));
    note.textContent = text;
    nobody.hidden = live.people.length > 0;
  });
  if (isAdmin()) {
    acceptDrops(signal);
    await follow(signal, galleryStamp, async () => fill(lookalikes, lookalikeList(await get("lookalikes", signal))));
  }
  const actions = isAdmin() && [button("", "Use a camera", () => turningDialog()), button(".primary", "Enrol a person", () => enrolDialog())];
  return [h(".bar", h("h1", "People"), search, actions), nobody, grid, note, lookalikes];
}

const card = (person) => h("li", h("a.card", { href: `#/people/${person.id}`, title: person.name },
  face(person),
  h(".padded",
    h("h2", person.name),
    h("p.muted", sources(person)),
    person.views > 0 && h("p.muted", sidesInBrief(person)),
    person.expires && h("p.muted.warn", `until ${day(person.expires)}`))));

function lookalikeList(lookalikes) {
  const erase = ({ id, mistaken_for }) => ask(
    "Erase this look-alike?",
    `Their template is erased, and they may be taken for ${mistaken_for.name} again.`,
    h("button.danger", "Erase"),
    () => send("DELETE", `lookalikes/${id}`),
    mistaken_for,
  );
  return lookalikes.length > 0 && h("section.card",
    h(".padded", h("h2", "Look-alikes"),
      h("p.muted", "Each is the stored face template of a stranger, kept so that they are not given a wrong name again.")),
    h("ul.rows", lookalikes.map((lookalike) => h("li",
      h("p.grow", "Was taken for ", h("strong", lookalike.mistaken_for.name)),
      h("time", day(lookalike.added_at)),
      button("", "Erase", () => erase(lookalike))))));
}
