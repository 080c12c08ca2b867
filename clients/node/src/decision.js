/** @import { Decision } from "../api.js" */
/** @import { Reply } from "./messages.js" */

const FOR_END_CLIENTS = /^(retry-after|(x-)?ratelimit|sluice-degraded)/;

/**
 * @param {Reply} reply
 * @returns {Decision}
 */
export function readDecision({ status, headers, body }) {
  /** @type {Record<string, string>} */
  const relayed = {};
  for (const name in headers) if (FOR_END_CLIENTS.test(name)) relayed[name] = `${headers[name]}`;
  return {
    allowed: body.allowed,
    reason: body.reason,
    status,
    degraded: body.degraded,
    retryAfterMs: body.retry_after_ms,
    headers: relayed,
    limits: body.limits.map((/** @type {Record<string, any>} */ limit) => ({
      name: limit.name,
      allowed: limit.allowed,
      limit: limit.limit,
      used: limit.used,
      remaining: limit.remaining,
      resetAfterMs: limit.reset_after_ms,
      shadow: limit.shadow ?? false,
    })),
    detail: body.detail,
    ticket: body.ticket,
    renewAfterMs: body.renew_after_ms,
  };
}

/**
 * @param {string} reason
 * @param {string} cause
 * @returns {Decision}
 */
export function decisionWithoutServer(reason, cause) {
  const allowed = reason === "ok";
  return {
    allowed,
    reason,
    status: allowed ? 200 : 503,
    degraded: true,
    retryAfterMs: allowed ? 0 : 1000,
    headers: { "sluice-degraded": "true", ...(!allowed && { "retry-after": "1" }) },
    limits: [],
    detail: cause,
  };
}

/** @param {Decision} decision */
export const denyingRules = (decision) =>
  decision.limits.filter((limit) => !limit.allowed && !limit.shadow).map((limit) => limit.name);
