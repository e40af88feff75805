// The class table: it sorts, filters, and chooses a class.

/** @import {ClassColumn, View} from "page/types.js" */
import { cellOfClass } from "page/cells.js";
import { byId, element, find, setText, watcher } from "page/dom.js";
import { countText, rateText, say, shownOf } from "page/report.js";
import { choose, chosenClass, state } from "page/state.js";

const NAME = "name";
const table = find("#classes", HTMLTableElement);
const [modelChanged, orderChanged, sortChanged] = [watcher(), watcher(), watcher()];

let mostRows = 100;
/** @type {View} */
let latest;

/** @param {View} view */
export function drawClasses(view) {
  latest = view;
  const { model, step } = view;
  if (modelChanged(model)) {
    const columns = [{ key: NAME, title: say("class"), lowIsBad: true }, ...model.classColumns];
    const head = element("thead", {}, element("tr", {}, columns.map(headingOf)));
    table.replaceChildren(head, element("tbody"), element("tfoot"));
  }
  const order = classOrder(view);
  const listed = order.slice(0, mostRows);
  const [body] = table.tBodies;
  if (orderChanged(model, listed.join())) body.replaceChildren(...listed.map(classRow));
  const chosen = chosenClass(model);
  listed.forEach((position, index) => {
    const row = body.rows[index];
    row.classList.toggle("chosen", position === chosen);
    row.cells[0].children[0].ariaPressed = String(position === chosen);
    model.classColumns.forEach((column, number) => {
      setText(row.cells[number + 1], textOf(column, valuesOf(view, column.key)[position]));
    });
  });
  table.tFoot?.replaceChildren(...step.averages.map((_, index) => averageRow(view, index)));
  if (sortChanged(state.sort, state.filter)) table.parentElement?.scrollTo({ top: 0 });
  const { key, sign } = sorting();
  for (const heading of table.rows[0].cells) {
    const direction = sign < 0 ? "descending" : "ascending";
    heading.ariaSort = heading.dataset.key === key ? direction : "none";
  }
  const counts = shownOf(listed.length, model.labels.length);
  setText(byId("class-count"), [say("someClasses", counts), step.setting].join(" "));
  byId("more-classes").hidden = listed.length === order.length;
}

const sorting = () => ({ key: state.sort.replace(/^-/, ""), sign: state.sort[0] === "-" ? -1 : 1 });

/**
 * The first click puts the worst first.
 * @param {{key: string, title: string, lowIsBad: boolean, hint?: string}} column
 */
function headingOf({ key, title, hint, lowIsBad }) {
  const [first, second] = lowIsBad ? [key, `-${key}`] : [`-${key}`, key];
  const onclick = () => choose({ sort: state.sort === first ? second : first });
  const attributes = { scope: "col", "data-key": key, title: hint ?? null };
  return element("th", attributes, element("button", { onclick }, title));
}

/**
 * @param {View} view
 * @param {string} key
 */
const valuesOf = ({ model, step }, key) => step.classes[key] ?? model.classFigures[key];

/**
 * @param {ClassColumn} column
 * @param {number | null} value
 */
function textOf({ key, isCount }, value) {
  if (key === "threshold" && value !== null) return String(value);
  return isCount ? countText(value) : rateText(value);
}

/**
 * Undefined values come last in either direction.
 * @param {View} view
 */
function classOrder(view) {
  const { labels, classColumns } = view.model;
  const wanted = state.filter.trim().toLowerCase();
  const positions = [...labels.keys()].filter((one) => labels[one].toLowerCase().includes(wanted));
  const { key, sign } = sorting();
  if (key === NAME) {
    const { compare } = new Intl.Collator(undefined, { numeric: true });
    return positions.sort((a, b) => sign * compare(labels[a], labels[b]));
  }
  if (!classColumns.some((column) => column.key === key)) return positions;
  const signed = valuesOf(view, key).map((value) =>
    value === null ? Number.MAX_VALUE : sign * value,
  );
  return positions.sort((a, b) => signed[a] - signed[b]);
}

/** @param {number} position */
function classRow(position) {
  const { labels, classColumns } = latest.model;
  const name = element("button", { onclick: () => chooseClass(position) }, labels[position]);
  const cells = classColumns.map(() => element("td"));
  return element("tr", {}, element("th", { scope: "row" }, name), cells);
}

/**
 * Brings its mistakes, its row and its partners into view.
 * @param {number} position
 */
async function chooseClass(position) {
  const { model, step } = latest;
  if (position === chosenClass(model)) return choose({ class: "" });
  await choose({ class: String(position), cell: cellOfClass(model, step, position).join() });
  byId("explorer").scrollIntoView();
  const cell = find("#matrix [aria-selected]", HTMLElement);
  cell.focus({ preventScroll: true });
  find("#matrix tbody th.chosen", HTMLElement).scrollIntoView({ block: "nearest" });
  cell.scrollIntoView({ block: "nearest", inline: "nearest" });
  byId("class-mistakes").scrollIntoView({ block: "nearest" });
}

/**
 * @param {View} view
 * @param {number} index
 */
function averageRow({ model, step }, index) {
  const { name, figures } = step.averages[index];
  const values = { ...figures, ...model.averageFigures[index] };
  const cells = model.classColumns.map((column) =>
    element("td", {}, column.key in values ? textOf(column, values[column.key]) : ""),
  );
  return element("tr", {}, element("th", { scope: "row" }, name), cells);
}

byId("more-classes").onclick = () => {
  mostRows *= 10;
  drawClasses(latest);
};
