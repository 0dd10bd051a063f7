// Sorts a table by the column whose title is clicked.
import { part, parts } from "dom.js";

/** @type {Record<string, number | undefined>} */
const UNITS = {
  ps: 1e-12,
  ns: 1e-9,
  µs: 1e-6,
  ms: 1e-3,
  min: 60,
  h: 3600,
  KiB: 2 ** 10,
  MiB: 2 ** 20,
  GiB: 2 ** 30,
  TiB: 2 ** 40,
};

/** Of a range, it is the start.
 * @param {string} text */
function quantityIn(text) {
  const [, number, unit] = text.match(/^([+-]?[\d.]+) ?(\S*)/) ?? [];
  return number === undefined ? Number.NEGATIVE_INFINITY : Number(number) * (UNITS[unit] ?? 1);
}

/** @param {HTMLElement} table */
export function makeSortable(table) {
  const [heads, body] = [parts(table, "th"), part(table, "tbody")];
  const collator = new Intl.Collator("en", { numeric: true });
  heads.forEach((head, column) => {
    head.addEventListener("click", () => {
      const isNumber = head.classList.contains("number");
      const order = head.getAttribute("aria-sort");
      const descends = order ? order === "ascending" : isNumber;
      const rows = parts(body, "tr").map((row) => ({
        row,
        text: row.children[column].textContent ?? "",
      }));
      /** @type {(a: string, b: string) => number} */
      const compare = isNumber ? (a, b) => quantityIn(a) - quantityIn(b) || 0 : collator.compare;
      rows.sort((a, b) => (descends ? compare(b.text, a.text) : compare(a.text, b.text)));
      for (const { row } of rows) body.append(row);
      for (const other of heads) other.removeAttribute("aria-sort");
      head.setAttribute("aria-sort", descends ? "descending" : "ascending");
    });
  });
}
