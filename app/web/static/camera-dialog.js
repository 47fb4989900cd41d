// The dialog that adds, tests, changes and removes a camera.

import { get, request, send } from "./api.js";
import { cameraFields } from "./camera-fields.js";
import { ask, dialog } from "./dialogs.js";
import { button, fill, form, h, sentence, toast } from "./dom.js";
import { follow, live, onStatus } from "./live.js";

const TEST_S = 4;
const STATUSES = { ok: ["good", "Good"], warning: ["warn", "Note"], error: ["bad", "Fault"] };
const REMEDIES = { rotate: "Turn it", aspect: "Mend its shape", certificate: "Trust this certificate" };
const CONNECTION = ["address", "sub_address", "username", "password", "certificate", "transport"];
const SET_ELSEWHERE = {
  settings: "This camera is in the settings file. To keep what you try here, put the lines below there, and send Canthus SIGHUP.",
  command_line: "This camera was given on the command line. To keep what you try here, put it in a settings file with the lines below.",
};

export const cameraPath = (name) => `cameras/${encodeURIComponent(name)}`;

/** With no `name` it adds a camera. */
export function cameraDialog(name) {
  dialog(name ? `Camera ${name}` : "Add a camera", ({ element, close, signal }) => {
    const state = () => live.cameras.find((camera) => camera.name === name);
    const elsewhere = name && SET_ELSEWHERE[state()?.origin];
    const fields = cameraFields({ onedit, onremount });
    const [findings, lines] = [h("ul.verdicts", { "aria-live": "polite" }), h("code")];
    const overtaken = h("p.warning", { role: "alert", hidden: true }, "What you have edited was changed elsewhere meanwhile. Saving replaces that change.");
    const submit = h("button.primary", name ? "Save" : "Add");
    let [testing, tested, hasPicture, isLeaving] = [null, null, false, false];

    const connection = () => JSON.stringify(CONNECTION.map((key) => [key in fields.changes(), fields.changes()[key]]));
    const untouched = connection();

    function onedit() {
      const toml = ([key, value]) => (value === null ? `# no ${key}` : `${key} = ${JSON.stringify(value).replaceAll(",", ", ")}`);
      lines.textContent = Object.entries(fields.changes()).map(toml).join("\n");
      const isAtFault = tested?.connection === connection() && tested.isAtFault;
      submit.textContent = `${name ? "Save" : "Add"}${isAtFault ? " anyway" : ""}`;
    }

    function showPicture(src) {
      hasPicture = Boolean(src);
      fields.showPicture(src);
    }

    /** Zones must not be drawn on a picture that has the old turn, or is about to come with it. */
    function onremount() {
      if (!hasPicture && !testing) return;
      showPicture(null);
      test(0);
    }

    function findingRow({ status, text, fix, settings = {} }) {
      const [[tone, word], [key]] = [STATUSES[status], Object.keys(settings)];
      const advice = key === "certificate" ? `Its SHA-256 fingerprint is ${settings[key]}` : fix;
      return h("li", h(`span.pill.${tone}`, word), h(".bar",
        h(".grow", h("p", text), advice && h("p.muted", advice)),
        key && button("", REMEDIES[key], () => mend(settings))));
    }

    function mend(settings) {
      fields.set(settings);
      showPicture(null);
      test(TEST_S);
    }

    /** Resolves to whether all is well. A later test takes the place of one that is under way. */
    async function test(seconds) {
      testing?.abort();
      const own = AbortSignal.any([signal, (testing = new AbortController()).signal]);
      const [{ name: _, ...changes }, asked] = [fields.changes(), connection()];
      fill(findings, h("li", h("span.pill.warn", "Testing"), h("p.muted", seconds ? "Walk past the camera now…" : "Fetching its picture…")));
      let answer;
      try {
        answer = await send("POST", `${name ? cameraPath(name) : "cameras"}/check?seconds=${seconds}`, changes, own);
      } catch (error) {
        if (!own.aborted) fill(findings, findingRow({ status: "error", text: error.message }));
        return false;
      } finally {
        if (!own.aborted) testing = null;
      }
      // An empty room is nothing to stop for.
      const isAtFault = answer.findings.some(({ status, settings }) => status === "error" || Object.keys(settings).length);
      tested = { connection: asked, isAtFault };
      fill(findings, answer.findings.map(findingRow));
      showPicture(answer.picture);
      onedit();
      findings.scrollIntoView({ block: "nearest" });
      return !isAtFault;
    }

    async function save() {
      if (elsewhere) return;
      const asked = connection();
      if (asked !== untouched && asked !== tested?.connection && !((await test(TEST_S)) && asked === connection())) return;
      const changes = fields.changes();
      isLeaving = true;
      try {
        if (Object.keys(changes).length) await send(name ? "PATCH" : "POST", name ? cameraPath(name) : "cameras", changes, signal);
      } finally {
        isLeaving = false;
      }
      close();
    }

    function remove() {
      const explanation = "It is no longer watched, and its password and zones are erased. Its events stay.";
      close();
      ask(`Remove ${name}?`, explanation, h("button.danger", "Remove"), () => send("DELETE", cameraPath(name)));
    }

    /** The running camera's own picture, which takes no second connection to it. */
    async function showPreview() {
      const src = URL.createObjectURL(await (await request(`${cameraPath(name)}/preview?clean=true`, { signal })).blob());
      signal.addEventListener("abort", () => URL.revokeObjectURL(src));
      const edited = Object.keys(fields.changes());
      if (![...CONNECTION, "rotate", "aspect"].some((key) => edited.includes(key))) showPicture(src);
    }

    async function read() {
      if (fields.show(await get(cameraPath(name), signal))) overtaken.hidden = false;
      body.inert = false;
      onedit();
      if (state()?.up) await showPreview();
    }

    const testButton = button("", "Test", () => test(TEST_S));
    const body = form(save,
      [elsewhere ? h("p.muted", elsewhere) : fields.connection,
        h(".bar", testButton, h("p.muted.grow", "Says what to change, and shows its picture to draw zones on.")),
        findings, fields.view, elsewhere && h("pre", lines), overtaken],
      elsewhere ? [button("", "Close", close)] : [name && button(".quiet.apart", "Remove…", remove), button("", "Cancel", close), submit]);
    element.classList.add("wide");
    if (!name) return body;
    body.inert = true; // until it holds what is stored
    follow(signal, () => `${state()?.revision} ${state()?.up}`, read);
    onStatus(signal, () => {
      if (!element.open || !live.reachable || isLeaving || state()) return;
      toast(sentence(`camera ${name} has been removed or renamed`));
      close();
    });
    return body;
  });
}
