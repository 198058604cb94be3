// Draw a point cloud on a plain canvas, and turn and zoom it by mouse, touch or keyboard.
import { complain, find, onContent, request } from "./page.js";

/** A point is four words: x (right), y (down) and z (away) as floats, then its RGBA. */
const WORDS = 4;
/** A little from above and aside, so that the relief shows at once. */
const START = { yaw: 0.2, pitch: 0.12, zoom: 1 };
const RADIANS_PER_PX = 0.008;
const KEY_PX = 12;
const KEY_ZOOM = 1.2;
const WHEEL_ZOOM = 1.0015;
const ZOOMS = [0.25, 12];
/** Drawing takes time by the pixel, so dense and large screens get fewer than they have. */
const WIDEST_PX = 900;
const LARGEST_DOT_PX = 12;
/** The eye is one unit from the origin. What comes nearer to it than this is left out. */
const NEAREST = 0.05;
/** The view is fitted to this share of the points, so that a few strays do not shrink the rest. */
const FITTED_SHARE = 0.95;
/** They fill this much of the frame, which leaves room to turn them. */
const FILLED = 0.85;

const clamp = (value, least, most) => Math.min(most, Math.max(least, value));

/** How far to either side the points seem to reach before they are turned, in a 4:3 frame. */
function reach(places) {
  const reaches = Float32Array.from({ length: places.length / WORDS }, (_, point) => {
    const [x, y, z] = places.subarray(point * WORDS);
    return Math.max(Math.abs(x), (Math.abs(y) * 4) / 3) / Math.max(1 + z, NEAREST);
  });
  return reaches.sort()[Math.floor(FITTED_SHARE * reaches.length)] || 1;
}

/** In perspective, with a depth buffer. */
function draw(canvas, { places, colours, halfWidth }, { yaw, pitch, zoom }) {
  const width = Math.min(WIDEST_PX, Math.round(canvas.clientWidth * devicePixelRatio));
  const height = Math.round((width * canvas.clientHeight) / canvas.clientWidth);
  if (!width || !height) return;
  const image = new ImageData(width, height);
  const pixels = new Uint32Array(image.data.buffer);
  const depths = new Float32Array(pixels.length).fill(Infinity);
  const scale = (0.5 * FILLED * zoom * width) / halfWidth;
  const spacing = (zoom * width) / Math.sqrt(places.length / WORDS);
  const [cosYaw, sinYaw] = [Math.cos(yaw), Math.sin(yaw)];
  const [cosPitch, sinPitch] = [Math.cos(pitch), Math.sin(pitch)];
  for (let at = 0; at < places.length; at += WORDS) {
    const across = places[at] * cosYaw - places[at + 2] * sinYaw;
    const away = places[at] * sinYaw + places[at + 2] * cosYaw;
    const down = places[at + 1] * cosPitch - away * sinPitch;
    const depth = 1 + places[at + 1] * sinPitch + away * cosPitch;
    if (depth < NEAREST) continue;
    const left = Math.floor(width / 2 + (scale * across) / depth);
    const top = Math.floor(height / 2 + (scale * down) / depth);
    // A point stands for a pixel, which covers more the further it was from the camera.
    const dot = clamp(Math.ceil((spacing * (1 + places[at + 2])) / depth), 1, LARGEST_DOT_PX);
    for (let y = Math.max(top, 0); y < Math.min(top + dot, height); y++) {
      for (let x = Math.max(left, 0); x < Math.min(left + dot, width); x++) {
        if (depth >= depths[y * width + x]) continue;
        depths[y * width + x] = depth;
        pixels[y * width + x] = colours[at + 3];
      }
    }
  }
  Object.assign(canvas, { width, height }).getContext("2d").putImageData(image, 0, 0);
}

function steer(canvas, buffer) {
  const places = new Float32Array(buffer);
  const cloud = { places, colours: new Uint32Array(buffer), halfWidth: reach(places) };
  const view = { ...START };
  let frame;
  function change(changes) {
    Object.assign(view, changes);
    cancelAnimationFrame(frame);
    frame = requestAnimationFrame(() => {
      draw(canvas, cloud, view);
      canvas.ariaBusy = false;
    });
  }
  const zoom = (factor) => change({ zoom: clamp(view.zoom * factor, ...ZOOMS) });
  const turn = (rightPx, downPx) =>
    change({
      yaw: view.yaw + rightPx * RADIANS_PER_PX,
      pitch: clamp(view.pitch + downPx * RADIANS_PER_PX, -Math.PI / 2, Math.PI / 2),
    });

  const pointers = new Map();
  const apart = (one, other) => Math.hypot(one.x - other.x, one.y - other.y) || 1;
  canvas.addEventListener("pointerdown", (event) => {
    canvas.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, event);
  });
  canvas.addEventListener("lostpointercapture", (event) => pointers.delete(event.pointerId));
  canvas.addEventListener("pointermove", (event) => {
    const last = pointers.get(event.pointerId);
    if (!last) return;
    const other = [...pointers.values()].find((pointer) => pointer !== last);
    if (other) zoom(apart(event, other) / apart(last, other));
    else turn(event.x - last.x, event.y - last.y);
    pointers.set(event.pointerId, event);
  });
  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    zoom(WHEEL_ZOOM ** -event.deltaY);
  });

  const keys = {
    ArrowLeft: () => turn(-KEY_PX, 0),
    ArrowRight: () => turn(KEY_PX, 0),
    ArrowUp: () => turn(0, -KEY_PX),
    ArrowDown: () => turn(0, KEY_PX),
    "+": () => zoom(KEY_ZOOM),
    "=": () => zoom(KEY_ZOOM),
    "-": () => zoom(1 / KEY_ZOOM),
    0: () => change(START),
  };
  canvas.addEventListener("keydown", (event) => {
    if (!keys[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    keys[event.key]();
  });
  canvas.addEventListener("dblclick", keys[0]);
  new ResizeObserver(() => change({})).observe(canvas); // It also calls for the first drawing.
}

onContent(async () => {
  const canvas = find("#cloud");
  if (!canvas) return;
  canvas.ariaBusy = true;
  try {
    steer(canvas, await (await request(canvas.dataset.points)).arrayBuffer());
  } catch (error) {
    complain(error);
  }
});
