// The fields of a camera's settings.

import { field, h } from "./dom.js";
import { zoneEditor } from "./zones.js";

/** What the form holds for a new camera. The secrets of any other are blank too, until they are retyped. */
const BLANK = {
  name: null, address: null, sub_address: null, username: null, password: null, certificate: null, transport: "auto", fps: null,
  rotate: 0, aspect: null, min_face_px: 0, require_live: false, watch_zones: [], ignore_zones: [],
};
const TURNS = { 0: "As it comes", 90: "90° clockwise", 180: "180°", 270: "90° anticlockwise" };
const TRANSPORTS = { auto: "TCP, or else UDP", tcp: "TCP only", udp: "UDP only" };

const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);
const text = (attributes) => h("input", { autocomplete: "off", autocapitalize: "off", spellcheck: "false", ...attributes });
const choice = (options) => h("select", Object.entries(options).map(([value, words]) => h("option", { value }, words)));
const tick = (words, input) => h("label.check", input, words);

function control(input, blank) {
  if (input.type === "checkbox") return { get: () => input.checked, set: (value) => (input.checked = value) };
  const isNumber = input.type === "number" || typeof blank === "number";
  return { get: () => (input.value === "" ? blank : isNumber ? Number(input.value) : input.value), set: (value) => (input.value = value ?? "") };
}

/**
 * Only what was edited is ever sent, so a dialog left open undoes nobody else's change.
 * `onedit` is called after each edit, and `onremount` once the picture has another turn or shape.
 */
export function cameraFields({ onedit, onremount }) {
  const inputs = {
    name: text({ required: true, maxlength: 100 }),
    address: text({ required: true, placeholder: "rtsp://192.168.1.64/stream" }),
    sub_address: text(),
    username: text(),
    password: text({ type: "password", autocomplete: "new-password" }),
    certificate: text(),
    transport: choice(TRANSPORTS),
    fps: text({ type: "number", min: 0.5, max: 60, step: "any", placeholder: 5 }),
    rotate: choice(TURNS),
    aspect: text({ list: "aspects", placeholder: "As it comes" }),
    min_face_px: text({ type: "number", min: 0, max: 10000 }),
    require_live: h("input", { type: "checkbox" }),
  };
  const erasers = { password: h("input", { type: "checkbox" }), sub_address: h("input", { type: "checkbox" }) };
  const erasing = { password: tick("Erase the password", erasers.password), sub_address: tick("Stop using the sub stream", erasers.sub_address) };
  const zones = zoneEditor(onedit);
  const controls = { ...Object.fromEntries(Object.entries(inputs).map(([key, input]) => [key, control(input, BLANK[key])])), ...zones.controls };
  let [stored, zonesDeg] = [BLANK, 0];
  const edited = () => Object.keys(controls).filter((key) => !same(controls[key].get(), stored[key]));

  /** Zones stay on what they cover. */
  function turnZones() {
    zones.turn(controls.rotate.get() - zonesDeg);
    zonesDeg = controls.rotate.get();
  }

  /** Show a camera as it is stored. Edited fields stay; returns whether one of them has changed underneath. */
  function show(camera) {
    const [kept, before, now] = [edited(), stored, { ...BLANK, ...camera }];
    if (!kept.includes("rotate")) controls.rotate.set(now.rotate);
    zones.turn(now.rotate - zonesDeg);
    [stored, zonesDeg] = [now, now.rotate];
    for (const key of Object.keys(controls)) if (!kept.includes(key)) controls[key].set(stored[key]);
    turnZones();
    const unchanged = (shown) => (shown ? `${shown}/… (unchanged)` : "");
    if (camera.shown_address) Object.assign(inputs.address, { required: false, placeholder: unchanged(camera.shown_address) });
    inputs.sub_address.placeholder = unchanged(camera.shown_sub_address);
    inputs.password.placeholder = camera.has_password ? "(unchanged)" : "";
    [erasing.password.hidden, erasing.sub_address.hidden] = [!camera.has_password, !camera.shown_sub_address];
    return kept.some((key) => !same(before[key], stored[key]) && !same(controls[key].get(), stored[key]));
  }

  /** The edited fields as the API takes them. */
  function changes() {
    const erased = Object.keys(erasers).filter((key) => erasers[key].checked).map((key) => [key, null]);
    return Object.fromEntries([...erased, ...edited().map((key) => [key, controls[key].get()])]);
  }

  function set(settings) {
    for (const [key, value] of Object.entries(settings)) controls[key].set(value);
    turnZones();
    onedit();
  }

  for (const input of Object.values(inputs)) input.addEventListener("input", onedit);
  inputs.rotate.addEventListener("change", () => set({}));
  for (const input of [inputs.rotate, inputs.aspect]) input.addEventListener("change", onremount);
  show({});

  return {
    show, changes, set, showPicture: zones.showPicture,
    connection: h(".stack",
      field("Name", inputs.name),
      field("Address", inputs.address, "A stream, or an address that gives one JPEG at a time. The camera's manual has it."),
      h(".pair", field("User name", inputs.username), field("Password", inputs.password)),
      h("details.more", h("summary", "Sub stream and connection"), h(".stack",
        field("Sub stream", inputs.sub_address, "The address of its small second stream, which takes far less CPU to watch while nobody is there."),
        h(".pair", field("RTSP transport", inputs.transport), field("Pictures a second", inputs.fps, "For an address that gives one at a time.")),
        field("Certificate", inputs.certificate, "The SHA-256 fingerprint of its own certificate. A test offers it."),
        Object.values(erasing)))),
    view: h(".stack",
      zones.element,
      h(".pair",
        field("Turn", inputs.rotate), field("True shape", inputs.aspect, "Of a squeezed picture, before it is turned."),
        field("Smallest face", inputs.min_face_px, "In pixels between the pupils.")),
      h("datalist", { id: "aspects" }, ["16:9", "4:3"].map((value) => h("option", { value }))),
      tick("Name a face only once it has shown that it is no flat picture", inputs.require_live)),
  };
}
