// Dialogs. None outlasts its page, or a person whom it is about.

import { button, form, h, toast } from "./dom.js";
import { enrolled, onPeople, refresh } from "./live.js";

/**
 * Show a dialog. `build` gets its `element`, `close`, a `signal` that is aborted when it closes,
 * and `about(person)`, which has it close if that person is forgotten.
 */
export function dialog(title, build) {
  const element = h("dialog", { "aria-label": title });
  const [closed, subjects] = [new AbortController(), []];
  const close = () => element.close();
  element.addEventListener("close", () => {
    element.remove();
    closed.abort();
    refresh();
  });
  addEventListener("hashchange", close, { signal: closed.signal });
  onPeople(closed.signal, () => {
    if (!element.open || subjects.every(({ id }) => enrolled(id))) return;
    toast("That person is no longer enrolled.");
    close();
  });
  const about = (...people) => subjects.push(...people.filter(Boolean));
  element.append(h(".stack", h("h2", title), build({ element, close, signal: closed.signal, about })));
  document.body.append(element);
  element.showModal();
}

/** Ask before doing something that cannot be undone. Cancel has the focus. */
export function ask(title, explanation, confirm, action, ...people) {
  dialog(title, ({ close, about }) => {
    about(...people);
    const cancel = button("", "Cancel", close);
    cancel.autofocus = true;
    return form(() => action().then(close), [explanation].flat().map((part) => (part.nodeType ? part : h("p", part))), [cancel, confirm]);
  });
}
