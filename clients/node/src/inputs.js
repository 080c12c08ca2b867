// Refuses attributes and costs that JSON would lose, and reports those that have no effect.
/** @import { Attributes, Cost, Decision } from "../api.js" */
/** @import { Warn } from "./errors.js" */

const MOST_REPORTS = 100;

/**
 * A Map, a promise or a class with getters would be sent as an empty object.
 * @param {unknown} value
 */
const isPlain = (value) =>
  typeof value === "object" &&
  value !== null &&
  Object.getPrototypeOf(Object.getPrototypeOf(value) ?? Object.prototype) === null;

/** @param {Attributes} attributes */
export function plain(attributes) {
  if (isPlain(attributes)) return attributes;
  throw new TypeError(`attributes must be a plain object, not ${attributes}`);
}

/** @param {Cost | undefined} cost */
export function plainCost(cost) {
  if (cost === undefined || typeof cost === "number") return cost;
  if (!isPlain(cost)) throw new TypeError(`cost must be a number or a plain object, not ${cost}`);
  for (const unit in cost) {
    if (typeof cost[unit] !== "number")
      throw new TypeError(`cost.${unit} must be a number, not ${cost[unit]}`);
  }
  return cost;
}

/** They are often misspelt. */
export class IdleInputs {
  #warn;
  /** @type {Set<string>} */
  #reported = new Set();

  /** @param {Warn} warn */
  constructor(warn) {
    this.#warn = warn;
  }

  /**
   * @param {Attributes} attributes
   * @param {Cost | undefined} cost
   * @param {Decision} decision
   */
  lookAt(attributes, cost, { allowed, degraded, limits, headers }) {
    if (!allowed || degraded) return;
    if (limits.length === 0) {
      const names = Object.keys(attributes).filter((name) => (attributes[name] ?? null) !== null);
      const list = JSON.stringify(names.sort());
      return this.#report(`No rule of Sluice limits a call with the attributes ${list}.`);
    }
    // The header that names the rules' units leaves out shadow rules.
    if (typeof cost !== "object" || limits.some((limit) => limit.shadow)) return;
    for (const unit in cost) {
      const parameter = `sluice-unit="${encodeURIComponent(unit)}"`;
      if (unit !== "requests" && !headers["ratelimit-policy"]?.includes(parameter))
        this.#report(`No rule of Sluice counts the ${JSON.stringify(unit)} in a call's cost.`);
    }
  }

  /** @param {string} message */
  #report(message) {
    if (this.#reported.has(message) || this.#reported.size >= MOST_REPORTS) return;
    this.#reported.add(message);
    this.#warn(`${message} This is said only once.`);
  }
}
