// Brings each part of a page to life.
import { linkCases, readOutPoints } from "charts.js";
import { parts } from "dom.js";
import { makeSortable } from "tables.js";
import { Timeline } from "timeline.js";

parts(document, ".sortable").forEach(makeSortable);
parts(document, ".chart").forEach(readOutPoints);
linkCases();

const [timeline] = parts(document, ".timeline").map((root) => new Timeline(root));
for (const button of parts(document, "[data-fix]")) {
  button.addEventListener("click", () => timeline.showFinding(button));
}
for (const button of parts(document, ".to-operations")) {
  button.addEventListener("click", () => timeline.showOperations(button.textContent ?? ""));
}
