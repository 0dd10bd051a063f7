// Keeps the selected operation, and goes from it to another.
import { nearest } from "run.js";

/** @typedef {import("./run.js").Place} Place */

export class Cursor {
  /** @param {import("./run.js").Run[]} runs */
  constructor(runs) {
    this.lanes = runs.flatMap((run) => run.lanes);
    /** @type {Place | undefined} */
    this.place = undefined;
    /** The places from which the reader went to a cause.
     * @type {Place[]} */
    this.trail = [];
  }

  get time() {
    return this.place && (this.place.bar.start + this.place.bar.end) / 2;
  }

  get cause() {
    const run = this.place?.lane.run;
    return this.place && run?.placeOf(run.bars[this.place.bar.cause]);
  }

  /** Gives the cause, and remembers the way back. */
  leaveForCause() {
    if (this.place && this.cause) this.trail.push(this.place);
    return this.cause;
  }

  /** The neighbour in its lane. With no selection, this starts near `time`.
   * @param {number} step @param {number} time */
  along(step, time) {
    if (!this.place) return this.across(1, time);
    const { bar, lane } = this.place;
    return { bar: lane.bars[lane.bars.indexOf(bar) + step] ?? bar, lane };
  }

  /** The same for the lane above or below.
   * @param {number} step @param {number} time */
  across(step, time) {
    /** @type {import("./run.js").Lane | undefined} */
    const lane = this.lanes[this.place ? this.lanes.indexOf(this.place.lane) + step : 0];
    return lane && nearest(lane, this.time ?? time);
  }
}
