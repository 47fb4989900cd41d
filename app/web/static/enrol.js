// The dialog that enrols someone from files, or adds to them, and gives a verdict on each file.

import { send } from "./api.js";
import { dialog } from "./dialogs.js";
import { button, face, fill, form, h, picture } from "./dom.js";
import { figure } from "./faces.js";
import { fileTray, onDrop } from "./files.js";
import { enrolled, refresh } from "./live.js";
import { details } from "./terms.js";

const STATUSES = { added: ["good", "Added"], repeat: ["muted", "Repeat"], refused: ["bad", "Refused"] };

const verdictRow = ({ file, status, message }) => h("li",
  h(`span.pill.${STATUSES[status][0]}`, STATUSES[status][1]), h("div", h("p", file), h("p.muted", message)));

/** What to ask when a new person's name is in use. The namesake's terms are left alone. */
export const sameNameQuestion = (namesake, onsame, onother) => h(".warning.stack.tight", { role: "alert" },
  h(".bar", h("span.avatar", face(namesake)), h("p.grow", h("strong", namesake.name), " is already enrolled. Is this the same person?")),
  h("p.muted", "If so, their consent note and erase date stay as they are."),
  h(".bar", button("", "No, change the name", onother), button("", "Yes, add to them", onsame)));

/** With no `person` it enrols someone new, and is about them from then on. */
export function enrolDialog({ person, dropped } = {}) {
  dialog(person ? `Add to ${person.name}` : "Enrol a person", ({ element, close, signal, about }) => {
    const fields = person ? null : details();
    const [verdicts, question] = [h("ul.verdicts", { "aria-live": "polite" }), h("div")];
    const [submit, cancel] = [h("button.primary"), button("", "Cancel", close)];
    const another = button("", "Enrol another", () => leave(enrolDialog));
    const tray = fileTray(showButtons);
    let [stored, afterwards] = [false, null];
    const isDone = () => stored && !tray.files.length;

    function showButtons() {
      submit.textContent = isDone() ? "Done" : person ? "Add" : "Enrol";
      cancel.hidden = isDone();
      another.hidden = !isDone() || !fields;
    }

    function leave(next) {
      afterwards = next;
      body.requestSubmit();
      afterwards = null;
    }

    async function proceed() {
      const [next, done] = [afterwards, isDone()];
      if (!done && !tray.files.length) throw new Error("Choose a photo, a scan or a video first.");
      const changes = fields?.changes() ?? {};
      if (person && Object.keys(changes).length) fields.show(await send("PATCH", `people/${person.id}`, changes), changes);
      if (!done) return upload(person ? {} : changes);
      close();
      next?.();
    }

    async function upload(terms) {
      const [data, files] = [new FormData(), tray.files];
      for (const file of files) data.append("files", file);
      if (!person) for (const [key, value] of Object.entries({ ...terms, new: true })) data.set(key, value);
      fill(question);
      fill(verdicts, h("li", h("span.pill.warn", "Working"), h("p.muted", "Looking at the files…")));
      let outcome;
      try {
        // Closing the dialog aborts the request, and the service then stores nothing.
        outcome = await send("POST", person ? `people/${person.id}/files` : "people", data, signal);
      } catch (error) {
        fill(verdicts);
        if (!error.answer?.person) throw error;
        return askIfSame(error.answer.person);
      }
      const isAmbiguous = outcome.verdicts.some(({ group }) => group);
      fill(verdicts, outcome.verdicts.filter(({ group }) => !group).map(verdictRow));
      if (isAmbiguous) return askWhichFace(files, outcome.verdicts);
      if (outcome.person) {
        // What was typed while it worked is still to be saved.
        const now = fields?.changes() ?? {};
        adopt(outcome.person, Object.fromEntries(Object.entries(terms).filter(([key, value]) => now[key] === value)));
        stored = true;
      }
      tray.set(tray.files.filter((file) => !files.includes(file)));
    }

    function adopt(who, sent) {
      person = who;
      fields?.show(who, { ...sent, name: who.name });
      if (fields) fields.name.control.readOnly = true; // typing the next person's name would rename this one
      refresh().then(() => about(who));
    }

    function askIfSame(namesake) {
      async function same() {
        await refresh();
        const theirs = enrolled(namesake.id) ?? namesake;
        adopt(theirs, { consent: theirs.consent, expires: theirs.expires });
        body.requestSubmit();
      }
      function other() {
        fill(question);
        fields.name.control.select();
      }
      fill(question, sameNameQuestion(namesake, same, other)).scrollIntoView({ block: "nearest" });
    }

    function askWhichFace(files, judged) {
      const groups = [...new Set(judged.map(({ group }) => group).filter(Boolean))];
      // Names can repeat, but a scan and its texture share a verdict, so neither way always serves.
      const groupOf = (file, index) => (judged.length === files.length ? judged[index] : judged.find((one) => one.file === file.name))?.group;
      const choices = groups.map((group) => {
        const own = files.filter((file, index) => groupOf(file, index) === group);
        function choose() {
          tray.set(files.filter((file, index) => [group, undefined].includes(groupOf(file, index))));
          body.requestSubmit();
        }
        const src = own[0] && URL.createObjectURL(own[0]);
        signal.addEventListener("abort", () => URL.revokeObjectURL(src));
        return h("button", { type: "button", onclick: choose }, figure(picture(src, "", "?"), own.map(({ name }) => name).join(", ")));
      });
      fill(question, h(".warning.stack.tight", { role: "alert" },
        h("p", "These files show different people, and nothing is stored yet. Which one do you mean?"), h(".faces", choices)));
      question.scrollIntoView({ block: "nearest" });
    }

    const body = form(proceed, [fields?.name, tray.element, question, verdicts, fields?.terms], [cancel, another, submit]);
    // Once someone is stored, Escape is Done, so that terms typed since are kept.
    element.addEventListener("cancel", (event) => {
      if (event.target !== element || !isDone()) return;
      event.preventDefault();
      leave();
    });
    onDrop(element, signal, tray.add);
    about(person);
    showButtons();
    if (dropped) tray.add(dropped);
    return body;
  });
}

/** Files dropped anywhere on the page open the dialog. `whom` gives the person to add them to. */
export function acceptDrops(signal, whom) {
  onDrop(window, signal, (dropped) => document.querySelector("dialog") || enrolDialog({ person: whom?.(), dropped }));
}
