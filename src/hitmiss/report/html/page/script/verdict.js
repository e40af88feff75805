// The headline figures and the advice, at the threshold on screen.

/** @import {View} from "page/types.js" */
import { all, byId, element, find, setText, watcher } from "page/dom.js";

const stepChanged = watcher();

/** @param {View} view */
export function drawVerdict({ model, step }) {
  if (!stepChanged(step)) return;
  const tiles = step.tiles.map(({ title, value, note }) => {
    const texts = [element("dd", {}, value), element("dd", { class: "muted" }, note)];
    return element("div", { class: "card" }, element("dt", {}, title), texts);
  });
  byId("tiles").replaceChildren(...tiles);
  const figures = Object.entries(step.figures).map(([title, value]) =>
    element("div", {}, element("dt", {}, title), element("dd", {}, value)),
  );
  byId("all-figures").replaceChildren(...figures);
  for (const note of all("main .setting")) setText(note, step.setting);
  for (const advice of all(".advice")) {
    const isShown = find(".best", HTMLElement, advice).textContent === step.text;
    find(".here", HTMLElement, advice).hidden = !isShown;
    find(".elsewhere", HTMLElement, advice).hidden = isShown;
  }
  byId("main").classList.toggle("moved", step.score !== model.stops[model.start]);
}
