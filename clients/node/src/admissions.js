/** @import { Attributes, Cost, Decision } from "../api.js" */
/** @import { Warn } from "./errors.js" */
/** @import { Reply, Request, Servers } from "./servers.js" */
/** @import { Stop } from "./stop.js" */
import { randomUUID } from "node:crypto";

import { decisionWithoutServer, readDecision } from "./decision.js";
import { Refused, Unavailable } from "./errors.js";
import { Lease } from "./lease.js";
import { Outbox } from "./outbox.js";
import { isDecision } from "./servers.js";

/** @typedef {{cost?: Cost, maxWaitMs?: number, id?: string}} Question */

/** @param {Reply} reply */
export function decisionIn(reply) {
  if (isDecision(reply)) return readDecision(reply);
  throw new Refused("the answer is no decision; is this Sluice's address?", reply.status);
}

/**
 * A Map or a promise would be sent as no attributes at all, and so match no rule.
 * @param {Attributes} attributes
 */
export function plain(attributes) {
  if (Object.prototype.toString.call(attributes) === "[object Object]") return attributes;
  throw new TypeError(`attributes must be a plain object, not ${attributes}`);
}

/**
 * @param {Cost | undefined} cost
 * @param {{success?: boolean, throttled?: number}} outcome
 */
export const settlement = (cost, { success, throttled }) =>
  throttled === undefined
    ? { cost, success }
    : // NaN, as from a missing Retry-After, is no pause.
      { cost, throttled: true, retry_after_ms: Math.ceil(Math.max(0, throttled || 0)) };

/** Gets decisions, and takes back an admission whose caller will never hear of it. */
export class Admissions {
  #allowOnError;
  #ids;
  #hasReportedNoRule = false;

  /**
   * @param {Servers} servers
   * @param {Warn} warn
   * @param {{allowOnError: boolean, ids: boolean}} policy
   */
  constructor(servers, warn, { allowOnError, ids }) {
    this.servers = servers;
    this.warn = warn;
    this.outbox = new Outbox(servers, warn);
    this.#allowOnError = allowOnError;
    this.#ids = ids;
  }

  /**
   * @param {Attributes} attributes
   * @param {Cost} [cost]
   */
  async peek(attributes, cost) {
    const request = { target: "/v1/peek", body: { attributes: plain(attributes), cost } };
    return (await this.#decide(request, attributes)).decision;
  }

  /**
   * @param {Attributes} attributes
   * @param {Question} question
   * @param {Stop} stop
   */
  async acquire(attributes, { cost, maxWaitMs = 0, id: callersId }, stop) {
    if (!(Number.isFinite(maxWaitMs) && maxWaitMs >= 0))
      throw new TypeError("maxWaitMs must be a number, 0 or more");
    // An id of the caller's is never cancelled here, since the caller may send it again.
    const ownId = this.#ids && callersId === undefined ? randomUUID() : undefined;
    // The client waits for a leaky bucket's turn itself, so that the deadline can stay short.
    const body = { attributes: plain(attributes), cost, id: ownId ?? callersId, hold: false };
    /** @type {Request} */
    const request = { target: "/v1/acquire", body, maxWaitMs, stop, onlyOnce: !body.id };
    let decision, turnMs;
    try {
      ({ decision, turnMs } = await this.#decide(request, attributes));
      if (turnMs > 0) await this.#waitForTurn(decision, turnMs, stop);
      stop.throwIfStopped();
    } catch (error) {
      if (ownId && (decision || request.inDoubt)) {
        await this.#takeBack("/v1/cancel", { id: ownId });
      } else if (decision?.ticket && callersId === undefined) {
        await this.#takeBack("/v1/settle", { ticket: decision.ticket, success: false });
      }
      throw error;
    }
    // A copy may still wait in a frozen server, and take a slot when that wakes up.
    if (ownId && request.inDoubt && !(decision.allowed && decision.limits.length > 0))
      void this.#takeBack("/v1/cancel", { id: ownId });
    return decision;
  }

  /**
   * @param {Request} request
   * @param {Attributes} attributes
   * @returns {Promise<{decision: Decision, turnMs: number}>}
   */
  async #decide(request, attributes) {
    let reply;
    try {
      reply = await this.servers.ask(request);
    } catch (error) {
      if (!(error instanceof Unavailable)) throw error;
      const outcome = this.#allowOnError ? "allowed" : "denied";
      this.warn(`Sluice gives no answer, so calls are ${outcome} unchecked`, error);
      return { decision: decisionWithoutServer(this.#allowOnError, error.message), turnMs: 0 };
    }
    const decision = decisionIn(reply);
    if (decision.allowed && decision.limits.length === 0 && !this.#hasReportedNoRule) {
      this.#hasReportedNoRule = true;
      const names = Object.keys(attributes).filter((name) => (attributes[name] ?? null) !== null);
      this.warn(
        `No rule of Sluice limits a call with the attributes ${JSON.stringify(names)}. ` +
          "This is said only once.",
      );
    }
    return { decision, turnMs: reply.body.wait_ms };
  }

  /**
   * @param {Decision} decision
   * @param {number} turnMs
   * @param {Stop} stop
   */
  async #waitForTurn(decision, turnMs, stop) {
    const lease = new Lease(this.servers, this.warn, decision);
    let timer;
    try {
      await stop.race(new Promise((resolve) => (timer = setTimeout(resolve, turnMs))));
    } finally {
      clearTimeout(timer);
      lease.stop();
    }
  }

  /**
   * @param {string} target
   * @param {object} body
   */
  #takeBack(target, body) {
    return this.outbox
      .send({ target, body })
      .catch((error) => this.warn("Sluice refused to take back a cancelled call", error));
  }
}
