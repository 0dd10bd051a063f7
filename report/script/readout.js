// Says what an operation is.
import { element } from "dom.js";
import { formatTime } from "time.js";

/** @param {import("./run.js").Place} place @returns {(Node | string)[]} */
export function describe({ bar, lane: { run, row } }) {
  const length = bar.end - bar.start;
  const precision = Math.max(length, 0.01) / 100;
  const when = `${formatTime(length, precision)} from ${formatTime(bar.start, precision)}`;
  const marked = bar.isMarked ? `, ${run.marked}` : "";
  const origin = bar.origin && ` From ${bar.origin}.`;
  const text = `: ${when} (${run.rows[row].name})${marked}. ${bar.detail}${origin} `;
  return [element("b", bar.label), text, element("code", bar.name)];
}
