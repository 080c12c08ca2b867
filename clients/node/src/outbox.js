/** @import { Warn } from "./errors.js" */
/** @import { Request } from "./messages.js" */
/** @import { Servers } from "./servers.js" */
import { setTimeout as sleep } from "node:timers/promises";

import { Unavailable } from "./errors.js";

const MOST_WAITING = 10_000;
// As long as the server remembers an id by default.
const MS_OF_RETRIES = 300_000;
const LONGEST_PAUSE_MS = 2000;

/** Delivers settlements and cancels, which must arrive even after an outage. */
export class Outbox {
  #servers;
  #warn;
  /** @type {Set<Request>} */
  #unsent = new Set();
  #closeBeforeExit = () => void this.close();

  /**
   * @param {Servers} servers
   * @param {Warn} warn
   */
  constructor(servers, warn) {
    this.#servers = servers;
    this.#warn = warn;
  }

  /**
   * Resolves to undefined if it has to be sent again later. Rejects with Refused.
   * @param {Request} request
   */
  async send(request) {
    this.#unsent.add(request);
    let isRetried = false;
    try {
      return await this.#servers.ask(request);
    } catch (error) {
      if (!(error instanceof Unavailable)) throw error;
      isRetried = this.#unsent.size <= MOST_WAITING;
      if (isRetried) void this.#retry(request);
      else this.#giveUp(request, "too many are waiting");
    } finally {
      if (!isRetried) this.#unsent.delete(request);
    }
  }

  /** Tries each request once more, and gives up on those that fail. */
  async close() {
    process.off("beforeExit", this.#closeBeforeExit);
    if (this.#unsent.size > 0) this.#servers.doubtBreakers();
    const lastTries = [...this.#unsent].map((request) =>
      this.#servers.ask(request).catch((error) => this.#giveUp(request, error)),
    );
    this.#unsent.clear();
    await Promise.all(lastTries);
  }

  /** @param {Request} request */
  async #retry(request) {
    process.off("beforeExit", this.#closeBeforeExit).on("beforeExit", this.#closeBeforeExit);
    const end = performance.now() + MS_OF_RETRIES;
    for (let pause = 50; ; pause = Math.min(2 * pause, LONGEST_PAUSE_MS)) {
      await sleep(pause, undefined, { ref: false });
      if (!this.#unsent.has(request)) return;
      try {
        await this.#servers.ask(request);
      } catch (error) {
        if (error instanceof Unavailable && performance.now() < end) continue;
        this.#giveUp(request, error);
      }
      this.#unsent.delete(request);
      if (this.#unsent.size === 0) process.off("beforeExit", this.#closeBeforeExit);
      return;
    }
  }

  /**
   * @param {Request} request
   * @param {unknown} cause
   */
  #giveUp(request, cause) {
    this.#warn(
      `Sluice did not get a ${request.target}, so an estimate may stand and a slot be held ` +
        "until its lease ends",
      cause,
    );
  }
}
