// The objects on an open image: on the picture, and in the list beside it.

/** @import {Box, Card, Frame, Neighbour, Shape, Surroundings} from "page/types.js" */
import { all, byId, element, find, setText, svg } from "page/dom.js";
import { namesOf } from "page/names.js";
import { boundsOf, pathsOf } from "page/picture.js";
import { countText, say, shownOf } from "page/report.js";
import { Zoom } from "page/zoom.js";

const MOST_LISTED = 300;
const SHADE_MARGIN = 0.03;
/** The most important first. */
const STATES = ["wrong", "ignored", "right", "dropped"];

const [others, names, pointed] = ["others", "names", "pointed"].map((name) =>
  svg("g", { class: name }),
);

/** @type {{card: Card, around: Surroundings} | null} */
let opened = null;
/** @type {Neighbour[]} Those that the checkboxes ask for, in the order of `STATES`. */
let wanted = [];
/** @type {Neighbour[]} The same without the example, which is drawn apart. */
let neighbours = [];

export const zoom = new Zoom(byId("stage"), { onChange: drawNames, onClick: selectAt });

const isChecked = (/** @type {string} */ id) => find(`#${id}`, HTMLInputElement).checked;

/**
 * @param {SVGSVGElement} picture
 * @param {Frame} frame
 * @param {Card} card
 * @param {Surroundings} around
 */
export function showObjects(picture, frame, card, around) {
  const { shapes } = card;
  if (shapes.length && around.total > shapes.length) picture.append(shadeAround(shapes, frame));
  picture.append(others, ...shapes.flatMap((one) => pathsOf([one], one.role)), pointed, names);
  opened = { card, around: card.record ? withDispute(around, shapes) : around };
  byId("surroundings").hidden = !around.total;
  drawObjects();
}

/**
 * A verdict takes the label for true. So a suspect's own objects get none, and are always listed.
 * @param {Surroundings} around
 * @param {Shape[]} shapes
 * @returns {Surroundings}
 */
function withDispute(around, shapes) {
  const isOwn = (/** @type {Shape} */ object) => shapes.some((shape) => areSame(shape, object));
  const own = around.objects.filter(isOwn).map((object) => {
    const reason = say(object.role === "truth" ? "suspectLabel" : "suspectPrediction");
    return { ...object, reason, state: /** @type {const} */ ("wrong") };
  });
  return { ...around, objects: [...own, ...around.objects.filter((object) => !isOwn(object))] };
}

function drawObjects() {
  if (!opened) return;
  const { card, around } = opened;
  const [mistakes, dropped] = ["draws-mistakes", "draws-dropped"].map(isChecked);
  const roles = ["truth", "predicted"].filter((role) => isChecked(`draws-${role}`));
  const states = STATES.filter((state) =>
    state === "dropped" ? dropped : state === "wrong" || !mistakes,
  );
  wanted = states.flatMap((state) =>
    around.objects.filter((object) => object.state === state && roles.includes(object.role)),
  );
  neighbours = wanted.filter((object) => !card.shapes.some((shape) => areSame(shape, object)));
  const groups = [...states].reverse().flatMap((state) =>
    roles.flatMap((role) => {
      const members = neighbours.filter((one) => one.state === state && one.role === role);
      return pathsOf(members, `${role} ${state}`);
    }),
  );
  others.replaceChildren(...groups);
  pointed.replaceChildren();
  byId("objects").replaceChildren(...wanted.slice(0, MOST_LISTED).map(itemOf));
  const counts = shownOf(around.objects.length, around.total);
  const notes = [
    around.objects.length < around.total && say("someObjects", counts),
    wanted.length > MOST_LISTED && say("someListed", { shown: countText(MOST_LISTED) }),
    (around.isRough || card.isRough) && say("rough"),
  ];
  setText(byId("viewer-note"), notes.filter(Boolean).join(" "));
  drawNames();
}

function drawNames() {
  const example = opened?.card.shapes.map(({ box }) => box) ?? [];
  names.replaceChildren(...namesOf(isChecked("draws-names") ? neighbours : [], example, zoom.view));
}

/**
 * @param {Shape} one
 * @param {Shape} other
 */
const areSame = (one, other) => one.score === other.score && one.box.join() === other.box.join();

/**
 * In a crowd, this shows which object the example is.
 * @param {Shape[]} shapes
 * @param {Frame} frame
 */
function shadeAround(shapes, { size: [width, height] }) {
  const margin = SHADE_MARGIN * Math.max(width, height);
  const bounds = boundsOf(shapes);
  const [left, top] = [0, 1].map((side) => Math.max(0, bounds[side] - margin));
  const [right, bottom] = [width, height].map((end, side) =>
    Math.min(end, bounds[side + 2] + margin),
  );
  const d = `M0 0H${width}V${height}H0ZM${left} ${top}H${right}V${bottom}H${left}Z`;
  return svg("path", { class: "shade", d });
}

/** @param {Neighbour} object */
function itemOf(object) {
  const { role, state, label, score, reason, box } = object;
  const onclick = () => {
    select(object);
    zoom.to(box);
  };
  const texts = [element("span", {}, `${label} ${score}`), element("small", {}, reason)];
  return element("li", {}, element("button", { class: `tag ${role} ${state}`, onclick }, texts));
}

/** @param {Neighbour | undefined} object */
function select(object) {
  pointed.replaceChildren(...(object ? pathsOf([object], "pointed") : []));
  const list = byId("objects");
  for (const button of all("[aria-current]", list)) button.removeAttribute("aria-current");
  if (!object) return;
  // The list has room for one more, chosen on the picture.
  list.children[MOST_LISTED]?.remove();
  const item = list.children[wanted.indexOf(object)] ?? list.appendChild(itemOf(object));
  item.children[0].setAttribute("aria-current", "true");
  item.scrollIntoView({ block: "nearest" });
}

/**
 * Of the boxes around a point, the one whose edge is nearest, so that each can be reached.
 * @param {number[]} point
 */
function selectAt([x, y]) {
  const slack = 3 / zoom.view.scale;
  const depthIn = (/** @type {Box} */ [left, top, right, bottom]) =>
    Math.min(x - left, y - top, right - x, bottom - y);
  const around = wanted.filter(({ box }) => depthIn(box) >= -slack);
  select(around.sort((a, b) => Math.abs(depthIn(a.box)) - Math.abs(depthIn(b.box)))[0]);
}

byId("surroundings").addEventListener("change", drawObjects);
