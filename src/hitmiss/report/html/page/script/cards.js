// One example, small: a picture with its captions, or a row of a table.

/** @import {Card, Shape} from "page/types.js" */
import { element } from "page/dom.js";
import { markButtons, markText } from "page/marks.js";
import { addLayer, pathsOf, pictureOf } from "page/picture.js";
import { say } from "page/report.js";

/**
 * @param {Card} card
 * @param {() => void} open
 */
export function cardButton(card, open) {
  return element(
    "button",
    { title: card.frame?.name ?? null, onclick: open },
    thumbnail(card),
    markText(card),
    captionsOf(card),
    element("small", { class: "name" }, card.frame?.short ?? ""),
  );
}

/** @param {Card} card */
export function thumbnail({ frame, window, shapes, layers }) {
  if (!frame) return null;
  const [x, y, side] = window ?? [0, 0, 0];
  const picture = pictureOf(frame, frame.crops[window?.join() ?? ""]);
  picture.setAttribute("viewBox", (window ? [x, y, side, side] : [0, 0, ...frame.size]).join(" "));
  for (const [layer] of layers.slice(-1)) addLayer(picture, frame, layer);
  picture.append(...shapes.flatMap((shape) => pathsOf([shape], shape.role)));
  const absent = frame.absent && element("span", { class: "absent" }, frame.absent);
  return element("span", { class: "picture" }, picture, absent);
}

/**
 * The reason, what each drawn shape is, and the other facts.
 * @param {Card} card
 */
export function captionsOf({ reason, shapes, fields }) {
  const facts = Object.entries(fields).map(([name, text]) => say("labelled", { name, text }));
  return [
    reason && element("b", { class: "reason" }, reason),
    ...shapes.map(tagOf),
    ...facts.map((fact) => element("small", {}, fact)),
  ];
}

/**
 * The name wraps, so that neither it nor the score is ever cut.
 * @param {Shape} shape
 */
function tagOf({ role, label, score }) {
  const figure = score && element("span", { class: "score" }, score);
  return element(
    "span",
    { class: `tag ${role}` },
    element("span", {}, label, score && " ", figure),
  );
}

/** @param {Card[]} cards */
export function sampleTable(cards) {
  const titles = [...new Set(cards.flatMap(({ fields }) => Object.keys(fields)))];
  const hasReasons = cards.some(({ reason }) => reason);
  const head = [...titles, ...(hasReasons ? [""] : []), ...(cards[0]?.record ? [""] : [])].map(
    (title) => element("th", { scope: "col" }, title),
  );
  const rows = cards.map((card) => {
    const { fields, reason, record } = card;
    const texts = [...titles.map((title) => fields[title] ?? ""), ...(hasReasons ? [reason] : [])];
    const cells = texts.map((text) => element("td", {}, text));
    return element("tr", {}, cells, record && element("td", {}, markButtons(card)));
  });
  return element(
    "table",
    { class: "numbers" },
    element("thead", {}, element("tr", {}, head)),
    element("tbody", {}, rows),
  );
}
