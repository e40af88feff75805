// Some examples that grow on request, each of which opens in the viewer.

/** @import {Batch, Card, Score} from "page/types.js" */
import { cardButton, sampleTable } from "page/cards.js";
import { element, find } from "page/dom.js";
import { openImage } from "page/state.js";

/**
 * @typedef {object} Contents
 * @property {string} key Differs where the contents do.
 * @property {number} model Whose other objects the viewer draws.
 * @property {Score} score
 * @property {(start: number) => Promise<Batch>} fetch
 * @property {(shown: number, total?: number) => boolean} describe Says whether some are left out.
 */

/** @type {Map<string, Gallery>} */
export const galleries = new Map();

export class Gallery {
  /** @type {Card[]} */
  cards = [];
  /** @type {Contents | null} */
  contents = null;
  hasMore = false;
  /** @type {WeakMap<Card, HTMLElement>} */
  #buttons = new WeakMap();
  /** @type {Promise<void>} */
  #loading = Promise.resolve();

  /**
   * @param {string} name In the address of an open image.
   * @param {HTMLElement} holder Made by the template's `gallery`.
   * @param {(cards: Card[], open: (card: Card) => void) => HTMLElement} [asTable]
   */
  constructor(name, holder, asTable) {
    this.name = name;
    this.holder = holder;
    this.asTable = asTable;
    galleries.set(name, this);
    find(".more", HTMLElement, holder).onclick = () => this.reach(this.cards.length);
  }

  /** @param {Contents} contents */
  async show(contents) {
    if (contents.key === this.contents?.key) return;
    const batch = await contents.fetch(0);
    this.contents = contents;
    this.cards = [];
    this.#add(batch);
  }

  /**
   * The card at a position, if there are so many.
   * @param {number} position
   * @returns {Promise<Card | undefined>}
   */
  async reach(position) {
    const load = async () => {
      const { contents } = this;
      while (contents && this.hasMore && this.cards.length <= position) {
        const batch = await contents.fetch(this.cards.length);
        if (contents !== this.contents) return;
        this.#add(batch);
      }
    };
    this.#loading = this.#loading.then(load, load);
    await this.#loading;
    return this.cards[position];
  }

  /** @param {Batch} batch */
  #add({ cards, hasMore, total }) {
    this.cards.push(...cards);
    this.hasMore = hasMore;
    const isPart = this.contents?.describe(this.cards.length, total);
    find(".more", HTMLElement, this.holder).hidden = !hasMore;
    find(".rest", HTMLElement, this.holder).hidden = hasMore || !isPart;
    this.#draw(find(".cards", HTMLElement, this.holder));
  }

  /** @param {HTMLElement} place */
  #draw(place) {
    const open = (/** @type {Card} */ card) =>
      openImage(`${this.name}:${this.cards.indexOf(card)}`);
    /** @type {typeof this.asTable | null} */
    const asTable = this.asTable ?? (this.cards[0]?.frame === null ? sampleTable : null);
    place.classList.toggle("gallery", !asTable);
    if (asTable) {
      place.replaceChildren(element("div", { class: "scroll" }, asTable(this.cards, open)));
      return;
    }
    // Cards that stay are left in place, so that their pictures are not drawn anew.
    const buttons = this.cards.map((card) => {
      const button = this.#buttons.get(card) ?? cardButton(card, () => open(card));
      this.#buttons.set(card, button);
      return button;
    });
    /** @type {Set<Element>} */
    const staying = new Set(buttons);
    for (const old of [...place.children]) if (!staying.has(old)) old.remove();
    buttons.forEach((button, index) => {
      if (place.children[index] !== button) place.insertBefore(button, place.children[index]);
    });
  }
}
