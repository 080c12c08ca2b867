// Overrides, credits, bans, usage and cancelling, over HTTP.
import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { ask, connect, remaining } from "./support/http.js";
import { eventually, startRedis, startSluice } from "./support/processes.js";

const RULES = `rules:
  - {name: monthly, key: customer, algorithm: fixed_window, limit: 10, window: 1mo}
  - {name: bursts, key: app, algorithm: token_bucket, limit: 10, window: 1d}
  - {name: slots, key: job, algorithm: concurrency, limit: 1}`;
const HOUR = 3_600_000;

const post = (sluice, route, body) => ask(sluice.url, `/v1/${route}`, { body });
const monthly = (customer, more) => ({ rule: "monthly", attributes: { customer }, ...more });
const manyOverrides = (count) =>
  Array.from({ length: count }, (_, i) => monthly(`c${i}`, { limit: i }));
const inOrder = (items) => items.map((item) => JSON.stringify(item)).sort();

async function change(sluice, route, body) {
  const reply = await post(sluice, route, body);
  assert.equal(reply.status, 200, reply.text);
  assert.equal(reply.json.status, "ok");
  return reply.json.changed;
}

/** Each page comes from the next of these instances. */
async function pages(instances, target) {
  const found = [];
  for (let cursor = ""; cursor !== null; { cursor } = found.at(-1)) {
    const { url } = instances[found.length % instances.length];
    const reply = await ask(
      url,
      `/v1/${target}${target.includes("?") ? "&" : "?"}cursor=${cursor}`,
    );
    assert.equal(reply.status, 200, reply.text);
    found.push(reply.json);
  }
  return found;
}
const list = async (sluice, target) =>
  (await pages([sluice], target)).flatMap((page) => page.items);

async function startPair(t) {
  const redis = await startRedis(t);
  return [
    await startSluice(t, RULES, redis.flags),
    await startSluice(t, RULES, redis.flags),
    redis,
  ];
}

test("changes reach another instance within a second, and hold through an outage", async (t) => {
  const [one, other, redis] = await startPair(t);
  assert.equal(await change(one, "override", monthly("a", { limit: 50 })), 1);
  assert.equal(await change(one, "credit", monthly("a", { amount: 5, id: "paid" })), 1);
  assert.equal(await change(one, "block", { attributes: { customer: "b" }, note: "fraud" }), 1);
  assert.deepEqual(await remaining(one, { customer: "a" }), { monthly: 55 });
  await sleep(1000);
  assert.deepEqual(await remaining(other, { customer: "a" }), { monthly: 55 });
  const isBanned = async () =>
    (await post(other, "acquire", { attributes: { customer: "b" } })).json.reason === "blocked";
  assert.ok(await isBanned());
  assert.match(
    (await ask(other.url, "/metrics")).text,
    /^sluice_stored_overrides 1$.*^sluice_bans 1$/ms,
  );

  const repeat = await post(other, "credit", monthly("a", { amount: 5, id: "paid" }));
  assert.deepEqual([repeat.json.changed, repeat.headers["idempotent-replayed"]], [0, "true"]);
  const conflict = await post(other, "credit", monthly("a", { amount: 6, id: "paid" }));
  assert.deepEqual([conflict.status, conflict.json.field], [409, "id"]);
  assert.equal(await change(other, "override", monthly("a", { limit: null })), 1);
  assert.equal(await change(other, "override", monthly("a", { limit: null })), 0);
  assert.deepEqual(await remaining(other, { customer: "a" }), { monthly: 15 });

  redis.child.kill("SIGKILL");
  await eventually(async () => (await ask(other.url, "/readyz")).status === 503);
  const lift = { attributes: { customer: "b" }, for_ms: 0 };
  for (const reply of [
    await post(other, "block", lift),
    await ask(other.url, "/v1/usage?rule=monthly"),
  ])
    assert.deepEqual([reply.status, reply.headers["retry-after"]], [503, "1"]);
  assert.ok(await isBanned());
});

test("an export comes in pages from any instance, and can be imported whole", async (t) => {
  const [one, other] = await startPair(t);
  const overrides = [
    ...manyOverrides(3000),
    monthly('"=1+1",\n世界 %41', { limit: 10 ** 15 }),
    { rule: "bursts", attributes: { app: "x" }, limit: 5, burst: 7 },
  ];
  const bans = [{ attributes: { a: "1", b: "é" }, note: 'a "note"\n' }, { attributes: { c: "" } }];
  assert.equal(await change(one, "override", overrides), overrides.length);
  assert.equal(await change(one, "block", JSON.stringify(bans, null, 2)), 2);
  assert.ok((await pages([one, other], "overrides")).length > 1);

  const copy = await startSluice(t, RULES);
  for (const [route, items] of Object.entries({ override: overrides, block: bans })) {
    for (const page of await pages([one, other], `${route}s`)) await change(copy, route, page);
    assert.deepEqual(inOrder(await list(copy, `${route}s`)), inOrder(items));
  }

  await change(copy, "block", { attributes: { c: "" }, for_ms: HOUR });
  const { for_ms } = (await list(copy, "blocks")).find((ban) => "c" in ban.attributes);
  assert.ok(for_ms > HOUR - 60_000 && for_ms <= HOUR);
});

test("usage lists the keys above a fraction of their own limits", async (t) => {
  const rules = `attributes: {customer: {query: c}}\n${RULES}`;
  const sluice = await startSluice(t, rules, (await startRedis(t)).flags);
  await change(sluice, "override", monthly("big", { limit: 100 }));
  for (const [customer, cost] of Object.entries({ big: 9, full: 9, light: 7 }))
    await post(sluice, "acquire", { attributes: { customer }, cost });
  const [{ reset_after_ms, ...item }, ...others] = await list(
    sluice,
    "usage?rule=monthly&above=0.8",
  );
  assert.deepEqual(item, { attributes: { customer: "full" }, limit: 10, used: 9, remaining: 1 });
  assert.deepEqual(others, []);
  assert.ok(reset_after_ms > 0);

  await ask(sluice.url, "/v1/auth", { headers: { "X-Forwarded-Uri": "/?c=a%FF" } });
  const customers = (await list(sluice, "usage?rule=monthly")).map(
    (one) => one.attributes.customer,
  );
  assert.deepEqual(customers.sort(), ["a%FF", "big", "full", "light"]);
});

test("bad input gets a 400 that names the field, and changes nothing", async (t) => {
  const sluice = await startSluice(t, RULES);
  const good = monthly("a", { limit: 1 });
  const ban = { attributes: { user: "a" } };
  const text = JSON.stringify(good);
  for (const [target, body, field] of [
    ["override", { ...good, rule: "nobody" }, "rule"],
    ["override", { ...good, rule: undefined }, "rule"],
    ["override", { ...good, attributes: {} }, "attributes.customer"],
    ["override", { ...good, limit: -1 }, "limit"],
    ["override", { ...good, limit: 1.5 }, "limit"],
    ["override", { ...good, limit: undefined }, "limit"],
    ["override", { ...good, for_ms: "1h" }, "for_ms"],
    ["override", { ...good, limt: 1 }, "limt"],
    ["override", [good, { ...good, limit: -1 }], "[1].limit"],
    ["override", [{ ...good, limt: 1 }, good], "[0].limt"],
    ["override", { items: [good, monthly("b", { limit: 1, rule: "nobody" })] }, "[1].rule"],
    ["override", [good, 7], "[1]"],
    ["override", { items: [good], rule: "monthly" }, "rule"],
    ["override", { items: good }, "items"],
    ...[
      "",
      "7",
      `[${text}`,
      `[${text},]`,
      `[${text} ${text}]`,
      `[${text}]]`,
      `${text}${text}`,
      '{"items":[],}',
      "{1:2}",
    ].map((broken) => ["override", broken, "body"]),
    ["override", [monthly("x".repeat(3 << 20))], "body"],
    ["override?dry_run=1", good, "dry_run"],
    ["block", {}, "attributes"],
    ["block", [ban, { attributes: {} }], "[1].attributes"],
    ["block", { attributes: { team: "a", user: null } }, "attributes.user"],
    ["block", { attributes: { ip: "10.0.0.0/8" } }, "attributes.ip"],
    ["block", { attributes: { ip: "2001:db8::/48" } }, "attributes.ip"],
    ["block", { ...ban, for_ms: -1 }, "for_ms"],
    ["block", { ...ban, note: "x".repeat(1025) }, "note"],
    ["credit", monthly("a", { amount: 1 }), "id"],
    ["credit", monthly("a", { amount: -1, id: "i" }), "amount"],
    ["credit", { rule: "bursts", attributes: { app: "a" }, amount: 1, id: "i" }, "rule"],
    ["cancel", {}, "id"],
    ["cancel", { id: "" }, "id"],
    ["usage", undefined, "rule"],
    ["usage?rule=nobody", undefined, "rule"],
    ["usage?rule=monthly&rule=slots", undefined, "rule"],
    ...["80", "-1", "nan", "80%25", ""].map((above) => [
      `usage?rule=monthly&above=${above}`,
      undefined,
      "above",
    ]),
    ["usage?rule=monthly&cursor=nonsense", undefined, "cursor"],
    ["overrides?cursor=nonsense", undefined, "cursor"],
    ["blocks?%FF=1", undefined, "%FF"],
  ]) {
    const reply = await post(sluice, target, body);
    assert.deepEqual([reply.status, reply.json.field], [400, field], `${target}: ${reply.text}`);
  }
  assert.deepEqual([await list(sluice, "overrides"), await list(sluice, "blocks")], [[], []]);
  const extra = await post(sluice, "override", {
    ...good,
    attributes: { customer: "a", plan: "x" },
  });
  assert.match(extra.json.warning, /"plan" is not in the key/);
  assert.equal(await change(sluice, "override", "\uFEFF [ ] \n"), 0);
});

test("all but cancelling need the admin token, and only that gets a large body read", async (t) => {
  const sluice = await startSluice(t, RULES, ["--token", "client", "--admin-token", "admin"]);
  const answers = async (route, body) => {
    const send = (token) =>
      ask(sluice.url, `/v1/${route}`, { body, headers: { Authorization: `Bearer ${token}` } });
    return (await Promise.all(["wrong", "client", "admin"].map(send))).map(({ status }) => status);
  };
  const bodies = { override: [], block: [], credit: monthly("a", { amount: 1, id: "i" }) };
  for (const route of [...Object.keys(bodies), "overrides", "blocks", "usage?rule=slots"])
    assert.deepEqual(await answers(route, bodies[route]), [401, 403, 200], route);
  assert.deepEqual(await answers("cancel", { id: "i" }), [401, 200, 200]);

  for (const [route, token, length, status] of [
    ["override", "admin", 32 << 20, 100],
    ["override", "admin", (32 << 20) + 1, 413],
    ["override", "client", 32 << 20, 403],
    ["block", "wrong", 32 << 20, 401],
    ["credit", "admin", 65_537, 413],
  ]) {
    const socket = connect(sluice.url);
    socket.write(
      `POST /v1/${route} HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer ${token}\r\n` +
        `Expect: 100-continue\r\nContent-Length: ${length}\r\n\r\n`,
    );
    await once(socket, "data");
    assert.match(socket.received, new RegExp(`^HTTP/1.1 ${status} `));
    socket.destroy();
  }
  const headers = { Authorization: "Bearer admin", "Transfer-Encoding": "chunked" };
  const body = `[${" ".repeat(100_000)}]`;
  assert.equal((await ask(sluice.url, "/v1/block", { body, headers })).status, 200);
});

test("a cancel frees the slot, and also stops a request that comes after it", async (t) => {
  const [one, other] = await startPair(t);
  const acquire = (id) => post(one, "acquire", { attributes: { job: "j" }, id });
  assert.equal((await acquire("first")).status, 200);
  assert.equal(await change(other, "cancel", { id: "first" }), 1);
  await change(other, "cancel", { id: "late" });
  for (const id of ["first", "late"]) {
    const { status, json, headers } = await acquire(id);
    assert.deepEqual(
      [status, json.reason, json.retry_after_ms, json.ticket, headers["retry-after"]],
      [429, "cancelled", null, undefined, undefined],
    );
    assert.equal(headers.ratelimit, undefined);
  }
  assert.deepEqual(await remaining(one, { job: "j" }), { slots: 1 });
});

const IMPORTED = 10_000;
const loggedOverrides = ({ child }) => child.output.match(/^.*\bc\d+\b.*$/gm)?.length ?? 0;

test("an import waits for a slow log, and holds up no ban meanwhile", async (t) => {
  const sluice = await startSluice(t, RULES);
  const log = sluice.child.stderr.pause();
  // Each read takes all that has arrived, and shows it to the child's listener.
  const reading = setInterval(() => log.read(), 40);
  t.after(() => clearInterval(reading));
  const imported = change(sluice, "override", manyOverrides(IMPORTED));
  await eventually(() => loggedOverrides(sluice) > 0);
  const banned = change(sluice, "block", { attributes: { user: "mallory" } });
  assert.equal(await Promise.race([imported, banned]), 1);
  assert.equal(await imported, IMPORTED);
  log.resume();
  await sluice.child.says(/mallory/);
  await eventually(() => loggedOverrides(sluice) === IMPORTED);
});

test("a log that nobody reads loses lines, and says how many", async (t) => {
  const sluice = await startSluice(t, RULES);
  sluice.child.stderr.pause();
  assert.equal(await change(sluice, "override", manyOverrides(IMPORTED)), IMPORTED);
  const [, lost] = (await ask(sluice.url, "/metrics")).text.match(
    /^sluice_log_lines_lost_total (\d+)/m,
  );
  sluice.child.stderr.resume();
  await sluice.child.says(new RegExp(`warning ${lost} lines were dropped`));
  assert.equal(loggedOverrides(sluice) + Number(lost), IMPORTED);
});

test("lists past their bound get a 503, and the others finish", async (t) => {
  const redis = await startRedis(t);
  const sluice = await startSluice(t, RULES, redis.flags);
  redis.child.kill("SIGSTOP");
  const replies = Array.from({ length: 70 }, () => ask(sluice.url, "/v1/usage?rule=monthly"));
  const first = await Promise.race(replies);
  redis.child.kill("SIGCONT");
  assert.deepEqual([first.status, first.headers["retry-after"]], [503, "1"]);
  assert.match(first.json.detail, /too many/);
  assert.ok((await Promise.all(replies)).filter(({ status }) => status === 200).length >= 64);
});
