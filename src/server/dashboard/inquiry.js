// Asks the server about a caller, and works out how far the answer can be trusted.
/** @import { Attributes, Decision, ExplainedRule, Explanation, Limit, Rule, Stats } from "./types.js" */
import { call, Invalid, knownRules, ruleNamed } from "./server.js";

const MOST_UNITS = 16;
/** Besides the declared ones, those that Sluice respells when it reads a request itself. */
const RESPELT = ["path", "host", "method", "api_key"];

/**
 * @typedef {{attributes: Attributes, cost: Record<string, number>}} Question
 *
 * @typedef {object} Finding What one rule makes of the caller.
 * @property {Rule} rule
 * @property {Limit} [limit] Present if the rule applies.
 * @property {ExplainedRule} [explained] Needs the admin token.
 * @property {string[]} needs The attributes that were not given, and that could change the finding.
 *
 * @typedef {object} Answer
 * @property {Question} question
 * @property {Attributes} asked The question's attributes, and a `via` if one was chosen.
 * @property {Attributes} read The same as the server reads them.
 * @property {boolean} hadOtherReadings
 * @property {Decision} decision
 * @property {string} [refusal] The status and the cause, if a gateway would get no decision.
 * @property {Stats} stats
 * @property {Finding[]} findings
 * @property {string[]} unused The attributes that were given, and that no rule reads.
 */

/**
 * The hook, the proxy and Envoy may count the same caller under another key than /v1/acquire does.
 * @param {Attributes} attributes
 * @param {Stats} stats
 * @returns {Attributes[]}
 */
function readingsOf(attributes, stats) {
  // No request has via=api. It only tells this page not to try the others.
  const { via: stated, ...withoutVia } = attributes;
  if (stated !== undefined) return [stated === "api" ? withoutVia : attributes];
  const through = (/** @type {string} */ via) => ({ ...attributes, via });
  if (knownRules().some((rule) => rule.reads.includes("via")))
    return [attributes, ...["auth", "proxy", "envoy"].map(through)];
  const respelt = [...RESPELT, ...stats.declared_attributes];
  const mayDiffer = attributes.ip?.includes(":") || respelt.some((name) => name in attributes);
  return mayDiffer ? [attributes, through("auth")] : [attributes];
}

/**
 * The reading that matters is one that is denied, or else whose own counters are in use.
 * @param {Decision} a
 * @param {Decision} b
 */
function byImportance(a, b) {
  const inUse = (/** @type {Decision} */ { limits }) =>
    limits.filter(({ name, used }) => used > 0 && ruleNamed(name)?.key.length).length;
  return +a.allowed - +b.allowed || inUse(b) - inUse(a) || b.limits.length - a.limits.length;
}

/**
 * @param {Attributes[]} readings
 * @param {Question["cost"]} stated
 * @returns {Promise<{asked: Attributes, decision: Decision}>}
 */
async function peekAtEach(readings, stated) {
  // A rule notices no request that costs nothing in its unit.
  const units = new Set([...Object.keys(stated), ...knownRules().map((rule) => rule.unit)]);
  const cost = Object.fromEntries(
    [...units].slice(0, MOST_UNITS).map((unit) => [unit, stated[unit] ?? 1]),
  );
  const peeks = readings.map(async (asked) => ({
    asked,
    decision: await call("v1/peek", { attributes: asked, cost }),
  }));
  const [best] = (await Promise.allSettled(peeks))
    .flatMap((peek) => (peek.status === "fulfilled" ? [peek.value] : []))
    .sort((a, b) => byImportance(a.decision, b.decision));
  return (
    best ??
    peeks[0].catch((error) => {
      throw error instanceof Invalid
        ? new Error(`Such a request is invalid: ${error.detail}.`)
        : error;
    })
  );
}

/**
 * @param {Rule} rule
 * @param {Limit | undefined} limit
 * @param {ExplainedRule | undefined} explained
 * @param {Attributes} read
 */
function needsOf(rule, limit, explained, read) {
  const isAbsent = (/** @type {string} */ name) => !Object.hasOwn(read, name);
  if (limit) return rule.reads.filter((name) => isAbsent(name) && !rule.key.includes(name));
  if (explained?.kept_out_by?.some(({ kind }) => kind === "condition")) return [];
  return [...new Set([...rule.key, ...rule.conditions_read])].filter(isAbsent);
}

/**
 * @param {Question} question
 * @param {Stats} stats
 * @returns {Promise<Answer>}
 */
export async function inquire(question, stats) {
  const readings = readingsOf(question.attributes, stats);
  const { asked, decision } = await peekAtEach(readings, question.cost);
  /** @type {Explanation | undefined} */
  const explanation =
    stats.admin === "granted" ? await call("v1/explain", { attributes: asked }) : undefined;
  const read = explanation?.attributes ?? asked;
  const explanations = new Map(explanation?.rules.map((rule) => [rule.name, rule]));
  const findings = knownRules().map((rule) => {
    const limit = decision.limits.find(({ name }) => name === rule.name);
    const explained = explanations.get(rule.name);
    return { rule, limit, explained, needs: needsOf(rule, limit, explained, read) };
  });
  const used = new Set(["via", "ip_group", ...knownRules().flatMap((rule) => rule.reads)]);
  // Other attributes can come from the path.
  if ("via" in asked && stats.declared_attributes.length > 0) used.add("path");
  const unused = Object.keys(question.attributes).filter((name) => !used.has(name));
  return {
    question,
    asked,
    read,
    hadOtherReadings: readings.length > 1,
    decision,
    refusal: explanation?.refusal,
    stats,
    findings,
    unused,
  };
}
