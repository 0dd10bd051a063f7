// Pointing, clicking, dragging, pinching and the wheel. A plain wheel is left to scroll the page.

// A pointer that moves fewer pixels than this has clicked.
const CLICK_SLACK = 4;
const WHEEL_PIXELS_FOR_E = 300;
const PIXELS_IN_A_LINE = 30;

/**
 * @param {HTMLElement} area
 * @param {HTMLElement} axis has the width of the view
 * @param {import("./view.js").View} view
 * @param {{ point: (event?: PointerEvent) => void, click: (event: PointerEvent) => void }} reader
 */
export function followGestures(area, axis, view, reader) {
  /** Where each pointer that is down was last.
   * @type {Map<number, { x: number, y: number }>} */
  const down = new Map();
  let travelled = 0;

  /** @param {number} x */
  const shareAt = (x) => (x - axis.getBoundingClientRect().left) / axis.clientWidth;
  const grip = () => {
    const [first, second = first] = down.values();
    return {
      middle: (first.x + second.x) / 2,
      spread: Math.hypot(first.x - second.x, first.y - second.y),
    };
  };

  area.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    // So the drag goes on outside the timeline.
    area.setPointerCapture(event.pointerId);
    travelled = down.size === 0 ? 0 : Number.POSITIVE_INFINITY;
    down.set(event.pointerId, { x: event.clientX, y: event.clientY });
  });
  area.addEventListener("pointermove", (event) => {
    if (!down.has(event.pointerId)) return reader.point(event);
    const before = grip();
    down.set(event.pointerId, { x: event.clientX, y: event.clientY });
    const after = grip();
    travelled += Math.abs(after.middle - before.middle);
    if (before.spread > 0 && after.spread > 0)
      view.zoom(before.spread / after.spread, shareAt(before.middle));
    view.pan((before.middle - after.middle) / axis.clientWidth);
  });
  area.addEventListener("pointerup", (event) => {
    if (down.delete(event.pointerId) && travelled < CLICK_SLACK) reader.click(event);
  });
  area.addEventListener("pointercancel", (event) => down.delete(event.pointerId));
  area.addEventListener("pointerleave", () => reader.point());

  area.addEventListener(
    "wheel",
    (event) => {
      const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : PIXELS_IN_A_LINE;
      const [across, along] = [event.deltaX * unit, event.deltaY * unit];
      // A pinch on a touchpad comes as the wheel with Ctrl.
      if (event.ctrlKey || event.metaKey)
        view.zoom(Math.exp(along / WHEEL_PIXELS_FOR_E), shareAt(event.clientX));
      else if (event.shiftKey || Math.abs(across) > Math.abs(along))
        view.pan((across || along) / axis.clientWidth);
      else return;
      event.preventDefault();
    },
    { passive: false },
  );
}
