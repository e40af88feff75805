// The headline figures and the largest problems, which follow the threshold.

/** @import {View} from "page/types.js" */
import { chooseCell } from "page/cell-examples.js";
import { byId, element, setText, watcher } from "page/dom.js";
import { say } from "page/report.js";

const stepChanged = watcher();

/** @param {View} view */
export function drawVerdict({ step }) {
  if (!stepChanged(step)) return;
  const tiles = step.tiles.map(({ title, value, note }) => {
    const texts = [element("dd", {}, value), element("dd", { class: "muted" }, note)];
    return element("div", { class: "card" }, element("dt", {}, title), texts);
  });
  byId("tiles").replaceChildren(...tiles);
  const problems = step.problems.map(({ cell, text }) => {
    const show = element("button", { class: "link", onclick: () => chooseCell(cell) }, say("show"));
    return element("li", {}, `${text} `, show);
  });
  byId("problems").replaceChildren(...problems);
  byId("no-problems").hidden = problems.length > 0;
  const figures = Object.entries(step.figures).map(([title, value]) =>
    element("div", {}, element("dt", {}, title), element("dd", {}, value)),
  );
  byId("all-figures").replaceChildren(...figures);
  for (const id of ["problems-setting", "figures-setting"]) setText(byId(id), step.setting);
}
