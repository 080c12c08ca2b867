// The dashboard's look-up gives no confident answer that it cannot know.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";

import { acquire, openDashboard } from "./support/dashboard.js";
import { ask, remaining, statuses } from "./support/http.js";
import { folder, source, startSluice } from "./support/processes.js";

const LOG = "algorithm: sliding_log, limit: 2, window: 1h";
const RULES = `
attributes: {session: {cookie: sid}}
rules:
  - {name: free, key: user, when: {plan: free}, ${LOG}}
  - {name: pair, key: [email, device], ${LOG}}
  - {name: browser, key: session, ${LOG}}
  - {name: address, key: ip, when: {host: example.com}, ${LOG}}
  - {name: guarded, key: app, algorithm: sliding_log, limit: 99, window: 1h, local: {guard: {limit: 1, window: 1h}}}
  - {name: budget, key: team, algorithm: sliding_log, limit: 1000, window: 1h, unit: tokens}
  - {name: bucket, key: robot, algorithm: token_bucket, limit: 5, burst: 20, window: 1h}
  - {name: split, key: tenant, algorithm: sliding_log, limit: 100, window: 1h, shards: 4}
  - {name: trial, key: guest, ${LOG}, shadow: true}`;

// Without an admin token, a server that has a token explains nothing, and the page has less to go on.
for (const token of ["", "client"]) {
  test(`what a look-up cannot know, ${token ? "as a client" : "as an administrator"}`, async (t) => {
    const sluice = await startSluice(t, RULES, token ? ["--token", token] : []);
    const headers = token ? { Authorization: `Bearer ${token}` } : {};
    const { page, lookUp } = await openDashboard(t, sluice);
    if (token) await page.getByLabel("Token").fill(token);
    const doubts = async (...step) => assert.doesNotMatch(await lookUp(...step), /would pass/);

    await acquire(
      sluice,
      { user: 42, plan: "free", email: "a", device: "d", app: 1, guest: 1 },
      { headers },
    );
    await acquire(
      sluice,
      { user: 42, plan: "free", email: "a", device: "d", guest: 1 },
      { headers },
    );
    await doubts("user=42", /depends on plan.* free: (plan is missing|it needs plan)/);
    await lookUp("user=42\nplan=free", /would be denied by free, for (59 min|1 h)/);
    await doubts("email=a", /depends on device/);
    await doubts("usr=42", /No rule uses usr\. The rules use .*user/);
    await doubts("app=1", /local guard of guarded.* 1 request per 1 h/);
    await lookUp("guest=1", /trial \(shadow: would deny\)/);

    const client = { Cookie: "sid=abc", "X-Forwarded-Uri": "/", "X-Forwarded-Host": "a.test" };
    await statuses(2, () => ask(sluice.url, "/v1/auth", { headers: { ...headers, ...client } }));
    await lookUp("session=abc", /denied by browser.*through the gateway hook/);
    await acquire(
      sluice,
      { ip_group: "2001:db8::/64", host: "example.com" },
      { times: 2, headers },
    );
    await lookUp("ip=2001:DB8::9\nhost=Example.com", /denied by address/);

    await acquire(sluice, { team: "a" }, { cost: { tokens: 990 }, headers });
    await doubts("team=a", /budget has room for 10 tokens/);
    await page.getByLabel("Cost").fill("tokens=500");
    await lookUp("team=a", /denied by budget, for/);
    await page.getByLabel("Cost").fill("token=500");
    await lookUp("team=a", /No rule counts token\./);
    await page.getByLabel("Cost").fill("");

    await acquire(sluice, { robot: 1, tenant: 1 }, { cost: 15, headers });
    await lookUp("robot=1\ntenant=1", / 5 of 20 .* about \d+ of 100 estimated/);
  });
}

test("a denial that an override might lift is not stated as a fact", async (t) => {
  const sluice = await startSluice(t, fs.readFileSync(source("examples/rules.yaml"), "utf8"));
  await acquire(sluice, { user: 42, plan: "pro" }, { cost: 500 });
  const { lookUp } = await openDashboard(t, sluice);
  assert.doesNotMatch(await lookUp("user=42", /The answer depends on plan/), /would be denied/);
  await lookUp("user=42\nplan=pro", /would pass now.* from the override for plan: "pro"/);
});

test("what else keeps a request from passing is named", async (t) => {
  const envoy =
    "{domain: d, descriptors: [{key: user, rate_limit: {unit: hour, requests_per_unit: 1}}]}";
  const sluice = await startSluice(
    t,
    `attributes: {q: {query: q}}
rules:
  - {name: calls, key: job, algorithm: concurrency, limit: 1}
  - {name: budget, key: team, algorithm: token_bucket, limit: 1000, window: 1h, unit: tokens}
  - {name: closed, key: shop, algorithm: fixed_window, limit: 0, window: 1h}
  - {name: strict, key: org, when: {app: b2b}, missing: reject, ${LOG}}
  - {name: search, key: q, ${LOG}}`,
    ["--envoy-config", folder({ "d.yaml": envoy })()],
  );
  const { page, shows, lookUp } = await openDashboard(t, sluice);
  await lookUp("user=7\nvia=envoy", /depends on .*--envoy-config/);
  await lookUp("job=1\nvia=auth", /would get the error 500/);
  await acquire(sluice, { team: "a" }, { cost: { tokens: 1000 } });
  await lookUp("team=a", /at least \d s more, and longer for a cost above 1/);
  await lookUp("shop=1", /for as long as its limit is 0/);
  await lookUp("app=b2b", /Such a request is invalid: attributes.org is missing/);
  const headers = { "X-Forwarded-Uri": "/?q=caf%E9" };
  await statuses(3, () => ask(sluice.url, "/v1/auth", { headers }));
  await shows("#keys", /q=caf%E9 % may stand for bytes/);
  assert.equal(await page.locator("#keys button").count(), 0);
});

test("a sharded rule's answer is only probable", async (t) => {
  const sluice = await startSluice(t, `rules: [{name: r, key: user, ${LOG}, shards: 2}]`);
  const { lookUp } = await openDashboard(t, sluice);
  await lookUp("user=1", /would probably pass now/);
});

test("an answer ages, and mistakes in the form are named", async (t) => {
  const rule = "{name: r, key: user, algorithm: sliding_log, limit: 1, window: 4s}";
  const sluice = await startSluice(t, `rules: [${rule}]`);
  const { shows, lookUp } = await openDashboard(t, sluice);
  await lookUp("user", /must be written as name=value/);
  await lookUp("user=", /has no value/);
  await lookUp("user=1\nuser=2", /given twice/);
  await lookUp("user=1 plan=free", /a line of its own/);
  await lookUp(" user = 1 \r\n\n", /For user=1: A request would pass now/);
  await acquire(sluice, { user: 1 });
  await shows("#verdict", /denied by r, for [1-4] s more/);
  await shows("#verdict", /would pass now/);
});

test("a reset names whom it clears", async (t) => {
  const rules = `rules: [{name: each, key: user, ${LOG}}, {name: all, algorithm: sliding_log, limit: 9, window: 1h}]`;
  const sluice = await startSluice(t, rules);
  await acquire(sluice, { user: 42 }, { times: 2 });
  await acquire(sluice, { user: 77 }, { times: 2 });
  const { page, dialogs, shows, press, lookUp } = await openDashboard(t, sluice);
  await lookUp("user=42", /denied by each/);
  await page.getByLabel("Attributes").fill("user=77");
  await press("Reset", "#answer tbody tr:first-child");
  await shows("#lookup-view", /For user=42: A request would pass now. Cleared "each" for user=42/);
  assert.deepEqual(await remaining(sluice, { user: 77 }), { each: 0, all: 5 });
  await press("Reset", "#answer tbody tr:last-child");
  await shows("#lookup-outcome", /Cleared "all" for everyone/);
  assert.match(dialogs.join("|"), /^[^|]*"each" for user=42.*\|.*EVERYONE/);
});
