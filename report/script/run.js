// Puts one run's operations, as `lanes.rs` writes them, in rows in which none hides another.

/** @typedef {[start: number, end: number]} Stretch */
/** @typedef {[start: number, end: number, kind: number, height: number, label: number, name: number, origin: number, detail: number, cause: number, site: number, marked: number, pieces: Stretch[]]} PackedBar */
/** @typedef {{ key: string, title: string, total: number, skipped: number, marked: string, finds_marked: boolean, texts: string[], bars: PackedBar[], rows: { name: string, bars: number[] }[] }} PackedRun */
/** @typedef {{ colour: string, prefix: string, isOnGpu: boolean, isLevel: boolean }} Kind */
/** @typedef {{ start: number, end: number, kind: Kind, height: number, label: string, name: string, origin: string, detail: string, cause: number, site: number, isMarked: boolean, pieces: Stretch[] }} Bar */
/** Bars that do not overlap, in order of time. A row has several where its operations do.
 * @typedef {{ run: Run, row: number, bars: Bar[] }} Lane */
/** @typedef {{ bar: Bar, lane: Lane }} Place */

/** @param {string} colour @param {Partial<Kind>} [more] @returns {Kind} */
const kind = (colour, more) => ({ colour, prefix: "", isOnGpu: true, isLevel: false, ...more });
// In the order of `Kind` in lanes.rs.
const KINDS = [
  kind("series-0", { prefix: "› " }),
  kind("series-2"),
  kind("series-1", { prefix: "‹ " }),
  kind("series-3"),
  kind("faint", { isOnGpu: false }),
  kind("faint", { isOnGpu: false }),
  kind("faint", { isOnGpu: false, isLevel: true }),
  kind("series-4", { isOnGpu: false }),
  kind("series-4"),
  kind("faint"),
  kind("series-4", { isOnGpu: false }),
  kind("series-3"),
];

export class Run {
  /** @param {PackedRun} packed */
  constructor({ title, total, skipped, marked, finds_marked, texts, bars, rows }) {
    this.title = title;
    this.total = total;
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
