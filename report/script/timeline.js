// A timeline knows which runs it shows, and what the reader has selected and found in them.

import { Cursor } from "cursor.js";
import { Dock } from "dock.js";
import { part, parts } from "dom.js";
import { followGestures } from "gestures.js";
import { followKeys } from "keys.js";
import { legendOf } from "kinds.js";
import { Matches } from "matches.js";
import { paintAxis } from "paint.js";
import { Panel } from "panel.js";
import { Store } from "store.js";
import { formatTime } from "time.js";
import { View } from "view.js";
import { WayBack } from "way_back.js";

/** @typedef {import("./run.js").Place} Place */
/** @typedef {import("./run.js").Run} Run */
/** @typedef {import("./keys.js").Command} Command */

const PAN_SHARE = 0.2;

export class Timeline {
  /** @param {HTMLElement} root */
  constructor(root) {
    this.root = root;
    this.area = part(root, ".panels");
    /** @type {HTMLCanvasElement} */
    this.axis = part(root, ".axis");
    /** @type {HTMLInputElement} */
    this.input = part(root, "input");
    this.dock = new Dock(root);
    this.view = new View(() => this.paintSoon());
    this.store = new Store(root);
    /** @type {Panel[]} */
    this.panels = [];
    this.cursor = new Cursor([]);
    /** @type {Place | undefined} */
    this.pointed = undefined;
    /** @type {Matches | undefined} */
    this.matches = undefined;
    this.wayBack = new WayBack();
    this.frame = 0;
    this.listen();
    this.showRuns(this.store.usualRuns());
  }

  listen() {
    /** @type {Record<Command, () => void>} */
    const commands = {
      zoomIn: () => this.zoom(0.5),
      zoomOut: () => this.zoom(2),
      showAll: () => this.view.showAll(),
      panLeft: () => this.view.pan(-PAN_SHARE),
      panRight: () => this.view.pan(PAN_SHARE),
      earlier: () => this.goTo(this.cursor.along(-1, this.view.start)),
      later: () => this.goTo(this.cursor.along(1, this.view.start)),
      above: () => this.goTo(this.cursor.across(-1, this.view.start)),
      below: () => this.goTo(this.cursor.across(1, this.view.start)),
      goToCause: () => this.goTo(this.cursor.leaveForCause()),
      goBack: () => this.goTo(this.cursor.trail.pop()),
      nextMatch: () => this.goTo(this.matches?.advance(1)),
      previousMatch: () => this.goTo(this.matches?.advance(-1)),
      search: () => this.input.focus(),
      clear: () => this.showRuns(this.store.usualRuns()),
      leave: () => this.wayBack.take(),
    };
    followKeys(this.area, (command) => commands[command]());
    for (const button of parts(this.root, "[data-command]")) {
      button.addEventListener("click", commands[/** @type {Command} */ (button.dataset.command)]);
    }
    followGestures(this.area, this.axis, this.view, {
      point: (event) => this.point(event && this.placeAt(event)),
      click: (event) => this.select(this.placeAt(event)),
    });
    this.input.addEventListener("input", () => {
      const text = this.input.value;
      this.find(text.trim() ? Matches.containing(this.shownRuns(), text) : undefined);
    });
    this.input.addEventListener("keydown", (event) => {
      if (event.key === "Enter") commands[event.shiftKey ? "previousMatch" : "nextMatch"]();
    });
    new ResizeObserver(() => this.paintSoon()).observe(this.axis);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.paintSoon());
  }

  shownRuns() {
    return this.panels.map((panel) => panel.run);
  }

  /** @param {Run[]} runs */
  showRuns(runs) {
    for (const panel of this.panels) panel.remove();
    const titleOf = (/** @type {Run} */ run) =>
      runs.length > 1 ? run.title || "Before" : run.title;
    this.panels = runs.map((run) => new Panel(run, titleOf(run), () => this.paintSoon()));
    this.area.append(...this.panels.map((panel) => panel.element));
    part(this.root, ".colours").replaceChildren(...legendOf(runs));
    this.input.value = "";
    this.cursor = new Cursor(runs);
    this.select(undefined);
    this.find(runs[0].findsMarked ? Matches.marked(runs) : undefined);
    this.view.showAll(Math.max(...runs.map((run) => run.total)));
  }

  /** Comes into view, with all that is found. */
  present() {
    const places = this.matches?.places ?? [];
    const start = places.reduce((first, { bar }) => Math.min(first, bar.start), this.view.total);
    const end = places.reduce((last, { bar }) => Math.max(last, bar.end), 0);
    if (places.length > 0) this.view.frame(start, end);
    this.root.scrollIntoView();
    if (places.length > 0) this.scrollTo(places[0]);
    this.area.focus({ preventScroll: true });
  }

  /** @param {Place} place */
  scrollTo({ lane }) {
    this.dock.keepRowsClear();
    this.panels.find((panel) => panel.run === lane.run)?.scrollTo(lane.row);
  }

  /** @param {Matches | undefined} matches */
  find(matches) {
    this.matches = matches;
    this.dock.showFound(matches?.toString() ?? "");
    this.update();
  }

  /** @param {PointerEvent} event */
  placeAt({ clientX, clientY }) {
    return this.panels.map((panel) => panel.placeAt(clientX, clientY, this.view)).find(Boolean);
  }

  /** @param {Place | undefined} place */
  point(place) {
    if (place?.bar === this.pointed?.bar && place?.lane === this.pointed?.lane) return;
    this.pointed = place;
    this.dock.holdHeight(true);
    this.update();
  }

  /** @param {Place | undefined} place */
  select(place) {
    this.cursor.place = place;
    this.pointed = undefined;
    this.dock.holdHeight(false);
    this.dock.showFound(this.matches?.toString() ?? "");
    this.update();
  }

  /** Selects it, and brings it into view.
   * @param {Place | undefined} place */
  goTo(place) {
    if (!place) return;
    this.select(place);
    this.view.reveal(place.bar.start, place.bar.end);
    this.scrollTo(place);
  }

  /** About the selection, if that is in view.
   * @param {number} factor */
  zoom(factor) {
    const share = this.view.shareOf(this.cursor.time ?? Number.NEGATIVE_INFINITY);
    this.view.zoom(factor, share >= 0 && share <= 1 ? share : 0.5);
  }

  update() {
    /** @param {Command} command @returns {HTMLButtonElement} */
    const button = (command) => part(this.root, `[data-command=${command}]`);
    this.dock.show(this.pointed ?? this.cursor.place);
    button("goToCause").disabled = !this.cursor.cause;
    button("nextMatch").disabled = button("previousMatch").disabled = !this.matches?.places.length;
    button("leave").hidden = !this.wayBack.origin;
    this.paintSoon();
  }

  paintSoon() {
    cancelAnimationFrame(this.frame);
    this.frame = requestAnimationFrame(() => this.paint());
  }

  paint() {
    const { view } = this;
    const style = getComputedStyle(this.root);
    /** @type {Record<string, string>} */
    const colours = {};
    const scene = {
      view,
      found: this.matches?.bars ?? new Set(),
      faded: this.matches?.faded ?? [],
      outlined: [this.cursor.place?.bar, this.pointed?.bar],
      colour: (/** @type {string} */ name) => {
        colours[name] ??= style.getPropertyValue(`--${name}`);
        return colours[name];
      },
    };
    paintAxis(this.axis, scene);
    for (const panel of this.panels) panel.paint(scene);
    const [from, to] = [view.start, view.end].map((time) => formatTime(time, view.span / 200));
    part(this.root, ".window").textContent = `${from} to ${to}`;
  }
}
