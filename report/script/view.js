// A view is the stretch of time that is on screen. A position in it is a share of its width.

const SHORTEST_SPAN = 0.1;
// An operation that is brought into view takes at least the first share of it, and at most the second.
const VISIBLE_SHARE = 0.01;
const ROOMY_SHARE = 0.8;

export class View {
  /** @param {() => void} changed */
  constructor(changed) {
    this.changed = changed;
    this.total = SHORTEST_SPAN;
    this.start = 0;
    this.span = SHORTEST_SPAN;
  }

  get end() {
    return this.start + this.span;
  }

  /** @param {number} share */
  timeAt(share) {
    return this.start + share * this.span;
  }

  /** @param {number} time */
  shareOf(time) {
    return (time - this.start) / this.span;
  }

  /** @param {number} start @param {number} span */
  show(start, span) {
    this.span = Math.min(this.total, Math.max(SHORTEST_SPAN, span));
    this.start = Math.max(0, Math.min(start, this.total - this.span));
    this.changed();
  }

  /** @param {number} [total] of the longest run */
  showAll(total = this.total) {
    this.total = Math.max(total, SHORTEST_SPAN);
    this.show(0, this.total);
  }

  /** @param {number} factor on the span @param {number} anchor the share that stays in place */
  zoom(factor, anchor) {
    const span = Math.min(this.total, Math.max(SHORTEST_SPAN, this.span * factor));
    this.show(this.timeAt(anchor) - anchor * span, span);
  }

  /** @param {number} share */
  pan(share) {
    this.show(this.timeAt(share), this.span);
  }

  /** Shows this stretch with a little room around it.
   * @param {number} start @param {number} end */
  frame(start, end) {
    this.centre((start + end) / 2, (end - start) / ROOMY_SHARE);
  }

  /** Moves no more than it takes to see this stretch.
   * @param {number} start @param {number} end */
  reveal(start, end) {
    const span = Math.min(this.span, Math.max(end - start, SHORTEST_SPAN) / VISIBLE_SHARE);
    const isInView =
      start < this.end &&
      end > this.start &&
      (end - start > span || (start >= this.start && end <= this.end));
    if (span < this.span || !isInView)
      this.centre((start + end) / 2, Math.max(span, (end - start) / ROOMY_SHARE));
  }

  /** @param {number} time @param {number} span */
  centre(time, span) {
    this.show(time - span / 2, span);
  }
}
