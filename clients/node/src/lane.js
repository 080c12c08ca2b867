/** @import { Stop } from "./stop.js" */

/** Lets a fixed number of requests run at once. The others wait in order. */
export class Lane {
  #free;
  // A queue made of two stacks, since shifting a long array takes time for each item in it.
  /** @type {(() => void)[]} */
  #arrived = [];
  /** @type {(() => void)[]} */
  #next = [];

  /** @param {number} width */
  constructor(width) {
    this.#free = width;
  }

  get isFull() {
    return this.#free === 0;
  }

  /** @returns {Promise<void> | undefined} A promise if the caller has to wait. */
  enter() {
    if (this.#free === 0) return new Promise((resolve) => this.#arrived.push(resolve));
    this.#free--;
  }

  /**
   * Resolves to whether it has entered by the time `end`.
   * @param {number} end
   * @param {Stop} stop
   */
  async enterBy(end, stop) {
    const turn = this.enter();
    if (!turn) return true;
    let timer;
    let hasEntered = false;
    const timeUp = new Promise((resolve) => (timer = setTimeout(resolve, end - performance.now())));
    try {
      return (hasEntered = await stop.race(
        Promise.race([turn.then(() => true), timeUp.then(() => false)]),
      ));
    } finally {
      clearTimeout(timer);
      if (!hasEntered) void turn.then(() => this.leave());
    }
  }

  leave() {
    if (this.#next.length === 0)
      [this.#next, this.#arrived] = [this.#arrived.reverse(), this.#next];
    const admit = this.#next.pop();
    if (admit) admit();
    else this.#free++;
  }
}
