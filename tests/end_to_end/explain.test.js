// sluice explain and its route.
import assert from "node:assert/strict";
import crypto from "node:crypto";
import { test } from "node:test";

import { ask } from "./support/http.js";
import { folder, program, run, startSluice } from "./support/processes.js";

const RULES = `api_keys: {required: false, keys: [{sha256: ${crypto.createHash("sha256").update("SECRET").digest("hex")}, plan: pro}]}
attributes: {user: {header: X-User}, session: {cookie: sid}}
rules:
  - name: per-user
    key: user
    algorithm: token_bucket
    limit: 50
    window: 1m
    overrides:
      - {when: {plan: [free, trial]}, limit: 20}
      - {when: {plan: pro}, limit: 600}
      - {when: {user: {prefix: a}}, limit: 70}
  - {name: login, key: ip, when: {method: post, path: /login}, algorithm: sliding_log, limit: 30, window: 90s}
  - {name: pages, when: {path: {route: '/users/*'}, session: {not: SECRET}}, algorithm: fixed_window, limit: 900, window: 1mo}
  - {name: calls, key: model, when: {via: proxy}, algorithm: concurrency, limit: 3}`;
const RAW =
  "POST /login;x HTTP/1.1\nHost: a.test\nX-Api-Key: SECRET\nX-User: ann\nX-Forwarded-For: 2001:db8::9\n";
const rulesFile = folder({ rules: RULES })("rules");
const explain = (words, input) => run([program, "explain", ...words], { input });

test("the command says what applies and what keeps the rest out, from a file or a server", async (t) => {
  const sluice = await startSluice(t, RULES);
  const expected = `These rules apply:
  per-user: 600 requests per 1m, for ann
    overrides[0] does not apply: plan is "pro", and must match ["free", "trial"]
    overrides[1] applies
    overrides[2] does not apply: overrides[1] comes first
  login: 30 requests per 90s, for 2001:db8::/64, with the path read as /login
These rules do not:
  pages: path is "/login;x", and must match {route: "/users/*"}
  calls: via is "auth", and must match "proxy"; the key needs model, which is missing
`;
  const saved = [
    RAW,
    `\uFEFF\r\n${RAW.replaceAll("\n", "\r\n")}\r\n{}`,
    Buffer.from(`\uFEFF${RAW}`, "utf16le"),
  ];
  for (const where of [
    ["--rules", rulesFile],
    ["--url", sluice.url],
  ]) {
    for (const input of saved) {
      const { stdout, stderr } = explain([...where, "--request", "-"], input);
      assert.equal(stdout.slice(stdout.indexOf("\n") + 1), expected, stderr);
      assert.doesNotMatch(stdout, /SECRET/);
    }
    const { stdout } = explain([...where, "path=/users/1", "session=SECRET", "via=auth"]);
    assert.match(stdout, /No rule applies/);
    assert.match(stdout, /login: method is missing, and must match "post"; path is "\/users\/1"/);
    assert.doesNotMatch(stdout, /SECRET/);
  }
});

test("the route agrees with the hook on which rules apply, and with what limits", async (t) => {
  const sluice = await startSluice(t, RULES);
  const choices = [
    ["GET", "POST"],
    ["/login", "/Login", "/x/../login;a", "/users/7/", "/users/a%2fb"],
    [{}, { "X-User": "ann" }, { "X-User": "bob" }, { "X-User": "bob", "X-Api-Key": "SECRET" }],
    [{}, { Cookie: "sid=SECRET" }],
  ];
  const requests = choices.reduce(
    (all, more) => all.flatMap((one) => more.map((item) => [...one, item])),
    [[]],
  );
  const outcomes = new Set();
  for (const [method, path, user, cookie] of requests) {
    const headers = { ...user, ...cookie };
    const request = [
      `${method} ${path}`,
      ...Object.entries(headers).map((pair) => pair.join(": ")),
    ].join("\n");
    const { json } = await ask(sluice.url, "/v1/explain", { body: { request } });
    const said = json.rules
      .filter(({ applies }) => applies)
      .map(({ name, limit }) => `"${name}";q=${limit}`);
    const real = await ask(sluice.url, "/v1/auth", {
      headers: { ...headers, "X-Forwarded-Method": method, "X-Forwarded-Uri": path },
    });
    const done = real.headers["ratelimit-policy"]?.match(/"[^"]+";q=\d+/g) ?? [];
    assert.deepEqual(said.sort(), done.sort(), request);
    outcomes.add(done.join());
  }
  assert.ok(outcomes.size > 8);
});

test("it shows stored overrides, bans and refusals, and charges and counts nothing", async (t) => {
  const sluice = await startSluice(t, RULES);
  const post = async (route, body) => (await ask(sluice.url, `/v1/${route}`, { body })).json;
  const attributes = { user: "ann" };
  await post("override", { rule: "per-user", attributes, limit: 7 });
  await post("block", { attributes: { host: "a.test" } });
  const { rules, banned } = await post("explain", { attributes });
  assert.deepEqual([rules[0].limit, rules[0].limit_source, banned], [7, "stored", false]);
  assert.deepEqual(
    rules[1].kept_out_by.map(({ kind, attribute }) => `${kind} ${attribute}`),
    ["missing method", "missing path", "missing ip"],
  );
  assert.equal((await post("explain", { request: RAW })).banned, true);
  const refused = await post("explain", { request: RAW.replace("SECRET", "wrong") });
  assert.equal(refused.refusal, "401: the API key is unknown");
  const proxied = await post("explain", {
    attributes: { via: "proxy", ip: "192.0.2.1" },
    request: 'POST https://a.test/v1/chat/completions HTTP/2\n\n{"model": "big"}',
  });
  assert.deepEqual(
    [proxied.rules[3].key, proxied.attributes.ip, proxied.attributes.host],
    ["big", "192.0.2.1", "a.test"],
  );
  const climbing = await post("explain", { attributes: { via: "proxy" }, request: "GET /a/../b" });
  assert.match(climbing.refusal, /^400: .* \.\. segment/);
  assert.doesNotMatch(
    JSON.stringify(await post("explain", { attributes: { session: "SECRET" } })),
    /SECRET/,
  );
  const { text } = await ask(sluice.url, "/metrics");
  assert.doesNotMatch(text, /^sluice_\w*requests_total\S* [1-9]/m);
});

test("it needs the admin token, and names the line of a request that it cannot read", async (t) => {
  const sluice = await startSluice(t, RULES, ["--token", "t", "--admin-token", "a"]);
  const asClient = { body: {}, headers: { Authorization: "Bearer t" } };
  assert.equal((await ask(sluice.url, "/v1/explain", asClient)).status, 403);
  for (const where of [
    ["--rules", rulesFile],
    ["--url", sluice.url, "--admin-token", "a"],
  ]) {
    for (const [input, complaint] of [
      ["\ncurl a.test", /line 2 must be like GET \/path/],
      ["GET /\nHost: a\nX-User ann", /line 3 must be a header/],
      ["", /is empty/],
    ]) {
      const { status, stderr } = explain([...where, "--request", "-"], input);
      assert.match(stderr, complaint);
      assert.equal(status, 1);
    }
  }
});
