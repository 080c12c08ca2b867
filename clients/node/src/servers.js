// Takes a request to the first server that answers it within the deadline.
/** @import { ConnectionOptions } from "node:tls" */
/** @import { Reply, Request } from "./messages.js" */
import { Breaker } from "./breaker.js";
import { Connections } from "./connections.js";
import { messageOf, Overloaded, Unavailable } from "./errors.js";
import { Lane } from "./lane.js";
import { accepted, complaintOf, contentOf, isDecision, parse } from "./messages.js";

const DECISIONS = ["/v1/acquire", "/v1/peek"];
const SERVER_IS_FULL = "all connections are in use";
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** @typedef {{base: string, connections: Connections, breaker: Breaker}} Server */

/** What is left of a request's deadline, and of the wait that it asked for. */
class Budget {
  #shareMs = 0;
  #began = 0;

  /**
   * @param {number} timeMs
   * @param {number} waitMs
   */
  constructor(timeMs, waitMs) {
    this.timeMs = timeMs;
    this.waitMs = waitMs;
  }

  /**
   * A try gets the wait and half of the time that is left, or all of it if it is the last.
   * @param {boolean} isLast
   */
  beginTry(isLast) {
    this.#began = performance.now();
    this.#shareMs = isLast ? this.timeMs : this.timeMs / 2;
    return this.waitMs + this.#shareMs;
  }

  /** Returns whether there is time for another. Timers are only good to a few milliseconds. */
  endTry() {
    const spent = performance.now() - this.#began;
    this.timeMs -= Math.min(this.#shareMs, Math.max(0, spent - this.waitMs));
    this.waitMs = Math.max(0, this.waitMs - spent);
    return this.timeMs >= 5;
  }
}

/** @param {string} address */
function checkedUrl(address) {
  if (!/^https?:\/\//i.test(address))
    throw new TypeError("an address must look like http://127.0.0.1:8080");
  const url = new URL(address);
  if (url.username || url.password || url.search || url.hash)
    throw new TypeError("an address takes no user, query or fragment; use `token`");
  return url;
}

export class Servers {
  /** @type {Server[]} */
  #servers;
  #decisionLane = new Lane(64);
  #upkeepLane = new Lane(32);

  /**
   * @param {readonly string[]} addresses
   * @param {string | undefined} token
   * @param {number} timeoutMs
   * @param {ConnectionOptions} [tls]
   */
  constructor(addresses, token, timeoutMs, tls) {
    const urls = addresses.map(checkedUrl);
    if (urls.length === 0) throw new TypeError("give at least one address");
    if (!(Number.isFinite(timeoutMs) && timeoutMs > 0 && timeoutMs <= LONGEST_TIMER_MS))
      throw new TypeError("timeoutMs must be a positive number");
    if (token && !/^[ -~]+$/.test(token.trim()))
      throw new TypeError("token must be one line of ASCII");
    if (tls && !urls.some((url) => url.protocol === "https:"))
      throw new TypeError("tls has no effect without an https address");
    const headers = {
      "content-type": "application/json",
      ...(token && { authorization: `Bearer ${token.trim()}` }),
    };
    this.timeoutMs = timeoutMs;
    this.#servers = urls.map((url) => ({
      base: url.origin,
      connections: new Connections(url, headers, tls),
      breaker: new Breaker(),
    }));
  }

  /**
   * Resolves to a success or a decision. Rejects with Refused, Unavailable or the stop's reason.
   * @param {Request} request
   */
  async ask(request) {
    const content = contentOf(request, request.maxWaitMs ?? 0);
    if (request.maxWaitMs || request.timeoutMs) return this.#askInTurn(request, content);
    // The deadline starts behind these queues, or a flood would switch the limits off.
    // Renewals and settlements have their own, so that a flood does not hold them up.
    const lane = DECISIONS.includes(request.target) ? this.#decisionLane : this.#upkeepLane;
    const turn = lane.enter();
    if (turn) await turn;
    try {
      return await this.#askInTurn(request, content);
    } finally {
      lane.leave();
    }
  }

  doubtBreakers() {
    for (const server of this.#servers) server.breaker.allowATry();
  }

  closeIdle() {
    for (const server of this.#servers) server.connections.closeIdle();
  }

  /**
   * @param {Request} request
   * @param {string | undefined} content
   */
  async #askInTurn(request, content) {
    const usable = this.#usable();
    const budget = new Budget(request.timeoutMs ?? this.timeoutMs, request.maxWaitMs ?? 0);
    let failure, denial;
    // A lone server is listed twice, since a stale connection fails at once and leaves time.
    for (const server of usable.length === 1 ? [usable[0], usable[0]] : usable) {
      const isLast = server === usable.at(-1);
      try {
        const reply = await this.#try(server, request, content, budget.beginTry(isLast));
        if (reply.status < 500) return accepted(reply, server.base);
        // Another instance may still have Redis, or not be shutting down.
        if (isDecision(reply)) denial = reply;
        const Kind = complaintOf(reply) === SERVER_IS_FULL ? Overloaded : Unavailable;
        failure = new Kind(`${server.base}: ${complaintOf(reply)}`);
        if (isLast) break;
      } catch (error) {
        if (!(error instanceof Unavailable)) throw error;
        failure = error;
      }
      if (!budget.endTry() || (request.inDoubt && request.onlyOnce)) break;
      content = contentOf(request, budget.waitMs);
    }
    if (denial) return denial;
    throw failure ?? new Unavailable(this.#servers[0].breaker.lastCause);
  }

  #usable() {
    const now = performance.now();
    for (const server of this.#servers) {
      if (server.breaker.claimProbe(now))
        this.#try(server, { target: "/healthz" }, undefined, this.timeoutMs).catch(() => {});
    }
    return this.#servers.filter((server) => !server.breaker.isOpen(now));
  }

  /**
   * Rejects with Unavailable, and tells the breaker why, if no answer came from the server.
   * @param {Server} server
   * @param {Request} request
   * @param {string | undefined} content
   * @param {number} timeoutMs
   * @returns {Promise<Reply>}
   */
  async #try({ base, connections, breaker }, request, content, timeoutMs) {
    const { target, stop, inDoubt: wasInDoubt } = request;
    stop?.throwIfStopped();
    request.inDoubt = true;
    try {
      const { status, headers, text } = await connections.exchange(
        target,
        content,
        timeoutMs,
        stop,
      );
      const reply = { status, headers, body: parse(text) };
      // Sluice's own errors name a status or a decision. Others come from a load balancer.
      if (status >= 500 && !reply.body.status && !isDecision(reply))
        throw new Error(`status ${status}`);
      request.inDoubt = wasInDoubt;
      breaker.noteAnswer();
      return reply;
    } catch (error) {
      stop?.throwIfStopped();
      // A name with several addresses fails with an error for each.
      const cause = Object(error).errors?.[0] ?? Object(error);
      if (["connect", "getaddrinfo"].includes(cause.syscall)) request.inDoubt = wasInDoubt;
      if (["EMFILE", "ENFILE"].includes(cause.code))
        throw new Overloaded(`this process cannot open a connection: ${messageOf(cause)}`);
      breaker.noteFailure(performance.now(), `${base}: ${messageOf(cause)}`);
      connections.closeIdle();
      throw new Unavailable(breaker.lastCause);
    }
  }
}
