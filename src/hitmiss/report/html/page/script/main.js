// The controls, and the first drawing.

function chooseModel(position) {
  const [before, model] = [state.model, report.models[position]];
  const name = before?.labels[state.chosenClass];
  const sameClass = model.labels.indexOf(name);
  Object.assign(state, { model, stop: model.start, chosenClass: sameClass < 0 ? null : sameClass });
  const [first] = [...largestMistakes(), ...cellsAt(currentStop())];
  state.cell = first ? singleCell(first.row, first.column) : null;
  for (const section of document.querySelectorAll("[data-model]")) {
    section.hidden = Number(section.dataset.model) !== position;
  }
  fitControls();
  buildMatrix();
  buildClassTable();
  buildCharts();
  drawReliability();
  updateExamples();
  updateSlider();
}

function fitControls() {
  const { folds, stops, multilabel } = state.model;
  state.limit = Math.min(state.limit, folds.at(-1).limit);
  const options = folds.map(({ limit, title }) => element("option", { value: limit }, title));
  byId("limit").replaceChildren(...options);
  for (const name of ["limit", "rows", "normalize"]) byId(name).value = state[name] ?? "";
  byId("limit").parentElement.hidden = folds.length === 1;
  byId("rows").parentElement.hidden = multilabel;
  byId("threshold").hidden = stops.length === 1;
  byId("score").max = stops.length - 1;
}

function chooseStop(stop) {
  state.stop = stop;
  updateSlider();
  updateMatrix();
  updateExamples();
  updateClassTable();
  updateCharts();
}

function updateSlider() {
  const { text, headline } = currentStop();
  byId("score").value = state.stop;
  byId("score").setAttribute("aria-valuetext", text);
  byId("score-text").textContent = text;
  const rates = Object.entries(headline).map(([key, value]) =>
    element("span", {}, `${report.titles[key]} `, element("b", {}, rateText(value))),
  );
  byId("live").replaceChildren(...rates);
}

function chooseClass(position) {
  state.chosenClass = position;
  buildMatrix();
  updateClassTable();
  buildCharts();
  if (position !== null) byId("curves").scrollIntoView({ block: "nearest" });
}

function listen(id, event, change, redraw) {
  byId(id)?.addEventListener(event, ({ target }) => {
    change(target.value);
    redraw?.();
  });
}

listen("model", "change", (value) => chooseModel(Number(value)));
listen("score", "input", (value) => chooseStop(Number(value)));
listen("normalize", "change", (value) => (state.normalize = value), buildMatrix);
listen("rows", "change", (value) => (state.rows = value), buildMatrix);
listen("limit", "change", (value) => (state.limit = Number(value)), buildMatrix);
listen("filter", "input", (value) => (state.filter = value), updateClassTable);
listen("all-classes", "click", () => (state.classRows *= 10), updateClassTable);
listen("no-class", "click", () => chooseClass(null));
byId("matrix").addEventListener("keydown", moveInMatrix);
byId("whole").addEventListener("click", ({ target }) => target === byId("whole") && target.close());
matchMedia("print").addEventListener("change", refitCharts);

for (const button of document.querySelectorAll("[data-stop]")) {
  button.onclick = () => chooseStop(state.model[button.dataset.stop]);
}

for (const button of document.querySelectorAll(".problems button")) {
  button.onclick = () => {
    chooseStop(state.model.start);
    chooseCell(singleCell(Number(button.dataset.row), Number(button.dataset.column)));
  };
}

for (const list of document.querySelectorAll("[data-list]")) {
  list.ontoggle = () => {
    const examples = rowsOf(report.lists[list.dataset.list]);
    showExamples(list.lastElementChild, examples);
  };
}

// A browser that restores the form on reloading would otherwise show one model as another.
if (byId("model")) byId("model").value = 0;
chooseModel(0);
