// Bans and rules' blocks, on each way in. The real gateways and gRPC have theirs in their own files.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { test } from "node:test";

import { ask, connect, remaining, statuses } from "./support/http.js";
import { startProxy } from "./support/models.js";
import { folder, startSluice } from "./support/processes.js";

const HOUR = 3_600_000;
const NOTE = "only for operators";
const RULES = `attributes: {session: {cookie: sid}, project: {path: '/projects/{project}'}}
rules: [{name: all, algorithm: sliding_log, limit: 100, window: 1h}]`;

async function ban(sluice, attributes, for_ms) {
  const reply = await ask(sluice.url, "/v1/block", { body: { attributes, for_ms, note: NOTE } });
  assert.equal(reply.json.changed, 1, reply.text);
}

/** `seconds` is the longest that Retry-After may be; without it there must be none. */
function assertBlocked({ status, headers, text }, seconds) {
  assert.equal(status, 429, text);
  if (seconds) assert.ok(headers["retry-after"] > seconds / 2 && headers["retry-after"] <= seconds);
  else assert.equal(headers["retry-after"], undefined);
  assert.ok(!(text + JSON.stringify(headers)).includes(NOTE));
}

const hook = (sluice, headers) =>
  ask(sluice.url, "/v1/auth", { headers: { "X-Forwarded-Uri": "/", ...headers } });
const acquire = (sluice, attributes) => ask(sluice.url, "/v1/acquire", { body: { attributes } });
const envoy = (sluice, domain, entries, more) => {
  const descriptor = { entries: Object.entries(entries).map(([key, value]) => ({ key, value })) };
  return ask(sluice.url, "/json", { body: { domain, descriptors: [{ ...descriptor, ...more }] } });
};
const chat = (sluice, model, headers, path = "/v1/chat/completions") =>
  ask(sluice.proxy, path, { body: { model, messages: [] }, headers });
const metric = async (sluice, name) =>
  Number((await ask(sluice.url, "/metrics")).text.split(`\nsluice_${name} `)[1].split("\n")[0]);

test("a ban on an address holds however it is spelt, and charges nothing", async (t) => {
  const sluice = await startSluice(t, RULES, ["--trusted-proxy", "127.0.0.1"]);
  await ban(sluice, { ip: "2001:DB8:0::1" }, HOUR);
  await ban(sluice, { ip: "::ffff:192.0.2.1" }, HOUR);
  for (const ip of ["2001:db8::1", "2001:0db8::0001", "192.0.2.1", "::ffff:192.0.2.1"]) {
    assertBlocked(await hook(sluice, { "X-Forwarded-For": ip }), 3600);
    assertBlocked(await acquire(sluice, { ip }), 3600);
    assertBlocked(await envoy(sluice, "d", { remote_address: ip }), 3600);
    assertBlocked(await ask(sluice.url, "/v1/peek", { body: { attributes: { ip } } }), 3600);
  }
  assert.deepEqual(await remaining(sluice), { all: 100 });
  assert.equal(await metric(sluice, 'requests_total{reason="blocked"}'), 12);
  assert.equal(await metric(sluice, "unmatched_requests_total"), 0);

  const neighbour = () => hook(sluice, { "X-Forwarded-For": "2001:db8::2" });
  assert.equal((await neighbour()).status, 200);
  await ban(sluice, { ip: "2001:DB8::/64" });
  assertBlocked(await neighbour());
  assert.equal((await acquire(sluice, { ip: "2001:db8::7" })).json.reason, "blocked");
  await ban(sluice, { ip: "192.0.2.1" }, 0);
  assert.equal((await acquire(sluice, { ip: "::ffff:192.0.2.1" })).status, 200);
});

test("a secret is banned by its value, and kept as its digest", async (t) => {
  const sluice = await startSluice(t, RULES);
  await ban(sluice, { session: "hunter2" });
  assertBlocked(await hook(sluice, { Cookie: "sid=hunter2" }));
  assertBlocked(await acquire(sluice, { session: "hunter2" }));
  assert.equal((await hook(sluice, { Cookie: "sid=other" })).status, 200);

  const session = createHash("sha256").update("hunter2").digest("hex");
  assert.deepEqual((await ask(sluice.url, "/v1/blocks")).json.items, [
    { attributes: { session }, note: NOTE },
  ]);
  await sluice.child.says(NOTE);
  assert.doesNotMatch(sluice.child.output, /hunter2/);
  await ban(sluice, { session }, 0);
  assert.equal((await hook(sluice, { Cookie: "sid=hunter2" })).status, 200);
});

test("an override and a credit take a secret's value too", async (t) => {
  const rules = `attributes: {session: {cookie: sid}}
rules: [{name: r, key: session, algorithm: fixed_window, limit: 1, window: 1mo}]`;
  const sluice = await startSluice(t, rules);
  const key = { rule: "r", attributes: { session: "hunter2" } };
  await ask(sluice.url, "/v1/override", { body: { ...key, limit: 20 } });
  await ask(sluice.url, "/v1/credit", { body: { ...key, amount: 3, id: "i" } });
  assert.match((await hook(sluice, { Cookie: "sid=hunter2" })).headers.ratelimit, /;r=22;/);
});

test("a ban holds under both readings of a path", async (t) => {
  const sluice = await startSluice(t, RULES);
  await ban(sluice, { project: "p" });
  for (const path of ["/projects/p/x", "/x/../projects/p", "/projects/p/a%2f..%2f..%2fq"]) {
    assertBlocked(await hook(sluice, { "X-Forwarded-Uri": path }));
    assertBlocked(await envoy(sluice, "d", { path }));
  }
  assert.equal((await hook(sluice, { "X-Forwarded-Uri": "/projects/q" })).status, 200);
});

test("bans cover Envoy's own files, and descriptors that bring a limit", async (t) => {
  const file = folder({
    "shop.yaml": "{domain: shop, descriptors: [{key: user, rate_limit: {unlimited: true}}]}",
  });
  const sluice = await startSluice(t, null, ["--envoy-config", file()]);
  await ban(sluice, { domain: "shop", user: "a" }, HOUR);
  for (const more of [{}, { limit: { requestsPerUnit: 5, unit: "DAY" } }]) {
    const reply = await envoy(sluice, "shop", { user: "a" }, more);
    assertBlocked(reply, 3600);
    assert.deepEqual(reply.json, { overallCode: "OVER_LIMIT", statuses: [{ code: "OVER_LIMIT" }] });
    assert.equal((await envoy(sluice, "shop", { user: "b" }, more)).status, 200);
  }
});

test("the proxy bans by a model or a key that no rule names", async (t) => {
  const sluice = await startProxy(t);
  await ban(sluice, { model: "large" }, 50_000);
  await ban(sluice, { api_key: "stolen" }, HOUR);
  const brief = await chat(sluice, "large");
  assertBlocked(brief, 50);
  assert.deepEqual(
    [brief.json.error.code, brief.headers["x-should-retry"]],
    ["rate_limit_exceeded", undefined],
  );
  const long = await chat(
    sluice,
    "small",
    { Authorization: "Bearer other", "X-Api-Key": "stolen" },
    "/v1/messages",
  );
  assertBlocked(long, 3600);
  assert.deepEqual(long.json.error, {
    type: "rate_limit_error",
    message: "this request is blocked",
  });
  assert.equal(long.headers["x-should-retry"], "false");

  const socket = connect(sluice.proxy);
  socket.write(
    "POST / HTTP/1.1\r\nHost: a\r\nX-Api-Key: stolen\r\nContent-Length: 60000000\r\n\r\n",
  );
  await once(socket, "close");
  assert.match(socket.received, /^HTTP\/1.1 429.*Retry-After: 3\d{3}\r/s);
  assert.equal(sluice.upstream.requests.length, 0);
  assert.equal(await metric(sluice, 'requests_total{reason="blocked"}'), 3);
  assert.equal((await chat(sluice, "small", { "X-Api-Key": "good" })).status, 200);
});

test("a rule's block gives its own end at the hook, Envoy and the proxy", async (t) => {
  const rules =
    "rules: [{name: r, key: via, algorithm: sliding_log, limit: 1, window: 1m, block: [1h]}]";
  const sluice = await startProxy(t, { rules });
  for (const send of [
    () => hook(sluice),
    () => envoy(sluice, "d", { a: "b" }),
    () => chat(sluice, "m"),
  ]) {
    assert.deepEqual(await statuses(2, send), [200, 429]);
    const reply = await send();
    assertBlocked(reply, 3600);
    assert.equal(reply.headers.ratelimit, `"r";r=0;t=${reply.headers["retry-after"]}`);
  }
  assert.equal(await metric(sluice, 'requests_total{reason="blocked"}'), 6);
  assert.equal(await metric(sluice, 'decisions_total{outcome="denied",rule="r"}'), 6);
  const { most_denied } = (await ask(sluice.url, "/v1/stats")).json;
  assert.deepEqual(most_denied.map(({ key }) => key).sort(), ["auth", "envoy", "proxy"]);
  const { items } = (await ask(sluice.url, "/v1/usage?rule=r")).json;
  assert.deepEqual(
    items.map(({ blocked }) => blocked),
    [true, true, true],
  );
});

test("the proxy does not shorten a block for tokens that a running call may return", async (t) => {
  const rules = `rules:
  - {name: r, unit: tokens, algorithm: sliding_log, limit: 1000, window: 1m, block: [1h]}`;
  let arrived;
  const running = new Promise((resolve) => (arrived = resolve));
  const sluice = await startProxy(t, { rules, handler: (_, response) => arrived(response) });
  const body = { model: "m", messages: [], max_tokens: 900 };
  const send = () => ask(sluice.proxy, "/v1/chat/completions", { body });
  const first = send();
  const response = await running;
  const denied = await send();
  assertBlocked(denied, 3600);
  assert.match(denied.json.error.message, /^blocked for exceeding "r"/);
  assert.equal(denied.headers["x-should-retry"], "false");
  response.end();
  await first;
});
