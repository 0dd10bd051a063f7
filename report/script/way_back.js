// Returns the reader to the finding or the row that led to the timeline, also by the browser's Back.

const AT_TIMELINE = "timeline";

export class WayBack {
  constructor() {
    /** @type {HTMLElement | undefined} */
    this.origin = undefined;
    addEventListener("popstate", ({ state }) => state === AT_TIMELINE || this.take());
  }

  /** @param {HTMLElement} origin */
  remember(origin) {
    this.origin = origin;
    // In a frame, the history is the notebook's.
    if (window === top && history.state !== AT_TIMELINE) history.pushState(AT_TIMELINE, "");
  }

  take() {
    this.origin?.scrollIntoView({ block: "center" });
    this.origin?.focus({ preventScroll: true });
  }
}
