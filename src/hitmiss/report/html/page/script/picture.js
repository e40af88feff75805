// An image and what lies on it, as SVG in the image's own pixels.

/** @import {Box, Frame, Shape} from "page/types.js" */
import { svg } from "page/dom.js";
import { source } from "page/source.js";

/**
 * @param {Frame} frame
 * @param {{box: Box, source: string}} [crop] A sharp part, to show in place of the whole.
 */
export function pictureOf(frame, crop) {
  const [width, height] = frame.size;
  const part = crop ?? (frame.source && { box: wholeOf(frame), source: frame.source });
  return svg(
    "svg",
    { "aria-hidden": true },
    svg("rect", { class: "frame", width, height }),
    part && imageAt(part.box, part.source),
    svg("g", { class: "layer" }),
  );
}

/**
 * Resolves to the layer's legend, or to null if the file had no room for it.
 * @param {SVGSVGElement} picture
 * @param {Frame} frame
 * @param {number} layer
 */
export async function addLayer(picture, frame, layer) {
  const found = await source.layer(layer);
  if (found) picture.querySelector(".layer")?.append(imageAt(wholeOf(frame), found.source));
  return found?.legend ?? null;
}

/**
 * Shapes of one style share their paths, so that thousands draw at once.
 * @param {Shape[]} shapes
 * @param {string} style
 */
export function pathsOf(shapes, style) {
  const lines = shapes.map(({ box: [left, top, right, bottom], outline }) =>
    outline ? outline.lines : `M${left} ${top}H${right}V${bottom}H${left}Z`,
  );
  const joints = shapes.map(({ outline }) => outline?.joints ?? "").join("");
  return [
    svg("path", { class: `halo ${style}`, d: lines.join("") }),
    svg("path", { class: `shape ${style}`, d: lines.join("") }),
    ...(joints ? [svg("path", { class: `shape joints ${style}`, d: joints })] : []),
  ];
}

/**
 * @param {Shape[]} shapes
 * @returns {Box}
 */
export function boundsOf(shapes) {
  const [left, top, right, bottom] = [0, 1, 2, 3].map((side) => shapes.map(({ box }) => box[side]));
  return [Math.min(...left), Math.min(...top), Math.max(...right), Math.max(...bottom)];
}

/** @param {Box} box */
export const middleOf = ([left, top, right, bottom]) => [(left + right) / 2, (top + bottom) / 2];

/**
 * @param {Frame} frame
 * @returns {Box}
 */
const wholeOf = ({ size }) => [0, 0, ...size];

/**
 * @param {Box} box
 * @param {string} href
 */
const imageAt = ([x, y, right, bottom], href) =>
  svg("image", { x, y, width: right - x, height: bottom - y, href, preserveAspectRatio: "none" });
