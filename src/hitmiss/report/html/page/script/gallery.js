// Some examples that grow on request, each of which opens in the viewer.

/** @import {Batch, Card} from "page/types.js" */
import { cardButton, sampleTable } from "page/cards.js";
import { all, element, find } from "page/dom.js";
import { markByKey } from "page/marks.js";
import { choose } from "page/state.js";
import { markMoreColumns } from "page/tables.js";

/**
 * @typedef {object} Contents
 * @property {string} key Differs where the contents do.
 * @property {number} model Whose other objects the viewer draws.
 * @property {boolean} [stays] Whether it draws them at the threshold in use, and not the slider's.
 * @property {string} title
 * @property {number} [total] How many there are, where no batch says so.
 * @property {(start: number) => Promise<Batch>} fetch
 * @property {(shown: number, total: number) => void} describe
 */

/** A distant batch starts so many early, so that the way back needs no request. */
const BEFORE = 5;

/** @type {Map<string, Gallery>} */
export const galleries = new Map();

export class Gallery {
  /** @type {Card[]} */
  cards = [];
  /** @type {Contents | null} */
  contents = null;
  hasMore = false;
  total = 0;
  /** @type {{start: number, cards: Card[]}} Some that lie beyond `cards`. */
  #distant = { start: 0, cards: [] };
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
    find(".more", HTMLElement, holder).onclick = () => this.#extendTo(this.cards.length);
    holder.addEventListener("keydown", (event) => this.#markAndGoOn(event));
  }

  /** @param {KeyboardEvent} event */
  async #markAndGoOn(event) {
    const items = () => all(".gallery > button, tbody > tr", this.holder);
    const position = items().findIndex((item) => item.matches(":focus-within"));
    if (!markByKey(this.cards[position], event)) return;
    await this.#extendTo(position + 1);
    const next = items()[position + 1];
    (next?.querySelector("button") ?? next)?.focus();
  }

  /** @param {Contents} contents */
  async show(contents) {
    if (contents.key === this.contents?.key) return;
    const batch = await contents.fetch(0);
    this.contents = contents;
    this.cards = [];
    this.#distant = { start: 0, cards: [] };
    this.#add(batch);
  }

  /**
   * The card at a position, if there are so many. A late one comes without those before it.
   * @param {number} position
   * @returns {Promise<Card | undefined>}
   */
  async cardAt(position) {
    if (position === this.cards.length) await this.#extendTo(position);
    const { contents, cards, hasMore, total } = this;
    if (!contents || !hasMore || position < cards.length || position >= total) {
      return cards[position];
    }
    if (!this.#distant.cards[position - this.#distant.start]) {
      const start = Math.max(0, position - BEFORE);
      this.#distant = { start, cards: (await contents.fetch(start)).cards };
    }
    return this.#distant.cards[position - this.#distant.start];
  }

  /** @param {number} position */
  #extendTo(position) {
    const load = async () => {
      const { contents } = this;
      if (!contents || !this.hasMore || position < this.cards.length) return;
      const batch = await contents.fetch(this.cards.length);
      if (contents === this.contents) this.#add(batch);
    };
    this.#loading = this.#loading.then(load, load);
    return this.#loading;
  }

  /** @param {Batch} batch */
  #add({ cards, hasMore, total }) {
    this.cards.push(...cards);
    this.hasMore = hasMore;
    this.total = total ?? this.contents?.total ?? this.cards.length;
    this.contents?.describe(this.cards.length, this.total);
    const isPart = this.cards.length > 0 && this.cards.length < this.total;
    find(".more", HTMLElement, this.holder).hidden = !hasMore;
    find(".rest", HTMLElement, this.holder).hidden = hasMore || !isPart;
    this.#draw(find(".cards", HTMLElement, this.holder));
  }

  /** @param {HTMLElement} place */
  #draw(place) {
    const open = (/** @type {Card} */ card) =>
      choose({ open: `${this.name}:${this.cards.indexOf(card)}` });
    /** @type {typeof this.asTable | null} */
    const asTable = this.asTable ?? (this.cards[0]?.frame === null ? sampleTable : null);
    place.classList.toggle("gallery", !asTable);
    if (asTable) {
      const holder = element("div", { class: "scroll" }, asTable(this.cards, open));
      place.replaceChildren(holder);
      markMoreColumns(holder);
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
