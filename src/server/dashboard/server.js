// Calls the server, and keeps what it last said of its rules.
/** @import { Attributes, Rule, Stats } from "./types.js" */
import { byId } from "./dom.js";

const TIMEOUT_SECONDS = 10;

export class TokenError extends Error {}

export class Invalid extends Error {
  /** @param {string} detail */
  constructor(detail) {
    super(`Sluice refused: ${detail}.`);
    this.detail = detail;
  }
}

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
  if (response.status === 400) throw new Invalid(reply.detail);
  throw new Error(`Sluice refused: ${reply.detail ?? reply.title}.`);
}

/** @type {Map<string, Rule>} */
let rules = new Map();

export async function fetchStats() {
  /** @type {Stats} */
  const stats = await call("v1/stats");
  const inFile = stats.rules.filter((rule) => "algorithm" in rule);
  rules = new Map(inFile.map((rule) => [rule.name, rule]));
  return stats;
}

/** Those of the rules file. */
export const knownRules = () => [...rules.values()];

/** @param {string} name */
export const ruleNamed = (name) => rules.get(name);

/**
 * The server escapes a value that is not UTF-8, and the escaped text would be another key.
 * @param {Attributes} attributes
 */
export const mayBeEscaped = (attributes) =>
  Object.values(attributes).some((value) => /%[89A-F][\dA-F]/.test(value));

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
