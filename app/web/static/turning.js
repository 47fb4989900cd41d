// Enrolling someone who turns their head in front of this device's camera, or a configured one.

import { request, send } from "./api.js";
import { showPreview } from "./cameras.js";
import { dialog } from "./dialogs.js";
import { button, field, fill, form, h, pause, sentence, toast } from "./dom.js";
import { sameNameQuestion } from "./enrol.js";
import { live } from "./live.js";
import { words } from "./sides.js";
import { details } from "./terms.js";

const FRAME_MS = 150;
const JPEG_QUALITY = 0.92;
const MOVES = {
  front: "Look straight at the camera.",
  left: "Turn slowly to your right, to show your left cheek.",
  right: "Turn slowly to your left, to show your right cheek.",
  left_profile: "Turn further to your right.",
  right_profile: "Turn further to your left.",
  above: "Lower your chin.",
};
const DEVICE_FAULTS = {
  NotAllowedError: "The browser was not allowed to use the camera. Allow it in the site's settings.",
  NotFoundError: "This device has no camera.",
  NotReadableError: "Another program is using the camera.",
};

export function turningDialog(person) {
  dialog(person ? `Add to ${person.name}` : "Enrol with a camera", ({ close, signal, about }) => {
    const fields = person ? null : details();
    const source = h("select", h("option", { value: "" }, "This device's camera"), live.cameras.map(({ name }) => h("option", name)));
    const [stage, sides, question] = [h(".picture", { hidden: true }), h("ul.sides", { "aria-label": "Sides" }), h("div")];
    const advice = h("p", { role: "status" }, "One person faces the camera, then turns their head slowly to each side.");
    const starter = button("", "Start", start);
    let [sitting, filming] = [null, null];

    function show(state) {
      sitting = state;
      fill(sides, Object.keys(MOVES).map((side) => state.sides.includes(side)
        ? h("li.done", `✓ ${words([side])}`) : h("li", words([side]))));
      const next = Object.keys(MOVES).find((side) => !state.sides.includes(side));
      advice.className = "";
      advice.textContent = state.hint ? sentence(state.hint) : MOVES[next] ?? "Every side is done.";
    }

    function discard() {
      filming?.abort();
      if (sitting) request(`sittings/${sitting.id}`, { method: "DELETE", keepalive: true }).catch(() => {}); // it lapses anyway
      sitting = null;
    }

    function start() {
      discard();
      filming = new AbortController();
      const stopped = AbortSignal.any([signal, filming.signal]);
      starter.textContent = "Start again";
      film(source.value, stopped).catch((error) => {
        if (stopped.aborted) return;
        filming.abort();
        advice.className = "bad";
        advice.textContent = DEVICE_FAULTS[error.name] ?? error.message;
      });
    }

    async function film(camera, stopped) {
      const nextFrame = await (camera ? configuredCamera(camera, stage, stopped) : deviceCamera(stage, stopped));
      show(await send("POST", "sittings", camera ? { camera } : {}, stopped));
      stage.hidden = false;
      while (!stopped.aborted && sitting.missing_sides.length) {
        const next = pause(FRAME_MS);
        show(await send("POST", `sittings/${sitting.id}/frames`, await nextFrame(), stopped));
        await next;
      }
    }

    async function store() {
      if (!sitting?.views) throw new Error("No face has been taken yet. Press Start, and look at the camera.");
      fill(question);
      try {
        const outcome = await send("POST", `sittings/${sitting.id}/person`, person ? { id: person.id } : fields.changes(), signal);
        const refusal = outcome.verdicts.find(({ status }) => status === "refused");
        if (refusal) throw new Error(sentence(refusal.message));
        toast(`${outcome.person.name}: ${outcome.verdicts.map(({ message }) => message).join("; ")}.`);
        close();
      } catch (error) {
        const namesake = error.answer?.person;
        if (!namesake) throw error;
        function same() {
          about((person = namesake));
          fields.name.hidden = fields.terms.hidden = true;
          body.requestSubmit();
        }
        fill(question, sameNameQuestion(namesake, same, () => fill(question))).scrollIntoView({ block: "nearest" });
      }
    }

    about(person);
    signal.addEventListener("abort", discard);
    const body = form(store,
      [h(".bar.bottom", h(".grow", field("Camera", source)), starter), stage, sides, advice, fields?.name, fields?.terms, question],
      [button("", "Cancel", close), h("button.primary", person ? "Add" : "Enrol")]);
    return body;
  });
}

// Each source shows itself on the stage, and gives a function that makes the next request's body.

function configuredCamera(name, stage, stopped) {
  const picture = h("img", { alt: `Live picture from ${name}` });
  fill(stage, picture);
  stopped.addEventListener("abort", () => URL.revokeObjectURL(picture.src));
  return () => showPreview(picture, name, stopped);
}

async function deviceCamera(stage, stopped) {
  if (!navigator.mediaDevices) throw new Error("A browser lends its camera only over HTTPS or to localhost. Choose a configured camera instead.");
  const stream = await navigator.mediaDevices.getUserMedia({ video: { facingMode: "user", width: { ideal: 1280 } } });
  const release = () => stream.getTracks().forEach((track) => track.stop());
  if (stopped.aborted) release();
  stopped.throwIfAborted();
  stopped.addEventListener("abort", release);
  const video = Object.assign(h("video.mirrored"), { srcObject: stream, muted: true, playsInline: true });
  fill(stage, video).hidden = false;
  await video.play();
  return async () => {
    const canvas = h("canvas", { width: video.videoWidth, height: video.videoHeight });
    canvas.getContext("2d").drawImage(video, 0, 0);
    const data = new FormData();
    data.set("file", await new Promise((resolve) => canvas.toBlob(resolve, "image/jpeg", JPEG_QUALITY)), "frame.jpg");
    return data;
  };
}
