// The Cameras page: a live picture and the health of each camera, beside the newest events.

import { get, request } from "./api.js";
import { empty, fill, h, pause } from "./dom.js";
import { timeline } from "./timeline.js";

const HEALTH_MS = 1000;
const PICTURE_MS = 120;
const SKIPPED = {
  too_small: ["too small", "Zoom in, move the camera closer, or use its main stream."],
  turned_away: ["turned away", "Mount the camera lower, facing the way people come."],
  blurred: ["blurred", "Add light, or set a faster shutter."],
};

export async function camerasPage({ signal }) {
  const grid = h(".cameras");
  const trouble = h("p.bad", { role: "alert" });
  const cards = new Map();

  function show(cameras) {
    if (!cameras.length) {
      cards.clear();
      if (!grid.querySelector(".empty")) fill(grid, noCameras());
    } else if (!cards.size) fill(grid);
    for (const camera of cameras) {
      if (!cards.has(camera.name)) {
        cards.set(camera.name, cameraCard(camera.name, signal));
        grid.append(cards.get(camera.name).element);
      }
      cards.get(camera.name).update(camera);
    }
  }

  async function keepUp() {
    while (!signal.aborted) {
      await pause(HEALTH_MS);
      if (document.hidden) continue;
      trouble.textContent = await get("cameras", signal).then(show, (error) => error.message) ?? "";
    }
  }

  show(await get("cameras", signal));
  keepUp();
  const query = new URLSearchParams([["type", "identified"], ["type", "unknown"]]);
  const recent = await timeline(query, signal, { brief: true });
  const heading = h(".bar.padded", h("h2", "Latest arrivals"), recent.status);
  return [h(".bar", h("h1", "Cameras"), trouble), h(".split", grid, h("section.card", heading, recent.list))];
}

const noCameras = () => h(".card", empty(
  "No cameras yet",
  h("p", "Start Canthus with a camera's address, or list your cameras in its settings file:"),
  h("p", h("code", `canthus run door=rtsp://HOST/stream --http ${location.host}`)),
  h("p", "Meanwhile, you can ", h("a", { href: "#/people" }, "enrol people"), "."),
));

function cameraCard(name, signal) {
  const picture = h("img", { alt: `Live picture from ${name}`, hidden: true });
  const [notice, facts] = [h("p"), h(".stack.padded")];
  const element = h("section.card.camera", h(".picture", notice, picture), facts);
  let [up, inView] = [false, false];
  const observer = new IntersectionObserver((entries) => (inView = entries.at(-1).isIntersecting));
  observer.observe(element);

  // A worker draws pictures only while they are asked for, so ask only while they can be seen.
  async function watch() {
    const path = `cameras/${encodeURIComponent(name)}/preview`;
    while (!signal.aborted) {
      const next = pause(PICTURE_MS);
      if (up && inView && !document.hidden) {
        try {
          const jpeg = await (await request(path, { signal })).blob();
          URL.revokeObjectURL(picture.src);
          picture.src = URL.createObjectURL(jpeg);
          picture.hidden = false;
        } catch {
          picture.hidden = true;
          await pause(HEALTH_MS);
        }
      }
      await next;
    }
    observer.disconnect();
    URL.revokeObjectURL(picture.src);
  }

  function update(camera) {
    up = camera.up;
    picture.hidden ||= !up;
    notice.textContent = up ? "Waiting for a picture…" : camera.detail ?? "Connecting…";
    const down = camera.detail ? h("span.pill.bad", "Down") : h("span.pill.warn", "Connecting");
    fill(facts, h(".bar", h("h2", name), up ? h("span.pill.good", "Up") : down),
      up ? figures(camera) : camera.detail && h("p.muted", "Canthus keeps trying. ", h("code", "canthus doctor"), " says what to change."),
      skips(camera));
  }

  watch();
  return { element, update };
}

function figures(camera) {
  const rows = {
    Picture: camera.width ? `${camera.width}×${camera.height}` : "–",
    "Frames/s": camera.fps.toFixed(0),
    Delay: `${Math.round(1000 * camera.delay_s)} ms`,
    Dropped: camera.dropped.toLocaleString(),
    "Faces now": camera.tracks,
  };
  return h("dl.figures", Object.entries(rows).map(([term, value]) => h("div", h("dt", term), h("dd", value))));
}

function skips(camera) {
  const counts = Object.entries(camera.skipped).filter(([, n]) => n).sort((a, b) => b[1] - a[1]);
  const words = counts.map(([why, n]) => `${n.toLocaleString()} ${SKIPPED[why]?.[0] ?? why.replace("_", " ")}`);
  return counts.length > 0 && h("p.muted", `Faces skipped: ${words.join(", ")}. `, SKIPPED[counts[0][0]]?.[1]);
}
