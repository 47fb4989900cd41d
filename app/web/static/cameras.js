// The Cameras page: a live picture and the health of each camera, beside the newest events.

import { request } from "./api.js";
import { cameraDialog, cameraPath } from "./camera-dialog.js";
import { arrange, button, empty, fill, h, pause, sentence } from "./dom.js";
import { isAdmin, live, onStatus } from "./live.js";
import { timeline } from "./timeline.js";

const RETRY_MS = 1000;
const PICTURE_MS = 120;
const STALLED_MS = 5000; // a hung worker sends no figures, and is not restarted for 20 s
const SKIPPED = {
  too_small: ["too small", "Zoom in, move the camera closer, or use its main stream."],
  turned_away: ["turned away", "Mount the camera lower, facing the way people come."],
  blurred: ["blurred", "Add light, or set a faster shutter."],
  tilted: ["on their side", "If the camera is, a test in its settings gives the turn."],
};
const ORIGINS = { settings: "From the settings file", command_line: "From the command line", worker: "On another host" };
const WATCHING = { all_frames: "All frames", sub_stream: "Sub stream", key_frames: "Key frames" };
const SHORT_OF_CPU = "There is too little CPU to decode all its frames, so a brief visit may be missed. Give it a sub stream.";

export async function camerasPage({ signal }) {
  const grid = h(".cameras");
  const [cards, none] = [new Map(), noCameras()];

  function show() {
    const names = live.cameras.map(({ name }) => name);
    for (const [name, card] of cards) if (!names.includes(name) && cards.delete(name)) card.stop();
    for (const camera of live.cameras) {
      if (!cards.has(camera.name)) cards.set(camera.name, cameraCard(camera.name, signal));
      cards.get(camera.name).update(camera);
    }
    arrange(grid, names.length ? names.map((name) => cards.get(name).element) : [none]);
  }

  onStatus(signal, show);
  const query = new URLSearchParams([["type", "identified"], ["type", "unknown"]]);
  const recent = await timeline(query, signal, { brief: true });
  const heading = h(".bar.padded", h("h2", "Latest arrivals"), recent.status);
  const add = isAdmin() && button(".primary", "Add a camera", () => cameraDialog());
  return [h(".bar", h("h1", "Cameras"), add), h(".split", grid, h("section.card", heading, recent.list))];
}

const noCameras = () => h(".card", empty(
  "No cameras yet",
  h("p", isAdmin() ? "Add one with its address, or list your cameras in the settings file." : "An admin can add one here."),
  isAdmin() && h("p", "Meanwhile, you can ", h("a", { href: "#/people" }, "enrol people"), "."),
));

/** Put a camera's next picture in an <img>. */
export async function showPreview(picture, name, signal) {
  const response = await request(`${cameraPath(name)}/preview`, { signal, priority: "low" });
  const jpeg = await response.blob();
  URL.revokeObjectURL(picture.src);
  picture.src = URL.createObjectURL(jpeg);
}

function cameraCard(name, pageSignal) {
  const removed = new AbortController();
  const signal = AbortSignal.any([pageSignal, removed.signal]);
  const picture = h("img", { alt: `Live picture from ${name}`, hidden: true });
  const [notice, pill, origin, facts] = [h("p"), h("span"), h("span.tag"), h(".stack")];
  const settings = button(".quiet", "Settings", () => cameraDialog(name));
  const element = h("section.card.camera", { "aria-label": name }, h(".picture", notice, picture),
    h(".stack.padded", h(".bar", h("h2", name), origin, pill, settings), facts));
  let [up, inView, frames, movedAt] = [false, false, null, 0];
  const observer = new IntersectionObserver((entries) => (inView = entries.at(-1).isIntersecting));
  observer.observe(element);

  // A worker draws pictures only while they are asked for, so ask only while they can be seen.
  async function watch() {
    while (!signal.aborted) {
      const next = pause(PICTURE_MS);
      if (up && inView && !document.hidden) {
        try {
          await showPreview(picture, name, signal);
          picture.hidden = !up;
        } catch {
          picture.hidden = true;
          await pause(RETRY_MS);
        }
      }
      await next;
    }
    observer.disconnect();
    URL.revokeObjectURL(picture.src);
  }

  function update(camera) {
    if (camera.frames !== frames) [frames, movedAt] = [camera.frames, Date.now()];
    const [tone, word, why] = condition(camera, Date.now() - movedAt);
    up = tone === "good";
    picture.hidden ||= !up;
    notice.textContent = why;
    Object.assign(pill, { className: `pill ${tone}`, textContent: word });
    Object.assign(origin, { textContent: ORIGINS[camera.origin], hidden: !ORIGINS[camera.origin] });
    settings.hidden = !isAdmin() || camera.origin === "worker";
    const helper = settings.hidden ? h("code", "canthus doctor") : "A test in its settings";
    const advice = word === "Down" && h("p.muted", "Canthus keeps trying. ", helper, " says what to change.");
    fill(facts, ...(up ? [figures(camera), warnings(camera), skips(camera)] : [advice]));
  }

  watch();
  return { element, update, stop: () => removed.abort() };
}

/** A tone, a word, and what to show in place of the picture. */
function condition(camera, stillMs) {
  if (!live.reachable) return ["bad", "Unknown", "Canthus is not answering."];
  if (!camera.up) return camera.detail ? ["bad", "Down", camera.detail] : ["warn", "Connecting", "Connecting…"];
  if (stillMs > STALLED_MS) return ["warn", "Stalled", `No new frame for ${Math.round(stillMs / 1000)} s.`];
  return ["good", "Up", "Waiting for a picture…"];
}

function figures(camera) {
  const rows = {
    Picture: camera.width ? `${camera.width}×${camera.height}` : "–",
    "Frames/s": camera.fps.toFixed(0),
    Decoding: WATCHING[camera.watching],
    Delay: `${Math.round(1000 * camera.delay_s)} ms`,
    Dropped: camera.dropped.toLocaleString(),
    "Faces now": camera.tracks,
  };
  return h("dl.figures", Object.entries(rows).map(([term, value]) => h("div", h("dt", term), h("dd", value))));
}

function warnings({ warning, watching }) {
  return [warning && sentence(warning), watching === "key_frames" && SHORT_OF_CPU].map((text) => text && h("p.warn", text));
}

function skips(camera) {
  const counts = Object.entries(camera.skipped).filter(([, n]) => n).sort((a, b) => b[1] - a[1]);
  const words = counts.map(([why, n]) => `${n.toLocaleString()} ${SKIPPED[why]?.[0] ?? why.replace("_", " ")}`);
  return counts.length > 0 && h("p.muted", `Faces skipped: ${words.join(", ")}. `, SKIPPED[counts[0][0]]?.[1]);
}
