import assert from "node:assert/strict";
import dns from "node:dns";
import { test } from "node:test";

import { Client, Refused } from "../../../clients/node/src/index.js";
import { certificate, startRedis } from "../../end_to_end/support/processes.js";
import { connect, repeat, startServer } from "./support.js";

test("a decision has the server's answer", async (t) => {
  const limits = connect(t, (await startServer(t)).url);
  assert.ok((await limits.peek({ user: 42 })).allowed);
  assert.ok((await limits.acquire({ user: 42, plan: undefined }, { cost: 2 })).allowed);
  const {
    allowed,
    reason,
    status,
    degraded,
    retryAfterMs,
    headers,
    limits: [limit],
  } = await limits.acquire({ user: "42" });
  assert.deepEqual([allowed, reason, status, degraded], [false, "over_limit", 429, false]);
  assert.ok(retryAfterMs > 3_500_000 && retryAfterMs <= 3_600_000);
  assert.deepEqual([limit.name, limit.used, limit.remaining], ["per-user", 2, 0]);
  assert.deepEqual(Object.keys(headers).sort(), ["ratelimit", "ratelimit-policy", "retry-after"]);
  assert.equal((await limits.acquire({ user: 7 }, { cost: 3 })).retryAfterMs, null);
});

test("ids and tickets can be handled by hand", async (t) => {
  const server = await startServer(t);
  const limits = connect(t, server.url);
  await repeat(3, () => limits.acquire({ user: "a" }, { id: "order-1" }));
  assert.deepEqual(await server.used({ user: "a" }), { "per-user": 1 });
  assert.equal(await limits.cancel("order-1"), true);

  const { ticket, renewAfterMs } = await limits.acquire({ team: "a" }, { cost: { tokens: 900 } });
  assert.equal(renewAfterMs, 300_000);
  await limits.renew(ticket);
  assert.equal(await limits.settle(ticket, { tokens: 5 }), "ok");
  assert.deepEqual(await server.used({ team: "a" }), { slots: 0, tokens: 5 });
  await assert.rejects(limits.renew(ticket), /already settled/);

  for (const throttled of [false, true]) {
    await limits.settle((await limits.acquire({ model: "m" })).ticket, undefined, { throttled });
    assert.equal((await limits.peek({ model: "m" })).limits[0].limit < 100, throttled);
  }
});

test("a turn in a queue may come after the deadline", async (t) => {
  const limits = connect(t, (await startServer(t)).url, { timeoutMs: 400 });
  const began = performance.now();
  const decisions = await repeat(2, () => limits.acquire({ queue: "q" }));
  assert.ok(performance.now() - began >= 595);
  assert.ok(decisions.every(({ allowed, degraded }) => allowed && !degraded));
});

test("a wrong token, path or Host is thrown", async (t) => {
  const { url } = await startServer(t, [], { SLUICE_TOKEN: "right" });
  const acquire = (...settings) => connect(t, ...settings).acquire({ user: "a" });
  assert.equal((await acquire(url, { token: "right\n" })).limits.length, 1);
  await assert.rejects(acquire(url), Refused);
  await assert.rejects(acquire(url, { token: "wrong" }), { sluiceStatus: 401, message: /token/ });
  await assert.rejects(acquire(`${url}/limits`, { token: "right" }), /404/);

  const open = await startServer(t);
  const lookup = dns.lookup;
  t.mock.method(dns, "lookup", (_, ...rest) => lookup("127.0.0.1", ...rest));
  await assert.rejects(acquire(open.url.replace("127.0.0.1", "sluice.test")), /--allow-host/);
});

test("a bad request is thrown, and opens no breaker", async (t) => {
  const limits = connect(t, (await startServer(t)).url);
  for (const [attributes, options, words] of [
    [{ user: "a" }, { cost: -1 }, /cost/],
    [{ user: "a" }, { cost: NaN }, /cost must not be NaN/],
    [{ user: "a" }, { maxWait: 5 }, /unknown option maxWait/],
    [{ user: "a" }, 2, /options/],
    [{ user: NaN }, {}, /user must not be NaN/],
    [{ user: ["a", "b"] }, {}, /attributes.user/],
    [{ user: () => "a" }, {}, /user/],
    [{ user: "x".repeat(5000) }, {}, /user/],
    [{ user: "x".repeat(5_000_000) }, {}, /64 KiB/],
    [{ user: "\ud800" }, {}, /UTF-8/],
    [new Map([["user", "a"]]), {}, /plain object/],
    [new URL("http://a.test"), {}, /plain object/],
    [{ user: "a" }, { cost: Promise.resolve(2) }, /cost must be/],
    [{ user: "a" }, { cost: { tokens: undefined } }, /cost.tokens/],
    [undefined, {}, /plain object/],
  ]) {
    await repeat(4, () => assert.rejects(limits.acquire(attributes, options), words));
  }
  assert.equal((await limits.acquire({ user: "a" })).degraded, false);
});

test("bad settings are refused at once", () => {
  for (const url of [
    "localhost:8080",
    "redis://127.0.0.1",
    "http://me:secret@127.0.0.1",
    [],
    undefined,
  ])
    assert.throws(() => new Client(url), TypeError);
  for (const options of [
    { onError: "open" },
    { timeoutMs: 0 },
    { timeoutMs: "200" },
    { timeout: 200 },
    { token: "two\nlines" },
    { tls: {} },
  ])
    assert.throws(() => new Client("http://127.0.0.1", options), TypeError);
});

test("attributes and units that no rule limits are reported once", async (t) => {
  const limits = connect(t, (await startServer(t)).url);
  await repeat(2, () => limits.acquire({ usr: "secret", user: undefined }));
  await repeat(2, () => limits.acquire({ team: "a" }, { cost: { tokens: 1, token: 9 } }));
  assert.equal(limits.logged.length, 2);
  assert.match(limits.logged.join(), /No rule .* \["usr"\].*counts the "token" in/);
});

test("TLS checks the certificate", async (t) => {
  const { cert, key, pem } = certificate();
  const { url } = await startServer(t, ["--tls-cert", cert, "--tls-key", key]);
  const trusting = connect(t, url, { tls: { ca: pem.cert } });
  assert.equal((await trusting.acquire({ user: "a" })).limits.length, 1);
  assert.match((await connect(t, url).acquire({ user: "a" })).detail, /self.signed/);
});

test("the admin routes", async (t) => {
  const limits = connect(t, (await startServer(t, (await startRedis(t)).flags)).url);
  const customer = { customer: "acme & 世" };
  assert.ok(await limits.override("monthly", customer, 20, { lifetimeMs: 3_600_000 }));
  const credits = await repeat(2, () => limits.credit("monthly", customer, 5, { id: "invoice" }));
  assert.deepEqual(credits, [true, false]);
  assert.equal((await limits.acquire(customer, { cost: 24 })).limits[0].limit, 25);
  assert.equal((await limits.overrides())[0].limit, 20);
  assert.deepEqual((await limits.usage("monthly", { above: 0.9 }))[0].attributes, customer);
  assert.deepEqual(await limits.usage("monthly", { above: 1 }), []);
  assert.ok((await limits.explain(customer)).rules.some((rule) => rule.applies));
  assert.equal((await limits.reset(customer, { rules: ["monthly"] })).limits.length, 1);
  await assert.rejects(limits.override("monthly", customer, NaN), TypeError);
  await assert.rejects(limits.override("monthly", customer), /limit is missing/);
  assert.ok(await limits.override("monthly", customer, null));
  assert.equal((await limits.peek(customer)).limits[0].limit, 15);

  assert.ok(await limits.block(customer, { note: "unpaid" }));
  assert.equal((await limits.acquire(customer)).reason, "blocked");
  assert.deepEqual(await limits.blocks(), [{ attributes: customer, note: "unpaid" }]);
  assert.deepEqual(await repeat(2, () => limits.unblock(customer)), [true, false]);
  await assert.rejects(limits.block({ plan: "free", user: undefined }), /null/);

  await repeat(1200, (number) => limits.acquire({ customer: number }));
  const listed = await limits.usage("monthly");
  assert.equal(new Set(listed.map((item) => item.attributes.customer)).size, 1200);
});
