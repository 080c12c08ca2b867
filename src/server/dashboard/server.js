// Calls the server, and keeps what it last said of its rules.
/** @import { Attributes, Rule, Stats } from "./types.js" */
import { byId } from "./dom.js";

const TIMEOUT_SECONDS = 10;

export class TokenError extends Error {}

export const token = () => byId("token").value.trim();

/**
 * Resolves to a success or a decision. Anything else is thrown, with a message for the operator.
 * @param {string} path
 * @param {object} [body]
 */
export async function call(path, body) {
  const given = token();
  const wrongToken = new TokenError(
    given ? "The token is wrong." : "This needs a token; enter it above.",
  );
  if (/[^ -~]/.test(given)) throw wrongToken;
  const response = await fetch(path, {
    method: body ? "POST" : "GET",
    body: JSON.stringify(body),
    headers: given ? { Authorization: `Bearer ${given}` } : {},
    signal: AbortSignal.timeout(1000 * TIMEOUT_SECONDS),
  }).catch((error) => {
    throw new Error(
      error.name === "TimeoutError"
        ? `Sluice did not answer within ${TIMEOUT_SECONDS} s.`
        : "Sluice cannot be reached: it has stopped, or the network is down.",
    );
  });
  if (response.status === 401) throw wrongToken;
  const reply = await response.json().catch(() => undefined);
  if (!reply) throw new Error(`The answer, with status ${response.status}, is not Sluice's.`);
  if (response.ok || "allowed" in reply) return reply;
  throw new Error(`Sluice refused: ${reply.detail ?? reply.title}.`);
}

/** @type {Stats | undefined} */
let latest;

export const fetchStats = async () => (latest = /** @type {Stats} */ (await call("v1/stats")));

/** @returns {Rule[]} Those of the rules file. */
export const knownRules = () => latest?.rules.filter((rule) => "algorithm" in rule) ?? [];

/** @param {string} name */
export const ruleNamed = (name) => knownRules().find((rule) => rule.name === name);

/** @param {string} value */
export const isDigest = (value) => /^#[\w-]{22}$/.test(value);

/**
 * Redis keeps only a digest of long values. This puts back those that the server remembers.
 * @template {{attributes: Attributes}} Item
 * @param {Item[]} items
 * @param {(item: Item) => string[]} keyOf The attributes whose values share one digest.
 */
export async function withLongValues(items, keyOf) {
  const digests = new Set(items.flatMap((item) => Object.values(item.attributes)).filter(isDigest));
  if (digests.size === 0) return items;
  const query = new URLSearchParams([...digests].slice(0, 200).map((one) => ["digest", one]));
  const found = /** @type {Stats} */ (await call(`v1/stats?${query}`)).digests;
  return items.map((item) => {
    const entries = Object.entries(item.attributes).map(([name, value]) => {
      const place = Math.max(0, keyOf(item).indexOf(name));
      return [name, (isDigest(value) && found[value]?.[place]) || value];
    });
    return { ...item, attributes: Object.fromEntries(entries) };
  });
}
