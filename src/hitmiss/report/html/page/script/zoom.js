// Zooming and dragging. All of the viewer's pictures show the same part of the image.

/** @import {Box} from "page/types.js" */
import { middleOf } from "page/picture.js";

const MOST_SCREEN_PIXELS_PER_PIXEL = 40;
/** Of the part in view. */
const PAN_SHARE = 0.2;
/** A pointer that has moved by more screen pixels drags, and does not click. */
const STILL = 4;

export class Zoom {
  /** @type {SVGSVGElement[]} */
  #pictures = [];
  #size = [1, 1];
  /** The point that zooming goes to. It is in the middle as soon as the image's edges allow. */
  #focus = [0, 0];
  #example = [0, 0];
  #scale = 1;
  #dragged = 0;

  /**
   * @param {HTMLElement} stage
   * @param {{onChange: () => void, onClick: (point: number[]) => void}} listeners
   */
  constructor(stage, { onChange, onClick }) {
    this.stage = stage;
    this.onChange = onChange;
    stage.addEventListener("wheel", (event) => {
      event.preventDefault();
      this.by(event.deltaY < 0 ? 1.25 : 0.8, this.#pointOf(event));
    });
    stage.addEventListener("dblclick", (event) => this.by(2, this.#pointOf(event)));
    stage.addEventListener("pointerdown", () => {
      this.#dragged = 0;
    });
    stage.addEventListener("pointermove", ({ buttons, movementX, movementY }) => {
      if (buttons !== 1) return;
      this.#dragged += Math.hypot(movementX, movementY);
      if (this.isZoomed) this.#shift([movementX, movementY].map((by) => -by / this.view.scale));
    });
    stage.addEventListener("click", (event) => {
      if (this.#dragged <= STILL) onClick(this.#pointOf(event));
    });
    new ResizeObserver(() => this.#apply()).observe(stage);
  }

  get isZoomed() {
    return this.#scale > 1;
  }

  /** The part of the image that is in view, and the screen pixels for each of its pixels. */
  get view() {
    const [[x, y], [width, height]] = [this.#centre, this.#spans];
    /** @type {Box} */
    const part = [x - width / 2, y - height / 2, x + width / 2, y + height / 2];
    return { part, scale: this.#pictures[0]?.getScreenCTM()?.a || 1 };
  }

  /**
   * @param {SVGSVGElement[]} pictures
   * @param {number[]} size
   * @param {Box | null} example
   */
  start(pictures, size, example) {
    this.#pictures = pictures;
    this.#size = size;
    this.#example = middleOf(example ?? [0, 0, size[0], size[1]]);
    this.reset();
  }

  reset() {
    this.#scale = 1;
    this.#apply();
  }

  /**
   * @param {number} factor
   * @param {number[]} [point] Stays where it is.
   */
  by(factor, point) {
    const most = Math.max(1, (this.#scale * MOST_SCREEN_PIXELS_PER_PIXEL) / this.view.scale);
    const scale = Math.min(Math.max(1, this.#scale * factor), Math.max(most, 20));
    const kept = this.#scale / scale;
    if (point)
      this.#focus = this.#centre.map((at, axis) => point[axis] + (at - point[axis]) * kept);
    this.#scale = scale;
    this.#apply();
  }

  /** @param {Box} box */
  to(box) {
    const shares = this.#size.map((length, axis) => (box[axis + 2] - box[axis]) / length);
    this.#focus = middleOf(box);
    this.#scale = Math.max(1, 1 / Math.max(0.02, ...shares.map((share) => 2.5 * share)));
    this.#apply();
  }

  /** @param {number[]} steps Across and down. */
  pan(...steps) {
    this.#shift(this.#spans.map((span, axis) => steps[axis] * PAN_SHARE * span));
  }

  /** @param {number[]} distances */
  #shift(distances) {
    this.#focus = this.#centre.map((at, axis) => at + distances[axis]);
    this.#apply();
  }

  get #spans() {
    return this.#size.map((length) => length / this.#scale);
  }

  get #centre() {
    return this.#spans.map((span, axis) =>
      Math.min(Math.max(this.#focus[axis], span / 2), this.#size[axis] - span / 2),
    );
  }

  #apply() {
    if (!this.isZoomed) this.#focus = this.#example;
    const viewBox = [...this.view.part.slice(0, 2), ...this.#spans].join(" ");
    for (const picture of this.#pictures) picture.setAttribute("viewBox", viewBox);
    this.stage.classList.toggle("zoomed", this.isZoomed);
    this.onChange();
  }

  /** @param {MouseEvent} event */
  #pointOf({ target, clientX, clientY }) {
    const picture = target instanceof Element ? target.closest("svg") : null;
    const toImage = (picture ?? this.#pictures[0])?.getScreenCTM()?.inverse();
    const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(toImage);
    return [x, y];
  }
}
