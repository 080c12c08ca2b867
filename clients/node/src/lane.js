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

  /** @returns {Promise<void> | undefined} A promise if the caller has to wait. */
  enter() {
    if (this.#free === 0) return new Promise((resolve) => this.#arrived.push(resolve));
    this.#free--;
  }

  leave() {
    if (this.#next.length === 0)
      [this.#next, this.#arrived] = [this.#arrived.reverse(), this.#next];
    const admit = this.#next.pop();
    if (admit) admit();
    else this.#free++;
  }
}
