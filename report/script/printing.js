// Readies a page for paper, which is white and can be neither scrolled nor clicked.
import { parts } from "dom.js";

export const isPrinting = () => document.documentElement.classList.contains("printing");

/** @param {() => void} paint draws what a style sheet cannot */
export function followPrinting(paint) {
  /** @type {HTMLElement[]} */
  let opened = [];
  addEventListener("beforeprint", () => {
    document.documentElement.classList.add("printing");
    opened = parts(document, "details:not([open])");
    for (const details of opened) details.toggleAttribute("open", true);
    paint();
  });
  addEventListener("afterprint", () => {
    document.documentElement.classList.remove("printing");
    for (const details of opened) details.toggleAttribute("open", false);
    paint();
  });
}
