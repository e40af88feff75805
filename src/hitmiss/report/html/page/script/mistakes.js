// Wrong cells in words: the largest of the model, and those of the chosen class.

/** @import {Cell, Model, View} from "page/types.js" */
import { chooseCell } from "page/cell-examples.js";
import { countOf, mistakesOf } from "page/cells.js";
import { byId, element, watcher } from "page/dom.js";
import { countText, say } from "page/report.js";
import { chosenClass } from "page/state.js";

const LARGEST_PROBLEMS = 3;
const MOST_PER_SIDE = 4;
/** The column of misses, where each label has its own 2×2 matrix. */
const MISS = 1;

const viewChanged = watcher();

/** @param {View} view */
export function drawMistakes(view) {
  const { model, step } = view;
  const position = chosenClass(model);
  if (!viewChanged(step, position)) return;
  const mistakes = mistakesOf(step);
  const largest = mistakes.slice(0, LARGEST_PROBLEMS).map((cell) => itemOf(view, cell));
  byId("problems").replaceChildren(...largest);
  byId("no-problems").hidden = largest.length > 0;
  byId("class-mistakes").hidden = position === null;
  const name = model.labels[position ?? -1];
  const sides = ["takenFor", "takenForIt"].map((title, side) => {
    const own = mistakes.filter((cell) => sidesOf(model, cell)[side] === position);
    return [element("h2", {}, say(title, { name })), listOf(view, own)];
  });
  byId("class-sides").replaceChildren(...(position === null ? [] : sides.flat()));
}

/**
 * A wrong cell's true class and its predicted one. One past the last class is none.
 * @param {Model} model
 * @param {Cell} cell
 */
function sidesOf({ perLabel, labels }, [row, column]) {
  if (!perLabel) return [row, column];
  return column === MISS ? [row, labels.length] : [labels.length, row];
}

/**
 * @param {View} view
 * @param {Cell[]} cells
 */
function listOf(view, cells) {
  if (!cells.length) return element("p", {}, say("noMistake"));
  const items = cells.slice(0, MOST_PER_SIDE).map((cell) => itemOf(view, cell));
  const rest = cells.slice(MOST_PER_SIDE).reduce((sum, cell) => sum + countOf(view.step, cell), 0);
  const smaller = rest > 0 && element("li", {}, say("smaller", { amount: countText(rest) }));
  return element("ul", { class: "problems" }, items, smaller);
}

/**
 * @param {View} view
 * @param {Cell} cell
 */
function itemOf({ model, step }, cell) {
  const [truth, predicted] = sidesOf(model, cell);
  const { labels, sentences, classFigures } = model;
  const amount = countText(countOf(step, cell));
  const total =
    truth < labels.length
      ? classFigures.support[truth]
      : Number(step.classes.tp[predicted]) + Number(step.classes.fp[predicted]);
  const other = labels[predicted];
  const values = { name: labels[truth] ?? other, other, amount, total: countText(total) };
  const ofTruth = predicted < labels.length ? "confused" : "missed";
  const text = say(truth < labels.length ? ofTruth : "falseAlarm", values, sentences);
  const show = element("button", { class: "link", onclick: () => chooseCell(cell) }, say("show"));
  return element("li", {}, `${text} `, show);
}
