// Says how each kind of bar looks, and makes the legend.
import { element } from "dom.js";

/** Its `colour` is one of colours.css.
 * @typedef {{ colour: string, meaning: string, prefix: string, isDark: boolean, isOnGpu: boolean, isLevel: boolean }} Kind */

/** @param {string} colour @param {string} meaning @param {Partial<Kind>} [more] @returns {Kind} */
function kind(colour, meaning, more) {
  return { colour, meaning, prefix: "", isDark: false, isOnGpu: true, isLevel: false, ...more };
}

const HOST = kind("host", "the host's calls and work", { isOnGpu: false });
// In the order of `Kind` in lanes.rs.
export const KINDS = [
  kind("input", "copy in", { prefix: "› ", isDark: true }),
  kind("kernel", "kernel"),
  kind("output", "copy out", { prefix: "‹ " }),
  kind("device-copy", "device copy"),
  HOST,
  HOST,
  kind("load", "a link's load", { isOnGpu: false, isLevel: true }),
  kind("allocation", "allocation", { isOnGpu: false }),
  kind("callback", "callback", { isDark: true }),
  kind("unexplained", "unexplained", { isDark: true }),
  kind("steady", "stands for skipped turns", { isOnGpu: false }),
  kind("collective", "collective"),
];

/** It has only the kinds that occur.
 * @param {import("./run.js").Run[]} runs */
export function legendOf(runs) {
  /** @param {string} colour @param {string} text */
  const entry = (colour, text) => {
    const swatch = element("i");
    swatch.style.background = `var(--${colour})`;
    return element("span", swatch, text);
  };
  const occurring = [...new Set(KINDS)].filter((kind) => runs.some((run) => run.kinds.has(kind)));
  const marked = Object.assign(element("i"), { className: "marked" });
  return [
    ...occurring.map(({ colour, prefix, meaning }) => entry(colour, prefix + meaning)),
    entry("found", "found"),
    element("span", marked, runs[0].marked),
  ];
}
