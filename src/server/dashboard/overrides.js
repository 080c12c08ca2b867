// The view that sets, lists and lifts stored overrides.
/** @import { Attributes, Override } from "./types.js" */
import { aside, byId, cell, numberCell, offer, reporting } from "./dom.js";
import { knownRules, ruleNamed } from "./server.js";
import { StoredList } from "./stored_list.js";
import { readAmount, readLifetime, readPairs } from "./typed.js";
import { amount, duration, listOf, pairsOf, whom } from "./words.js";

/** @type {StoredList<Override>} */
const list = new StoredList({
  id: "overrides",
  listRoute: "v1/overrides",
  changeRoute: "v1/override",
  headings: ["Key", "Limit"],
  cellsOf({ rule, attributes, limit, burst }) {
    const known = ruleNamed(rule);
    const fits =
      known?.key.length === Object.keys(attributes).length &&
      known.key.every((name) => name in attributes);
    return [
      cell(
        whom(attributes),
        aside(fits ? rule : `${rule}: no effect, since no rule has this name and key`),
      ),
      numberCell(
        amount(limit, known?.unit),
        burst !== undefined && aside(`burst ${amount(burst, known?.unit)}`),
      ),
    ];
  },
  keyOf: (item) => ruleNamed(item.rule)?.key ?? [],
  lift: (/** @type {Override} */ item) => lift(item),
});

/** @param {{rule: string, attributes: Attributes}} override */
function lift({ rule, attributes }) {
  const what = `override of "${rule}" for ${whom(attributes)}`;
  return list.change(
    `Lift the ${what}?`,
    { rule, attributes, limit: null },
    {
      done: `Lifted the ${what}.`,
      unchanged: `There was no ${what}.`,
    },
  );
}

function readKey() {
  const rule = ruleNamed(byId("override-rule").value);
  if (!rule) throw new Error("Choose a rule.");
  const attributes = readPairs(byId("override-key").value);
  const extra = Object.keys(attributes).filter((name) => !rule.key.includes(name));
  if (extra.length > 0) {
    const key =
      rule.key.length > 0 ? `counts by ${listOf(rule.key)}` : "has one counter for everyone";
    throw new Error(`"${rule.name}" ${key}, so an override cannot depend on ${listOf(extra)}.`);
  }
  return { rule, attributes };
}

async function set() {
  const { rule, attributes } = readKey();
  const limit = readAmount(byId("override-limit").value, rule.unit, "The limit");
  const burstText = rule.burst === undefined ? "" : byId("override-burst").value.trim();
  const burst = burstText ? readAmount(burstText, rule.unit, "The burst") : undefined;
  const lifetime = readLifetime(byId("override-for").value);
  const what =
    `the limit of "${rule.name}" for ${whom(attributes)} to ${amount(limit, rule.unit)}, ` +
    (lifetime ? `for ${duration(lifetime)}` : "with no end");
  const caveat = /^[^/]*:[^/]*$/.test(attributes.ip ?? "")
    ? " Gateways and the proxy count IPv6 by network, so for them give the network as ip."
    : "";
  const body = { rule: rule.name, attributes, limit, burst, for_ms: lifetime };
  return list.change(`Set ${what}?${caveat}`, body, {
    done: `Changed ${what}.`,
    unchanged: "Nothing changed.",
  });
}

function fitFormToRule() {
  const rule = ruleNamed(byId("override-rule").value);
  byId("override-key").placeholder =
    rule?.key.map((name) => `${name}=…`).join("\n") || "none: it is for everyone";
  byId("override-unit").textContent = rule ? `(${rule.unit})` : "";
  byId("override-burst-field").hidden = rule?.burst === undefined;
}

/**
 * Fills in the form, and changes nothing yet.
 * @param {string} rule
 * @param {Attributes} attributes
 */
export function proposeOverride(rule, attributes) {
  byId("override-rule").value = rule;
  byId("override-key").value = pairsOf(attributes).join("\n");
  fitFormToRule();
  byId("override-limit").focus();
}

export async function refreshOverrides() {
  offer(
    "override-rule",
    knownRules().map(({ name }) => name),
  );
  fitFormToRule();
  await list.refresh();
}

byId("override-rule").onchange = fitFormToRule;
byId("override-form").onsubmit = reporting("overrides-outcome", set);
byId("override-lift").onclick = reporting("overrides-outcome", async () => {
  const { rule, attributes } = readKey();
  return lift({ rule: rule.name, attributes });
});
