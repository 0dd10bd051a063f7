// Each function looks through a whole page for one kind of fault, and lists what it finds. They run
// in the browser.

/** Text that is tiny, that reaches out of the window, or that is cut off by what holds it. */
export function cutOff() {
  const [walker, faults] = [document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), []];
  const range = document.createRange();
  while (walker.nextNode()) {
    const { parentElement: element, textContent } = walker.currentNode;
    if (!textContent.trim() || !element.checkVisibility()) continue;
    range.selectNode(walker.currentNode);
    const { left, right } = range.getBoundingClientRect();
    const isTiny = Number.parseFloat(getComputedStyle(element).fontSize) < 12;
    if (isTiny || left < 0 || right > document.documentElement.clientWidth)
      faults.push(textContent);
  }
  for (const element of document.body.querySelectorAll(":not(script, input, canvas)")) {
    if (getComputedStyle(element).overflow === "visible") continue;
    // A long table says that it scrolls.
    const isTall = element.scrollHeight > element.clientHeight + 1 && !element.matches(".long");
    if (isTall || element.scrollWidth > element.clientWidth + 1) faults.push(element.textContent);
  }
  return faults;
}

/** Headings in which a word is broken over lines. */
export function brokenWords() {
  const range = document.createRange();
  return [...document.querySelectorAll("thead th, thead th button")].flatMap((head) => {
    const texts = [...head.childNodes].filter((node) => node.nodeType === Node.TEXT_NODE);
    const isBroken = (text, { 0: word, index }) => {
      range.setStart(text, index);
      range.setEnd(text, index + word.length);
      return new Set([...range.getClientRects()].map(({ top }) => top)).size > 1;
    };
    return texts
      .filter((text) => [...text.data.matchAll(/\w+/g)].some((word) => isBroken(text, word)))
      .map((text) => text.data);
  });
}

/** Text with less than WCAG's contrast of 4.5 against what lies behind it. */
export function faintText() {
  const pen = document.createElement("canvas").getContext("2d", { willReadFrequently: true });
  const known = new Map();
  const luminance = (colour) => {
    if (!known.has(colour)) {
      pen.fillStyle = colour;
      pen.fillRect(0, 0, 1, 1);
      const [red, green, blue] = [...pen.getImageData(0, 0, 1, 1).data].map((part) => part / 255);
      const linear = (part) => (part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4);
      known.set(colour, 0.2126 * linear(red) + 0.7152 * linear(green) + 0.0722 * linear(blue));
    }
    return known.get(colour);
  };
  const behind = (element) => {
    const { backgroundColor } = getComputedStyle(element);
    return backgroundColor === "rgba(0, 0, 0, 0)" ? behind(element.parentElement) : backgroundColor;
  };
  const isFaint = (element) => {
    const both = [getComputedStyle(element).color, behind(element)].map(luminance);
    return (Math.max(...both) + 0.05) / (Math.min(...both) + 0.05) < 4.5;
  };
  const hasText = (element) =>
    [...element.childNodes].some((node) => node.nodeType === Node.TEXT_NODE && node.data.trim());
  return [...document.body.querySelectorAll(":not(script, :disabled)")]
    .filter((element) => hasText(element) && isFaint(element))
    .map((element) => element.textContent);
}

/** Colours that stand for two things, in the legend, the charts and the warnings. */
export function ambiguousColours() {
  const meanings = new Map();
  const note = (selector, property, meaningOf) => {
    for (const element of document.querySelectorAll(selector)) {
      const colour = getComputedStyle(element)[property];
      meanings.set(colour, (meanings.get(colour) ?? new Set()).add(meaningOf(element)));
    }
  };
  note(".colours i:not(.marked)", "backgroundColor", (swatch) => swatch.parentElement.textContent);
  note(".bar, .point", "backgroundColor", () => "a prediction");
  note(".warning, .hypothesis", "borderLeftColor", () => "text");
  note(".link, h1", "color", () => "text");
  return [...meanings.values()].filter((all) => all.size > 1).map((all) => [...all]);
}

/** Columns of figures that are out of order when they are sorted, by what their cells say. */
export function missorted() {
  const SCALES = { ps: 1e-12, ns: 1e-9, µs: 1e-6, ms: 1e-3, KB: 1e3, MB: 1e6, GB: 1e9 };
  Object.assign(SCALES, { KiB: 2 ** 10, MiB: 2 ** 20, GiB: 2 ** 30 });
  // Without its sign, as errors and changes go by their size.
  const size = (text) => {
    const [, number, unit] = text.match(/([\d.]+) ?([A-Za-zµ]*)/) ?? [];
    return number && Number(number) * (SCALES[unit] ?? 1);
  };
  const faults = [];
  for (const head of document.querySelectorAll(".sortable th.number")) {
    for (const sign of [-1, 1]) {
      head.click();
      const rows = [...head.closest("table").tBodies[0].rows];
      const fits = (row) =>
        !/^(no|cannot run)$/.test(row.querySelector("[data-title=fits]")?.textContent);
      const sizes = rows.map((row) =>
        fits(row) ? size(row.cells[head.cellIndex].textContent) : undefined,
      );
      const isInOrder = (next, index) =>
        index === 0 || next === undefined || sign * (next - sizes[index - 1]) >= -0.005 * next;
      if (head.textContent !== "over the best" && !sizes.every(isInOrder))
        faults.push(head.textContent);
    }
  }
  return faults;
}
