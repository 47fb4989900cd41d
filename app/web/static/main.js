// Shows the page that the address names. A page stops its work when its signal is aborted.

import { camerasPage } from "./cameras.js";
import { empty, fill, h } from "./dom.js";
import { eventsPage } from "./events.js";
import { peoplePage } from "./people.js";
import { personPage } from "./person.js";

const PAGES = { cameras: camerasPage, events: eventsPage, people: peoplePage };
const main = document.querySelector("main");
let current;

async function show(event) {
  current?.abort();
  const { signal } = (current = new AbortController());
  const [path, query] = location.hash.slice(2).split("?");
  const [asked, id] = path.split("/");
  const name = Object.hasOwn(PAGES, asked) ? asked : "cameras";
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#/${name}` ? "page" : null;
    if (link.ariaCurrent) document.title = `${link.textContent} · Canthus`;
  }
  const page = name === "people" && id ? personPage : PAGES[name];
  let content;
  try {
    content = await page({ signal, id, query: new URLSearchParams(query), reload: () => show() });
  } catch (error) {
    const again = h("button", { onclick: show }, "Try again");
    content = h(".card", empty("This page could not be shown", h("p", error.message), again));
  }
  if (signal.aborted) return;
  fill(main, content);
  if (event) main.focus({ preventScroll: true });
}

addEventListener("hashchange", show);
show();
