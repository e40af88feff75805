// The names on a picture. None covers another name or the example, so zooming in shows more.

/** @import {Box, Neighbour} from "page/types.js" */
import { element, svg } from "page/dom.js";
import { middleOf } from "page/picture.js";

/** In screen pixels. */
const [LINE_HEIGHT, OUTLINE] = [15, 3];
const MOST_TRIED = 300;
/** Among more objects in view, only the mistakes are named. */
const FEW = 16;

/** Measures text without laying the page out. It has the font of a mistake's name, the widest. */
const ruler = /** @type {CanvasRenderingContext2D} */ (element("canvas").getContext("2d"));
ruler.font = `600 12px ${getComputedStyle(document.body).fontFamily}`;

/**
 * @param {Neighbour[]} objects The most important first.
 * @param {Box[]} example
 * @param {{part: Box, scale: number}} view What is in view, and the screen pixels per pixel.
 */
export function namesOf(objects, example, { part, scale }) {
  const inView = objects.filter(({ box }) => meet(box, part));
  const wanted = inView.filter(({ state, box }) => {
    const [x, y] = middleOf(box);
    return state === "wrong" || (inView.length <= FEW && meet([x, y, x, y], part));
  });
  const taken = [...example];
  return wanted.slice(0, MOST_TRIED).flatMap(({ label, score, role, state, box }) => {
    const text = `${label} ${score}`.trim();
    const size = [(ruler.measureText(text).width + OUTLINE) / scale, LINE_HEIGHT / scale];
    const place = placesFor(box, size, part).find((one) => !taken.some((used) => meet(one, used)));
    if (!place) return [];
    taken.push(place);
    const transform = `translate(${place[0]} ${place[3]}) scale(${1 / scale})`;
    return [svg("text", { class: `${role} ${state}`, transform, x: 1, y: -4 }, text)];
  });
}

/**
 * Above the box and below it, as far as they are in view.
 * @param {Box} box
 * @param {number[]} size
 * @param {Box} part
 * @returns {Box[]}
 */
function placesFor([left, top, , bottom], [width, height], part) {
  const x = Math.max(part[0], Math.min(left, part[2] - width));
  return [top - height, bottom].map((wanted) => {
    const y = Math.max(part[1], Math.min(wanted, part[3] - height));
    return [x, y, x + width, y + height];
  });
}

/**
 * @param {Box} one
 * @param {Box} other
 */
const meet = (one, other) =>
  one[0] < other[2] && other[0] < one[2] && one[1] < other[3] && other[1] < one[3];
