// Drawing the page from the state. Each part redraws only what has changed.

/** @import {Step} from "page/types.js" */
import { drawCellExamples } from "page/cell-examples.js";
import { cellInView } from "page/cells.js";
import { drawCharts } from "page/charts.js";
import { drawClasses } from "page/classes.js";
import { drawControls, listenToControls } from "page/controls.js";
import { all, showFailure } from "page/dom.js";
import { drawImages, drawLists } from "page/lists.js";
import { drawMatrix } from "page/matrix.js";
import { drawMistakes } from "page/mistakes.js";
import { report } from "page/report.js";
import { source } from "page/source.js";
import { chosenScore, follow, modelNumber, state } from "page/state.js";
import { keepFocusInView, makeTablesSortable, markMoreColumns } from "page/tables.js";
import { drawVerdict } from "page/verdict.js";
import { drawViewer } from "page/viewer.js";

/** @type {{key: string, step: Step} | null} */
let latest = null;
/** @type {Promise<void> | null} */
let drawing = null;
let isStale = false;

async function draw() {
  // An image closes even if the server does not answer.
  if (!state.open) await drawViewer();
  const number = modelNumber();
  const model = report.models[number];
  const score = chosenScore(model);
  const key = `${number} ${score}`;
  if (key !== latest?.key) latest = { key, step: await source.step(number, score) };
  if (number !== modelNumber()) return;
  const view = { model, step: latest.step, cell: cellInView(model, latest.step) };
  for (const part of [drawControls, drawVerdict, drawMistakes, drawMatrix, drawClasses]) part(view);
  await Promise.all([drawCellExamples(view), drawCharts(view), drawImages(view), drawLists()]);
  await drawViewer();
}

/** One drawing at a time: choices made in the meantime are drawn together afterwards. */
async function drawUntilCurrent() {
  document.body.ariaBusy = "true";
  try {
    while (isStale) {
      isStale = false;
      await draw();
    }
    showFailure("broken", false);
  } finally {
    drawing = null;
    document.body.ariaBusy = "false";
  }
}

function redraw() {
  isStale = true;
  drawing ??= drawUntilCurrent();
  return drawing;
}

addEventListener("unhandledrejection", (event) => {
  // That the server is away has a notice of its own.
  if (event.reason?.name === "NetworkError") event.preventDefault();
  else showFailure("broken", true);
});
makeTablesSortable();
for (const holder of all(".scroll")) markMoreColumns(holder);
keepFocusInView();
listenToControls();
await follow(redraw);
