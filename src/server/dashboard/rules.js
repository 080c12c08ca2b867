// The view of each rule's settings and figures.
/** @import { Rule, RuleFigures, Stats } from "./types.js" */
import { aside, button, byId, cell, element, numberCell, table, update } from "./dom.js";
import { Trend } from "./trends.js";
import { listUsageOf } from "./usage.js";
import { amount, duration, listOf, quotaInWords, rate, whole } from "./words.js";

const MOST_SHOWN = 250;

/** @type {Map<string, Trend>} */
const trends = new Map();
/** @type {Stats | undefined} */
let shown;

/** @param {Rule} rule */
function options(rule) {
  const { guard, unit, limit_in_force: inForce } = rule;
  return [
    rule.algorithm,
    rule.key.length > 0 ? `by ${rule.key.join(", ")}` : "one counter for everyone",
    rule.count && `counts ${rule.count}`,
    rule.ignore_case && `ignores the case of ${listOf(rule.ignore_case)}`,
    rule.missing && "rejects a request without its key",
    rule.block_ms && `blocks for ${rule.block_ms.map(duration).join(", then ")}`,
    rule.timezone && `in ${rule.timezone}`,
    rule.anchor_from && `months run from the attribute ${rule.anchor_from}`,
    rule.on_failure && `on_failure: ${rule.on_failure}`,
    rule.limit_from && `limit from the attribute ${rule.limit_from}`,
    rule.fair_by && `shared fairly by ${rule.fair_by}`,
    rule.adapt && "adapts, so this is its ceiling",
    inForce !== undefined && `limit in force at the last decision: ${amount(inForce, unit)}`,
    rule.shards && `${rule.shards} shards`,
    rule.prefetch && "prefetch",
    guard && `each instance also allows only ${quotaInWords(guard, unit)}`,
    rule.shadow && "shadow: denials are not enforced",
  ].filter(Boolean);
}

/** @param {Rule} rule */
function conditions({ when, conditions_read: names, overrides = [], override_count, unit }) {
  const hidden = override_count - overrides.length;
  return [
    names.length > 0 && (when ? `when ${when.join(", ")}` : `has conditions on ${listOf(names)}`),
    ...overrides.map((one) => `${quotaInWords(one, unit)} when ${one.when.join(", ")}`),
    hidden > 0 && `overrides in the file that are not shown: ${whole(hidden)}`,
  ];
}

/** @param {Rule | RuleFigures} rule */
function settings(rule) {
  if (!("algorithm" in rule)) return ["not in the rules file: Envoy's, or removed"];
  return [quotaInWords(rule, rule.unit), options(rule).join(" · "), ...conditions(rule)];
}

/** @param {Rule | RuleFigures} rule */
function row(rule) {
  const trend = trends.get(rule.name) ?? new Trend();
  const perSecond = (/** @type {string} */ kind) =>
    aside(trend.rates ? rate(trend.rates[kind]) : "–");
  const [limit, ...details] = settings(rule);
  const isDescribed = "algorithm" in rule;
  const canList = isDescribed && shown?.admin === "granted";
  const isShadow = isDescribed ? rule.shadow : rule.denied === 0 && rule.shadow_denials > 0;
  return [
    cell(
      element("strong", "", rule.name),
      canList && aside(button("Heaviest users", (event) => listUsageOf(rule.name, event), "link")),
    ),
    cell(limit, ...details.map(aside)),
    element("td", "number admitted", whole(rule.admitted), perSecond("admitted")),
    element(
      "td",
      isShadow ? "number" : "number denied",
      whole(rule.denied),
      isShadow ? undefined : perSecond("denied"),
      rule.shadow_denials > 0 && aside(`would deny ${whole(rule.shadow_denials)} (shadow)`),
    ),
    numberCell(trend.chart()),
  ];
}

function render() {
  const words = byId("filter").value.toLowerCase().split(/\s+/);
  const all = shown?.rules ?? [];
  const matching = all.filter((rule) => {
    const text = [rule.name, ...settings(rule)].filter(Boolean).join(" ").toLowerCase();
    return words.every((word) => text.includes(word));
  });
  const left = matching.length - MOST_SHOWN;
  update(
    byId("rules"),
    table(
      ["Rule", "Limit", "Admitted", "Denied", "Last minute"],
      matching.slice(0, MOST_SHOWN).map(row),
      all.length > 0 ? "No rule matches the filter." : "There are no rules.",
    ),
    left > 0 && aside(`${whole(left)} more are not shown; use the filter.`),
  );
}

/** @param {Stats} stats */
export function showRules(stats) {
  shown = stats;
  for (const { name, admitted, denied } of stats.rules) {
    if (!trends.has(name)) trends.set(name, new Trend());
    trends.get(name)?.add({ denied, admitted });
  }
  render();
}

byId("filter").oninput = render;
