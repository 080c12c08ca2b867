// A request to the server, and its reply.
/** @import { Stop } from "./stop.js" */
import { Refused } from "./errors.js";

const MOST_BODY_BYTES = 64 * 1024;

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
export function contentOf({ body, maxWaitMs }, waitMs) {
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
export function parse(text) {
  try {
    return Object(JSON.parse(text));
  } catch {
    return {};
  }
}

/**
 * Throws Refused unless it is a success or a decision.
 * @param {Reply} reply
 * @param {string} server
 */
export function accepted(reply, server) {
  if (isDecision(reply) || (reply.status < 300 && Object.keys(reply.body).length > 0)) return reply;
  throw new Refused(`${server}: ${complaintOf(reply)}`, reply.status, reply.body.field);
}
