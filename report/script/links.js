// Leads from a finding, a table's row or a case to what it is about, in the timeline.
import { part, parts } from "dom.js";
import { Matches } from "matches.js";

/** @typedef {import("./timeline.js").Timeline} Timeline */

/** @param {Timeline} timeline */
export function linkToTimeline(timeline) {
  const links = {
    "[data-fix]": showFinding,
    ".to-operations": showOperations,
    ".to-timeline": showCase,
  };
  for (const [selector, show] of Object.entries(links)) {
    for (const button of parts(document, selector)) {
      button.addEventListener("click", () => {
        timeline.wayBack.remember(button);
        show(timeline, button);
        timeline.present();
      });
    }
  }
}

/** Marks a finding's operations, above the run after its fix.
 * @param {Timeline} timeline @param {HTMLElement} button */
function showFinding(timeline, button) {
  const { store } = timeline;
  const fix = store.fix(Number(button.dataset.fix));
  const [before, after] = [store.runs(fix.before), store.runs(fix.after)];
  timeline.showRuns(before.length > 0 ? [...before, ...after] : store.usualRuns());
  const isMissing = fix.after && after.length === 0;
  const missing = isMissing ? ` (too large for this page: use --rewrite ${fix.after})` : "";
  const sites = new Set(fix.sites);
  timeline.find(new Matches(`${fix.name}${missing}: `, before, (bar) => sites.has(bar.site)));
}

/** @param {Timeline} timeline @param {HTMLElement} button named for a kernel or an origin */
function showOperations(timeline, button) {
  const [name, runs] = [button.textContent ?? "", timeline.store.usualRuns()];
  timeline.showRuns(runs);
  timeline.find(
    new Matches(
      `${name}: `,
      runs,
      (bar) => bar.kind.isOnGpu && [bar.label, bar.origin].includes(name),
    ),
  );
}

/** @param {Timeline} timeline @param {HTMLElement} button in the row of a case */
function showCase(timeline, button) {
  const row = /** @type {HTMLElement} */ (button.closest("tr"));
  const runs = timeline.store.runs(row.dataset.case ?? null);
  if (runs.length > 0) return timeline.showRuns(runs);
  const option = `--case ${part(row, ".to-point").textContent}`;
  timeline.find(new Matches(`That case is too large for this page: use ${option}. `, [], Boolean));
}
