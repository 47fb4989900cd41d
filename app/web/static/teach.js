// Saying who a visitor was: someone enrolled, someone new, or not the person named.

import { send } from "./api.js";
import { ask, dialog } from "./dialogs.js";
import { button, count, face, fill, form, h, picture, sentence, toast } from "./dom.js";
import { chooser, figure } from "./faces.js";
import { details } from "./terms.js";

const pathOf = ({ track }) => `visits/${encodeURIComponent(track)}`;

/** The visit's own picture. The enrolled one never stands in: it would make a wrong name look right. */
export const visitPicture = (visit, standIn = h("p.muted", "No picture of this visit is held.")) =>
  picture(`api/v1/${pathOf(visit)}/picture`, "The visitor", standIn);

export function teachDialog(visit) {
  const named = visit.person;
  dialog(named ? `Not ${named.name}?` : "Who was this?", ({ close, signal, about }) => {
    const body = h("div");
    about(named);
    const faces = (person) => h(".faces",
      figure(visitPicture(visit), "This visit"), person && figure(face(person), `${person.name}, as enrolled`));

    function step(content) {
      fill(body, content);
      body.querySelector("input, .actions button")?.focus({ preventScroll: true });
    }

    const choose = () => step(h(".stack",
      faces(named),
      chooser("This was…", named, signal, thisWas),
      h(".bar.actions",
        button("", "Cancel", close),
        named && button("", "A stranger", stranger),
        button("", "Enrol this visitor", newcomer))));

    function thisWas(person) {
      about(person);
      const text = `This visit's best looks are added to the views of ${person.name}.`;
      confirm([faces(person), h("p", text)], "Yes, the same person", { id: person.id });
    }

    function stranger() {
      const text = `Canthus will stop giving this name to this face. To do so it must store a template of the face, which
        belongs to someone who is not enrolled. You can see and erase it under People.`;
      confirm([faces(named), h("p", text)], "Store the correction", { id: null });
    }

    function newcomer() {
      const fields = details();
      const agreed = h("label.check", h("input", { type: "checkbox", required: true }), "They have agreed to be recognised");
      const text = h("p.muted", "Their face is stored, and they are named from their next visit on.");
      confirm([faces(named), fields.name, text, agreed, fields.terms], "Enrol", fields.changes);
    }

    /** The last step. `claim` is the request's body, or a function that gives it once it is typed. */
    function confirm(children, label, claim) {
      const [warnings, submit] = [h(".warning", { role: "alert", hidden: true }), h("button.primary", label)];

      function warn(texts) {
        if (!texts.length) return;
        fill(warnings, texts.map((text) => h("p", sentence(text)))).hidden = false;
        submit.className = "danger";
        submit.textContent = "Do it anyway";
      }

      async function store() {
        const said = { ...(claim.call?.() ?? claim), confirm: !warnings.hidden };
        try {
          const { person, views } = await send("POST", `${pathOf(visit)}/person`, said);
          toast(person ? `Added ${count(views, "view")} to ${person.name}.` : "The correction is stored.");
          close();
        } catch (error) {
          if (!error.answer?.warnings?.length) throw error;
          warn(error.answer.warnings);
        }
      }

      step(form(store, [...children, warnings], [button("", "Back", choose), submit]));
      if (claim.call) return;
      // The button waits, so that it cannot turn into "Do it anyway" under a finger.
      submit.disabled = true;
      send("POST", `${pathOf(visit)}/check`, claim, signal)
        .then((checked) => warn(checked.warnings), () => {}) // storing says what is wrong
        .then(() => (submit.disabled = false));
    }

    choose();
    return body;
  });
}

export const undoDialog = (visit) => ask(
  "Undo this correction?",
  [h(".faces", figure(visitPicture(visit), "This visit")),
    "What Canthus learned from it is erased, and the visit reads as it did before. Someone who is enrolled from this visit alone is forgotten, and their later visits are blanked."],
  h("button.primary", "Undo"),
  () => send("DELETE", `${pathOf(visit)}/person`).then(() => toast("The correction is undone.")),
);
