// Shows which rules apply to a caller and why, and why the others do not.
/** @import { Answer, Finding } from "./inquiry.js" */
/** @import { Attributes, Limit } from "./types.js" */
import { aside, cell, element, numberCell, table } from "./dom.js";
import { amount, listOf, quotaInWords, timeLeft, whole, whom } from "./words.js";

const MOST_CANDIDATES = 5;
const MOST_OTHERS = 250;

/**
 * The attributes by which the rule counts this caller.
 * @param {Finding} finding
 * @param {Attributes} read
 * @returns {Attributes}
 */
export function keyOf({ rule }, read) {
  const valueOf = (/** @type {string} */ name) => (name === "ip" && read.ip_group) || read[name];
  return Object.fromEntries(rule.key.map((name) => [name, valueOf(name) ?? "?"]));
}

/**
 * What an unused counter has left. For a bucket, that is not its limit.
 * @param {Finding} finding
 * @param {Limit} limit
 */
function capacityOf({ rule, explained }, { limit, used, remaining }) {
  if (!rule.algorithm.endsWith("_bucket") || limit === 0) return limit;
  if (explained?.burst !== undefined) return explained.burst;
  return remaining > 0 && !rule.fair_by && !rule.shards ? used + remaining : undefined;
}

/** @param {Finding} finding */
function sourceOf({ rule, explained }) {
  const place = explained?.overrides?.find(({ applies }) => applies)?.index ?? 0;
  const when = rule.overrides?.[place]?.when.join(", ");
  const sources = {
    rule: "",
    override: when ? `from the override for ${when}` : `from overrides[${place}] in the file`,
    limit_from: `from the attribute ${rule.limit_from}`,
    stored: "from a stored override",
  };
  return sources[explained?.limit_source ?? "rule"];
}

/**
 * @param {Finding} finding
 * @param {Limit} limit
 */
function limitInWords(finding, limit) {
  const { rule, explained } = finding;
  const inForce = amount(limit.limit, rule.unit);
  if (explained?.limit === undefined) return `limit in force: ${inForce}`;
  return [
    quotaInWords({ ...explained, limit: explained.limit }, rule.unit),
    sourceOf(finding),
    explained.credit && `with a credit of ${amount(explained.credit, rule.unit)}`,
    limit.limit !== explained.limit && `limit in force: ${inForce}`,
  ]
    .filter(Boolean)
    .join(", ");
}

/**
 * @param {Finding} finding
 * @param {Limit} limit
 * @param {Answer} answer
 * @param {(finding: Finding) => HTMLElement[]} actionsFor
 */
function row(finding, limit, answer, actionsFor) {
  const { rule, needs } = finding;
  const capacity = capacityOf(finding, limit);
  const isEstimate = Boolean(rule.shards || rule.prefetch);
  const left = amount(limit.remaining, rule.unit);
  const state = rule.shadow ? " (shadow: would deny)" : " denies";
  return [
    cell(
      element("strong", limit.allowed || rule.shadow ? "" : "denied", rule.name),
      limit.allowed ? rule.shadow && " (shadow)" : state,
      aside(`counts ${whom(keyOf(finding, answer.read))}`),
      aside(Boolean(rule.when?.length) && `applies because ${rule.when?.join(", ")}`),
      aside(rule.fair_by && `shared fairly by ${rule.fair_by}: this is what that member may use`),
      aside(limitInWords(finding, limit)),
      aside(needs.length > 0 && `depends on ${listOf(needs)}`),
      element("div", "", ...actionsFor(finding)),
    ),
    numberCell(
      (isEstimate ? "about " : "") + left,
      capacity !== undefined && ` of ${amount(capacity, rule.unit)}`,
      isEstimate && aside(rule.shards ? "estimated from one shard" : "instances may hold more"),
    ),
    numberCell(limit.reset_after_ms > 0 ? timeLeft(limit.reset_after_ms) : "now"),
  ];
}

/** @param {Finding} finding */
function whyNot({ rule, explained, needs }) {
  const reasons = explained?.kept_out_by?.map(({ message }) => message).join("; ");
  const unmet = `its conditions on ${listOf(rule.conditions_read)} are not met`;
  const why = reasons ?? (needs.length > 0 ? `it needs ${listOf(needs)}` : unmet);
  return element("li", "", element("strong", "", rule.name), `: ${why}`);
}

/**
 * @param {Answer} answer
 * @param {(finding: Finding) => HTMLElement[]} actionsFor
 */
export function findingsIn(answer, actionsFor) {
  const rows = answer.findings.flatMap((finding) =>
    finding.limit ? [row(finding, finding.limit, answer, actionsFor)] : [],
  );
  const others = answer.findings.filter(({ limit }) => !limit);
  const candidates = others
    .filter(({ needs }) => needs.length > 0)
    .sort((a, b) => a.needs.length - b.needs.length)
    .slice(0, MOST_CANDIDATES);
  const rest = others.filter((finding) => !candidates.includes(finding));
  return [
    table(["Rule", "Left", "Full again in"], rows, "No rule applies."),
    element(
      "div",
      "",
      candidates.length > 0 && element("h3", "", "These could apply, given more attributes"),
      element("ul", "", ...candidates.map(whyNot)),
    ),
    rest.length > 0 &&
      element(
        "details",
        "",
        element("summary", "", `Other rules that do not apply: ${whole(rest.length)}`),
        element("ul", "", ...rest.slice(0, MOST_OTHERS).map(whyNot)),
        rest.length > MOST_OTHERS && aside("sluice explain lists them all."),
      ),
  ];
}
