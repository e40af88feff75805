// Zooming and dragging. All of the viewer's pictures show the same part of the image.

/** @import {Box} from "page/types.js" */

const MOST_SCREEN_PIXELS_PER_PIXEL = 40;

export class Zoom {
  /** @type {SVGSVGElement[]} */
  #pictures = [];
  #size = [1, 1];
  #centre = [0, 0];
  #scale = 1;

  /** @param {HTMLElement} stage */
  constructor(stage) {
    this.stage = stage;
    stage.addEventListener("wheel", (event) => {
      event.preventDefault();
      this.by(event.deltaY < 0 ? 1.25 : 0.8, this.#pointOf(event));
    });
    stage.addEventListener("dblclick", (event) => this.by(2, this.#pointOf(event)));
    stage.addEventListener("pointermove", ({ buttons, movementX, movementY }) => {
      if (buttons !== 1) return;
      const moved = [movementX, movementY].map((pixels) => pixels / this.#screenPixels());
      this.#centre = this.#centre.map((value, axis) => value - moved[axis]);
      this.#apply();
    });
    new ResizeObserver(() => this.#apply()).observe(stage);
  }

  /**
   * @param {SVGSVGElement[]} pictures
   * @param {number[]} size
   */
  start(pictures, size) {
    this.#pictures = pictures;
    this.#size = size;
    this.reset();
  }

  reset() {
    this.#scale = 1;
    this.#apply();
  }

  /**
   * @param {number} factor
   * @param {number[]} point Stays where it is.
   */
  by(factor, point = this.#centre) {
    const most = Math.max(1, (this.#scale * MOST_SCREEN_PIXELS_PER_PIXEL) / this.#screenPixels());
    const scale = Math.min(Math.max(1, this.#scale * factor), Math.max(most, 20));
    const kept = this.#scale / scale;
    this.#centre = this.#centre.map((value, axis) => point[axis] + (value - point[axis]) * kept);
    this.#scale = scale;
    this.#apply();
  }

  /** @param {Box} box */
  to([left, top, right, bottom]) {
    const shares = [(right - left) / this.#size[0], (bottom - top) / this.#size[1]];
    this.#centre = [(left + right) / 2, (top + bottom) / 2];
    this.#scale = Math.max(1, 1 / Math.max(0.02, ...shares.map((share) => 2.5 * share)));
    this.#apply();
  }

  #apply() {
    const spans = this.#size.map((length) => length / this.#scale);
    this.#centre = this.#centre.map((value, axis) =>
      Math.min(Math.max(value, spans[axis] / 2), this.#size[axis] - spans[axis] / 2),
    );
    const corner = this.#centre.map((value, axis) => value - spans[axis] / 2);
    for (const picture of this.#pictures) {
      picture.setAttribute("viewBox", [...corner, ...spans].join(" "));
    }
    // Names keep their size on screen.
    this.stage.style.setProperty("--shrink", String(1 / this.#screenPixels()));
    this.stage.classList.toggle("zoomed", this.#scale > 1);
  }

  #screenPixels() {
    return this.#pictures[0]?.getScreenCTM()?.a || 1;
  }

  /** @param {MouseEvent} event */
  #pointOf({ target, clientX, clientY }) {
    const picture = target instanceof Element ? target.closest("svg") : null;
    const toImage = picture?.getScreenCTM()?.inverse();
    if (!toImage) return this.#centre;
    const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(toImage);
    return [x, y];
  }
}
