// The view of this instance's health, and of all its requests.
/** @import { Stats } from "./types.js" */
import { aside, byId, element, say, update } from "./dom.js";
import { token } from "./server.js";
import { Trend } from "./trends.js";
import { clockTime, rate, whole } from "./words.js";

const trend = new Trend();
/** @type {Date | undefined} */
let lastHeard;

/** @param {Stats} stats */
function showHealth({ store, ready, trouble }) {
  if (store === "memory") return say("health", "Counters are in this process", "good");
  if (ready) return say("health", "Redis is answering", "good");
  say("health", `Redis cannot be used, so failure policies decide: ${trouble}`, "denied");
}

/** @param {Stats} stats */
function showRequests({ requests: { by_reason: reasons, unmatched, degraded } }) {
  const all = Object.values(reasons).reduce((sum, count) => sum + count, 0);
  const unavailable = reasons.store_unavailable + reasons.shutting_down;
  const denied = reasons.over_limit + reasons.exceeds_capacity;
  const busy = reasons.overloaded + reasons.too_many_waiters;
  const always = {
    Admitted: reasons.ok,
    "Over a limit": denied,
    "Blocked or banned": reasons.blocked,
    "Unavailable (503)": unavailable,
  };
  const totals = {
    ...always,
    Overloaded: busy,
    "Cancelled or invalid": all - reasons.ok - denied - reasons.blocked - unavailable - busy,
    "Of all these, matched no rule": unmatched,
    "Of all these, decided without Redis": degraded,
  };
  trend.add(totals);
  const figures = Object.entries(totals)
    .filter(([name, total]) => total > 0 || name in always)
    .map(([name, total]) =>
      element(
        "div",
        "",
        element("dt", "", name),
        element("dd", "", whole(total), aside(trend.rates ? rate(trend.rates[name]) : "–")),
      ),
    );
  update(byId("requests"), ...figures);
}

/** @param {Stats} stats */
function showAccess({ admin }) {
  if (admin === "needs_token") byId("token-field").hidden = false;
  const notes = {
    granted: "This is the admin token.",
    needs_token: token() ? "This is not the admin token." : "",
    off: "",
  };
  say("token-note", notes[admin], "soft");
  const needed = "Conditions, resets, heaviest users, overrides and bans need the admin token";
  const advice = admin === "off" ? ", and the server has none: set SLUICE_ADMIN_TOKEN." : ".";
  say("admin-note", admin === "granted" ? "" : needed + advice, "soft");
  byId("admin-views").hidden = byId("skip").hidden = admin !== "granted";
}

/** @param {Stats} stats */
export function showOverview(stats) {
  lastHeard = new Date();
  document.body.className = "";
  showHealth(stats);
  showRequests(stats);
  showAccess(stats);
  const instances = `${stats.ready ? "instances" : "instances last seen"}: ${stats.instances}`;
  say("facts", `${instances} · waiting here: ${stats.waiters} · version ${stats.version}`, "soft");
  const failed = "A reload failed, so the earlier rules stay in force: ";
  say("problem", stats.reload_errors.map((error) => failed + error).join(" "));
}

/** @param {string} cause */
export function showNoFigures(cause) {
  document.body.className = "stale";
  say("health", "No figures from this instance", "denied");
  say("token-note", "");
  say("problem", lastHeard ? `${cause} The figures are from ${clockTime(lastHeard)}.` : cause);
}
