// Shows the rows of one run on the page. Only those on screen are drawn, unless it is printed.
import { element } from "dom.js";
import { laneHeight, paintRow } from "paint.js";
import { isPrinting } from "printing.js";
import { distance, nearest } from "run.js";
import { formatTime } from "time.js";

// How far beside a bar the pointer may be, in pixels.
const REACH = 3;

export class Panel {
  /** @param {import("./run.js").Run} run @param {string} title @param {() => void} needsPainting */
  constructor(run, title, needsPainting) {
    this.run = run;
    this.element = element("div");
    this.element.className = "panel";
    const time = formatTime(run.total + run.skipped);
    if (run.caption) this.element.append(element("p", run.caption));
    if (title) this.element.append(element("h3", `${title}: ${time}`));
    /** @type {Map<Element, number>} */
    this.rowOf = new Map();
    /** @type {Set<number>} */
    this.onScreen = new Set();
    this.observer = new IntersectionObserver(
      (entries) => {
        for (const entry of entries) this.notice(entry);
        needsPainting();
      },
      { rootMargin: "300px" },
    );
    this.canvases = run.rows.map((_, row) => this.addRow(row));
  }

  /** @param {number} row */
  addRow(row) {
    const { name, lanes } = this.run.rows[row];
    const canvas = Object.assign(element("canvas"), { width: 0, height: 0 });
    canvas.style.height = `${lanes.length * laneHeight(lanes)}px`;
    const label = Object.assign(element("span", name), { title: name });
    this.element.append(Object.assign(element("p", label, canvas), { className: "row" }));
    this.rowOf.set(canvas, row);
    this.observer.observe(canvas);
    return canvas;
  }

  /** @param {IntersectionObserverEntry} entry */
  notice({ target, isIntersecting }) {
    const row = this.rowOf.get(target) ?? 0;
    if (isIntersecting) {
      this.onScreen.add(row);
    } else {
      this.onScreen.delete(row);
      // It gives its pixels back.
      if (!isPrinting()) this.canvases[row].width = 0;
    }
  }

  /** @param {import("./paint.js").Scene} scene */
  paint(scene) {
    const rows = isPrinting() ? this.canvases.keys() : this.onScreen;
    for (const row of rows) paintRow(this.canvases[row], this.run.rows[row].lanes, scene);
  }

  /** The operation at a point of the window.
   * @param {number} x @param {number} y @param {import("./view.js").View} view */
  placeAt(x, y, view) {
    for (const row of this.onScreen) {
      const box = this.canvases[row].getBoundingClientRect();
      if (x < box.left || y < box.top || y >= box.bottom) continue;
      const { lanes } = this.run.rows[row];
      const time = view.timeAt((x - box.left) / box.width);
      const place = nearest(lanes[Math.floor(((y - box.top) / box.height) * lanes.length)], time);
      return distance(place.bar, time) <= (REACH * view.span) / box.width ? place : undefined;
    }
  }

  /** @param {number} row */
  scrollTo(row) {
    this.canvases[row].parentElement?.scrollIntoView({ block: "nearest" });
  }

  remove() {
    this.observer.disconnect();
    this.element.remove();
  }
}
