// Draws the operations of one lane.
import { firstAfter } from "run.js";

/** @typedef {import("./run.js").Bar} Bar */
/** @typedef {import("./run.js").Lane} Lane */
/** @typedef {import("./paint.js").Scene} Scene */

// In pixels. A bar narrower than the first only adds to how busy its pixels are.
const SOLID_WIDTH = 1.5;
const LOWEST_BAR = 2;
const LABELLED_BAR = 14;
const FADED = 0.2;

export class LanePainter {
  /** @param {CanvasRenderingContext2D} pen @param {number} height @param {Scene} scene */
  constructor(pen, height, scene) {
    this.pen = pen;
    this.scene = scene;
    this.width = pen.canvas.clientWidth;
    this.height = height;
    // The rest is for the underline.
    this.barHeight = Math.floor(0.75 * height);
    /** By colour, how busy each pixel is with bars too narrow to draw.
     * @type {Map<string, Float32Array>} */
    this.busy = new Map();
  }

  /** @param {Lane} lane */
  paint(lane) {
    const { view, found, faded, outlined, colour } = this.scene;
    const bars = lane.bars
      .slice(firstAfter(lane, view.start), firstAfter(lane, view.end) + 1)
      .filter((bar) => bar.start <= view.end);
    this.pen.fillStyle = colour("rule");
    this.pen.fillRect(0, this.barHeight, this.width, 1);
    const hits = bars.filter((bar) => found.has(bar));
    this.paintBars(
      bars.filter((bar) => !found.has(bar)),
      faded.includes(lane.run) ? FADED : 1,
    );
    // These come last, so that no busy neighbour hides them.
    this.cover(hits, colour("found"), 0, this.height, 3);
    this.paintBars(hits, 1);
    const underline = Math.ceil(this.height / 8);
    this.cover(
      bars.filter((bar) => bar.isMarked),
      colour("ink"),
      this.barHeight + 1,
      underline,
      0,
    );
    this.pen.strokeStyle = colour("ink");
    this.pen.lineWidth = 2;
    for (const bar of bars.filter((bar) => outlined.includes(bar))) {
      this.pen.strokeRect(
        this.x(bar.start),
        1,
        Math.max(1, this.x(bar.end) - this.x(bar.start)),
        this.barHeight - 1,
      );
    }
  }

  /** @param {number} time */
  x(time) {
    return Math.max(0, Math.min(1, this.scene.view.shareOf(time))) * this.width;
  }

  /** Fills a band behind or under `bars`, and skips those on pixels that are filled already.
   * @param {Bar[]} bars @param {string} colour @param {number} top @param {number} height @param {number} margin */
  cover(bars, colour, top, height, margin) {
    this.pen.fillStyle = colour;
    let covered = -margin;
    for (const { start, end } of bars) {
      const [left, right] = [
        Math.floor(this.x(start)) - margin,
        Math.floor(this.x(end)) + 1 + margin,
      ];
      if (right > covered) this.pen.fillRect(left, top, right - left, height);
      covered = right;
    }
  }

  /** @param {Bar[]} bars @param {number} opacity */
  paintBars(bars, opacity) {
    this.pen.globalAlpha = opacity;
    for (const bar of bars) this.paintBar(bar);
    this.paintBusy();
    this.busy.clear();
    this.pen.globalAlpha = 1;
  }

  /** @param {Bar} bar */
  paintBar(bar) {
    const [left, right] = [this.x(bar.start), this.x(bar.end)];
    if (bar.pieces.length === 0) {
      this.fill(bar, left, right);
    } else {
      for (const [start, end] of bar.pieces) this.fill(bar, this.x(start), this.x(end));
    }
    if (bar.pieces.length > 0 && right - left > 2 * SOLID_WIDTH) {
      this.pen.strokeStyle = this.scene.colour(bar.kind.colour);
      this.pen.lineWidth = 0.5;
      this.pen.strokeRect(left, 0.5, right - left, this.barHeight - 1);
    }
    if (right - left > 12 && this.barHeight >= LABELLED_BAR && !bar.kind.isLevel)
      this.paintLabel(bar, left, right - left);
  }

  /** @param {Bar} bar @param {number} left @param {number} right */
  fill({ kind, height }, left, right) {
    if (right - left >= SOLID_WIDTH) {
      // A gap keeps neighbours apart where there is room for one.
      const gap = right - left > 5 && !kind.isLevel ? 1 : 0;
      this.pen.fillStyle = this.scene.colour(kind.colour);
      this.pen.fillRect(
        left,
        this.barHeight * (1 - height),
        right - left - gap,
        this.barHeight * height,
      );
      return;
    }
    const busy = this.busy.get(kind.colour) ?? new Float32Array(this.width);
    this.busy.set(kind.colour, busy);
    for (let pixel = Math.floor(left); pixel < right; pixel++) {
      busy[pixel] += (Math.min(right, pixel + 1) - Math.max(left, pixel)) * height;
    }
  }

  paintBusy() {
    const stacked = new Float32Array(this.width);
    for (const [colour, busy] of this.busy) {
      this.pen.fillStyle = this.scene.colour(colour);
      busy.forEach((share, pixel) => {
        if (share === 0) return;
        const height = Math.min(
          Math.max(LOWEST_BAR, share * this.barHeight),
          this.barHeight - stacked[pixel],
        );
        stacked[pixel] += height;
        this.pen.fillRect(pixel, this.barHeight - stacked[pixel], 1, height);
      });
    }
  }

  /** @param {Bar} bar @param {number} left @param {number} width */
  paintLabel(bar, left, width) {
    const { kind, label, pieces } = bar;
    const { pen, scene } = this;
    const text = kind.prefix + label;
    const fits = width > 70 || pen.measureText(text).width + 6 <= width;
    pen.save();
    pen.beginPath();
    pen.rect(left, 0, width - 2, this.barHeight);
    pen.clip();
    const isHollow = pieces.length > 0;
    const isOnPaper = pen.globalAlpha < 1 || (isHollow && !scene.found.has(bar));
    const onFill = kind.isDark && !isHollow ? "#ffffff" : "#000000";
    pen.fillStyle = isOnPaper ? scene.colour("ink") : onFill;
    pen.fillText(fits ? text : kind.prefix, left + 3, this.barHeight / 2);
    pen.restore();
  }
}
