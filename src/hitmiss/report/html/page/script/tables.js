// Tables: sorting those that Python has written, and scrolling all of them.

import { all, element, setText } from "page/dom.js";
import { say } from "page/report.js";

const { compare } = new Intl.Collator(undefined, { numeric: true });

/**
 * The number that a cell starts with, or NaN.
 * @param {string} text
 */
const numberIn = (text) => Number.parseFloat(text.replaceAll(",", ""));

/**
 * @param {HTMLTableElement} table
 * @param {HTMLTableCellElement} heading
 */
function sortBy(table, heading) {
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of table.rows[0].cells) other.removeAttribute("aria-sort");
  heading.ariaSort = sign < 0 ? "descending" : "ascending";
  const [body] = table.tBodies;
  const rows = [...body.rows].map((row) => {
    const { textContent: text, tagName } = row.cells[heading.cellIndex];
    return { row, text, value: tagName === "TH" ? Number.NaN : numberIn(text) };
  });
  // A dash comes last in either direction.
  rows.sort(
    (a, b) =>
      Number(Number.isNaN(a.value)) - Number(Number.isNaN(b.value)) ||
      sign * (a.value - b.value || compare(a.text, b.text)),
  );
  body.append(...rows.map(({ row }) => row));
  table.parentElement?.scrollTo({ top: 0 });
  const order = table.parentElement?.nextElementSibling;
  if (order?.matches(".order")) setText(order, say("sortedBy", { column: heading.textContent }));
}

/**
 * Says that a table is wider than its room, and fades it where more columns follow.
 * @param {HTMLElement} holder
 */
export function markMoreColumns(holder) {
  const mark = () => {
    const hidden = holder.scrollWidth - holder.clientWidth;
    holder.classList.toggle("too-wide", hidden > 1);
    holder.classList.toggle("goes-on", hidden > holder.scrollLeft + 1);
  };
  holder.dataset.more = say("moreColumns");
  holder.addEventListener("scroll", mark);
  // The mark changes the holder's height, which an observer must not do at once.
  const observer = new ResizeObserver(() => requestAnimationFrame(mark));
  for (const node of [holder, ...holder.children]) observer.observe(node);
}

export function makeTablesSortable() {
  for (const table of all("table.sortable")) {
    if (!(table instanceof HTMLTableElement)) continue;
    for (const heading of [...table.rows[0].cells].filter((cell) => cell.textContent)) {
      const onclick = () => sortBy(table, heading);
      heading.replaceChildren(element("button", { onclick }, heading.textContent));
    }
  }
}

/** Tells the style sheet how much of the page, or of a table, its pinned parts cover. */
export function keepFocusInView() {
  const measure = (/** @type {Element | null} */ part) => {
    const isPinned = part && getComputedStyle(part).position === "sticky";
    return `${isPinned ? part.getBoundingClientRect().height : 0}px`;
  };
  const observer = new ResizeObserver((entries) => {
    for (const { target } of entries) {
      const holder = target.closest(".tall") ?? document.documentElement;
      if (!(holder instanceof HTMLElement)) continue;
      const isTable = target instanceof HTMLTableElement;
      holder.style.setProperty("--covered-top", measure(isTable ? target.tHead : target));
      holder.style.setProperty("--covered-bottom", measure(isTable ? target.tFoot : null));
    }
  });
  for (const node of all("#bar, .tall > table")) observer.observe(node);
  // A browser scrolls only to what is wholly out of view, and does not count what covers it.
  addEventListener("focusin", ({ target }) => {
    if (!(target instanceof HTMLElement) || target.closest("#bar")) return;
    const isPinned = target.closest(".tall :is(thead, tfoot)");
    if (target.matches(":focus-visible") && !isPinned) target.scrollIntoView({ block: "nearest" });
  });
}
