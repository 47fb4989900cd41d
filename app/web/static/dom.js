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

export const clock = (time) => h("time", { datetime: time }, new Date(time).toLocaleTimeString());
export const sentence = (text) => `${text.charAt(0).toUpperCase()}${text.slice(1).replace(/\.$/, "")}.`;
export const button = (selector, text, onclick) => h(`button${selector}`, { type: "button", onclick }, text);

/** A square picture, or `standIn` if there is none. */
export function picture(src, alt, standIn) {
  const onerror = () => fill(frame, standIn);
  const frame = h("span.face", src ? h("img", { src, alt, loading: "lazy", onerror }) : standIn);
  return frame;
}

/** The picture that a person was enrolled from, or their initial. */
export const face = ({ id, name }) =>
  picture(`api/v1/people/${id}/picture`, "", h("span", { "aria-hidden": "true" }, [...name][0]));

/** Give a list these children, without touching those that stay, which so keep the focus. */
export function arrange(list, wanted) {
  const staying = new Set(wanted);
  for (const child of [...list.children]) if (!staying.has(child)) child.remove();
  wanted.forEach((child, index) => list.children[index] === child || list.insertBefore(child, list.children[index]));
}

/** Makes a function from items to their elements, which draws only those that are new or changed. */
export function reusing(draw) {
  let drawn = new Map();
  return (items) => {
    const keys = items.map((item) => JSON.stringify(item));
    drawn = new Map(keys.map((key, index) => [key, drawn.get(key) ?? draw(items[index])]));
    return keys.map((key) => drawn.get(key));
  };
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
  const element = h("form.stack", ...children, problem, h(".bar.actions", ...buttons));
  element.addEventListener("submit", async (event) => {
    event.preventDefault();
    const button = element.querySelector("button:not([type=button])");
    if (button.disabled) return;
    button.disabled = problem.hidden = true;
    try {
      await submit(new FormData(element));
    } catch (error) {
      problem.textContent = error.message;
      problem.hidden = error.name === "AbortError";
      problem.scrollIntoView({ block: "nearest" });
    }
    button.disabled = false;
    if (document.activeElement === document.body) button.focus();
  });
  return element;
}
