// The controls. Each writes to the state, and is set from it, so none can disagree with a figure.

/** @import {Line, View} from "page/types.js" */
import { chosenFold } from "page/cells.js";
import { all, byId, element, find, setText, watcher } from "page/dom.js";
import { nearestStop, rateText, report, say } from "page/report.js";
import {
  choose,
  chosenCell,
  chosenClass,
  chosenMeasure,
  chosenScore,
  modelNumber,
  state,
} from "page/state.js";

const slider = find("#score", HTMLInputElement);
const typed = find("#typed", HTMLInputElement);
const modelChanged = watcher();

const select = (/** @type {string} */ id) => find(`#${id}`, HTMLSelectElement);
const currentModel = () => report.models[modelNumber()];

/** @param {View} view */
export function drawControls(view) {
  const { model, step } = view;
  if (modelChanged(model)) fitToModel(view);
  select("model").value = String(modelNumber());
  select("show").value = chosenMeasure(step);
  select("rows").value = state.rows === "predicted" ? state.rows : "truth";
  select("limit").value = String(chosenFold(model).limit);
  for (const name of /** @type {const} */ (["filter", "search"])) {
    for (const box of all(`#${name}`)) if (box instanceof HTMLInputElement) box.value = state[name];
  }
  const position = chosenClass(model);
  byId("chosen-class").hidden = position === null;
  setText(byId("chosen-name"), say("chosenClass", { name: model.labels[position ?? 0] }));
  drawThreshold(view);
}

/** @param {View} view */
function fitToModel({ model: { name, folds, stops, perLabel } }) {
  const options = folds.map(({ limit = 0, title = "" }) =>
    element("option", { value: limit }, title),
  );
  select("limit").replaceChildren(...options);
  byId("limit-choice").hidden = folds.length === 1;
  byId("rows-choice").hidden = perLabel;
  byId("threshold").hidden = stops.length === 1;
  byId("bar").hidden = stops.length === 1 && report.models.length === 1;
  for (const node of all("main .whose")) setText(node, name);
  slider.max = String(stops.length - 1);
  for (const part of all("[data-model]"))
    part.hidden = Number(part.dataset.model) !== modelNumber();
}

/** @param {View} view */
function drawThreshold({ model, step }) {
  const wanted = chosenScore(model);
  slider.value = String(nearestStop(model, wanted));
  slider.ariaValueText = step.text;
  if (!("isEdited" in typed.dataset)) typed.value = step.score === null ? "" : step.text;
  typed.placeholder = step.text;
  const isNear = wanted === step.score || Number(step.text) === wanted;
  tell(isNear ? "" : say("nearest", { shown: step.text, wanted: String(wanted) }));
  const rates = Object.entries(step.headline).map(([key, value]) =>
    element("span", {}, `${report.titles[key]} `, element("b", {}, rateText(value))),
  );
  byId("live").replaceChildren(...rates);
}

/** @param {string} text Stands below the slider. */
function tell(text) {
  byId("about-score").hidden = !text;
  setText(byId("about-score"), text);
}

/**
 * The threshold stays, and so do the class and the cell where the other model has them.
 * @param {string} number
 */
function chooseModel(number) {
  const [before, next] = [currentModel(), report.models[Number(number)]];
  const same = (/** @type {Line[]} */ lines, /** @type {Line | undefined} */ line) =>
    lines.findIndex(({ name }) => name === line?.name);
  const textOf = (/** @type {number[]} */ ...lines) => (lines.includes(-1) ? "" : lines.join());
  const [row, column] = chosenCell() ?? before.firstCell ?? [-1, -1];
  choose({
    model: number,
    class: textOf(same(next.rows, before.rows[chosenClass(before) ?? -1])),
    label: textOf(same(next.rows, before.rows[Number.parseInt(state.label, 10)])),
    cell: textOf(same(next.rows, before.rows[row]), same(next.columns, before.columns[column])),
  });
}

export function listenToControls() {
  for (const control of all("[data-state]")) {
    if (!(control instanceof HTMLSelectElement || control instanceof HTMLInputElement)) continue;
    const isPassing = control instanceof HTMLInputElement;
    control.addEventListener("input", () => choose({ [control.id]: control.value }, { isPassing }));
  }
  select("model").oninput = () => chooseModel(select("model").value);
  slider.oninput = () => {
    const score = currentModel().stops[slider.valueAsNumber];
    choose({ score: String(score ?? "") }, { isPassing: true });
  };
  typed.oninput = () => {
    typed.dataset.isEdited = "";
  };
  typed.onchange = async () => {
    delete typed.dataset.isEdited;
    // Many keyboards type a decimal comma, and Chinese ones a full stop of their own.
    const text = typed.value;
    const score = text.normalize("NFKC").trim().replace(/[,。]/, ".");
    const isNumber = Number.isFinite(Number(score));
    await choose(isNumber ? { score } : {});
    if (!isNumber) tell(say("notANumber", { text }));
  };
  typed.onblur = () => delete typed.dataset.isEdited;
  for (const button of all("[data-score]")) {
    button.onclick = () => choose({ score: button.dataset.score });
  }
  for (const button of all(".no-class")) button.onclick = () => choose({ class: "" });
}
