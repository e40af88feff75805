// Looking cells up. Python has counted, folded, ordered and shaded them.

/** @import {Cell, Fold, Line, Model, Step} from "page/types.js" */
import { say, shownOf } from "page/report.js";
import { chosenCell, chosenClass, state } from "page/state.js";

/**
 * @param {Step} step
 * @param {Cell} cell
 */
export function countOf({ cells }, [row, column]) {
  const index = cells.row.findIndex((line, at) => line === row && cells.column[at] === column);
  return cells.count[index] ?? 0;
}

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
  return { classes, note: say("closeUp", shownOf(classes.length, model.labels.length)) };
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

/**
 * The chosen cell. An empty one gives way to the chosen class's, or else to the largest mistake.
 * @param {Model} model
 * @param {Step} step
 * @returns {Cell | null}
 */
export function cellInView(model, step) {
  const position = chosenClass(model);
  const { row, column } = step.cells;
  /** @type {(Cell | null)[]} */
  const cells = [
    chosenCell(),
    position === null ? model.firstCell : cellOfClass(model, step, position),
    [row[0], column[0]],
  ];
  return cells.find((cell) => cell && countOf(step, cell) && linesOf(model, cell)) ?? null;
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
