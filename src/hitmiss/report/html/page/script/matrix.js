// The confusion matrix.

/** @import {Cell, Fold, Line, Model, View} from "page/types.js" */
import { chooseCell } from "page/cell-examples.js";
import { chosenFold, countOf, foldInView, linesOf, mistakesOf, titleOf } from "page/cells.js";
import { all, byId, element, find, setText, watcher } from "page/dom.js";
import { countText, report, say } from "page/report.js";
import { chosenClass, chosenMeasure, state } from "page/state.js";

const LARGEST_MIX_UPS = 8;
/** Turning a name as short as this saves no room. */
const SHORT_NAME = 2;
const ARROWS = new Map([
  ["ArrowUp", [-1, 0]],
  ["ArrowDown", [1, 0]],
  ["ArrowLeft", [0, -1]],
  ["ArrowRight", [0, 1]],
]);

/** @typedef {{node: HTMLTableCellElement, text: string, shade: string}} Slot */

const table = find("#matrix", HTMLTableElement);
const room = find("#matrix-room", HTMLElement);
const [layoutChanged, paintChanged] = [watcher(), watcher()];
const [chosenChanged, mixUpsChanged] = [watcher(), watcher()];

/** @type {Slot[][]} By row and column, with gaps for those that are not shown. */
let slots = [];
/** @type {Set<Slot>} */
let filled = new Set();
/** @type {{node: HTMLElement, letters: number}[]} A large matrix's columns, and their longest text. */
let held = [];

/** @param {View} view */
export function drawMatrix(view) {
  const { model, step } = view;
  const fold = foldInView(model);
  const isNew = layoutChanged(model, fold.classes, state.rows, chosenClass(model));
  if (isNew) layOut(model, fold);
  const measure = chosenMeasure(step);
  if (paintChanged(slots, step, measure)) paint(view, measure);
  if (chosenChanged(slots, view.cell?.join())) markChosen(view.cell);
  if (mixUpsChanged(step, state.limit)) listMixUps(view);
  setText(byId("matrix-caption"), [model.captions[measure], step.setting].join(" "));
  setText(byId("left-out"), fold.note);
  if (isNew) fit();
}

/**
 * @param {Model} model
 * @param {Fold} fold
 */
function layOut(model, fold) {
  const axisOf = (/** @type {Line[]} */ lines) => [
    ...fold.classes.map((position) => lines[position]),
    ...(fold.others ? [fold.others] : []),
    ...lines.slice(model.labels.length),
  ];
  const [rows, columns] = [
    axisOf(model.rows),
    model.perLabel ? model.columns : axisOf(model.columns),
  ];
  const isTurned = state.rows === "predicted" && !model.perLabel;
  const [down, across] = isTurned ? [columns, rows] : [rows, columns];
  const [downTitle, acrossTitle] = isTurned ? [model.axes[1], model.axes[0]] : model.axes;
  const chosen = chosenClass(model);
  const isMarked = (/** @type {Line} */ line, isColumn = false) =>
    line.line === chosen && !(isColumn && model.perLabel);
  const heading = (/** @type {Line} */ line, /** @type {string} */ scope) => {
    const node = element("th", { scope, title: line.name }, element("span", {}, line.short));
    node.classList.toggle("extra", line.isExtra);
    node.classList.toggle("chosen", isMarked(line, scope === "col"));
    return node;
  };
  slots = [];
  const body = down.map((first) => {
    const cells = across.map((second) => {
      const node = cellNode(model, isTurned ? [second, first] : [first, second]);
      node.classList.toggle("chosen", isMarked(first) || isMarked(second, true));
      return node;
    });
    return element("tr", {}, heading(first, "row"), cells);
  });
  const title = element("th", { class: "axis", colspan: across.length || 1 }, `${acrossTitle} →`);
  const corner = element("td", { class: "axis" }, `${downTitle} ↓`);
  const names = across.map((line) => heading(line, "col"));
  table.replaceChildren(
    element("thead", {}, element("tr", {}, element("td"), title), element("tr", {}, corner, names)),
    element("tbody", {}, body),
  );
}

/**
 * @param {Model} model
 * @param {[Line, Line]} lines
 */
function cellNode(model, lines) {
  const [{ line: row }, { line: column }] = lines;
  const isBackground = !model.perLabel && row === column && row === model.labels.length;
  if (isBackground) return element("td", { class: "blank" });
  const attributes = {
    tabindex: -1,
    "data-row": row,
    "data-column": column,
    title: titleOf(model, lines),
  };
  const onclick = () => node.textContent && chooseCell([row, column]);
  /** @type {HTMLTableCellElement} */
  const node = element("td", { ...attributes, "data-shade": "", onclick });
  slots[row] ??= [];
  slots[row][column] = { node, text: "", shade: "" };
  return node;
}

function fit() {
  const [rows, columns] = [table.rows.length - 2, table.rows[1].cells.length - 1];
  const explorer = byId("explorer");
  const isLarge = columns > 25;
  explorer.classList.toggle("wide", isLarge);
  holdColumns([]);
  explorer.style.removeProperty("--needed");
  const side = Math.max(19, Math.min(96, (room.clientWidth - 110) / columns - 2));
  const height = Math.round(Math.max(19, Math.min(side * 0.85, 340 / rows)));
  table.style.setProperty("--cell", `${side}px`);
  table.style.setProperty("--row", `${height}px`);
  table.style.setProperty("--digits", `${Math.max(11, Math.min(15, side * 0.36))}px`);
  table.classList.toggle("large", isLarge);
  // Column names stand upright only where they do not fit side by side.
  table.classList.remove("upright");
  const names = [...table.rows[1].cells].slice(1);
  const hasLongName = names.some(({ textContent }) => textContent.length > SHORT_NAME);
  table.classList.toggle("upright", hasLongName && table.offsetWidth > room.clientWidth);
  table.style.setProperty("--print-zoom", String(Math.min(1, 620 / table.offsetWidth)));
  // The examples give up room before the last column, which holds the misses, is cut off.
  const lacking = room.scrollWidth - room.clientWidth;
  const card = find("#matrix-card", HTMLElement).offsetWidth;
  if (lacking > 0) explorer.style.setProperty("--needed", `${card + lacking + 2}px`);
  if (isLarge) holdColumns([...table.rows[1].cells].map(({ offsetWidth }) => offsetWidth));
}

/**
 * With widths of their own, the browser need not measure thousands of cells at each threshold.
 * @param {number[]} widths
 */
function holdColumns(widths) {
  for (const { node } of held) node.remove();
  held = widths.map((width) => {
    return { node: element("colgroup", { style: `--least: ${width}px` }), letters: 0 };
  });
  table.prepend(...held.map(({ node }) => node));
  table.classList.toggle("held", held.length > 0);
}

/**
 * Only cells that change are touched, since a large matrix has thousands.
 * @param {View} view
 * @param {string} measure
 */
function paint({ step }, measure) {
  const { shade, share } = step.paint[measure];
  const { row, column, count, isRight } = step.cells;
  const emptied = filled;
  filled = new Set();
  row.forEach((line, index) => {
    const slot = slots[line]?.[column[index]];
    if (!slot) return;
    const text = report.shareTexts[share?.[index] ?? -1] ?? countText(count[index]);
    fill(slot, text, `${isRight[index] ? "right" : "wrong"}${shade[index]}`);
    filled.add(slot);
  });
  for (const slot of emptied) if (!filled.has(slot)) fill(slot, "", "");
}

/**
 * @param {Slot} slot
 * @param {string} text
 * @param {string} shade
 */
function fill(slot, text, shade) {
  if (text !== slot.text) setText(slot.node, text);
  const column = text !== slot.text && held[slot.node.cellIndex];
  if (column && text.length > column.letters) {
    column.letters = text.length;
    column.node.style.setProperty("--letters", String(text.length));
  }
  if (shade !== slot.shade) slot.node.setAttribute("data-shade", shade);
  [slot.text, slot.shade] = [text, shade];
}

/**
 * One cell takes the Tab key, and the arrow keys reach the others.
 * @param {Cell | null} cell
 */
function markChosen(cell) {
  const chosen = cell && slots[cell[0]]?.[cell[1]]?.node;
  for (const node of all("[tabindex='0'], [aria-selected]", table)) {
    node.tabIndex = -1;
    node.removeAttribute("aria-selected");
  }
  chosen?.setAttribute("aria-selected", "true");
  (chosen ?? table.querySelector("[tabindex]"))?.setAttribute("tabindex", "0");
}

/**
 * Where the matrix leaves classes out, this reaches their cells.
 * @param {View} view
 */
function listMixUps({ model, step }) {
  const { labels, perLabel } = model;
  const mistakes = chosenFold(model).classes.length < labels.length ? mistakesOf(step) : [];
  const mixUps = mistakes.filter((cell) => perLabel || Math.max(...cell) < labels.length);
  const buttons = mixUps.slice(0, LARGEST_MIX_UPS).map((cell) => {
    const values = {
      name: titleOf(model, linesOf(model, cell)),
      text: countText(countOf(step, cell)),
    };
    return element("button", { onclick: () => chooseCell(cell) }, say("labelled", values));
  });
  byId("mix-ups").replaceChildren(...buttons);
  byId("mistakes").hidden = !buttons.length;
}

table.addEventListener("keydown", (event) => {
  const from = event.target;
  if (!(from instanceof HTMLTableCellElement)) return;
  if (event.key === "Enter" || event.key === " ") {
    event.preventDefault();
    from.click();
  }
  const [down, across] = ARROWS.get(event.key) ?? [];
  if (down === undefined || event.altKey) return;
  event.preventDefault();
  const row = from.closest("tr")?.rowIndex ?? 0;
  const next = table.rows[row + down]?.cells[from.cellIndex + across];
  if (!next?.hasAttribute("tabindex")) return;
  [from.tabIndex, next.tabIndex] = [-1, 0];
  next.focus();
});

const widthChanged = watcher();
addEventListener("resize", () => widthChanged(innerWidth) && slots.length && fit());
