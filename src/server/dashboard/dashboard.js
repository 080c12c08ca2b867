// Fetches the figures once a second, and hands them to the views.
import { refreshBans } from "./bans.js";
import { showDeniedKeys } from "./denied_keys.js";
import { byId, messageOf } from "./dom.js";
import { refreshLookup, showNoAnswer } from "./lookup.js";
import { refreshOverrides } from "./overrides.js";
import { showNoFigures, showOverview } from "./overview.js";
import { showRules } from "./rules.js";
import { fetchStats, token, TokenError } from "./server.js";
import { refreshUsage } from "./usage.js";

const PAUSE_MS = 1000;

/** @type {string | undefined} Not sent again, since the server counts each refusal as an incident. */
let refusedToken;

async function refresh() {
  const tried = token();
  if (tried === refusedToken) return;
  try {
    const stats = await fetchStats();
    refusedToken = undefined;
    showOverview(stats);
    showRules(stats);
    showDeniedKeys(stats);
    refreshUsage();
    const forAdmin = stats.admin === "granted" ? [refreshOverrides(), refreshBans()] : [];
    await Promise.all([refreshLookup(stats), ...forAdmin]);
  } catch (error) {
    if (error instanceof TokenError) {
      refusedToken = tried;
      byId("token-field").hidden = false;
    }
    showNoFigures(messageOf(error));
    showNoAnswer(messageOf(error));
  }
}

const keepRefreshing = () => refresh().finally(() => setTimeout(keepRefreshing, PAUSE_MS));
keepRefreshing();
