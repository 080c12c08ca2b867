// What the client throws, and what it logs.
/** @import { Decision } from "../api.js" */
import { denyingRules } from "./decision.js";

const MS_BETWEEN_REPEATS = 10_000;

export class Denied extends Error {
  name = "Denied";

  /** @param {Decision} decision */
  constructor(decision) {
    const cause = denyingRules(decision).join(", ") || decision.detail;
    const retry = decision.retryAfterMs ? `; try again in ${decision.retryAfterMs / 1000} s` : "";
    super(`denied: ${decision.reason}${cause ? ` (${cause})` : ""}${retry}`);
    this.decision = decision;
  }
}

export class Refused extends Error {
  name = "Refused";

  /**
   * @param {string} message
   * @param {number} status
   * @param {string} [field]
   */
  constructor(message, status, field) {
    super(`${message} (status ${status})`);
    this.sluiceStatus = status;
    this.field = field;
  }
}

export class Unavailable extends Error {
  name = "Unavailable";
}

/** This process or the server has no connection to spare, which is a flood and no outage. */
export class Overloaded extends Unavailable {}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error && error.message) || String(error);

/**
 * JavaScript would ignore a misspelt option.
 * @template {object} Options
 * @param {Options} options
 * @param {(keyof Options)[]} known
 */
export function checked(options, known) {
  if (typeof options !== "object") throw new TypeError(`give the options as { ${known} }`);
  for (const name in options) {
    if (!known.includes(name))
      throw new TypeError(`unknown option ${name}; these exist: ${known.join(", ")}`);
  }
  return options;
}

/** @typedef {(message: string, cause?: unknown) => void} Warn */

/**
 * Logs each message at most once in ten seconds, so that an outage floods no log.
 * @param {(message: string) => void} log
 * @returns {Warn}
 */
export function warnings(log) {
  /** @type {Map<string, number>} */
  const quietUntil = new Map();
  return (message, cause) => {
    if (performance.now() < (quietUntil.get(message) ?? 0)) return;
    quietUntil.set(message, performance.now() + MS_BETWEEN_REPEATS);
    log(cause === undefined ? message : `${message}: ${messageOf(cause)}`);
  };
}
