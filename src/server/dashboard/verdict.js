// Says what a look-up found, and claims no more than it can know.
/** @import { Answer, Finding } from "./inquiry.js" */
import { amount, listOf, quotaInWords, timeLeft, visible } from "./words.js";

const WAYS_IN = { auth: "the gateway hook", proxy: "the proxy", envoy: "Envoy's service" };

/** @param {Answer} answer */
export const isBanned = ({ decision }) =>
  decision.reason === "blocked" && decision.limits.length === 0;

/** @param {Finding[]} findings */
const needsOf = (findings) => [
  ...new Set(
    [...findings].sort((a, b) => a.needs.length - b.needs.length).flatMap(({ needs }) => needs),
  ),
];

/** @param {Answer} answer */
const enforced = ({ findings }) => findings.filter(({ rule }) => !rule.shadow);

/**
 * The rules that apply and count something else than requests, whose cost was not given.
 * @param {Answer} answer
 */
const withUnknownCost = (answer) =>
  enforced(answer).filter(
    ({ rule, limit }) =>
      limit?.allowed && rule.unit !== "requests" && !Object.hasOwn(answer.question.cost, rule.unit),
  );

/** @param {Answer} answer */
const guarded = (answer) => enforced(answer).filter(({ rule, limit }) => limit && rule.guard);

/** @param {Answer} answer */
function admission(answer) {
  const { decision, unused } = answer;
  const doubts = [
    ...needsOf(enforced(answer)),
    ...new Set(withUnknownCost(answer).map(({ rule }) => `its cost in ${rule.unit}`)),
    ...(guarded(answer).length > 0 ? ["each instance's local guard"] : []),
  ];
  const hasNoRule = decision.limits.length === 0;
  const found = hasNoRule ? "No rule matches these attributes" : "No rule denies it so far";
  if (doubts.length > 0) return `${found}, but the answer depends on ${listOf(doubts)}.`;
  if (unused.length > 0 || decision.degraded) return `${found}, but see the notes below.`;
  if (hasNoRule) return `${found}, so a request would pass.`;
  const wait = decision.wait_ms > 0 ? `after ${timeLeft(decision.wait_ms)} in the queue` : "now";
  return `A request would pass ${wait}.`;
}

/** @param {Answer} answer */
function denial(answer) {
  const { reason, retry_after_ms: retry, detail } = answer.decision;
  const wait = retry ? `for ${timeLeft(retry)} more` : "always";
  if (isBanned(answer)) return `A request would be blocked by a ban, ${wait}.`;
  if (!["over_limit", "exceeds_capacity", "blocked"].includes(reason))
    return `A request would be refused as ${reason}, whatever its counters hold: ${detail}.`;
  const denying = enforced(answer).filter(({ limit }) => limit && !limit.allowed);
  const names = listOf(denying.map(({ rule }) => rule.name));
  const verb = reason === "blocked" ? "blocked" : "denied";
  if (denying.length === 0 || denying.some(({ needs }) => needs.length === 0))
    return `A request would be ${verb} by ${names}, ${wait}.`;
  const needs = listOf(needsOf(denying));
  return `The answer depends on ${needs}. With only these attributes, it is ${verb} by ${names}.`;
}

/** @param {Answer} answer */
export const verdictOf = (answer) => (answer.decision.allowed ? admission(answer) : denial(answer));

/** @param {Answer} answer */
function readingNote({ asked, hadOtherReadings }) {
  if (!hadOtherReadings) return "";
  const way = WAYS_IN[/** @type {keyof WAYS_IN} */ (asked.via)];
  return way
    ? `These are the counters of requests through ${way} (via=${asked.via}). ` +
        "Add via=api for callers of /v1/acquire."
    : "These are the counters of callers of /v1/acquire. " +
        "Add via=auth, via=proxy or via=envoy for requests that Sluice reads itself.";
}

/** @param {Answer} answer */
export function notesOn(answer) {
  const { unused, findings, decision } = answer;
  const known = new Set(findings.flatMap(({ rule }) => rule.reads));
  const room = withUnknownCost(answer).map(
    ({ rule, limit }) =>
      `${rule.name} has room for ${amount(limit?.remaining ?? 0, rule.unit)} in ${rule.unit}, ` +
      "and denies a request that costs more. Give a cost to see for how long.",
  );
  const guards = guarded(answer).map(
    ({ rule }) =>
      `Under the local guard of ${rule.name}, each instance allows this key only ` +
      `${rule.guard && quotaInWords(rule.guard, rule.unit)}. A look-up cannot see what is left of that.`,
  );
  return [
    decision.degraded && "Redis cannot be used, so this is only this instance's view.",
    unused.length > 0 &&
      !isBanned(answer) &&
      `No rule uses ${listOf(unused.map(visible))}. The rules use ${listOf(known, 20) || "no attribute"}.`,
    ...room,
    ...guards,
    readingNote(answer),
  ].filter(Boolean);
}
