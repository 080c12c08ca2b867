// Takes a request to the first server that answers it within the deadline.
/** @import { ConnectionOptions } from "node:tls" */
/** @import { Stop } from "./stop.js" */
import { Breaker } from "./breaker.js";
import { Connections } from "./connections.js";
import { messageOf, Refused, Unavailable } from "./errors.js";
import { Lane } from "./lane.js";

const MOST_BODY_BYTES = 64 * 1024;
const MOST_QUICK_REQUESTS = 128;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/**
 * @typedef {object} Request
 * @property {string} target
 * @property {object} [body] Without one, it is a GET.
 * @property {number} [maxWaitMs] How long the server may hold it, on top of the deadline.
 * @property {number} [timeoutMs] Replaces the client's deadline.
 * @property {boolean} [onlyOnce] Whether a second copy would be charged again.
 * @property {Stop} [stop]
 * @property {boolean} [inDoubt] Becomes true if a server may have got a copy that it did not answer.
 *
 * @typedef {{status: number, headers: Record<string, unknown>, body: Record<string, any>}} Reply
 * @typedef {{base: string, connections: Connections, breaker: Breaker}} Server
 */

/** @param {Reply} reply */
export const isDecision = (reply) => typeof reply.body.allowed === "boolean";

/** @param {Reply} reply */
export const complaintOf = ({ body }) => body.detail ?? body.status ?? "this is not Sluice";

/**
 * JSON would drop a function and make NaN a null, which leaves out an attribute or removes an
 * override.
 * @param {string} name
 * @param {unknown} value
 */
function refuseIfLost(name, value) {
  if (typeof value === "number" && !Number.isFinite(value))
    throw new TypeError(`${name} must not be ${value}`);
  if (typeof value === "function") throw new TypeError(`${name} must not be a function`);
  return value;
}

/**
 * @param {Request} request
 * @param {number} waitMs
 */
function contentOf({ body, maxWaitMs }, waitMs) {
  if (!body) return undefined;
  const whole = maxWaitMs ? { ...body, max_wait_ms: Math.max(1, Math.round(waitMs)) } : body;
  const content = JSON.stringify(whole, refuseIfLost);
  // The server may hang up on more, which would pass for an outage and be allowed.
  if (Buffer.byteLength(content) > MOST_BODY_BYTES)
    throw new Refused("the request is larger than 64 KiB", 413, "body");
  return content;
}

/**
 * What is not JSON is not Sluice's, and reads as empty.
 * @param {string} text
 */
function parse(text) {
  try {
    return Object(JSON.parse(text));
  } catch {
    return {};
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
  #quickLane = new Lane(MOST_QUICK_REQUESTS);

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
    // The deadline starts behind this queue, or a flood would switch the limits off.
    const turn = this.#quickLane.enter();
    if (turn) await turn;
    try {
      return await this.#askInTurn(request, content);
    } finally {
      this.#quickLane.leave();
    }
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
    let cause = this.#servers[0].breaker.lastCause;
    let denial;
    let timeLeft = request.timeoutMs ?? this.timeoutMs;
    let waitLeft = request.maxWaitMs ?? 0;
    // A lone server gets a second try, since its connection may have gone stale.
    for (const server of usable.length === 1 ? [usable[0], usable[0]] : usable) {
      const isLast = server === usable.at(-1);
      const share = isLast ? timeLeft : timeLeft / 2;
      const began = performance.now();
      const reply = await this.#try(server, request, content, waitLeft + share);
      if (reply && reply.status < 500) {
        if (isDecision(reply) || (reply.status < 300 && Object.keys(reply.body).length > 0))
          return reply;
        throw new Refused(`${server.base}: ${complaintOf(reply)}`, reply.status, reply.body.field);
      }
      cause = reply ? `${server.base}: ${complaintOf(reply)}` : server.breaker.lastCause;
      if (reply && isDecision(reply)) denial = reply;
      const spent = performance.now() - began;
      timeLeft -= Math.min(share, Math.max(0, spent - waitLeft));
      waitLeft = Math.max(0, waitLeft - spent);
      // Timers are only good to a few milliseconds, so less than that is no time at all.
      if (timeLeft < 5 || (reply && isLast) || (request.inDoubt && request.onlyOnce)) break;
      content = contentOf(request, waitLeft);
    }
    if (denial) return denial;
    throw new Unavailable(cause);
  }

  #usable() {
    const now = performance.now();
    for (const server of this.#servers) {
      if (server.breaker.claimProbe(now))
        void this.#try(server, { target: "/healthz" }, undefined, this.timeoutMs);
    }
    return this.#servers.filter((server) => !server.breaker.isOpen(now));
  }

  /**
   * Resolves to undefined, and tells the breaker why, if no answer came from the server.
   * @param {Server} server
   * @param {Request} request
   * @param {string | undefined} content
   * @param {number} timeoutMs
   * @returns {Promise<Reply | undefined>}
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
      const { syscall, errors } = Object(error);
      if (errors || syscall === "connect" || syscall === "getaddrinfo")
        request.inDoubt = wasInDoubt;
      breaker.noteFailure(performance.now(), `${base}: ${messageOf(errors?.[0] ?? error)}`);
      connections.closeIdle();
    }
  }
}
