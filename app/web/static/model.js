// Draws an enrolled face with its rays, and turns it. It needs no WebGL, which many small boxes lack.

import { h } from "./dom.js";

const SIZE = 640;
const PX_PER_MM = 3.1;
const PIVOT_MM = [0, 8, -35];
const MAX_TURN = 1.2;
const MAX_STEP_MM = 12; // a larger jump in depth between neighbours is an edge, not a surface
const KEYS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const bytes = (base64) => Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));

export function modelViewer(model) {
  const label = "The enrolled face in 3D. The arrow keys turn it.";
  const canvas = h("canvas", { width: SIZE, height: SIZE, tabindex: 0, role: "img", "aria-label": label });
  const rays = h("input", { type: "checkbox", checked: true, onchange: () => turn(0, 0) });
  const mesh = { side: model.side, depth: new Float32Array(bytes(model.depth).buffer), colour: bytes(model.colour) };
  let [yaw, pitch, queued] = [0.35, 0, false];

  function turn(right, down) {
    const clamp = (angle) => Math.max(-MAX_TURN, Math.min(MAX_TURN, angle));
    [yaw, pitch] = [clamp(yaw + right), clamp(pitch + down)];
    if (!queued) requestAnimationFrame(draw);
    queued = true;
  }

  function draw() {
    queued = false;
    const [context, project] = [canvas.getContext("2d"), camera(yaw, pitch)];
    const nearest = paintSurface(context, mesh, project);
    if (rays.checked) paintRays(context, model, project, nearest);
  }

  let last = null;
  canvas.addEventListener("pointerdown", (event) => canvas.setPointerCapture((last = event).pointerId));
  canvas.addEventListener("pointermove", (event) => {
    if (!canvas.hasPointerCapture(event.pointerId)) return;
    turn((event.clientX - last.clientX) / 150, (event.clientY - last.clientY) / 150);
    last = event;
  });
  canvas.addEventListener("keydown", (event) => {
    if (!KEYS[event.key]) return;
    event.preventDefault();
    turn(...KEYS[event.key].map((step) => step / 10));
  });
  draw();
  return { canvas, rays };
}

/** A function from a point in millimetres to its column, its row, and its nearness in millimetres. */
function camera(yaw, pitch) {
  const [cosYaw, sinYaw, cosPitch, sinPitch] = [Math.cos(yaw), Math.sin(yaw), Math.cos(pitch), Math.sin(pitch)];
  return (x, y, z) => {
    const [up, out] = [y - PIVOT_MM[1], z - PIVOT_MM[2]];
    const forward = out * cosYaw - x * sinYaw;
    return [
      SIZE / 2 + PX_PER_MM * (x * cosYaw + out * sinYaw),
      SIZE / 2 - PX_PER_MM * (up * cosPitch - forward * sinPitch),
      up * sinPitch + forward * cosPitch,
    ];
  };
}

/** Two triangles for each cell, through a depth buffer, which is returned. */
function paintSurface(context, { side, depth, colour }, project) {
  const image = context.createImageData(SIZE, SIZE);
  const pixels = image.data;
  const nearest = new Float32Array(SIZE * SIZE).fill(-Infinity);
  const points = Array.from(depth, (z, i) => !Number.isNaN(z) && project((i % side) - side / 2, side / 2 - Math.floor(i / side), z));

  function triangle(i, j, k) {
    const [a, b, c] = [points[i], points[j], points[k]];
    if (!(a && b && c) || Math.abs(depth[i] - depth[j]) + Math.abs(depth[i] - depth[k]) > MAX_STEP_MM) return;
    const area = (b[0] - a[0]) * (c[1] - a[1]) - (c[0] - a[0]) * (b[1] - a[1]);
    if (area <= 0) return;
    // A cell that faces us covers PX_PER_MM² pixels. Its true area tells how far it is turned away.
    const light = 0.6 + (0.45 * area) / PX_PER_MM ** 2 / Math.hypot(1, depth[j] - depth[i], depth[k] - depth[i]);
    const [left, right] = [Math.max(Math.ceil(Math.min(a[0], b[0], c[0])), 0), Math.min(Math.max(a[0], b[0], c[0]), SIZE - 1)];
    const [top, bottom] = [Math.max(Math.ceil(Math.min(a[1], b[1], c[1])), 0), Math.min(Math.max(a[1], b[1], c[1]), SIZE - 1)];
    for (let y = top; y <= bottom; y++) {
      for (let x = left; x <= right; x++) {
        const v = ((x - a[0]) * (c[1] - a[1]) - (c[0] - a[0]) * (y - a[1])) / area;
        const w = ((b[0] - a[0]) * (y - a[1]) - (x - a[0]) * (b[1] - a[1])) / area;
        const u = 1 - v - w;
        const z = u * a[2] + v * b[2] + w * c[2];
        const at = y * SIZE + x;
        if (Math.min(u, v, w) < -1e-6 || z < nearest[at]) continue;
        nearest[at] = z;
        for (let n = 0; n < 4; n++) {
          pixels[4 * at + n] = (n < 3 ? light : 1) * (u * colour[4 * i + n] + v * colour[4 * j + n] + w * colour[4 * k + n]);
        }
      }
    }
  }

  for (let row = 0; row < side - 1; row++) {
    for (let i = row * side; i < (row + 1) * side - 1; i++) {
      triangle(i, i + 1, i + side);
      triangle(i + side + 1, i + side, i + 1);
    }
  }
  context.putImageData(image, 0, 0);
  return nearest;
}

function paintRays(context, { rays, endocanthions }, project, nearest) {
  const seen = ([x, y, z]) => z > nearest[Math.round(y) * SIZE + Math.round(x)] - 4;
  context.beginPath();
  for (const ray of rays) {
    let drawing = false;
    for (const point of ray.map((mm) => project(...mm))) {
      context[drawing && seen(point) ? "lineTo" : "moveTo"](point[0], point[1]);
      drawing = seen(point);
    }
  }
  context.strokeStyle = "#3ee6d0cc";
  context.stroke();
  context.fillStyle = "#ffd166";
  for (const [x, y] of endocanthions.map((mm) => project(...mm)).filter(seen)) {
    context.beginPath();
    context.arc(x, y, 5, 0, 2 * Math.PI);
    context.fill();
  }
}
