// Says what a look-up found, and claims no more than it can know.
/** @import { Answer, Finding } from "./inquiry.js" */
import { counted, listOf, quotaInWords, timeLeft, visible } from "./words.js";

const WAYS_IN = { auth: "the gateway hook", proxy: "the proxy", envoy: "Envoy's service" };

/** @param {Answer} answer */
export const isBanned = ({ decision }) =>
  decision.reason === "blocked" && decision.limits.length === 0;

/** @param {Finding[]} findings */
const lackedBy = (findings) => [
  ...new Set(
    [...findings].sort((a, b) => a.needs.length - b.needs.length).flatMap(({ needs }) => needs),
  ),
];

/** @param {Answer} answer */
const enforced = ({ findings }) => findings.filter(({ rule }) => !rule.shadow);

/** @param {Answer} answer */
const applying = (answer) => enforced(answer).filter(({ limit }) => limit);

/** @param {Answer} answer */
const withUnknownCost = (answer) =>
  applying(answer).filter(
    ({ rule }) => rule.unit !== "requests" && !Object.hasOwn(answer.question.cost, rule.unit),
  );

/** @param {Answer} answer */
const mayComeFromEnvoy = ({ stats, question }) =>
  stats.has_envoy_config && (question.attributes.via ?? "envoy") === "envoy";

/** @param {Answer} answer */
const mayNeedCredential = ({ stats, question }) =>
  stats.has_credentials && !["api", "envoy"].includes(question.attributes.via);

/** @param {Answer} answer */
function admission(answer) {
  const { decision, unused, question } = answer;
  const doubts = [
    ...lackedBy(enforced(answer)),
    ...new Set(withUnknownCost(answer).map(({ rule }) => `its cost in ${rule.unit}`)),
    applying(answer).some(({ rule }) => rule.guard) && "each instance's local guard",
    mayComeFromEnvoy(answer) && "the limits of --envoy-config",
    mayNeedCredential(answer) && "api_key" in question.attributes && "whether that key is valid",
  ].filter((doubt) => doubt !== false);
  const hasNoRule = decision.limits.length === 0;
  const found = hasNoRule ? "No rule matches these attributes" : "No rule denies it so far";
  if (doubts.length > 0) return `${found}, but the answer depends on ${listOf(doubts)}.`;
  if (unused.length > 0 || decision.degraded) return `${found}, but see the notes below.`;
  if (hasNoRule) return `${found}, so a request would pass.`;
  const isEstimate = applying(answer).some(({ rule }) => rule.shards);
  const wait = decision.wait_ms > 0 ? `after ${timeLeft(decision.wait_ms)} in the queue` : "now";
  return `A request would ${isEstimate ? "probably " : ""}pass ${wait}.`;
}

/**
 * @param {Answer} answer
 * @param {Finding[]} denying
 */
function howLong(answer, denying) {
  const retry = answer.decision.retry_after_ms;
  if (retry && withUnknownCost(answer).length > 0)
    return `for at least ${timeLeft(retry)} more, and longer for a cost above 1`;
  if (retry) return `for ${timeLeft(retry)} more`;
  if (isBanned(answer)) return "with no end";
  return denying.some(({ limit }) => limit?.limit === 0)
    ? "for as long as its limit is 0"
    : "because it costs more than the rule can ever admit at once";
}

/** @param {Answer} answer */
function denial(answer) {
  const { reason, detail } = answer.decision;
  if (isBanned(answer)) return `A request would be blocked by a ban, ${howLong(answer, [])}.`;
  if (reason === "overloaded") return "A request would get a 429, because Redis is overloaded.";
  if (!["over_limit", "exceeds_capacity", "blocked"].includes(reason))
    return `A request would get a 503, because its counters cannot be used: ${detail ?? reason}.`;
  const denying = applying(answer).filter(({ limit }) => !limit?.allowed);
  const names = listOf(denying.map(({ rule }) => rule.name));
  const verb = reason === "blocked" ? "blocked" : "denied";
  if (denying.length === 0 || denying.some(({ needs }) => needs.length === 0))
    return `A request would be ${verb} by ${names}, ${howLong(answer, denying)}.`;
  const needs = listOf(lackedBy(denying));
  return `The answer depends on ${needs}. With only these attributes, it is ${verb} by ${names}.`;
}

/** @param {Answer} answer */
export function verdictOf(answer) {
  if (answer.refusal && !isBanned(answer))
    return `A request would get the error ${answer.refusal}.`;
  return answer.decision.allowed ? admission(answer) : denial(answer);
}

/** @param {Answer} answer */
function readingNote({ asked, hadOtherReadings }) {
  if (!hadOtherReadings) return "";
  const way = WAYS_IN[/** @type {keyof WAYS_IN} */ (asked.via)];
  return way
    ? `These are the counters of requests through ${way} (via=${asked.via}). ` +
        "Add via=api for callers of /v1/acquire."
    : "The values are used as you typed them. Add via=auth, via=proxy or via=envoy " +
        "to have them read as a gateway, the proxy or Envoy would.";
}

/** @param {Finding} finding */
const roomNote = ({ rule, limit }) =>
  limit?.allowed &&
  `${rule.name} has room for ${counted(limit.remaining, rule.unit)}, ` +
    "and denies a request that costs more. Give a cost to see for how long.";

/** @param {Finding} finding */
const guardNote = ({ rule: { name, guard, unit } }) =>
  guard &&
  `Under the local guard of ${name}, each instance allows this key only ` +
    `${quotaInWords(guard, unit)}. A look-up cannot see what is left of that.`;

/** @param {Answer} answer */
export function notesOn(answer) {
  const { unused, findings, decision, stats } = answer;
  if (isBanned(answer)) return [];
  const known = listOf(new Set(findings.flatMap(({ rule }) => rule.reads)), 20) || "no attribute";
  return [
    decision.degraded && "Redis cannot be used, so this is only this instance's view.",
    unused.length > 0 && `No rule uses ${listOf(unused.map(visible))}. The rules use ${known}.`,
    ...withUnknownCost(answer).map(roomNote),
    ...applying(answer).map(guardNote),
    decision.allowed && stats.bans > 0 && "A ban on an attribute that you left out is not seen.",
    mayNeedCredential(answer) &&
      "A look-up checks no API key or token. Give the attributes that come from one yourself.",
    readingNote(answer),
  ].filter(Boolean);
}
