// Keeps the operations that a search or a finding has found, and the one that the reader is at.
import { formatTime } from "time.js";

/** @typedef {import("./run.js").Run} Run */
/** @typedef {import("./run.js").Bar} Bar */

export class Matches {
  /** @param {string} subject @param {Run[]} runs @param {(bar: Bar) => boolean} applies */
  constructor(subject, runs, applies) {
    this.subject = subject;
    this.places = runs.flatMap((run) =>
      operationsOf(run, applies).flatMap((bar) => run.placeOf(bar) ?? []),
    );
    this.bars = new Set(this.places.map(({ bar }) => bar));
    this.index = -1;
  }

  /** @param {Run[]} runs @param {string} text */
  static containing(runs, text) {
    const wanted = text.trim().toLowerCase();
    /** A run has a few long names, each thousands of times.
     * @type {Map<string, boolean>} */
    const known = new Map();
    /** @param {string} text */
    const contains = (text) =>
      known.get(text) ?? known.set(text, text.toLowerCase().includes(wanted)).get(text) ?? false;
    return new Matches(
      "",
      runs,
      (bar) => contains(bar.label) || contains(bar.name) || contains(bar.origin),
    );
  }

  /** @param {number} step */
  advance(step) {
    const { length } = this.places;
    this.index = (Math.max(this.index, step > 0 ? -1 : 0) + step + length) % Math.max(length, 1);
    return this.places.at(this.index);
  }

  toString() {
    const { length } = this.places;
    if (length === 0) return `${this.subject}No operation is found.`;
    const time = this.places.reduce((sum, { bar }) => sum + bar.end - bar.start, 0);
    const position = this.index < 0 ? "" : `${this.index + 1} of `;
    return `${this.subject}${position}${length} operation${length === 1 ? "" : "s"}, ${formatTime(time)} in all.`;
  }
}

/** In order of time. A host's call does not count beside the operation that it issued.
 * @param {Run} run @param {(bar: Bar) => boolean} applies */
function operationsOf(run, applies) {
  const all = run.bars.filter((bar) => !bar.kind.isLevel && applies(bar));
  const onGpu = new Set(all.filter((bar) => bar.kind.isOnGpu).map((bar) => bar.site));
  return all
    .filter((bar) => bar.kind.isOnGpu || !onGpu.has(bar.site))
    .sort((a, b) => a.start - b.start);
}
