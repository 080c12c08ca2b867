/** @import { Attributes, Cost, Decision } from "../api.js" */
/** @import { Warn } from "./errors.js" */
/** @import { Reply, Request } from "./messages.js" */
/** @import { Servers } from "./servers.js" */
/** @import { Stop } from "./stop.js" */
import { randomUUID } from "node:crypto";

import { decisionWithoutServer, readDecision } from "./decision.js";
import { Overloaded, Refused, Unavailable } from "./errors.js";
import { IdleInputs, plain, plainCost } from "./inputs.js";
import { Lane } from "./lane.js";
import { Lease } from "./lease.js";
import { isDecision } from "./messages.js";
import { Outbox } from "./outbox.js";

/** @typedef {{cost?: Cost, maxWaitMs?: number, id?: string}} Question */

/** @param {Reply} reply */
export function decisionIn(reply) {
  if (isDecision(reply)) return readDecision(reply);
  throw new Refused("the answer is no decision; is this Sluice's address?", reply.status);
}

/**
 * NaN, as from a missing Retry-After, is no pause.
 * @param {number} [retryAfterMs]
 */
export const throttling = (retryAfterMs) => ({
  throttled: true,
  retry_after_ms: Math.ceil(Math.max(0, retryAfterMs || 0)),
});

/** Gets decisions, and takes back an admission whose caller will never hear of it. */
export class Admissions {
  #allowOnError;
  #ids;
  #idleInputs;
  /** A request that waits in the server takes a connection, so only so many may. */
  #waitingLane = new Lane(128);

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
    this.#idleInputs = new IdleInputs(warn);
  }

  /**
   * @param {Attributes} attributes
   * @param {Cost} [cost]
   */
  async peek(attributes, cost) {
    const body = { attributes: plain(attributes), cost: plainCost(cost) };
    return (await this.#decide({ target: "/v1/peek", body })).decision;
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
    const body = {
      attributes: plain(attributes),
      cost: plainCost(cost),
      id: ownId ?? callersId,
      hold: false,
    };
    /** @type {Request} */
    const request = { target: "/v1/acquire", body, stop, onlyOnce: !body.id };
    let decision, turnMs;
    try {
      ({ decision, turnMs } = await (maxWaitMs > 0
        ? this.#decideWithin(request, maxWaitMs, stop)
        : this.#decide(request)));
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
    this.#idleInputs.lookAt(attributes, cost, decision);
    // A copy may still wait in a frozen server, and take a slot when that wakes up.
    if (ownId && request.inDoubt && !(decision.allowed && decision.limits.length > 0))
      void this.#takeBack("/v1/cancel", { id: ownId });
    return decision;
  }

  /**
   * @param {Request} request
   * @param {number} maxWaitMs
   * @param {Stop} stop
   */
  async #decideWithin(request, maxWaitMs, stop) {
    const end = performance.now() + maxWaitMs;
    if (this.#waitingLane.isFull) {
      // A call that has room must not stand in line behind those that have none.
      const answer = await this.#decide(request);
      if (answer.decision.status !== 429 || !answer.decision.retryAfterMs) return answer;
    }
    if (!(await this.#waitingLane.enterBy(end, stop))) return this.#decide(request);
    try {
      request.maxWaitMs = Math.max(1, end - performance.now());
      return await this.#decide(request);
    } finally {
      this.#waitingLane.leave();
    }
  }

  /**
   * @param {Request} request
   * @returns {Promise<{decision: Decision, turnMs: number}>}
   */
  async #decide(request) {
    try {
      const reply = await this.servers.ask(request);
      return { decision: decisionIn(reply), turnMs: reply.body.wait_ms };
    } catch (error) {
      if (!(error instanceof Unavailable)) throw error;
      if (error instanceof Overloaded) {
        this.warn("Calls are denied, for want of a connection to Sluice", error);
        return { decision: decisionWithoutServer("overloaded", error.message), turnMs: 0 };
      }
      const [reason, outcome] = this.#allowOnError ? ["ok", "allowed"] : ["unavailable", "denied"];
      this.warn(`Sluice gives no answer, so calls are ${outcome} unchecked`, error);
      return { decision: decisionWithoutServer(reason, error.message), turnMs: 0 };
    }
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
