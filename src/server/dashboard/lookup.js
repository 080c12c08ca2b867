// The view that looks up one caller.
/** @import { Answer, Finding, Question } from "./inquiry.js" */
/** @import { Attributes, Stats } from "./types.js" */
import { proposeBan } from "./bans.js";
import { aside, button, byId, cell, element, messageOf, reporting, say, update } from "./dom.js";
import { findingsIn, keyOf } from "./findings.js";
import { inquire } from "./inquiry.js";
import { proposeOverride } from "./overrides.js";
import { call, fetchStats, isDigest, knownRules, mayBeEscaped } from "./server.js";
import { readAmount, readPairs } from "./typed.js";
import { isBanned, notesOn, verdictOf } from "./verdict.js";
import { listOf, pairsOf, whom } from "./words.js";

/** @type {Question | undefined} What the answer on the page is about, whatever the form now holds. */
let question;
let inquiries = 0;

const otherUnits = () =>
  new Set(knownRules().flatMap(({ unit }) => (unit === "requests" ? [] : [unit])));

function readCost() {
  const entries = Object.entries(readPairs(byId("cost").value)).map(([unit, text]) => {
    if (unit !== "requests" && !otherUnits().has(unit))
      throw new Error(
        `No rule counts ${unit}. They count ${listOf(["requests", ...otherUnits()])}.`,
      );
    return [unit, readAmount(text, unit, `The cost in ${unit}`)];
  });
  return Object.fromEntries(entries);
}

/**
 * @param {Finding} finding
 * @param {Answer} answer
 */
async function reset(finding, { asked, read, stats }) {
  if (stats.admin !== "granted") throw new Error("A reset needs the admin token.");
  const { name, key } = finding.rule;
  const owner = whom(keyOf(finding, read));
  const warning =
    key.length > 0
      ? `Clear the counter of "${name}" for ${owner}, on all instances?`
      : `"${name}" has one counter for EVERYONE. Clear it for all callers, on all instances?`;
  if (!confirm(warning)) return;
  const { allowed, detail, limits } = await call("v1/reset", { attributes: asked, rules: [name] });
  if (!allowed) throw new Error(`The counter may not be cleared: ${detail}.`);
  if (limits.length === 0) throw new Error(`Nothing was cleared: "${name}" no longer applies.`);
  await refreshLookup(await fetchStats());
  return `Cleared "${name}" for ${owner}.`;
}

/** @param {Answer} answer */
function show(answer) {
  const isAdmin = answer.stats.admin === "granted";
  /** @param {Finding} finding */
  const actionsFor = (finding) => [
    button(
      "Reset",
      reporting("lookup-outcome", () => reset(finding, answer)),
    ),
    ...(isAdmin
      ? [button("Override…", () => proposeOverride(finding.rule.name, keyOf(finding, answer.read)))]
      : []),
  ];
  const subject = pairsOf(answer.question.attributes).join(", ") || "a request without attributes";
  // With `via`, a ban would cover only some of the caller's requests.
  const attributes = { ...answer.question.attributes };
  delete attributes.via;
  say("verdict", `For ${subject}: ${verdictOf(answer)}`);
  const notes = notesOn(answer);
  const canBan = isAdmin && Object.keys(attributes).length > 0;
  update(
    byId("answer"),
    element("ul", "", ...notes.map((note) => element("li", "", note))),
    element("div", "", ...(isBanned(answer) ? [] : findingsIn(answer, actionsFor))),
    canBan &&
      element(
        "p",
        "",
        button("Ban or unban…", () => proposeBan(attributes)),
      ),
  );
}

/** @param {string} cause */
export function showNoAnswer(cause) {
  if (!question) return;
  say("verdict", cause, "denied");
  update(byId("answer"));
}

/** @param {Stats} stats */
export async function refreshLookup(stats) {
  const [unit] = otherUnits();
  byId("cost-field").hidden = !unit && !byId("cost").value;
  byId("cost").placeholder = `${unit}=${unit === "money" ? "0.50" : "2000"}`;
  if (!question) return;
  const inquiry = ++inquiries;
  try {
    const answer = await inquire(question, stats);
    if (inquiry === inquiries) show(answer);
  } catch (error) {
    if (inquiry === inquiries) showNoAnswer(messageOf(error));
  }
}

const submit = reporting("lookup-outcome", async () => {
  inquiries++;
  showNoAnswer("");
  question = undefined;
  const stats = await fetchStats();
  question = { attributes: readPairs(byId("attributes").value), cost: readCost() };
  await refreshLookup(stats);
});

/**
 * A table's cell for a key, which a click looks up.
 * @param {Attributes} attributes
 */
export function keyCell(attributes) {
  if (Object.values(attributes).some(isDigest))
    return cell(whom(attributes), aside("# marks the digest of a secret or very long value"));
  if (mayBeEscaped(attributes))
    return cell(whom(attributes), aside("% may stand for bytes that are not text"));
  const lookUp = (/** @type {Event} */ event) => {
    byId("attributes").value = pairsOf(attributes).join("\n");
    byId("lookup-view").scrollIntoView({ block: "nearest" });
    submit(event);
  };
  return cell(button(whom(attributes), lookUp, "link"));
}

byId("lookup").onsubmit = submit;
