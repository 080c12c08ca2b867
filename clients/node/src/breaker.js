const FAILURES_TO_OPEN = 3;
const OPEN_MS = 5000;
const MS_BETWEEN_PROBES = 250;

/**
 * Keeps calls away from a server that has stopped answering. While it is open, calls start probes
 * in the background and never wait for the server. Failed probes keep it open. Without calls there
 * are no probes, so it closes by itself.
 */
export class Breaker {
  lastCause = "";
  #failures = 0;
  #openUntil = 0;
  #nextProbe = 0;

  /** @param {number} now */
  isOpen(now) {
    return now < this.#openUntil;
  }

  /** @param {number} now */
  claimProbe(now) {
    if (!this.isOpen(now) || now < this.#nextProbe) return false;
    this.#nextProbe = now + MS_BETWEEN_PROBES;
    return true;
  }

  /** One more failure opens it again. */
  allowATry() {
    this.#openUntil = 0;
  }

  noteAnswer() {
    this.#failures = 0;
    this.#openUntil = 0;
  }

  /**
   * @param {number} now
   * @param {string} cause
   */
  noteFailure(now, cause) {
    this.lastCause = cause;
    if (++this.#failures >= FAILURES_TO_OPEN) this.#openUntil = now + OPEN_MS;
  }
}
