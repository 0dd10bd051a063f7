// Says which command each key gives a timeline.

/** @typedef {"zoomIn" | "zoomOut" | "showAll" | "panLeft" | "panRight" | "earlier" | "later" | "above" | "below" | "goToCause" | "goBack" | "nextMatch" | "previousMatch" | "search" | "clear" | "leave"} Command */

/** @type {Record<string, Command | undefined>} */
const KEYS = {
  "+": "zoomIn",
  "=": "zoomIn",
  "-": "zoomOut",
  0: "showAll",
  ArrowLeft: "earlier",
  ArrowRight: "later",
  ArrowUp: "above",
  ArrowDown: "below",
  Enter: "goToCause",
  Backspace: "goBack",
  n: "nextMatch",
  p: "previousMatch",
  "/": "search",
  Escape: "clear",
};
/** @type {Record<string, Command | undefined>} */
const SHIFTED_KEYS = { ArrowLeft: "panLeft", ArrowRight: "panRight" };

/** @param {HTMLElement} area @param {(command: Command) => void} obey */
export function followKeys(area, obey) {
  area.addEventListener("keydown", (event) => {
    const command = (event.shiftKey && SHIFTED_KEYS[event.key]) || KEYS[event.key];
    if (!command || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    obey(command);
  });
}
