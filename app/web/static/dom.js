// Building blocks. Text only ever enters the page as text nodes, so a name cannot become markup.

/** An element from "tag.class.class", optional attributes or on-handlers, and children. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  return fill(element, ...children);
}

/** Replace an element's children, leaving out those that are false, null or empty. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat().filter((child) => child || child === 0));
  return element;
}

export const field = (label, control, hint) => h("label", label, control, hint && h("span.muted", hint));
export const empty = (title, ...advice) => h(".empty", h("h2", title), ...advice);
export const count = (n, noun) => `${n.toLocaleString()} ${noun}${n === 1 ? "" : "s"}`;
export const day = (time) => new Date(time).toLocaleDateString(undefined, { dateStyle: "medium" });
export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** A person's picture over their initial, which shows if they have none. */
export function face(person) {
  const src = `api/v1/people/${person.id}/picture`;
  const picture = h("img", { src, alt: "", loading: "lazy", onerror: () => picture.remove() });
  return h("span.face", { "aria-hidden": "true" }, [...person.name][0], picture);
}

let toastTimer;
export function toast(text) {
  const element = document.getElementById("toast");
  element.textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => element.replaceChildren(), 5000);
}

/** A form that runs `submit(formData)`, and shows what it throws above its buttons. */
export function form(submit, children, buttons) {
  const problem = h("p.bad", { role: "alert", hidden: true });
  const element = h("form.stack", ...children, problem, h(".bar.actions", buttons));
  element.addEventListener("submit", async (event) => {
    event.preventDefault();
    const button = event.submitter;
    button.disabled = problem.hidden = true;
    try {
      await submit(new FormData(element));
    } catch (error) {
      problem.textContent = error.message;
      problem.hidden = false;
    }
    button.disabled = false;
    if (document.activeElement === document.body) button.focus();
  });
  return element;
}

/** Show a dialog. `build` gets the function that closes it. */
export function dialog(title, build, onclose) {
  const element = h("dialog", { "aria-label": title });
  element.addEventListener("close", () => {
    element.remove();
    onclose?.();
  });
  element.append(h(".stack", h("h2", title), build(() => element.close())));
  document.body.append(element);
  element.showModal();
}

/** Ask before doing something that cannot be undone. Cancel has the focus. */
export function ask(title, explanation, button, action) {
  dialog(title, (close) => {
    const cancel = h("button", { type: "button", autofocus: true, onclick: close }, "Cancel");
    return form(() => action().then(close), [h("p", explanation)], [cancel, button]);
  });
}
