// One example on its whole image, with everything else that lies there.

/** @import {Card, Frame, Neighbour, Shape, Surroundings} from "page/types.js" */
import { captionsOf } from "page/cards.js";
import { all, byId, element, find, setText, svg, watcher } from "page/dom.js";
import { galleries } from "page/gallery.js";
import { addLayer, pathsOf, pictureOf } from "page/picture.js";
import { countText, say } from "page/report.js";
import { source } from "page/source.js";
import { choose, closeImage, positionIn, state } from "page/state.js";
import { Zoom } from "page/zoom.js";

const MOST_NAMED = 60;
const MOST_LISTED = 300;
const SHADE_MARGIN = 0.03;

const dialog = find("#viewer", HTMLDialogElement);
const zoom = new Zoom(byId("stage"));
const cardChanged = watcher();

function opened() {
  const [name, number] = state.open.split(":");
  return { name, gallery: galleries.get(name), position: positionIn(number ?? "", Infinity) ?? 0 };
}

export async function drawViewer() {
  const { gallery, position } = opened();
  const card = await gallery?.reach(position);
  if (!card?.frame || !gallery?.contents) {
    cardChanged(null);
    dialog.close();
    return;
  }
  if (!cardChanged(card, gallery.contents)) return;
  const { model, score } = gallery.contents;
  const around = await source.objects(model, score, card.frame.index);
  const isLast = position === gallery.cards.length - 1 && !gallery.hasMore;
  byId("previous").ariaDisabled = String(position === 0);
  byId("next").ariaDisabled = String(isLast);
  setText(byId("viewer-title"), card.frame.name);
  setText(byId("viewer-position"), countText(position + 1));
  byId("viewer-captions").replaceChildren(element("div", {}, captionsOf(card)));
  listObjects(card, around);
  if (!dialog.open) dialog.showModal();
  await drawPanels(card, card.frame, around.objects);
}

/**
 * The image, and a copy of it for each layer.
 * @param {Card} card
 * @param {Frame} frame
 * @param {Neighbour[]} objects
 */
async function drawPanels({ shapes, layers }, frame, objects) {
  const pictures = [pictureOf(frame), ...layers.map(() => pictureOf(frame))];
  pictures[0].append(
    ...(shapes.length && objects.length > shapes.length ? [shadeAround(shapes, frame)] : []),
    ...othersOf(objects),
    ...shapes.flatMap((one) => pathsOf([one], one.role)),
  );
  const plain = layers.length ? say(frame.source ? "picture" : "noPicture") : "";
  const titles = [frame.absent || plain, ...layers.map(([, title]) => title)];
  const captions = titles.map((title) => element("figcaption", {}, element("b", {}, title)));
  const panels = pictures.map((picture, index) => element("figure", {}, picture, captions[index]));
  byId("stage").replaceChildren(...panels);
  zoom.start(pictures, frame.size);
  const painting = layers.map(async ([layer], index) => {
    const legend = await addLayer(pictures[index + 1], frame, layer);
    const key = legend?.map(([name, colour]) =>
      element("span", {}, element("i", { style: `background: ${colour}` }), name),
    );
    captions[index + 1].append(...(key ?? [element("span", {}, say("layerLeftOut"))]));
  });
  await Promise.all(painting);
}

/**
 * In a crowd, this shows which object the example is.
 * @param {Shape[]} shapes
 * @param {Frame} frame
 */
function shadeAround(shapes, { size: [width, height] }) {
  const margin = SHADE_MARGIN * Math.max(width, height);
  const edges = (/** @type {number} */ side) => shapes.map(({ box }) => box[side]);
  const [left, top] = [0, 1].map((side) => Math.max(0, Math.min(...edges(side)) - margin));
  const right = Math.min(width, Math.max(...edges(2)) + margin);
  const bottom = Math.min(height, Math.max(...edges(3)) + margin);
  const d = `M0 0H${width}V${height}H0ZM${left} ${top}H${right}V${bottom}H${left}Z`;
  return svg("path", { class: "shade", d });
}

/** @param {Neighbour} object */
const groupOf = ({ role, state }) => (state === "dropped" ? state : role);

/**
 * A group for each of the checkboxes.
 * @param {Neighbour[]} objects
 */
function othersOf(objects) {
  const kept = objects.filter(({ state }) => state !== "dropped");
  const named = new Set(kept.length > MOST_NAMED ? [] : kept);
  return ["dropped", "predicted", "truth"].map((group) => {
    const members = objects.filter((object) => groupOf(object) === group);
    const names = members.filter((object) => named.has(object)).map(nameOf);
    return svg("g", { class: `others ${group}` }, pathsOf(members, group), names);
  });
}

/**
 * At a truth's upper corner, and at a prediction's lower one.
 * @param {Neighbour} object
 */
function nameOf({ role, label, score, box: [left, top, , bottom] }) {
  const corner = role === "truth" ? `${left}px, ${top}px` : `${left}px, ${bottom}px`;
  const style = `transform: translate(${corner}) scale(var(--shrink))`;
  return svg(
    "text",
    { class: role, style, x: 3, y: role === "truth" ? 13 : -4 },
    `${label} ${score}`,
  );
}

/**
 * @param {Card} card
 * @param {Surroundings} around
 */
function listObjects(card, { objects, total, isRough }) {
  const byState = ["wrong", "right", "dropped"].flatMap((wanted) =>
    objects.filter(({ state }) => state === wanted),
  );
  const items = byState.slice(0, MOST_LISTED).map((object) => {
    const { label, score, reason } = object;
    const button = element(
      "button",
      { class: `tag ${groupOf(object)}`, onclick: () => pointOut(object) },
      element("span", {}, `${label} ${score}`),
      element("span", { class: `score ${object.state}` }, reason),
    );
    return element("li", {}, button);
  });
  byId("objects").replaceChildren(...items);
  byId("surroundings").hidden = !total;
  const counts = { shown: countText(objects.length), total: countText(total) };
  const notes = [
    objects.length < total && say("someObjects", counts),
    objects.length > MOST_LISTED && say("someListed", { shown: countText(MOST_LISTED) }),
    (isRough || card.isRough) && say("rough"),
  ];
  setText(byId("viewer-note"), notes.filter(Boolean).join(" "));
}

/** @param {Neighbour} object */
function pointOut(object) {
  const picture = find("#stage svg", SVGSVGElement);
  picture.querySelector("g.pointed")?.remove();
  picture.append(svg("g", { class: "pointed" }, pathsOf([object], "pointed")));
  zoom.to(object.box);
}

/** @param {number} steps */
async function move(steps) {
  const { name, gallery, position } = opened();
  const isThere = await gallery?.reach(position + steps);
  if (isThere && dialog.open) choose({ open: `${name}:${position + steps}` }, { isPassing: true });
}

/** @type {Record<string, () => unknown>} */
const ACTIONS = {
  ArrowLeft: () => move(-1),
  ArrowRight: () => move(1),
  "+": () => zoom.by(1.5),
  "=": () => zoom.by(1.5),
  "-": () => zoom.by(1 / 1.5),
  0: () => zoom.reset(),
  Escape: closeImage,
};

for (const button of all("[data-key]", dialog)) button.onclick = ACTIONS[button.dataset.key ?? ""];

dialog.addEventListener("keydown", (event) => {
  const isShortcut = event.altKey || event.ctrlKey || event.metaKey;
  if (isShortcut || !Object.hasOwn(ACTIONS, event.key)) return;
  event.preventDefault();
  if (event.key !== "Escape" || !event.repeat) ACTIONS[event.key]();
});

// A phone's own back gesture closes the dialog without a key.
dialog.addEventListener("close", () => cardChanged(null) && closeImage());
