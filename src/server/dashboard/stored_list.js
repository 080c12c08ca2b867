// What the views of overrides and bans share: a list that stays fresh, and changes to it.
/** @import { Attributes, Page } from "./types.js" */
import {
  aside,
  button,
  byId,
  cell,
  element,
  messageOf,
  numberCell,
  reporting,
  table,
  update,
} from "./dom.js";
import { call, withLongValues } from "./server.js";
import { timeLeft, whole } from "./words.js";

const MOST_SHOWN = 200;
const MOST_PAGES = 20;
const FRESH_MS = 5000;

/**
 * @template {{attributes: Attributes, for_ms?: number}} Item
 * @typedef {object} Kind
 * @property {string} id Of the list's element. With "-outcome", of the line that reports changes.
 * @property {string} listRoute
 * @property {string} changeRoute
 * @property {string[]} headings
 * @property {(item: Item) => HTMLElement[]} cellsOf
 * @property {(item: Item) => string[]} keyOf
 * @property {(item: Item) => Promise<string | void>} lift
 */

/** @template {{attributes: Attributes, for_ms?: number}} Item */
export class StoredList {
  #kind;
  /** @type {Item[]} */
  #items = [];
  #isWhole = true;
  #readAt = -Infinity;
  #problem = "";

  /** @param {Kind<Item>} kind */
  constructor(kind) {
    this.#kind = kind;
  }

  async refresh() {
    if (performance.now() > this.#readAt + FRESH_MS) await this.#read();
    this.#render();
  }

  /**
   * Asks first. Resolves to what came of it, in words.
   * @param {string} question
   * @param {object} body
   * @param {{done: string, unchanged: string}} outcomes
   */
  async change(question, body, { done, unchanged }) {
    if (!confirm(question)) return;
    const { changed, warning } = await call(this.#kind.changeRoute, body);
    await this.#read();
    this.#render();
    return (changed > 0 ? done : unchanged) + (warning ? ` Warning: ${warning}.` : "");
  }

  async #read() {
    const { listRoute, keyOf } = this.#kind;
    /** @type {Item[]} */
    let items = [];
    /** @type {string | null} */
    let cursor = "";
    try {
      for (
        let pages = 0;
        cursor !== null && items.length <= MOST_SHOWN && pages < MOST_PAGES;
        pages++
      ) {
        /** @type {Page<Item>} */
        const page = await call(`${listRoute}?cursor=${encodeURIComponent(cursor)}`);
        [items, cursor] = [items.concat(page.items), page.cursor];
      }
      this.#isWhole = cursor === null && items.length <= MOST_SHOWN;
      // The server's order changes, and a row must not move under a click.
      const nameOf = (/** @type {Item} */ item) => JSON.stringify({ ...item, for_ms: 0 });
      items = items.slice(0, MOST_SHOWN).sort((a, b) => nameOf(a).localeCompare(nameOf(b)));
      [this.#items, this.#problem] = [await withLongValues(items, keyOf), ""];
    } catch (error) {
      this.#problem = `The list cannot be read. ${messageOf(error)}`;
    }
    this.#readAt = performance.now();
  }

  #render() {
    const { id, headings, cellsOf, lift } = this.#kind;
    if (this.#problem) return update(byId(id), element("p", "denied", this.#problem));
    const rows = this.#items.flatMap((item) => {
      const left = (item.for_ms ?? Infinity) - (performance.now() - this.#readAt);
      const onLift = reporting(`${id}-outcome`, () => lift(item));
      const ends = numberCell(left === Infinity ? "never" : `in ${timeLeft(left)}`);
      return left > 0 ? [[...cellsOf(item), ends, cell(button("Lift", onLift))]] : [];
    });
    const more = `Only ${whole(rows.length)} are shown. The form can lift any, and the command line lists all.`;
    update(
      byId(id),
      !this.#isWhole && aside(more),
      table([...headings, "Ends", ""], rows, "There are none."),
    );
  }
}
