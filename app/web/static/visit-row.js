// A row about one visit: its own picture, who it was, and the way to correct that.

import { dialog } from "./dialogs.js";
import { button, clock, h } from "./dom.js";
import { isAdmin } from "./live.js";
import { teachDialog, undoDialog, visitPicture } from "./teach.js";

export const personLink = ({ id, name }) => h("a", { href: `#/people/${id}` }, h("bdi", name));
const HELD = { flat: "name held back: a flat picture", no_sign_of_life: "name held back: no sign of life" };
export const undecided = ({ reason }) => reason && (HELD[reason] ?? `undecided: ${reason.replaceAll("_", " ")}`);

const lifeTag = (live) => live
  ? h("span.tag", { title: "It showed depth, or movement of its own" }, "Live face")
  : h("span.tag.bad", { title: "It moved as a flat picture does" }, "Flat picture");

/** `visit` has the `track`, `camera`, `person`, `corrected`, `live` and `recording` of an event or a visit. */
export function visitRow(visit, title, details, time) {
  const enlarge = h("button.avatar", { type: "button", "aria-label": "Enlarge the picture", onclick: () => pictureDialog(visit) },
    visitPicture(visit, h("span", { title: "No picture is held" }, "?")));
  const plain = h("span.avatar.plain", { "aria-hidden": "true" }, "▤"); // a recording gives no picture
  const action = visit.corrected
    ? button(".quiet", "Undo", () => undoDialog(visit))
    : button(".quiet", visit.person ? "Wrong name?" : "Who was this?", () => teachDialog(visit));
  return h("li",
    visit.recording ? plain : enlarge,
    h(".grow",
      h("p", ...[title].flat(), visit.corrected && " ", visit.corrected && h("span.tag", "Corrected"),
        ...(visit.live == null ? [] : [" ", lifeTag(visit.live)]),
        visit.recording && " ", visit.recording && h("span.tag", "Imported")),
      h("p.muted", [visit.camera, ...details, place(visit)].filter(Boolean).join(" · "))),
    h(".end", isAdmin() && !visit.recording && action, time && clock(time)));
}

/** Where to look in an imported recording: at an event, or at the start of a visit. */
function place({ recording, media_time: at, arrived, duration }) {
  const seconds = arrived ? Math.max(0, at - duration) : at;
  return recording && `${recording} at ${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;
}

function pictureDialog(visit) {
  dialog(`Seen by ${visit.camera}`, ({ close, about }) => {
    about(visit.person);
    return h(".stack", h(".enlarged", visitPicture(visit)), h(".bar.actions", button("", "Close", close)));
  });
}
