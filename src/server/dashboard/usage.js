// The view of a rule's heaviest users and of its fair shares, across all instances.
/** @import { Page, Rule, Usage } from "./types.js" */
import {
  aside,
  button,
  byId,
  cell,
  element,
  numberCell,
  offer,
  reporting,
  say,
  table,
  update,
} from "./dom.js";
import { keyCell } from "./lookup.js";
import { proposeOverride } from "./overrides.js";
import { call, knownRules, mayBeEscaped, ruleNamed, withLongValues } from "./server.js";
import { amount, clockTime, timeLeft, whole } from "./words.js";

const MOST_KEYS = 20;
const MOST_MEMBERS = 100;
const MOST_PAGES = 1000;

let listings = 0;

/**
 * A scan can return a key twice.
 * @param {Usage[]} items
 * @param {number} count
 */
function heaviest(items, count) {
  const distinct = new Map(items.map((item) => [JSON.stringify(item.attributes), item]));
  return [...distinct.values()].sort((a, b) => b.used - a.used).slice(0, count);
}

/**
 * @param {Usage} item
 * @param {Rule} rule
 */
function keyRow(item, rule) {
  const { attributes, used, remaining, limit } = item;
  const key = keyCell(attributes);
  if (item.blocked) key.append(element("div", "denied", "blocked"));
  return [
    key,
    numberCell(amount(used, rule.unit), rule.prefetch && aside("with what instances hold")),
    numberCell(amount(remaining, rule.unit)),
    numberCell(
      amount(limit, rule.unit),
      aside(item.limit_assumed && "assumed: it depends on more than the key"),
      aside(rule.algorithm.endsWith("_bucket") && "the rate, not the bucket's size"),
    ),
    numberCell(timeLeft(item.reset_after_ms)),
    cell(
      !mayBeEscaped(attributes) &&
        button("Override…", () => proposeOverride(rule.name, attributes)),
    ),
  ];
}

/**
 * @param {Usage} item
 * @param {Rule} rule
 */
function memberRow({ attributes, share = 0, limit, used }, { fair_by: by = "", unit }) {
  const member = Object.hasOwn(attributes, by)
    ? keyCell(attributes)
    : cell(`requests without ${by}`);
  return [
    member,
    numberCell(share.toLocaleString("en", { style: "percent", maximumSignificantDigits: 3 })),
    numberCell(amount(limit, unit)),
    numberCell(amount(used, unit)),
  ];
}

/**
 * @param {Rule} rule
 * @param {Usage[]} keys
 * @param {Usage[]} members
 */
function render(rule, keys, members) {
  update(
    byId("usage"),
    table(
      ["Key", "Used", "Left", "Limit in force", "Full again in", ""],
      keys.map((item) => keyRow(item, rule)),
      "No counter is in use.",
    ),
    rule.fair_by && element("h3", "", `Fair shares by ${rule.fair_by}`),
    rule.fair_by && aside("A member may use more than its share while others leave theirs idle."),
    rule.fair_by &&
      table(
        ["Member", "Share", "Its part of the limit", "Used"],
        members.map((item) => memberRow(item, rule)),
        "No member is active.",
      ),
  );
}

const list = reporting("usage-outcome", async () => {
  const rule = ruleNamed(byId("usage-rule").value);
  if (!rule) throw new Error("Choose a rule.");
  const listing = ++listings;
  update(byId("usage"));
  /** @type {Usage[][]} */
  let [keys, members] = [[], []];
  /** @type {string | null} */
  let cursor = "";
  let seen = 0;
  for (let pages = 0; cursor !== null && pages < MOST_PAGES; pages++) {
    say("usage-outcome", `Reading: ${whole(seen)} keys so far…`);
    /** @type {Page<Usage>} */
    const page = await call(`v1/usage?${new URLSearchParams({ rule: rule.name, cursor })}`);
    if (listing !== listings) return;
    const counters = page.items.filter((item) => item.share === undefined);
    keys = heaviest([...keys, ...counters], MOST_KEYS);
    members = heaviest(
      [...members, ...page.items.filter((item) => item.share !== undefined)],
      MOST_MEMBERS,
    );
    seen += counters.length;
    cursor = page.cursor;
  }
  const named = await withLongValues([...keys, ...members], () => rule.key);
  if (listing !== listings) return;
  render(rule, named.slice(0, keys.length), named.slice(keys.length));
  const scope = cursor === null ? "in use" : "read, which are not all; sluice usage lists the rest";
  const count = seen > 0 ? `: the heaviest ${keys.length} of ${whole(seen)} keys ${scope}` : "";
  return `${rule.name} at ${clockTime(new Date())}${count}.`;
});

/**
 * @param {string} rule
 * @param {Event} event
 */
export function listUsageOf(rule, event) {
  byId("usage-rule").value = rule;
  byId("usage-view").scrollIntoView();
  list(event);
}

export const refreshUsage = () =>
  offer(
    "usage-rule",
    knownRules().map(({ name }) => name),
  );

byId("usage-form").onsubmit = list;
