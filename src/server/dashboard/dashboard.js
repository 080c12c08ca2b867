// Users' text enters the page only as text nodes.

/**
 * @typedef {{name: string, admitted: number, denied: number, shadow_denials: number,
 *   algorithm?: string, key?: string[], limit?: number, unit?: string, window_ms?: number,
 *   months?: number, shadow?: boolean}} Rule
 * @typedef {{version: string, store: string, ready: boolean, instances: number, waiters: number,
 *   reload_errors: string[], rules: Rule[],
 *   most_denied: {rule: string, key: string, denials: number}[]}} Stats
 * @typedef {{name: string, allowed: boolean, limit: number, remaining: number,
 *   reset_after_ms: number, shadow?: boolean}} Limit
 * @typedef {{allowed: boolean, reason: string, degraded: boolean, retry_after_ms: number | null,
 *   limits: Limit[]}} Decision
 * @typedef {{admitted: number, denied: number}} Pair
 * @typedef {{time: number, totals: Pair, rates: Pair[]}} Trend
 */

const SAMPLES = 60;
/** @type {Map<string, Trend>} */
const trends = new Map();
/** The smallest cost that every rule notices. @type {Record<string, number>} */
let leastCost = {};

/** @param {string} id */
const byId = (id) => /** @type {HTMLInputElement} */ (document.getElementById(id));
/** @param {number} value */
const figure = (value) => value.toLocaleString("en", { maximumFractionDigits: value < 10 ? 1 : 0 });

/** @param {string} tag @param {string} className @param {(string | Node)[]} children */
function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

/** @param {string} id @param {HTMLElement[][]} rows @param {string} otherwise */
function fill(id, rows, otherwise) {
  const shown = rows.length > 0 ? rows : [[element("td", "soft", otherwise)]];
  byId(id).replaceChildren(...shown.map((cells) => element("tr", "", ...cells)));
}

/** @param {number} ms */
function duration(ms) {
  const units = Object.entries({ d: 86400000, h: 3600000, min: 60000, s: 1000 });
  const [name, size] = units.find(([, length]) => ms >= length) ?? ["ms", 1];
  return `${figure(ms / size)} ${name}`;
}

/** @param {string} path @param {object} [body] */
async function call(path, body) {
  const token = byId("token").value.trim();
  const response = await fetch(path, {
    method: body ? "POST" : "GET",
    body: JSON.stringify(body),
    headers: token ? { Authorization: `Bearer ${token}` } : {},
    signal: AbortSignal.timeout(5000),
  });
  const reply = await response.json();
  if (response.ok || response.status === 429) return reply;
  if (response.status === 401) byId("token-field").hidden = false;
  throw new Error(response.status === 401 ? "This needs a token; enter it above." : reply.detail);
}

/** @param {Rule} rule */
function follow(rule) {
  const time = performance.now() / 1000;
  const totals = { admitted: rule.admitted, denied: rule.denied + rule.shadow_denials };
  const before = trends.get(rule.name);
  const rates = before?.rates.slice(1 - SAMPLES) ?? [];
  if (before) {
    /** @param {keyof Pair} kind */
    const rate = (kind) => Math.max(0, totals[kind] - before.totals[kind]) / (time - before.time);
    rates.push({ admitted: rate("admitted"), denied: rate("denied") });
  }
  trends.set(rule.name, { time, totals, rates });
  return { totals, rates };
}

/** @param {Pair[]} rates */
function chart(rates) {
  const namespace = "http://www.w3.org/2000/svg";
  const svg = document.createElementNS(namespace, "svg");
  svg.setAttribute("width", `${3 * SAMPLES}`);
  svg.setAttribute("height", "34");
  svg.setAttribute("aria-hidden", "true");
  const most = Math.max(1, ...rates.flatMap(Object.values));
  for (const kind of /** @type {const} */ (["denied", "admitted"])) {
    const points = rates.map(
      (pair, i) => `${3 * (SAMPLES - rates.length + i)},${32 - (30 * pair[kind]) / most}`,
    );
    const line = svg.appendChild(document.createElementNS(namespace, "polyline"));
    line.setAttribute("class", kind);
    line.setAttribute("points", points.join(" "));
  }
  return svg;
}

/** @param {Rule} rule */
function limitCell(rule) {
  if (rule.limit === undefined) return element("td", "soft", "not in the rules file");
  const window = rule.months ? `${rule.months} mo` : duration(rule.window_ms ?? 0);
  const span = rule.window_ms ? `per ${window}` : "in flight";
  const notes = [rule.algorithm, rule.key?.length ? `by ${rule.key.join(", ")}` : "shared"];
  if (rule.shadow) notes.push("shadow: denials are not enforced");
  const limit = `${figure(rule.limit)} ${rule.unit} ${span}`;
  return element("td", "", limit, element("div", "soft", notes.join(" · ")));
}

/** @param {Rule} rule */
function ruleRow(rule) {
  const { totals, rates } = follow(rule);
  const now = rates.at(-1);
  return [
    element("td", "", rule.name),
    limitCell(rule),
    element("td", "", chart(rates)),
    element("td", "number admitted", now ? figure(now.admitted) : "–"),
    element("td", "number denied", now ? figure(now.denied) : "–"),
    element("td", "number", figure(totals.admitted)),
    element("td", "number", figure(totals.denied)),
  ];
}

/** @param {string} text @param {boolean} good */
function showHealth(text, good) {
  Object.assign(byId("health"), { textContent: text, className: good ? "good" : "denied" });
}

/** @param {Stats} stats */
function show(stats) {
  const units = [...new Set(stats.rules.map((rule) => rule.unit ?? "requests"))];
  leastCost = Object.fromEntries(units.slice(0, 16).map((unit) => [unit, 1]));
  const redis = stats.ready ? "Redis is answering" : "Redis is down: failure policies decide";
  showHealth(stats.store === "memory" ? "Counters are in this process" : redis, stats.ready);
  byId("facts").textContent =
    `instances: ${stats.instances} · waiting here: ${stats.waiters} · version ${stats.version}`;
  byId("problem").textContent = stats.reload_errors
    .map((error) => `A reload failed, so the earlier rules stay in force: ${error}`)
    .join(" ");
  fill("rules", stats.rules.map(ruleRow), "There are no rules.");
  const keys = stats.most_denied.map((entry) => [
    element("td", "", entry.key || "(shared)"),
    element("td", "", entry.rule),
    element("td", "number", figure(entry.denials)),
  ]);
  // Rebuilding the table would drop a selection that is being copied.
  if (document.getSelection()?.isCollapsed !== false) fill("keys", keys, "Nothing was denied.");
}

async function refresh() {
  try {
    show(await call("v1/stats"));
  } catch (error) {
    showHealth("No figures from this instance", false);
    byId("problem").textContent = /** @type {Error} */ (error).message;
  }
  setTimeout(refresh, 1000);
}

function readAttributes() {
  const lines = byId("attributes").value.split("\n");
  const pairs = lines
    .filter((line) => line.trim())
    .map((line) => {
      const [name, ...value] = line.split("=");
      if (value.length === 0) throw new Error(`"${line}" must be written as name=value.`);
      return [name.trim(), value.join("=").trim()];
    });
  return Object.fromEntries(pairs);
}

/** @param {() => Promise<void>} action */
function reporting(action) {
  return (/** @type {Event} */ event) => {
    event.preventDefault();
    action().catch((error) => (byId("verdict").textContent = error.message));
  };
}

/** @param {Limit} limit @param {Record<string, string>} attributes */
function limitRow(limit, attributes) {
  const reset = element("button", "", "Reset");
  reset.onclick = reporting(async () => {
    if (!confirm(`Clear this counter of "${limit.name}" on every instance?`)) return;
    await call("v1/reset", { attributes, rules: [limit.name] });
    await lookUp(attributes);
  });
  return [
    element("td", limit.allowed ? "" : "denied", limit.name + (limit.shadow ? " (shadow)" : "")),
    element(
      "td",
      "number",
      figure(limit.remaining) + (limit.remaining > limit.limit ? "" : ` of ${figure(limit.limit)}`),
    ),
    element("td", "number", limit.reset_after_ms ? duration(limit.reset_after_ms) : "now"),
    element("td", "", reset),
  ];
}

/** @param {Decision} decision */
function verdict(decision) {
  const unmatched = decision.limits.length === 0;
  const blocked = decision.reason === "blocked";
  if (unmatched && !blocked) return "No rule matches, so a request would pass.";
  if (decision.allowed) return "A request would pass now.";
  const denying = decision.limits.filter((limit) => !limit.allowed && !limit.shadow);
  const cause = unmatched ? "a ban" : denying.map((limit) => limit.name).join(", ");
  const wait = decision.retry_after_ms ? `for ${duration(decision.retry_after_ms)} more` : "always";
  return `A request would be ${blocked ? "blocked" : "denied"} by ${cause}, ${wait}.`;
}

/** @param {Record<string, string>} attributes */
async function lookUp(attributes) {
  /** @type {Decision} */
  const decision = await call("v1/peek", { attributes, cost: leastCost });
  let caveat = decision.degraded ? " Redis is down, so this is one instance's view." : "";
  if (/^[^/]*:[^/]*$/.test(attributes.ip ?? "") && !attributes.ip_group) {
    caveat += " Gateways count IPv6 by network: add a line like ip_group=2001:db8::/64.";
  }
  byId("verdict").textContent = verdict(decision) + caveat;
  byId("matches").hidden = decision.limits.length === 0;
  fill(
    "limits",
    decision.limits.map((limit) => limitRow(limit, attributes)),
    "",
  );
}

byId("lookup").onsubmit = reporting(async () => {
  byId("matches").hidden = true;
  await lookUp(readAttributes());
});
refresh();
