// Brings each part of a page to life.
import { linkCases, readOutPoints } from "charts.js";
import { makeCopyable } from "code.js";
import { parts } from "dom.js";
import { linkToTimeline } from "links.js";
import { followPrinting } from "printing.js";
import { makeSortable } from "tables.js";
import { Timeline } from "timeline.js";

parts(document, ".sortable").forEach(makeSortable);
parts(document, ".chart").forEach(readOutPoints);
parts(document, ".code").forEach(makeCopyable);
linkCases();

const timelines = parts(document, ".timeline").map((root) => new Timeline(root));
timelines.forEach(linkToTimeline);
followPrinting(() => {
  for (const timeline of timelines) timeline.paint();
});
