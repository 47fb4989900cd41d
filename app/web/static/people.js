// The People page: who is enrolled, and which look-alikes are stored.

import { get, send } from "./api.js";
import { ask, count, day, empty, face, fill, h } from "./dom.js";
import { acceptDrops, enrolDialog } from "./enrol.js";
import { sidesInBrief } from "./sides.js";

const SHOWN = 120;

export const sources = ({ views, scans }) =>
  [scans && count(scans, "scan"), views && count(views, "view")].filter(Boolean).join(", ") || "no face yet";

export async function peoplePage({ signal, reload }) {
  const [people, lookalikes] = await Promise.all([get("people", signal), get("lookalikes", signal)]);
  people.sort((a, b) => a.name.localeCompare(b.name, undefined, { numeric: true }));
  acceptDrops(signal, { onchange: reload });
  const enrol = h("button.primary", { onclick: () => enrolDialog({ onchange: reload }) }, "Enrol a person");
  if (!people.length) {
    const advice = h("p", "Canthus names only people who were enrolled. Drop a few photos of someone here, or a 3D scan.");
    return [h("h1", "People"), h(".card", empty("Nobody is enrolled yet", advice, enrol))];
  }

  const [grid, note] = [h("ul.people"), h("p.muted", { role: "status" })];
  const search = h("input", { type: "search", placeholder: "Find a name", "aria-label": "Find a name", oninput: show });
  const folded = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();

  function show() {
    const found = people.filter(({ name }) => folded(name).includes(folded(search.value)));
    fill(grid, found.slice(0, SHOWN).map(card));
    if (found.length > SHOWN) note.textContent = `Showing ${SHOWN} of ${found.length}. Type a name to find the others.`;
    else note.textContent = found.length ? "" : "Nobody has such a name.";
  }

  show();
  search.hidden = people.length < 8;
  return [h(".bar", h("h1", "People"), search, enrol), grid, note, lookalikes.length > 0 && lookalikeList(lookalikes, reload)];
}

const card = (person) => h("li", h("a.card", { href: `#/people/${person.id}` },
  face(person),
  h(".padded",
    h("h2", person.name),
    h("p.muted", sources(person)),
    person.views > 0 && h("p.muted", sidesInBrief(person)),
    person.expires && h("p.muted.warn", `until ${day(person.expires)}`))));

function lookalikeList(lookalikes, reload) {
  const erase = ({ id, mistaken_for }) => ask(
    "Erase this look-alike?",
    `Their template is erased, and they may be taken for ${mistaken_for.name} again.`,
    h("button.danger", "Erase"),
    () => send("DELETE", `lookalikes/${id}`).then(reload),
  );
  return h("section.card",
    h(".padded", h("h2", "Look-alikes"),
      h("p.muted", "Each is the stored face template of a stranger, kept so that they are not given a wrong name again.")),
    h("ul.rows", lookalikes.map((lookalike) => h("li",
      h("p.grow", "Was taken for ", h("strong", lookalike.mistaken_for.name)),
      h("time", day(lookalike.added_at)),
      h("button", { onclick: () => erase(lookalike) }, "Erase")))));
}
