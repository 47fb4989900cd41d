// Drawing a camera's zones on its picture. Corners are shares of the width and the height.

import { button, fill, h } from "./dom.js";

const KINDS = { ignore_zones: "Ignore", watch_zones: "Watch only" };
const SMALLEST = 0.02; // a drag shorter than this is a slip of the finger
const STEP = 0.01;
const ARROWS = { ArrowLeft: [-STEP, 0], ArrowRight: [STEP, 0], ArrowUp: [0, -STEP], ArrowDown: [0, STEP] };

const share = (value) => Math.round(1000 * Math.min(1, Math.max(0, value))) / 1000;
const box = ([x, y], [u, v]) => [[x, y], [u, y], [u, v], [x, v]];
const place = ([x, y]) => `left: ${100 * x}%; top: ${100 * y}%`;

/** `onchange` is called after each edit. */
export function zoneEditor(onchange) {
  let [zones, dragging] = [[], null];
  const image = h("img", { alt: "The camera's picture", draggable: "false" });
  const [layer, list] = [h("div"), h("ul.chosen", { "aria-label": "Zones" })];
  const stage = h(".zones", { onpointerdown: press, onpointermove: move, onpointerup: lift, onpointercancel: lift }, image, layer);
  const kind = h("select", { "aria-label": "New zones" }, Object.entries(KINDS).map(([value, text]) => h("option", { value }, text)));
  const drawing = h(".stack.tight", { hidden: true }, stage,
    h(".bar", kind, h("p.muted.grow", "Drag over the picture, to leave out a television or the street."), button("", "Add a zone", addByKey)),
    h("p.muted", "Drag a corner to move it, or the dot on a side to add one. Double-click a corner to take it out."));

  function at(event) {
    const { left, top, width, height } = stage.getBoundingClientRect();
    return [share((event.clientX - left) / width), share((event.clientY - top) / height)];
  }

  function press(event) {
    if (event.button || dragging) return;
    const { zone, corner, isSide } = event.target.handle ?? {};
    if (zone) {
      if (isSide) zone.corners.splice(corner + 1, 0, at(event));
      dragging = { zone, corner: isSide ? corner + 1 : corner };
    } else {
      dragging = { zone: { kind: kind.value, corners: box(at(event), at(event)) }, from: at(event) };
      zones.push(dragging.zone);
    }
    if (!zone || isSide) begin(event);
  }

  /** A corner that is only clicked is not drawn again, so that it keeps its focus and its double click. */
  function begin(event) {
    stage.setPointerCapture(event.pointerId);
    dragging.hasBegun = true;
  }

  function move(event) {
    if (!dragging) return;
    if (!event.buttons) return lift();
    const { zone, corner, from } = dragging;
    if (from) zone.corners = box(from, at(event));
    else zone.corners[corner] = at(event);
    begin(event);
    draw();
  }

  function lift() {
    const { zone, from, hasBegun } = dragging ?? {};
    dragging = null;
    if (from && zone.corners[2].some((value, axis) => Math.abs(value - from[axis]) < SMALLEST)) zones.pop();
    if (hasBegun) changed();
  }

  function addByKey() {
    zones.push({ kind: kind.value, corners: box([0.35, 0.35], [0.65, 0.65]) });
    changed(zones.at(-1), 0);
  }

  function takeOut(zone, corner) {
    if (zone.corners.length <= 3) return;
    zone.corners.splice(corner, 1);
    changed(zone, 0);
  }

  function key(event, zone, corner) {
    const [step, point] = [ARROWS[event.key], zone.corners[corner]];
    if (event.key === "Delete" || event.key === "Backspace") return takeOut(zone, corner);
    if (step) zone.corners[corner] = point.map((value, axis) => share(value + step[axis] * (event.shiftKey ? 10 : 1)));
    else if (event.key === "+") zone.corners.splice(corner + 1, 0, middle(zone, corner++));
    else return;
    event.preventDefault();
    changed(zone, corner);
  }

  const middle = ({ corners }, corner) => corners[corner].map((value, axis) => share((value + corners[(corner + 1) % corners.length][axis]) / 2));

  function changed(zone, corner) {
    draw();
    [...layer.querySelectorAll("button")].find(({ handle }) => handle.zone === zone && handle.corner === corner)?.focus();
    onchange();
  }

  function handles(zone, number) {
    return zone.corners.flatMap((point, corner) => [
      Object.assign(h("span.side", { style: place(middle(zone, corner)) }), { handle: { zone, corner, isSide: true } }),
      Object.assign(h("button", {
        type: "button", style: place(point), "aria-label": `Corner ${corner + 1} of zone ${number}`,
        title: "Arrow keys move it, + adds a corner and Delete takes it out",
        onkeydown: (event) => key(event, zone, corner), ondblclick: () => takeOut(zone, corner),
      }), { handle: { zone, corner } }),
    ]);
  }

  function draw() {
    const outline = ({ corners }) => corners.map(([x, y]) => `${100 * x}% ${100 * y}%`).join();
    fill(layer,
      zones.map((zone) => h(`.area.${zone.kind}`, { style: `clip-path: polygon(${outline(zone)})` })),
      zones.flatMap((zone, index) => handles(zone, index + 1)));
    fill(list, zones.map((zone, index) => h("li",
      h(`span.pill.${zone.kind === "watch_zones" ? "good" : "bad"}`, `Zone ${index + 1}: ${KINDS[zone.kind].toLowerCase()}`),
      h("button.quiet", { type: "button", "aria-label": `Remove zone ${index + 1}`, onclick: () => changed(zones.splice(index, 1)) }, "Remove"))));
  }

  /** Reads and sets the zones of one kind, as a form's control does its value. */
  const control = (wanted) => ({
    get: () => zones.filter((zone) => zone.kind === wanted).map(({ corners }) => corners),
    set(polygons) {
      dragging = null;
      zones = [...zones.filter((zone) => zone.kind !== wanted), ...structuredClone(polygons).map((corners) => ({ kind: wanted, corners }))];
      draw();
    },
  });

  return {
    element: h(".stack.tight", drawing, list),
    controls: Object.fromEntries(Object.keys(KINDS).map((key) => [key, control(key)])),
    /** With null, nothing can be drawn until there is a picture again. */
    showPicture(src) {
      if (src) image.src = src;
      drawing.hidden = !src;
    },
    turn(clockwiseDeg) {
      for (let deg = (clockwiseDeg + 360) % 360; deg; deg -= 90) {
        for (const zone of zones) zone.corners = zone.corners.map(([x, y]) => [Number((1 - y).toFixed(6)), x]);
      }
      draw();
    },
  };
}
