import assert from "node:assert/strict";
import { test } from "node:test";

import { Unavailable } from "../../../clients/node/src/index.js";
import {
  eventually,
  freeze,
  source,
  start,
  startRedis,
} from "../../end_to_end/support/processes.js";
import { connect, nowhere, repeat, startRelay, startServer } from "./support.js";

async function behindRelay(t, options) {
  const server = await startServer(t);
  const relay = await startRelay(t, server.url);
  return { server, relay, limits: connect(t, relay.url, options) };
}

test("connections are kept alive, and a reply may come in pieces", async (t) => {
  const { relay, limits } = await behindRelay(t);
  await repeat(20, (user) => limits.acquire({ user }));
  relay.fault = "split replies";
  assert.deepEqual((await limits.explain({ user: "世界" })).attributes, { user: "世界" });
  // A connection is free again only just after its reply, so two take turns.
  assert.ok(relay.connections <= 2);
});

test("a lost reply is asked for again, and charged once", async (t) => {
  const { server, relay, limits } = await behindRelay(t);
  relay.fault = "lose a reply";
  const { allowed, degraded } = await limits.acquire({ user: "a" });
  assert.deepEqual([allowed, degraded, relay.count("/v1/acquire")], [true, false, 2]);
  assert.deepEqual(await server.used({ user: "a" }), { "per-user": 1 });
});

test("without ids, only an unsent request is retried", async (t) => {
  const { server, relay } = await behindRelay(t);
  const limits = connect(t, [`http://${await nowhere()}`, relay.url, server.url], { ids: false });
  relay.fault = "lose a reply";
  assert.ok((await limits.acquire({ user: "a" })).degraded);
  assert.equal(relay.count('"id"'), 0);
  assert.deepEqual(await server.used({ user: "a" }), { "per-user": 1 });
});

for (const [onError, expected] of [
  ["allow", 200],
  ["deny", 503],
]) {
  test(`a dead server follows onError: ${onError}, and is logged once`, async (t) => {
    const limits = connect(t, `http://${await nowhere()}`, { onError });
    for (const { allowed, status, degraded } of await repeat(5, () =>
      limits.acquire({ user: "a" }),
    ))
      assert.deepEqual([allowed, status, degraded], [onError === "allow", expected, true]);
    assert.equal(limits.logged.length, 1);
    assert.match(limits.logged[0], /ECONNREFUSED/);
    await assert.rejects(limits.overrides(), Unavailable);
  });
}

test("the server's own denial in an outage stands", async (t) => {
  const limits = connect(t, (await startServer(t, ["--redis", `redis://${await nowhere()}`])).url);
  for (const { allowed, reason } of await repeat(5, () => limits.acquire({ payer: "a" })))
    assert.deepEqual([allowed, reason], [false, "store_unavailable"]);
});

for (const fault of ["hold replies", "bad gateway"]) {
  test(`an open breaker sends only probes until the server is back: ${fault}`, async (t) => {
    const { relay, limits } = await behindRelay(t, { timeoutMs: 200 });
    relay.fault = fault;
    const decisions = await repeat(200, () => limits.acquire({ user: "a" }));
    assert.ok(decisions.every((decision) => decision.degraded));
    assert.ok(relay.count("/v1/acquire") <= 4);
    relay.fault = undefined;
    await eventually(async () => !(await limits.acquire({ user: "b" })).degraded);
    assert.ok(relay.count("/healthz") > 0);
  });
}

test("the next address answers for a dead and a frozen one", async (t) => {
  const { flags } = await startRedis(t);
  const [first, second] = [await startServer(t, flags), await startServer(t, flags)];
  const urls = [`http://${await nowhere()}`, first.url, second.url];
  const limits = connect(t, urls, { timeoutMs: 1000 });
  await freeze(first.child);
  const decisions = await repeat(5, () => limits.acquire({ user: "a" }));
  first.child.kill("SIGCONT");
  assert.deepEqual(
    decisions.map((decision) => decision.status),
    [200, 200, 429, 429, 429],
  );
  assert.ok(decisions.every((decision) => !decision.degraded));
  assert.deepEqual(await first.used({ user: "a" }), { "per-user": 2 });
});

test("an admission whose reply came too late is taken back", async (t) => {
  const { server, relay, limits } = await behindRelay(t, { timeoutMs: 200 });
  relay.fault = "hold replies";
  assert.ok(await limits.call({ team: "a" }, (call) => call.decision.degraded));
  await eventually(() => relay.count("/v1/cancel") > 0);
  await eventually(async () => (await server.used({ team: "a" })).slots === 0);
});

test("a settlement arrives after an outage", async (t) => {
  const { server, relay, limits } = await behindRelay(t);
  await limits.call({ team: "a" }, { cost: { tokens: 900 } }, async (call) => {
    relay.fault = "bad gateway";
    await repeat(3, () => limits.peek({ team: "a" }));
    await call.settle({ tokens: 7 });
  });
  assert.deepEqual(await server.used({ team: "a" }), { slots: 1, tokens: 900 });
  relay.fault = undefined;
  await eventually(async () => (await server.used({ team: "a" })).tokens === 7);
});

test("a flood does not switch the limits off", async (t) => {
  const limits = connect(t, (await startServer(t)).url, { timeoutMs: 1000 });
  const flood = Array.from({ length: 20_000 }, () => limits.acquire({ user: "a" }));
  assert.equal((await Promise.all(flood)).filter((decision) => decision.allowed).length, 2);
});

test("a flood of waiting calls keeps to its limit, and holds up no other tenant", async (t) => {
  const server = await startServer(t, ["--max-connections", "500"]);
  const limits = connect(t, server.url, { timeoutMs: 1000 });
  const { ticket } = await limits.acquire({ only: "a" });
  const wait = (only, maxWaitMs) =>
    limits.call({ only }, { maxWaitMs }, (call) => call.decision.degraded);
  const flood = Array.from({ length: 600 }, () => wait("a", 60_000));
  await assert.rejects(wait("a", 100), /over_limit/);
  assert.equal(await wait("b", 60_000), false);
  await limits.settle(ticket);
  assert.deepEqual(new Set(await Promise.all(flood)), new Set([false]));
});

test("a server without a connection to spare denies, whatever onError says", async (t) => {
  const server = await startServer(t, ["--max-connections", "1"]);
  await connect(t, server.url).acquire({ user: "a" });
  const { allowed, reason } = await connect(t, server.url).acquire({ user: "b" });
  assert.deepEqual([allowed, reason], [false, "overloaded"]);
});

test("a program that ends gives a waiting settlement its last try", async (t) => {
  const { server, relay } = await behindRelay(t);
  const { ticket } = await connect(t, server.url).acquire({ team: "a" });
  relay.fault = "bad gateway";
  const code = `import { Client } from "${source("clients/node/src/index.js")}";
    const limits = new Client("${relay.url}", { timeoutMs: 10000 });
    for (let i = 0; i < 3; i++) await limits.peek({});
    console.log(await limits.settle("${ticket}"));`;
  const program = start(t, ["node", "--input-type=module", "-e", code]);
  assert.equal(await program.ended, 0);
  assert.match(program.output, /queued.*did not get a \/v1\/settle/s);
  assert.ok(relay.count("/v1/settle") > 0);
});

test("a stall of the caller is no outage", async (t) => {
  const limits = connect(t, (await startServer(t)).url, { timeoutMs: 600 });
  const asking = limits.acquire({ user: "a" });
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 800);
  assert.equal((await asking).degraded, false);
});
