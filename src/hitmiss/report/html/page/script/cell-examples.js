// What the chosen cell counts.

/** @import {Cell, View} from "page/types.js" */
import { countOf, linesOf, titleOf } from "page/cells.js";
import { byId, setText } from "page/dom.js";
import { Gallery } from "page/gallery.js";
import { say, shownOf } from "page/report.js";
import { source } from "page/source.js";
import { choose, modelNumber } from "page/state.js";

const RIGHTLY_ABSENT = 3;
/** Of the examples, at least so much must be in view. */
const LEAST_HEIGHT = 200;

const gallery = new Gallery("cell", byId("examples"));

/** @param {Cell} cell */
export async function chooseCell(cell) {
  await choose({ cell: cell.join() });
  byId("cell").scrollTop = 0;
  const { top } = byId("cell").getBoundingClientRect();
  const covered = byId("bar").getBoundingClientRect().bottom;
  if (top < Math.max(0, covered) || top > innerHeight - LEAST_HEIGHT) byId("cell").scrollIntoView();
}

/** @param {View} view */
export function drawCellExamples(view) {
  const { model, step, cell } = view;
  const number = modelNumber();
  const title = titleOf(model, cell && linesOf(model, cell));
  const count = cell ? countOf(step, cell) : 0;
  setText(byId("cell-title"), title);
  return gallery.show({
    key: [number, step.score, cell].join(),
    model: number,
    title,
    total: model.countsExamples ? count : undefined,
    fetch: async (start) =>
      cell ? source.cell(number, step.score, cell, start) : { cards: [], hasMore: false },
    describe: (shown) => setText(byId("cell-count"), summary(view, shown, count)),
  });
}

/**
 * @param {View} view
 * @param {number} shown
 * @param {number} total
 */
function summary({ model, cell }, shown, total) {
  const values = shownOf(shown, total);
  if (!total) return say("emptyCell");
  if (!model.hasExamples) return say("countsOnly", values);
  if (model.perLabel && cell?.[1] === RIGHTLY_ABSENT) return say("rightlyAbsent", values);
  const amount = say(model.countsExamples ? "someOf" : "someOfSum", values);
  // A miss has no score to be ordered by.
  const isMissed = !model.perLabel && cell?.[1] === model.labels.length;
  return shown > 1 && model.order && !isMissed
    ? say("inOrder", { amount, order: model.order })
    : amount;
}
