// The view that sets, lists and lifts bans.
/** @import { Attributes, Ban } from "./types.js" */
import { aside, byId, cell, reporting } from "./dom.js";
import { StoredList } from "./stored_list.js";
import { readLifetime, readPairs } from "./typed.js";
import { duration, pairsOf, whom } from "./words.js";

/** @type {StoredList<Ban>} */
const list = new StoredList({
  id: "bans",
  listRoute: "v1/blocks",
  changeRoute: "v1/block",
  headings: ["Attributes"],
  cellsOf: ({ attributes, note }) => [cell(whom(attributes), aside(note))],
  keyOf: () => [],
  lift: (/** @type {Ban} */ item) => lift(item),
});

/** @param {{attributes: Attributes}} ban */
function lift({ attributes }) {
  const what = `ban on ${whom(attributes)}`;
  return list.change(
    `Lift the ${what}?`,
    { attributes, for_ms: 0 },
    {
      done: `Lifted the ${what}.`,
      unchanged: `There was no ${what}. A ban is lifted with exactly the attributes that it has.`,
    },
  );
}

function readBanned() {
  const attributes = readPairs(byId("ban-key").value);
  if (Object.keys(attributes).length === 0) throw new Error("Give at least one name=value.");
  return attributes;
}

async function set() {
  const attributes = readBanned();
  if (attributes.via === "api") throw new Error("No request has via=api, so leave that out.");
  const lifetime = readLifetime(byId("ban-for").value);
  const what = `every request with ${whom(attributes)}, ${lifetime ? `for ${duration(lifetime)}` : "with no end"}`;
  const body = { attributes, for_ms: lifetime, note: byId("ban-note").value.trim() || undefined };
  return list.change(`Ban ${what}?`, body, {
    done: `Banned ${what}.`,
    unchanged: "Nothing changed.",
  });
}

/**
 * Fills in the form, and changes nothing yet.
 * @param {Attributes} attributes
 */
export function proposeBan(attributes) {
  byId("ban-key").value = pairsOf(attributes).join("\n");
  byId("ban-for").focus();
}

export const refreshBans = () => list.refresh();

byId("ban-form").onsubmit = reporting("bans-outcome", set);
byId("ban-lift").onclick = reporting("bans-outcome", async () =>
  lift({ attributes: readBanned() }),
);
