// Reads out a chart's points, and ties those of a scatter to their rows.
import { part, parts } from "dom.js";

/** @param {HTMLElement} chart */
export function readOutPoints(chart) {
  for (const type of ["pointerover", "focusin"]) {
    chart.addEventListener(type, ({ target }) => {
      const says =
        target instanceof Element && target.closest("[data-says]")?.getAttribute("data-says");
      if (says) part(chart, ".says").textContent = says;
    });
  }
}

/** A click on either leads to the other. */
export function linkCases() {
  for (const point of parts(document, ".point")) {
    const row = part(document, `tr[data-case="${point.dataset.case}"]`);
    /** @param {HTMLElement} target */
    const leadTo = (target) => {
      for (const other of parts(document, ".chosen")) other.classList.remove("chosen");
      for (const each of [point, row]) each.classList.add("chosen");
      target.scrollIntoView({ block: "center" });
      target.focus({ preventScroll: true });
    };
    point.addEventListener("click", () => leadTo(row));
    part(row, ".to-point").addEventListener("click", () => leadTo(point));
  }
}
