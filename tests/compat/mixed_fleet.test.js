// An instance of the last release and one of this build share a Redis, as during an upgrade.
// `./run upgrade` builds the first and runs this.
import assert from "node:assert/strict";
import { test } from "node:test";

import { ask, remaining } from "../end_to_end/support/http.js";
import { eventually, source, startRedis, startSluice } from "../end_to_end/support/processes.js";

const lastRelease = (name) => source(`build/tools/last-release/bin/${name}`);

const RULES = `rules:
  - {name: fixed, key: a, algorithm: fixed_window, align: first_request, limit: 20, window: 1d}
  - {name: log, key: b, algorithm: sliding_log, limit: 20, window: 1d}
  - {name: sliding, key: c, algorithm: sliding_window, limit: 20, window: 1d}
  - {name: weighted, key: d, algorithm: weighted_window, limit: 20, window: 366d}
  - {name: token, key: e, algorithm: token_bucket, limit: 20, window: 1d}
  - {name: leaky, key: f, algorithm: leaky_bucket, limit: 20, window: 1d, queue: 19}
  - {name: leases, key: g, algorithm: concurrency, limit: 20, lease: 1h}
  - {name: shards, key: h, algorithm: sliding_log, limit: 20, window: 1d, shards: 4}
  - {name: calls, key: tenant, algorithm: concurrency, limit: 4, lease: 1h, shards: 2}
  - name: budget
    key: tenant
    algorithm: token_bucket
    unit: tokens
    limit: 10
    window: 30d
    overrides: [{when: {plan: vip}, limit: 1000000}, {when: {plan: pro}, limit: 100}]`;

const NEWER_RULES = `rules:
  - {name: log, key: b, algorithm: sliding_log, limit: 1, window: 1d, count: failures, block: 1h}
  - name: month
    key: b
    algorithm: fixed_window
    limit: 1
    window: 1mo
    limit_from: quota
    anchor_from: since`;

const post = (sluice, route, body) => ask(sluice.url, `/v1/${route}`, { body });

const SCARCE = (more) => `rules:
  - {name: scarce, algorithm: token_bucket, unit: tokens, limit: 100, window: 30d${more}}
  - {name: scarce-slots, algorithm: concurrency, limit: 10, lease: 1h${more}}`;

async function shareAFairCounter(t, flags) {
  const old = await startSluice(t, SCARCE(""), flags, {}, lastRelease("sluice"));
  const fair = await startSluice(t, SCARCE(", fair: team, adapt: true"), flags);
  for (const [from, to, left] of [
    [old, fair, 90],
    [fair, old, 80],
  ]) {
    const { ticket } = (await post(from, "acquire", { cost: { tokens: 50 } })).json;
    assert.equal((await post(to, "settle", { ticket, cost: { tokens: 10 } })).status, 200);
    for (const sluice of [old, fair])
      assert.deepEqual(await remaining(sluice), { scarce: left, "scarce-slots": 10 });
  }
}

async function shareLimits(fleet) {
  for (const key of "abcdefgh") {
    const body = { attributes: { [key]: "x" }, hold: false };
    const replies = await Promise.all(
      Array.from({ length: 60 }, (_, i) => post(fleet[i % 2], "acquire", body)),
    );
    assert.equal(replies.filter((reply) => reply.status === 200).length, 20, key);
  }
}

async function shareIdsAndTickets([first, second], tenant) {
  const attributes = { tenant, plan: "pro" };
  const body = { attributes, cost: { tokens: 90 }, id: tenant };
  const { ticket } = (await post(first, "acquire", body)).json;
  const repeat = await post(second, "acquire", body);
  assert.deepEqual([repeat.json.ticket, repeat.headers["idempotent-replayed"]], [ticket, "true"]);
  assert.equal((await post(second, "acquire", { ...body, cost: { tokens: 1 } })).status, 409);
  assert.equal((await post(second, "renew", { ticket })).json.status, "ok");
  const settlement = { ticket, cost: { tokens: 70 } };
  assert.equal((await post(second, "settle", settlement)).json.status, "ok");
  assert.equal((await post(first, "settle", settlement)).json.status, "already_settled");
  for (const sluice of [first, second]) {
    assert.deepEqual(await remaining(sluice, attributes), { calls: 4, budget: 30 });
  }
}

async function cancelBesideTheLastRelease([old, current]) {
  const body = { attributes: { a: "cancels" }, id: "no ticket" };
  const first = await post(current, "acquire", body);
  const repeat = await post(old, "acquire", body);
  assert.deepEqual([first.status, repeat.headers["idempotent-replayed"]], [200, "true"]);
  const slot = { attributes: { g: "cancels" }, id: "from the old" };
  assert.ok((await post(old, "acquire", slot)).json.ticket);
  for (const request of [body, slot]) {
    assert.equal((await post(current, "cancel", { id: request.id })).status, 200);
    assert.equal((await post(old, "acquire", request)).status, 409);
  }
  assert.deepEqual(await remaining(old, { a: "cancels", g: "cancels" }), { fixed: 20, leases: 20 });
}

async function waitForEachOther([holder, waiter], key) {
  const attributes = { g: key };
  const { ticket } = (await post(holder, "acquire", { attributes, cost: 20 })).json;
  const waiting = post(waiter, "acquire", { attributes, max_wait_ms: 600_000 });
  await eventually(async () => (await ask(waiter.url, "/v1/stats")).json.waiters === 1);
  await post(holder, "settle", { ticket });
  assert.equal((await waiting).status, 200);
}

async function readWhatAnOutageAdmitted([old, current], redis) {
  const body = { attributes: { tenant: "outage", plan: "pro" }, cost: { tokens: 9 }, id: "outage" };
  redis.call("CONFIG", "SET", "maxmemory", "1");
  const { ticket, degraded } = (await post(current, "acquire", body)).json;
  assert.ok(ticket && degraded);
  redis.call("CONFIG", "SET", "maxmemory", "0");
  await eventually(async () => {
    const { json } = await post(old, "peek", body);
    return !json.degraded && json.limits[1].remaining === 91;
  });
  assert.equal((await post(old, "settle", { ticket, cost: { tokens: 5 } })).json.status, "ok");
  assert.deepEqual(await remaining(old, body.attributes), { calls: 4, budget: 95 });
}

// The last release knows none of this, and goes on counting by its file.
async function ignoreRunTimeLimits([old, current], t, flags) {
  const attributes = { a: "amended" };
  await post(current, "override", { rule: "fixed", attributes, limit: 30 });
  await post(current, "credit", { rule: "fixed", attributes, amount: 5, id: "payment" });
  await post(current, "block", { attributes: { b: "banned" } });
  assert.equal((await post(old, "acquire", { attributes, cost: 20 })).status, 200);
  assert.equal((await post(old, "acquire", { attributes })).status, 429);
  assert.equal((await post(current, "acquire", { attributes, cost: 15 })).status, 200);
  const { items } = (await ask(current.url, "/v1/usage?rule=fixed&above=1")).json;
  assert.equal(items.find((item) => item.attributes.a === "amended").used, 35);
  assert.equal((await post(old, "acquire", { attributes: { b: "banned" } })).status, 200);
  assert.equal((await post(current, "acquire", { attributes: { b: "banned" } })).status, 429);

  const request = { attributes: { a: "cancelled" }, id: "cancelled" };
  assert.equal((await post(old, "acquire", request)).status, 200);
  assert.equal((await post(current, "cancel", { id: request.id })).status, 200);
  assert.equal((await post(old, "acquire", request)).status, 409);

  const newer = await startSluice(t, NEWER_RULES, flags);
  const attempt = { attributes: { b: "login", since: "2025-01-31", quota: "9" } };
  const { ticket } = (await post(newer, "acquire", attempt)).json;
  assert.equal((await post(old, "settle", { ticket, success: false })).json.status, "ok");
  assert.equal((await post(newer, "acquire", attempt)).json.reason, "blocked");
  assert.equal((await post(old, "acquire", attempt)).status, 200);
}

const LOGIN = `rules:
  - name: login
    key: user
    algorithm: sliding_log
    limit: 2
    window: 1d
    count: failures
    clear_on_success: true
    block: [1h]`;

async function lockOut(sluice) {
  const users = Array.from({ length: 20 }, (_, i) => ({ attributes: { user: `u${i}` } }));
  const guess = () => Promise.all(users.map((body) => post(sluice, "acquire", body)));
  const [first] = await guess();
  await guess();
  for (const { json } of await guess()) {
    assert.deepEqual([json.reason, Boolean(json.degraded)], ["blocked", false]);
  }
  await post(sluice, "settle", { ticket: first.json.ticket, success: true });
  assert.deepEqual(await remaining(sluice, users[0].attributes), { login: 2 });
}

for (const [name, options] of Object.entries({
  "one server": [],
  "a Cluster": ["--cluster-enabled", "yes"],
})) {
  test(`lockouts work beside the last release's module on ${name}`, async (t) => {
    const redis = await startRedis(t, [
      ...options,
      "--loadmodule",
      lastRelease("sluice-module.so"),
    ]);
    await lockOut(await startSluice(t, LOGIN, redis.flags));
  });
}

for (const [name, options] of Object.entries({
  "the script": [],
  "the last release's module": ["--loadmodule", lastRelease("sluice-module.so")],
  "this build's module": ["--loadmodule", source("build/sluice-module.so")],
  "a Cluster": ["--cluster-enabled", "yes"],
})) {
  test(`both releases share limits, ids and tickets on ${name}`, async (t) => {
    const redis = await startRedis(t, options);
    const { flags } = redis;
    const old = await startSluice(t, RULES, flags, {}, lastRelease("sluice"));
    const fleet = [old, await startSluice(t, RULES, flags)];
    await shareLimits(fleet);
    await shareIdsAndTickets(fleet, "from-old");
    await shareIdsAndTickets([...fleet].reverse(), "from-new");
    await cancelBesideTheLastRelease(fleet);
    await waitForEachOther(fleet, "from-old");
    await waitForEachOther([...fleet].reverse(), "from-new");
    await ignoreRunTimeLimits(fleet, t, flags);
    await shareAFairCounter(t, flags);
    await readWhatAnOutageAdmitted(fleet, redis);
  });
}
