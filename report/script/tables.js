// Sorts a table by the column whose title is clicked.
import { part, parts } from "dom.js";

const collator = new Intl.Collator("en", { numeric: true });

/** @param {HTMLElement} table */
export function makeSortable(table) {
  const heads = parts(table, "th");
  heads.forEach((head, column) => {
    head.addEventListener("click", () => {
      const isNumber = head.classList.contains("number");
      const order = head.getAttribute("aria-sort");
      const descends = order ? order === "ascending" : isNumber;
      sort(part(table, "tbody"), column, isNumber, descends);
      for (const other of heads) other.removeAttribute("aria-sort");
      head.setAttribute("aria-sort", descends ? "descending" : "ascending");
    });
  });
}

/** Rows without a figure, such as machines that do not fit, come last either way.
 * @param {HTMLElement} body @param {number} column @param {boolean} isNumber @param {boolean} descends */
function sort(body, column, isNumber, descends) {
  const rows = parts(body, "tr").map((row) => {
    const { dataset, textContent } = parts(row, "td")[column];
    const value = Number(dataset.value);
    const isLast = "last" in row.dataset || (isNumber && Number.isNaN(value));
    return { row, value, text: textContent ?? "", last: Number(isLast) };
  });
  const sign = descends ? -1 : 1;
  rows.sort((a, b) => {
    const order = isNumber ? a.value - b.value || 0 : collator.compare(a.text, b.text);
    return a.last - b.last || sign * order;
  });
  for (const { row } of rows) body.append(row);
}
