/** @import { Decision } from "../api.js" */
/** @import { Warn } from "./errors.js" */
/** @import { Servers } from "./servers.js" */
import { Unavailable } from "./errors.js";

// The server asks for a renewal every third of the lease.
const RENEWALS_IN_A_LEASE = 3;
const LONGEST_PAUSE_MS = 86_400_000;

/** Renews a ticket while its call runs. */
export class Lease {
  #servers;
  #warn;
  #ticket;
  #intervalMs;
  #heldUntil;
  #isLost = false;
  /** @type {NodeJS.Timeout | undefined} */
  #timer;

  /**
   * @param {Servers} servers
   * @param {Warn} warn
   * @param {Decision} decision
   */
  constructor(servers, warn, { ticket, renewAfterMs }) {
    this.#servers = servers;
    this.#warn = warn;
    this.#ticket = ticket;
    this.#intervalMs = renewAfterMs ?? Infinity;
    this.#heldUntil = performance.now() + RENEWALS_IN_A_LEASE * this.#intervalMs;
    if (renewAfterMs) this.#renewIn(renewAfterMs);
  }

  get lost() {
    return this.#isLost || performance.now() > this.#heldUntil;
  }

  lose() {
    this.#isLost = true;
  }

  stop() {
    this.#isLost = this.lost;
    this.#heldUntil = Infinity;
    clearTimeout(this.#timer);
    this.#timer = undefined;
  }

  /** @param {number} pauseMs */
  #renewIn(pauseMs) {
    this.#timer = setTimeout(() => this.#renew(), Math.min(pauseMs, LONGEST_PAUSE_MS)).unref();
  }

  async #renew() {
    const asked = performance.now();
    const error = await this.#servers
      .ask({ target: "/v1/renew", body: { ticket: this.#ticket } })
      .then(
        () => undefined,
        (/** @type {unknown} */ failure) => failure,
      );
    if (!this.#timer) return;
    if (error instanceof Unavailable) return this.#renewIn(Math.min(1000, this.#intervalMs / 4));
    if (!error) {
      this.#heldUntil = asked + RENEWALS_IN_A_LEASE * this.#intervalMs;
    } else if (!this.#isLost) {
      this.#warn("A running call lost its lease", error);
      this.lose();
    }
    // Going on after a loss keeps the ticket alive, so that the call's cost can still be settled.
    this.#renewIn(this.#intervalMs);
  }
}
