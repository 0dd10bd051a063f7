// Keeps the operations that a search or a finding has found, and the one that the reader is at.
import { formatTime } from "time.js";

/** @typedef {import("./run.js").Run} Run */
/** @typedef {import("./run.js").Bar} Bar */

export class Matches {
  /** @param {string} subject @param {Run[]} runs @param {(bar: Bar) => boolean} applies */
  constructor(subject, runs, applies) {
    this.subject = subject;
    this.runs = runs;
    this.places = runs.flatMap((run) =>
      operationsOf(run, applies).flatMap((bar) => run.placeOf(bar) ?? []),
    );
    this.bars = new Set(this.places.map(({ bar }) => bar));
    this.index = -1;
    /** The runs in which all else fades. */
    this.faded = this.bars.size > 0 ? runs : [];
  }

  /** A page starts with these found, so nothing fades.
   * @param {Run[]} runs */
  static marked(runs) {
    const matches = new Matches(`Marked ${runs[0].marked}. `, runs, (bar) => bar.isMarked);
    return Object.assign(matches, { faded: [] });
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

  /** Each run has its own figures, as a sum over versions of a program would mean nothing. */
  toString() {
    if (this.places.length === 0) return `${this.subject}No operation is found.`;
    const current = this.places[this.index];
    const ofRun = (/** @type {Run} */ run) => {
      const places = this.places.filter(({ lane }) => lane.run === run);
      const title = this.runs.length > 1 ? `${run.title || "Before"}: ` : "";
      return title + summary(run, places, places.indexOf(current));
    };
    return this.subject + this.runs.map(ofRun).join(" ");
  }
}

/** Its figures are those of the page's tables, which count skipped turns too.
 * @param {Run} run @param {import("./run.js").Place[]} places @param {number} index of the reader's place, or -1 */
function summary(run, places, index) {
  if (places.length === 0) return "none.";
  const bars = places.map(({ bar }) => bar);
  const hasTotal = (/** @type {Bar} */ bar) => bar.kind.isOnGpu && bar.site >= 0;
  const sites = new Set(bars.filter(hasTotal).map((bar) => bar.site));
  const totals = [
    ...[...sites].map((site) => run.totals[site]),
    ...bars.filter((bar) => !hasTotal(bar)).map((bar) => [1, bar.end - bar.start]),
  ];
  const [count, time] = [0, 1].map((part) => totals.reduce((sum, total) => sum + total[part], 0));
  const all = `${Math.round(count)} operation${count === 1 ? "" : "s"}, ${formatTime(time)} in all`;
  const position = index < 0 ? "" : `${index + 1} of `;
  return Math.round(count) === bars.length
    ? `${position}${all}.`
    : `${all}; ${position}${bars.length} drawn.`;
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
