// The confusion matrix.

/** @import {Cell, Fold, Line, Model, View} from "page/types.js" */
import { chooseCell } from "page/cell-examples.js";
import {
  chosenFold,
  countOf,
  foldInView,
  indexOf,
  linesOf,
  mistakesOf,
  titleOf,
} from "page/cells.js";
import { all, byId, element, find, setText, watcher } from "page/dom.js";
import { countText, report, say } from "page/report.js";
import { chosenClass, state } from "page/state.js";

const LARGEST_MIX_UPS = 8;
/** Turning a name as short as this saves no room. */
const SHORT_NAME = 2;
const ARROWS = new Map([
  ["ArrowUp", [-1, 0]],
  ["ArrowDown", [1, 0]],
  ["ArrowLeft", [0, -1]],
  ["ArrowRight", [0, 1]],
]);

/** @typedef {{cell: Cell, title: string, node: HTMLElement, text?: string, colour?: string}} Slot */

const table = find("#matrix", HTMLTableElement);
const room = find("#matrix-room", HTMLElement);
const [layoutChanged, mixUpsChanged] = [watcher(), watcher()];

/** @type {Slot[]} */
let slots = [];

/** @param {View} view */
export function drawMatrix(view) {
  const { model, step } = view;
  const fold = foldInView(model);
  const isNew = layoutChanged(model, fold.classes, state.rows, chosenClass(model));
  if (isNew) layOut(model, fold);
  const measure = Object.hasOwn(step.paint, state.show) ? state.show : "counts";
  paint(view, measure);
  markChosen(view.cell);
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
  const attributes = { tabindex: -1, "data-row": row, "data-column": column };
  const node = element("td", { ...attributes, onclick: () => chooseCell([row, column]) });
  slots.push({ cell: [row, column], title: titleOf(model, lines), node });
  return node;
}

function fit() {
  const [rows, columns] = [table.rows.length - 2, table.rows[1].cells.length - 1];
  const explorer = byId("explorer");
  const isLarge = columns > 25;
  explorer.classList.toggle("wide", isLarge);
  explorer.style.removeProperty("--needed");
  const side = Math.max(19, Math.min(96, (room.clientWidth - 110) / columns - 2));
  const height = Math.round(Math.max(19, Math.min(side * 0.85, 420 / rows)));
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
}

/**
 * @param {View} view
 * @param {string} measure
 */
function paint({ step }, measure) {
  const { shade, share } = step.paint[measure];
  for (const slot of slots) {
    const index = indexOf(step, slot.cell);
    let [text, colour] = ["", ""];
    if (index !== undefined) {
      text = report.shareTexts[share?.[index] ?? -1] ?? countText(step.cells.count[index]);
      // The ceiling keeps the text readable.
      colour = `rgb(var(--${step.cells.isRight[index] ? "right" : "wrong"}) / ${(4 + shade[index]) / 50})`;
    }
    if (text !== slot.text) {
      setText(slot.node, text);
      slot.node.title = say("labelled", { name: slot.title, text: text || "0" });
    }
    if (colour !== slot.colour) slot.node.style.backgroundColor = colour;
    Object.assign(slot, { text, colour });
  }
}

/**
 * One cell takes the Tab key, and the arrow keys reach the others.
 * @param {Cell | null} cell
 */
function markChosen(cell) {
  const chosen = slots.find((slot) => slot.cell[0] === cell?.[0] && slot.cell[1] === cell[1]);
  for (const node of all("[tabindex='0'], [aria-selected]", table)) {
    node.tabIndex = -1;
    node.removeAttribute("aria-selected");
  }
  chosen?.node.setAttribute("aria-selected", "true");
  (chosen ?? slots[0])?.node.setAttribute("tabindex", "0");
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
