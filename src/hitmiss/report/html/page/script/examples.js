// What a cell counts: crops that open to the whole image, or a list of samples.

const ABSENT = {
  missing: "image not found",
  damaged: "image damaged",
  outside: "image outside the folder",
  omitted: "image left out for size",
};

function chooseCell(cell) {
  state.cell = cell;
  markChosenCell();
  updateExamples();
  if (byId("cell-title").getBoundingClientRect().top > innerHeight - 100) {
    byId("cell").scrollIntoView();
  }
}

/** An example stands in its cell from stop `first` to stop `last`. Most confident come first. */
function examplesIn(isInCell) {
  const { model, stop } = state;
  model.rowsOfExamples ??= rowsOf(model.examples);
  const there = model.rowsOfExamples.filter((at) => at.first <= stop && stop <= at.last && isInCell(at));
  return there.slice(0, model.examplesPerCell);
}

function updateExamples() {
  const { cell } = state;
  const [inRow, inColumn] = [cell?.row ?? -1, cell?.column ?? -1].map(lineHolds);
  const total = cell && cellAt(currentStop(), cell)?.count;
  const examples = examplesIn(({ row, column }) => inRow(row) && inColumn(column));
  byId("cell-title").textContent = cell ? cellTitle(cell.names) : "Examples";
  byId("cell-count").textContent = exampleCount(examples, total);
  showExamples(byId("examples"), examples);
}

function exampleCount(examples, total) {
  const { hasExamples, weighted } = state.model;
  if (!total) return "Nothing is in this cell.";
  if (!hasExamples) return `${countText(total)} in this cell. This result holds counts, and no samples.`;
  if (state.model.multilabel && state.cell.column === 3) {
    return `${countText(total)} in this cell. Samples that rightly lack a label are not listed.`;
  }
  const order = examples.length > 1 && examples[0].score != null ? ", most confident first" : "";
  const of = weighted ? `shown, of a total weight of` : "of";
  return `${countText(examples.length)} ${of} ${countText(total)}${order}`;
}

/** Cards that stay are left in place, so that their pictures are not drawn anew. */
function showExamples(holder, examples) {
  if (!report.frames) return holder.replaceChildren(examples.length ? sampleTable(examples) : "");
  const cards = examples.map((example) => (example.card ??= card(example)));
  holder.className = "gallery";
  for (const old of [...holder.children]) if (!cards.includes(old)) old.remove();
  cards.forEach((next, at) => holder.children[at] === next || holder.insertBefore(next, holder.children[at]));
}

function sampleTable(examples) {
  const titles = Object.keys(examples[0].fields);
  const row = (tag, texts) => element("tr", {}, texts.map((text) => element(tag, {}, text)));
  const table = element(
    "table",
    { class: "numbers" },
    element("thead", {}, row("th", titles)),
    element("tbody", {}, examples.map(({ fields }) => row("td", Object.values(fields)))),
  );
  return element("div", { class: "scroll" }, table);
}

function card(example) {
  const { name } = report.frames[example.frame];
  const [x, y, side] = example.window;
  const overlap = example.iou === null ? [] : element("small", {}, `IoU ${rateText(example.iou)}`);
  const tags = tagsOf(example);
  return element(
    "button",
    { title: name, onclick: () => openWholeImage(example, tags) },
    picture(example, tags, [x, y, side, side]),
    element("small", {}, name),
    overlap,
  );
}

function tagsOf({ row, column, score, label }) {
  const { labels } = state.model;
  return { truth: `true: ${label ?? labels[row]}`, predicted: `${labels[column]} ${rateText(score)}` };
}

function openWholeImage(example, tags) {
  const frame = report.frames[example.frame];
  const others = frame.objects.filter(({ box }) => String(box) !== String(example.truthBox));
  const whole = picture(example, tags, [0, 0, ...frame.size], others);
  whole.style.setProperty("--aspect", frame.size[0] / frame.size[1]);
  byId("whole-title").textContent = frame.name;
  byId("whole-picture").replaceChildren(whole);
  byId("whole-note").textContent = [
    example.truthBox && `Solid blue: the truth, at ${example.truthBox.join(", ")}.`,
    example.predictedBox && `Dashed yellow: the prediction, at ${example.predictedBox.join(", ")}.`,
    example.iou !== null && `IoU ${rateText(example.iou)}.`,
    others.length && "Thin white: other true objects.",
  ].filter(Boolean).join(" ");
  byId("whole").showModal();
}

/** The part of the example's image that lies in `view`, with its boxes drawn and labelled. */
function picture(example, tags, view, others = []) {
  const frame = report.frames[example.frame];
  const [left, top, width, height] = view;
  const inView = ([x1, y1, x2, y2]) => [
    (100 * (Math.min(x1, x2) - left)) / width,
    (100 * (Math.min(y1, y2) - top)) / height,
    (100 * Math.abs(x2 - x1)) / width,
    (100 * Math.abs(y2 - y1)) / height,
  ];
  const placed = (tag, attributes, box, ...children) => {
    const [x, y, w, h] = inView(box);
    const style = `left: ${x}%; top: ${y}%; width: ${w}%; height: ${h}%`;
    return element(tag, { ...attributes, style }, ...children);
  };
  const whole = [0, 0, ...frame.size];
  const crop = frame.crops[example.window];
  const sides = [["truth", example.truthBox], ["predicted", example.predictedBox]].filter(([, box]) => box);
  return element(
    "span",
    { class: "picture", style: `aspect-ratio: ${width / height}` },
    frame.source ? placed("img", { src: frame.source, alt: "", decoding: "async" }, whole) : placed("span", { class: "frame" }, whole),
    crop ? placed("img", { src: crop.source, alt: "", decoding: "async" }, crop.box) : [],
    frame.absent ? element("span", { class: "absent" }, ABSENT[frame.absent]) : [],
    others.map(({ box, label }) => placed("span", { class: "box other" }, box, label)),
    sides.map(([side, box]) => placed("span", { class: `box ${side}` }, box)),
    sides.map(([side, box]) => tagFor(side, tags[side], inView(box))),
  );
}

/** Above a truth and below a prediction, and never past the picture's edge. */
function tagFor(side, text, [x, y, , height]) {
  const left = Math.max(0, Math.min(100, x));
  const top = side === "truth" ? `${y}% - 1.35em` : `${y + height}%`;
  const style = `left: ${left}%; translate: -${left}%; top: clamp(0%, ${top}, 100% - 1.35em)`;
  return element("span", { class: `tag ${side}`, style }, text);
}
