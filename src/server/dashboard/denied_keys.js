// The view of the keys that this instance denies most.
/** @import { Stats } from "./types.js" */
import { aside, byId, cell, numberCell, table, update } from "./dom.js";
import { keyCell } from "./lookup.js";
import { ruleNamed } from "./server.js";
import { whole } from "./words.js";

/** @param {Stats["most_denied"][number]} entry */
function row({ rule: name, key, values, denials }) {
  const rule = ruleNamed(name);
  // Values that are too long together have one digest.
  const pairs =
    values && rule?.key.map((attribute, place) => [attribute, values[place] ?? values[0]]);
  return [
    pairs
      ? keyCell(Object.fromEntries(pairs))
      : cell(key || "everyone", rule && aside("from before the rule was changed")),
    cell(name),
    numberCell(whole(denials), rule?.shadow && aside("shadow: not enforced")),
  ];
}

/** @param {Stats} stats */
export function showDeniedKeys(stats) {
  const rows = stats.most_denied.map(row);
  update(byId("keys"), table(["Key", "Rule", "Denials"], rows, "Nothing was denied."));
}
