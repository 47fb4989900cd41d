// The sides that a person is enrolled from, and what to add.

import { h } from "./dom.js";

// In the order in which they are worth adding. Left and right are the person's own cheeks.
export const PHOTOS = {
  front: "looking straight at the camera",
  left: "half turned, showing their left cheek",
  right: "half turned, showing their right cheek",
  left_profile: "in profile, showing their left cheek",
  right_profile: "in profile, showing their right cheek",
  above: "from above, as a camera on a wall sees them",
};
export const words = (sides) => sides.map((side) => side.replace("_", " ")).join(", ");

/** One line, for a card. */
export function sidesInBrief({ sides, missing_sides: missing }) {
  if (!missing.length) return "every side";
  if (!sides.length) return "no side yet";
  return sides.length <= missing.length ? `${words(sides)} only` : `lacks ${words(missing)}`;
}

export function sidesCard({ sides, missing_sides: missing }) {
  const next = Object.keys(PHOTOS).find((side) => missing.includes(side));
  const advice = next
    ? `Add a photo of them ${PHOTOS[next]}, or a short video of them turning their head.`
    : "They are enrolled from every side.";
  return h("section.card.padded.stack", { "aria-label": "Sides" },
    h("h2", "Sides"),
    sides.length > 0 && h("p", h("span.pill.good", "Has"), " ", words(sides)),
    missing.length > 0 && h("p", h("span.pill.warn", "Lacks"), " ", words(missing)),
    h("p.muted", advice));
}
