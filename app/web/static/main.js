// Shows the page that the address names. A page stops its work when its signal is aborted.

import { UNREACHABLE } from "./api.js";
import { camerasPage } from "./cameras.js";
import { button, empty, fill, h } from "./dom.js";
import { eventsPage } from "./events.js";
import { keepUp, live, onStatus } from "./live.js";
import { peoplePage } from "./people.js";
import { personPage } from "./person.js";
import { visitsPage } from "./visits.js";

const PAGES = { cameras: camerasPage, events: eventsPage, visits: visitsPage, people: peoplePage };
const UNHEALTHY = "Visits are not being recorded: Canthus is starting, its classifier is not answering, or its disk is full.";
const main = document.querySelector("main");
let [current, shownFor] = [null, null];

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
  shownFor = live.role;
  try {
    content = await page({ signal, id, query: new URLSearchParams(query) });
  } catch (error) {
    content = h(".card", empty("This page could not be shown", h("p", error.message), button("", "Try again", show)));
  }
  if (signal.aborted) return;
  fill(main, content);
  if (!event) return;
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
}

function trouble() {
  if (live.problem) return live.problem === UNREACHABLE ? `${UNREACHABLE} This page is out of date until it is back.` : live.problem;
  return live.healthy === false ? UNHEALTHY : "";
}

addEventListener("hashchange", show);
// A file that misses its target would otherwise replace the console.
for (const type of ["dragover", "drop"]) addEventListener(type, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
onStatus(undefined, () => {
  const banner = document.getElementById("trouble");
  if (banner.textContent !== trouble()) banner.textContent = trouble();
  if (live.role !== shownFor) show(); // at the start, and after another tab logs in with another key
});
keepUp();
