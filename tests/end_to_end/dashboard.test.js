// The dashboard's figures, health and layout, in a browser.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";

import { acquire, openDashboard } from "./support/dashboard.js";
import { metric } from "./support/http.js";
import { eventually, startRedis, startSluice } from "./support/processes.js";

const MARKUP = "<img src=x onerror=alert(1)>";
const ONE_RULE = "rules: [{name: r, key: user, algorithm: sliding_log, limit: 2, window: 1h}]";

test("the rules' settings and figures; users' text stays text", async (t) => {
  const sluice = await startSluice(
    t,
    `rules:
  - {name: '${MARKUP}', key: user, algorithm: sliding_log, limit: 2, window: 61m}
  - {name: trial, key: user, algorithm: sliding_log, limit: 1, window: 1h, shadow: true}
  - {name: budget, key: team, algorithm: fixed_window, limit: $12.5, window: 1mo, unit: money}
  - name: bucket
    key: team
    when: {path: {prefix: /v1/}}
    algorithm: token_bucket
    limit: 5
    burst: 20
    window: 1500ms
    overrides: [{when: {plan: pro}, limit: 600, burst: 900}]`,
  );
  const { page, shows } = await openDashboard(t, sluice);
  await acquire(sluice, { user: "<b>" }, { times: 5 });
  await shows("#rules tr:has-text('<img')", /2 requests per 1 h 1 min .* 2 \S+ 3 /);
  await shows("#rules tr:has-text('trial')", /shadow: denials are not enforced.* 0 would deny 4/);
  await shows("#rules tr:has-text('budget')", /12\.50 per 1 mo/);
  const bucket = await shows(
    "#rules tr:has-text('token_bucket')",
    /5 requests per 1 s 500 ms, burst 20/,
  );
  assert.match(bucket, /when path: {prefix: "\/v1\/"} 600 .* burst 900 when plan: "pro"/);
  await shows("#keys", /user=<b> trial 4 shadow: not enforced user=<b> <img .*> 3/);
  await shows("#requests", /Admitted 2 \S+ Over a limit 3/);
  await eventually(async () => {
    await acquire(sluice, { user: "<b>" });
    return /Over a limit\s+\d+\s+[1-9]/.test(await page.locator("#requests").innerText());
  });
  await page.locator("#keys button").first().click();
  await shows("#verdict", /For user=<b>: .*denied by <img/);
  assert.equal(await page.locator("img, b").count(), 0);
});

test("a long or invisible name is shown, and can be looked up", async (t) => {
  const sluice = await startSluice(t, ONE_RULE);
  const { page, shows } = await openDashboard(t, sluice);
  const name = "诸葛孔明".repeat(4);
  await acquire(sluice, { user: name }, { times: 4 });
  await acquire(sluice, { user: " a\u202e\n" }, { times: 3 });
  await shows("#keys", new RegExp(`user=${name} r 2 user=" a\\\\u202e\\\\n" r 1`));
  for (const [place, shown] of [name, "u202e"].entries()) {
    await page.locator("#keys button").nth(place).click();
    await shows("#verdict", new RegExp(`${shown}.*denied by r`));
  }
});

test("after a reload, no key or form points at someone else", async (t) => {
  const other = "{name: other, key: user, algorithm: sliding_log, limit: 9, window: 1h}";
  const sluice = await startSluice(t, ONE_RULE.replace("]", `, ${other}]`));
  const { page, shows, press } = await openDashboard(t, sluice);
  await acquire(sluice, { user: 42 }, { times: 3 });
  await shows("#keys", /user=42/);
  await page.getByLabel("Rule to override").selectOption("other");
  fs.writeFileSync(sluice.rulesFile, ONE_RULE.replace("user", "tenant"));
  assert.doesNotMatch(await shows("#keys", /42 from before the rule was changed/), /tenant/);
  await press("Set override");
  await shows("#overrides-outcome", /Choose a rule/);
});

test("a selection survives, and freezes nothing", async (t) => {
  const sluice = await startSluice(t, ONE_RULE);
  const { page, shows } = await openDashboard(t, sluice);
  await acquire(sluice, { user: "ann" }, { times: 3 });
  await shows("#keys", /user=ann r 1/);
  await page.locator("#keys button").selectText();
  await acquire(sluice, { user: "ann" });
  await shows("#keys", /user=ann r 2/);
  assert.equal(await page.evaluate("getSelection().toString()"), "user=ann");
  await page.locator("#keys button").focus();
  await acquire(sluice, { user: "loud" }, { times: 9 });
  await shows("#keys", /user=loud r 7 user=ann/);
  assert.notEqual(await page.evaluate("document.activeElement.textContent"), "user=loud");
});

test("it says why Redis or Sluice gives no answer, and counts the 503s", async (t) => {
  const redis = await startRedis(t);
  const sluice = await startSluice(t, ONE_RULE.replace("}", ", on_failure: deny}"), redis.flags);
  const { page, shows, lookUp } = await openDashboard(t, sluice);
  await shows("#health", /Redis is answering/);
  redis.call("CONFIG", "SET", "requirepass", "new");
  redis.call("-a", "new", "CLIENT", "KILL", "TYPE", "normal");
  await shows("#health", /failure policies decide: .*password/);
  redis.child.kill("SIGKILL");
  await shows("#health", /failure policies decide: .*refused/);
  await acquire(sluice, { user: "a" }, { times: 3 });
  await shows("#requests", /Over a limit 0 .* Unavailable \(503\) 3 .*without Redis 3/);
  await lookUp("user=a", /would get a 503/);
  await shows("#bans", /cannot be read/);

  await page.route("**/v1/**", (route) => route.fulfill({ status: 502, body: "Bad Gateway" }));
  await shows("#problem", /status 502, is not Sluice's/);
  await page.unrouteAll();
  await sluice.child.finish();
  await shows("#problem", /^Sluice cannot be reached.* The figures are from \d+:\d\d/);
  await shows("#verdict", /^Sluice cannot be reached/);
});

test("a missing, a wrong, a client's and the admin's token are told apart", async (t) => {
  const rules = ONE_RULE.replace("}", ", when: {user: {not: vip-customer}}}");
  const sluice = await startSluice(t, rules, ["--token", "client", "--admin-token", "admin"]);
  const headers = { Authorization: "Bearer client" };
  await acquire(sluice, { user: "a" }, { headers });
  const { page, shows, press, lookUp } = await openDashboard(t, sluice);
  await shows("#problem", /This needs a token/);
  await page.getByLabel("Token").fill("wrong");
  await shows("#problem", /The token is wrong/);
  await page.getByLabel("Token").fill("client");
  await shows("#token-note", /not the admin token/);
  assert.equal(await metric(sluice, 'sluice_unauthorized_requests_total{via="api"}', headers), 2);
  assert.doesNotMatch(await shows("body", /has conditions on user/), /vip-customer|Set ban/);
  await lookUp("user=a", /1 of 2/);
  await press("Reset");
  await shows("#lookup-outcome", /needs the admin token/);
  await page.getByLabel("Token").fill("admin");
  await shows("body", /when user: {not: "vip-customer"}.*Set ban/);
  await press("Reset");
  await shows("#answer", /2 of 2/);
  await page.getByLabel("Token").fill("密码");
  await shows("#problem", /The token is wrong/);
});

test("on a phone with 200 rules, everything is within reach", async (t) => {
  const rule = (i) =>
    `  - {name: rule-with-a-long-name-${i}, key: user, when: {app: a${i}}, algorithm: sliding_log, limit: 9, window: 1h}`;
  const sluice = await startSluice(
    t,
    `rules:\n${Array.from({ length: 200 }, (_, i) => rule(i)).join("\n")}`,
  );
  const viewport = { width: 375, height: 700 };
  const { page, shows, lookUp } = await openDashboard(t, sluice, { viewport });
  await shows("#rules", /name-199/);
  assert.ok((await page.getByLabel("Attributes").boundingBox()).y < viewport.height);
  await lookUp(`user=${"x".repeat(100)}\napp=a7`, /9 of 9/);
  await page.getByLabel("Filter").fill("NAME-123");
  assert.equal(await page.locator("#rules tbody tr").count(), 1);
  const sticksOut = (elements) =>
    elements.filter((one) => one.getBoundingClientRect().right > 375).map((one) => one.outerHTML);
  assert.deepEqual(await page.locator("td, button, input, select, dd").evaluateAll(sticksOut), []);
});
