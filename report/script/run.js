// Puts one run's operations, as `lanes.rs` writes them, in rows in which none hides another.
import { KINDS } from "kinds.js";

/** @typedef {[start: number, end: number]} Stretch */
/** @typedef {[start: number, end: number, kind: number, height: number, label: number, name: number, origin: number, detail: number, cause: number, site: number, marked: number, pieces: Stretch[]]} PackedBar */
/** @typedef {{ key: string, title: string, caption: string, total: number, skipped: number, marked: string, finds_marked: boolean, texts: string[], bars: PackedBar[], totals: [count: number, time: number][], rows: { name: string, bars: number[] }[] }} PackedRun */
/** @typedef {import("./kinds.js").Kind} Kind */
/** @typedef {{ start: number, end: number, kind: Kind, height: number, label: string, name: string, origin: string, detail: string, cause: number, site: number, isMarked: boolean, pieces: Stretch[] }} Bar */
/** Bars that do not overlap, in order of time. A row has several where its operations do.
 * @typedef {{ run: Run, row: number, bars: Bar[] }} Lane */
/** @typedef {{ bar: Bar, lane: Lane }} Place */

export class Run {
  /** @param {PackedRun} packed */
  constructor({ title, caption, total, skipped, marked, finds_marked, texts, bars, totals, rows }) {
    this.title = title;
    this.caption = caption;
    this.total = total;
    /** By site, how often its operation ran on a GPU and for how long. */
    this.totals = totals;
    this.skipped = skipped;
    this.marked = marked;
    this.findsMarked = finds_marked;
    /** @type {Bar[]} */
    this.bars = bars.map(
      ([start, end, kind, height, label, name, origin, detail, cause, site, marked, pieces]) => ({
        start,
        end,
        kind: KINDS[kind],
        height,
        label: texts[label],
        name: texts[name],
        origin: texts[origin],
        detail: texts[detail],
        cause,
        site,
        isMarked: marked === 1,
        pieces,
      }),
    );
    this.kinds = new Set(this.bars.map((bar) => bar.kind));
    /** The first lane of each bar: a GPU's operation is in its stream's row too.
     * @type {Map<Bar, Lane>} */
    this.homes = new Map();
    this.rows = rows.map(({ name, bars }, row) => ({ name, lanes: this.packed(row, bars) }));
    this.lanes = this.rows.flatMap((row) => row.lanes);
  }

  /** @param {number} row @param {number[]} indices */
  packed(row, indices) {
    /** @type {Lane[]} */
    const lanes = [];
    for (const bar of indices.map((index) => this.bars[index])) {
      let lane = lanes.find(({ bars }) => bars[bars.length - 1].end <= bar.start);
      if (!lane) {
        lane = { run: this, row, bars: [] };
        lanes.push(lane);
      }
      lane.bars.push(bar);
      if (!this.homes.has(bar)) this.homes.set(bar, lane);
    }
    return lanes;
  }

  /** @param {Bar | undefined} bar @returns {Place | undefined} */
  placeOf(bar) {
    const lane = bar && this.homes.get(bar);
    return lane && { bar, lane };
  }
}

/** The index of the first bar that has not ended by `time`.
 * @param {Lane} lane @param {number} time */
export function firstAfter({ bars }, time) {
  let [low, high] = [0, bars.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (bars[middle].end < time) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** @param {Bar} bar @param {number} time */
export function distance({ start, end }, time) {
  return Math.max(start - time, time - end, 0);
}

/** @param {Lane} lane @param {number} time @returns {Place} */
export function nearest(lane, time) {
  const index = firstAfter(lane, time);
  const [before, after] = [lane.bars[index - 1], lane.bars[index]];
  const isAfter = !before || (after && distance(after, time) <= distance(before, time));
  return { bar: isAfter ? after : before, lane };
}
