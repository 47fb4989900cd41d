// Finding a person by name, and faces side by side.

import { arrange, face, h, reusing } from "./dom.js";
import { live, onPeople } from "./live.js";

const CHOICES = 8;

export const figure = (picture, caption) => h("figure", picture, h("figcaption.muted", caption));

const folded = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();

/** A search box over the enrolled, less `except`. Calls `show(first, note)` whenever they differ. */
export function nameSearch(signal, most, show, except) {
  const input = h("input", { type: "search", placeholder: "Find a name", "aria-label": "Find a name", oninput: search });

  function search() {
    const people = live.people.filter(({ id }) => id !== except?.id);
    const found = people.filter(({ name }) => folded(name).includes(folded(input.value.trim())));
    input.hidden = people.length <= CHOICES && !input.value;
    const nobody = input.value && !found.length ? "Nobody has such a name." : "";
    show(found.slice(0, most), found.length > most ? `Showing ${most} of ${found.length}. Type a name to find the others.` : nobody);
  }

  onPeople(signal, search);
  return input;
}

/** The enrolled as buttons with their faces. */
export function chooser(title, except, signal, onchoose) {
  const [list, note] = [h("ul.choices"), h("p.muted")];
  const draw = reusing((person) => h("li", h("button", { type: "button", onclick: () => onchoose(person) },
    h("span.avatar", face(person)), h("bdi", person.name))));
  const search = nameSearch(signal, CHOICES, (people, text) => {
    arrange(list, draw(people));
    note.textContent = text || (people.length ? "" : "Nobody else is enrolled.");
    note.hidden = !note.textContent;
  }, except);
  return h("section.stack.tight", h("h3", title), search, list, note);
}
