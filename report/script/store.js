// Reads the runs and findings that a page carries. A run is read only when it is first shown.
import { part, parts } from "dom.js";
import { Run } from "run.js";

/** It names the runs before and after it by their keys.
 * @typedef {{ name: string, sites: number[], before: string, after: string | null }} Fix */

export class Store {
  /** @param {HTMLElement} root */
  constructor(root) {
    this.root = root;
    /** @type {Map<HTMLElement, Run>} */
    this.known = new Map();
  }

  /** There are none if the page had no room for them.
   * @param {string | null} key */
  runs(key) {
    const all = parts(this.root, ".run");
    return all.filter((data) => data.dataset.key === key).map((data) => this.read(data));
  }

  /** Those that a page starts with. */
  usualRuns() {
    return parts(this.root, ".run.shown").map((data) => this.read(data));
  }

  /** @param {HTMLElement} data */
  read(data) {
    const run = this.known.get(data) ?? new Run(JSON.parse(data.textContent ?? ""));
    this.known.set(data, run);
    return run;
  }

  /** @param {number} index @returns {Fix} */
  fix(index) {
    return JSON.parse(part(this.root, ".fixes").textContent ?? "")[index];
  }
}
