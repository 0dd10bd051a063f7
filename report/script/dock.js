// The dock under a timeline says what was found, and what an operation is.
import { element, part } from "dom.js";
import { formatTime } from "time.js";

/** @typedef {import("./run.js").Place} Place */

export class Dock {
  /** @param {HTMLElement} timeline */
  constructor(timeline) {
    this.timeline = timeline;
    this.root = part(timeline, ".dock");
    this.hint = part(this.root, ".detail").textContent ?? "";
    /** @type {Place | undefined} */
    this.place = undefined;
  }

  /** @param {string} text */
  showFound(text) {
    part(this.root, ".matches").textContent = text;
  }

  /** Were it to shrink from under a pointer that it has just covered, it would flicker.
   * @param {boolean} isHeld */
  holdHeight(isHeld) {
    this.root.style.minHeight = isHeld ? `${this.root.offsetHeight}px` : "";
  }

  /** @param {Place | undefined} place */
  show(place) {
    if (place === this.place) return;
    this.place = place;
    part(this.root, ".detail").replaceChildren(...(place ? describe(place) : [this.hint]));
    part(this.root, ".whole-name code").textContent = place?.bar.name ?? "";
    part(this.root, ".whole-name").hidden = !place?.bar.name;
    this.root.scrollTop = 0;
  }

  /** Makes the next row that is scrolled to stop above it. */
  keepRowsClear() {
    this.timeline.style.setProperty("--dock", `${this.root.offsetHeight}px`);
  }
}

/** @param {Place} place @returns {(Node | string)[]} */
function describe({ bar, lane: { run, row } }) {
  const length = bar.end - bar.start;
  const precision = Math.max(length, 0.01) / 100;
  const when = `${formatTime(length, precision)} from ${formatTime(bar.start, precision)}`;
  const where = [run.title, run.rows[row].name].filter(Boolean).join(", ");
  const marked = bar.isMarked ? `, ${run.marked}` : "";
  const origin = bar.origin && ` From ${bar.origin}.`;
  return [element("b", bar.label), `: ${when} (${where})${marked}. ${bar.detail}${origin}`];
}
