// Draws the axis, and one row.
import { LanePainter } from "lane_painter.js";
import { formatTime } from "time.js";

/** @typedef {import("./run.js").Bar} Bar */
/** @typedef {import("./run.js").Lane} Lane */
/** In the runs that are `faded`, only what is `found` keeps its colour.
 * @typedef {{ view: import("./view.js").View, found: Set<Bar>, faded: import("./run.js").Run[], outlined: (Bar | undefined)[], colour: (name: string) => string }} Scene */

const FULL_LANE = 24;
const BETWEEN_TICKS = 80;

/** The more lanes a row has, the thinner they are.
 * @param {Lane[]} lanes */
export function laneHeight({ length }) {
  return length <= 4 ? FULL_LANE : Math.max(5, Math.floor((4 * FULL_LANE) / length));
}

/** Clears the canvas, and gives a pen that counts in CSS pixels.
 * @param {HTMLCanvasElement} canvas */
function penFor(canvas) {
  // Browsers refuse a canvas of over some 32,000 pixels a side.
  const scale = Math.min(devicePixelRatio, 32000 / canvas.clientHeight);
  canvas.width = Math.round(canvas.clientWidth * scale);
  canvas.height = Math.round(canvas.clientHeight * scale);
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.scale(scale, scale);
  pen.font = "12px system-ui, sans-serif";
  pen.textBaseline = "middle";
  return pen;
}

/** Draws the lines of the grid, and gives their places and labels.
 * @param {CanvasRenderingContext2D} pen @param {Scene} scene */
function paintGrid(pen, { view, colour }) {
  const { clientWidth: width, clientHeight: height } = pen.canvas;
  const least = (view.span * BETWEEN_TICKS) / Math.max(width, 1);
  const decade = 10 ** Math.floor(Math.log10(least));
  const step = ([1, 2, 5].find((factor) => factor * decade >= least) ?? 10) * decade;
  const ticks = [];
  pen.fillStyle = colour("rule");
  for (let tick = Math.ceil(view.start / step); tick * step <= view.end; tick++) {
    const x = Math.round(view.shareOf(tick * step) * width);
    pen.fillRect(x, 0, 1, height);
    ticks.push({ x, label: formatTime(tick * step, step) });
  }
  return ticks;
}

/** @param {HTMLCanvasElement} canvas @param {Scene} scene */
export function paintAxis(canvas, scene) {
  const pen = penFor(canvas);
  const ticks = paintGrid(pen, scene);
  pen.fillStyle = scene.colour("ink");
  for (const { x, label } of ticks) {
    if (x + pen.measureText(label).width + 4 < canvas.clientWidth)
      pen.fillText(label, x + 4, canvas.clientHeight / 2);
  }
}

/** @param {HTMLCanvasElement} canvas @param {Lane[]} lanes @param {Scene} scene */
export function paintRow(canvas, lanes, scene) {
  const [pen, height] = [penFor(canvas), laneHeight(lanes)];
  paintGrid(pen, scene);
  for (const lane of lanes) {
    new LanePainter(pen, height, scene).paint(lane);
    pen.translate(0, height);
  }
}
