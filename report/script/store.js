// Reads the runs and findings that a page carries. A run is read only when it is first shown.
import { part, parts } from "dom.js";
import { Run } from "run.js";

/** It names the runs before and after it by their keys.
 * @typedef {{ name: string, sites: number[], before: string, after: string | null }} Fix */

export class Store {
  /** @param {HTMLElement} root */
  constructor(root) {
    this.root = root;
    /** @type {Map<string, Run>} */
    this.runs = new Map();
  }

  /** @param {string | null} key */
  run(key) {
    const data = parts(this.root, ".run").find((script) => script.dataset.key === key);
    if (key === null || !data) return undefined;
    if (!this.runs.has(key)) this.runs.set(key, new Run(JSON.parse(data.textContent ?? "")));
    return this.runs.get(key);
  }

  /** Those that a page starts with. */
  usualRuns() {
    return parts(this.root, ".run.shown").flatMap((data) => this.run(data.dataset.key ?? "") ?? []);
  }

  /** @param {number} index @returns {Fix} */
  fix(index) {
    return JSON.parse(part(this.root, ".fixes").textContent ?? "")[index];
  }
}
