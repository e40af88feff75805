// One example on its whole image, and the way to the next.

/** @import {Card, Frame, Surroundings} from "page/types.js" */
import { captionsOf } from "page/cards.js";
import { all, byId, element, find, setText, watcher } from "page/dom.js";
import { galleries } from "page/gallery.js";
import { markButtons, markByKey } from "page/marks.js";
import { showObjects, zoom } from "page/objects.js";
import { addLayer, boundsOf, pictureOf } from "page/picture.js";
import { countText, report, say } from "page/report.js";
import { source } from "page/source.js";
import { chosenScore, closeImage, positionIn, replaceImage, state } from "page/state.js";

const dialog = find("#viewer", HTMLDialogElement);
const cardChanged = watcher();
/** @type {Card | undefined} */
let onScreen;

function opened() {
  const [name, number] = state.open.split(":");
  return { name, gallery: galleries.get(name), position: positionIn(number ?? "", Infinity) ?? 0 };
}

export async function drawViewer() {
  const { gallery, position } = opened();
  const card = await gallery?.cardAt(position);
  if (!card?.frame || !gallery?.contents) {
    cardChanged(null);
    onScreen = undefined;
    dialog.close();
    return;
  }
  const { model, stays, title } = gallery.contents;
  const score = stays ? null : chosenScore(report.models[model]);
  if (!cardChanged(card, gallery.contents, score)) return;
  const [around, step, next] = await Promise.all([
    source.objects(model, score, card.frame.index),
    source.step(model, score),
    gallery.cardAt(position + 1),
  ]);
  byId("previous").ariaDisabled = String(position === 0);
  byId("next").ariaDisabled = String(!next);
  byId("viewer-rest").hidden = Boolean(next) || position + 1 >= gallery.total;
  const counts = { number: countText(position + 1), total: countText(gallery.total) };
  setText(byId("viewer-position"), say("position", counts));
  setText(byId("viewer-title"), card.frame.name);
  setText(byId("viewer-source"), title);
  setText(byId("viewer-setting"), step.setting);
  for (const node of all(".whose", dialog)) setText(node, report.models[model].name);
  byId("viewer-captions").replaceChildren(element("div", {}, markButtons(card), captionsOf(card)));
  onScreen = card;
  if (!dialog.open) dialog.showModal();
  find("aside", HTMLElement, dialog).scrollTop = 0;
  await drawPanels(card, card.frame, around);
}

/**
 * The image, and a copy of it for each layer.
 * @param {Card} card
 * @param {Frame} frame
 * @param {Surroundings} around
 */
async function drawPanels(card, frame, around) {
  const { shapes, layers } = card;
  const pictures = [pictureOf(frame), ...layers.map(() => pictureOf(frame))];
  const plain = layers.length ? say(frame.source ? "picture" : "noPicture") : "";
  const titles = [frame.absent || plain, ...layers.map(([, title]) => title)];
  const captions = titles.map((title) => element("figcaption", {}, element("b", {}, title)));
  const panels = pictures.map((picture, index) => element("figure", {}, picture, captions[index]));
  byId("stage").replaceChildren(...panels);
  showObjects(pictures[0], frame, card, around);
  zoom.start(pictures, frame.size, shapes.length ? boundsOf(shapes) : null);
  const painting = layers.map(async ([layer], index) => {
    const legend = await addLayer(pictures[index + 1], frame, layer);
    const key = legend?.map(([name, colour]) =>
      element("span", {}, element("i", { style: `background: ${colour}` }), name),
    );
    captions[index + 1].append(...(key ?? [element("span", {}, say("layerLeftOut"))]));
  });
  await Promise.all(painting);
}

/** @param {number} steps */
async function move(steps) {
  const { name, gallery, position } = opened();
  const isThere = await gallery?.cardAt(position + steps);
  if (isThere && dialog.open) replaceImage(`${name}:${position + steps}`);
}

/** @type {Record<string, () => unknown>} */
const ACTIONS = {
  PageUp: () => move(-1),
  PageDown: () => move(1),
  ArrowLeft: () => (zoom.isZoomed ? zoom.pan(-1, 0) : move(-1)),
  ArrowRight: () => (zoom.isZoomed ? zoom.pan(1, 0) : move(1)),
  ArrowUp: () => zoom.pan(0, -1),
  ArrowDown: () => zoom.pan(0, 1),
  "+": () => zoom.by(1.5),
  "=": () => zoom.by(1.5),
  "-": () => zoom.by(1 / 1.5),
  0: () => zoom.reset(),
  Escape: closeImage,
};

for (const button of all("[data-key]", dialog)) button.onclick = ACTIONS[button.dataset.key ?? ""];

// The focus may have been on a part that was drawn anew, and so have left the dialog.
addEventListener("keydown", (event) => {
  if (dialog.open && markByKey(onScreen, event)) move(1);
  const isShortcut = event.altKey || event.ctrlKey || event.metaKey;
  const scrollsList = !zoom.isZoomed && ["ArrowUp", "ArrowDown"].includes(event.key);
  if (!dialog.open || isShortcut || scrollsList || !Object.hasOwn(ACTIONS, event.key)) return;
  event.preventDefault();
  if (event.key !== "Escape" || !event.repeat) ACTIONS[event.key]();
});

// A phone's own back gesture closes the dialog without a key. The event comes late, so after the
// page's own closing, the next image may be on its way already.
dialog.addEventListener("close", () => {
  if (onScreen && !dialog.open && cardChanged(null)) closeImage();
});
