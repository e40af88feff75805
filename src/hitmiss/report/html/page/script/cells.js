// Looking cells up. Python has counted, folded, ordered and shaded them.

/** @import {Cell, Fold, Line, Model, Step} from "page/types.js" */
import { countText, say } from "page/report.js";
import { chosenCell, chosenClass, state } from "page/state.js";

/** @type {WeakMap<Step, Map<string, number>>} */
const indexes = new WeakMap();

/**
 * Where a cell stands in a step's columns. An empty cell has no place there.
 * @param {Step} step
 * @param {Cell} cell
 */
export function indexOf(step, cell) {
  const { row, column } = step.cells;
  if (!indexes.has(step)) {
    indexes.set(step, new Map(row.map((line, index) => [`${line},${column[index]}`, index])));
  }
  return indexes.get(step)?.get(cell.join());
}

/**
 * @param {Step} step
 * @param {Cell} cell
 */
export const countOf = (step, cell) => step.cells.count[indexOf(step, cell) ?? -1] ?? 0;

/**
 * The wrong cells, largest first.
 * @param {Step} step
 * @returns {Cell[]}
 */
export const mistakesOf = ({ cells, mistakes }) =>
  cells.row.slice(0, mistakes).map((row, index) => [row, cells.column[index]]);

/** @param {Model} model */
export const chosenFold = ({ folds }) =>
  folds.find(({ limit }) => Number(limit) >= Number(state.limit)) ?? folds[folds.length - 1];

/**
 * The most confused classes, or else the chosen one and those that it is mixed up with.
 * @param {Model} model
 * @returns {Fold}
 */
export function foldInView(model) {
  const fold = chosenFold(model);
  const classes = model.closeUps[chosenClass(model) ?? -1] ?? [];
  if (classes.every((position) => fold.classes.includes(position))) return fold;
  const counts = { shown: countText(classes.length), total: countText(model.labels.length) };
  return { classes, note: say("closeUp", counts) };
}

/**
 * A cell's row and column. The others have them only while their fold is in view.
 * @param {Model} model
 * @param {Cell} cell
 * @returns {[Line, Line] | null}
 */
export function linesOf(model, [row, column]) {
  const { others } = foldInView(model);
  const down = others?.line === row ? others : model.rows[row];
  const across = others?.line === column ? others : model.columns[column];
  return down && across ? [down, across] : null;
}

/** @param {Model} model */
export function cellInView(model) {
  const cell = chosenCell();
  return cell && linesOf(model, cell) ? cell : model.firstCell;
}

/**
 * @param {Model} model
 * @param {[Line, Line] | null} lines
 */
export function titleOf(model, lines) {
  if (!lines) return say("examples");
  const [row, column] = lines.map(({ name }) => name);
  return model.perLabel
    ? say("labelled", { name: row, text: column })
    : say("cell", { row, column });
}

/**
 * A class's largest mistake, or else its hits.
 * @param {Model} model
 * @param {Step} step
 * @param {number} position
 * @returns {Cell}
 */
export function cellOfClass({ perLabel, labels, closeUps }, step, position) {
  const isInView = (/** @type {number} */ line) =>
    line === labels.length || closeUps[position].includes(line);
  const own = mistakesOf(step).find((cell) =>
    perLabel ? cell[0] === position : cell.includes(position) && cell.every(isInView),
  );
  return own ?? [position, perLabel ? 0 : position];
}
