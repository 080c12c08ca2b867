// Programs written against release 0.2's Node and Python clients.
import assert from "node:assert/strict";
import { test } from "node:test";

import express from "express";
import Fastify from "fastify";

import * as sluice from "../../../clients/node/src/index.js";
import { ask, serve } from "../../end_to_end/support/http.js";
import { run, source, startSluice } from "../../end_to_end/support/processes.js";

const RULES = `rules:
  - {name: tokens, key: user, algorithm: sliding_log, limit: 100, window: 1h, unit: tokens}
  - {name: monthly, key: customer, algorithm: fixed_window, limit: 10, window: 1mo}`;

test("the Python client", async (t) => {
  const { url } = await startSluice(t, RULES);
  const line = ["/usr/bin/python3", source("tests/compat/0.2/clients.py"), url];
  const { status, stderr } = run(line, { env: { PYTHONPATH: source("clients/python") } });
  assert.equal(status, 0, stderr);
});

test("the Node client", async (t) => {
  const { url } = await startSluice(t, RULES);
  const options = { token: undefined, timeoutMs: 10_000, onError: "deny", ids: true, log() {} };
  const limits = new sluice.Client([url], options);
  const user = { user: "js" };
  const asking = { cost: { tokens: 10 }, maxWaitMs: 1000, signal: new AbortController().signal };
  const decision = await limits.acquire(user, { ...asking, id: "js-1" });
  const { allowed, reason, status, degraded, retryAfterMs } = decision;
  assert.deepEqual([allowed, reason, status, degraded, retryAfterMs], [true, "ok", 200, false, 0]);
  const [{ name, limit, used, remaining, shadow, resetAfterMs }] = decision.limits;
  assert.deepEqual([name, limit, used, remaining, shadow], ["tokens", 100, 10, 90, false]);
  assert.ok(resetAfterMs > 0 && decision.renewAfterMs > 0 && decision.headers.ratelimit);
  await limits.renew(decision.ticket);
  const outcome = { success: true, throttled: false, retryAfterMs: 0 };
  assert.equal(await limits.settle(decision.ticket, { tokens: 1 }, outcome), "ok");
  assert.equal(await limits.cancel("js-1"), false);

  await limits.call(user, asking, async (call) => {
    assert.ok(call.decision.allowed && call.lost === false);
    await call.settle({ tokens: 2 }, { success: true });
  });
  await limits.call(user, (call) => call.throttled(0));
  const tool = limits.wrap(Math.abs, {
    ...asking,
    signal: () => asking.signal,
    attributes: () => user,
    used: (tokens) => ({ tokens }),
    throttled: () => false,
  });
  assert.equal(await tool(-4), 4);

  const gate = { attributes: () => user, cost: { tokens: 9 }, maxWaitMs: 0 };
  const settle = (request) => sluice.callOf(request).settle({ tokens: 3 });
  const site = express().use(sluice.middleware(limits, gate), async (request, response) => {
    await settle(request);
    response.end();
  });
  assert.ok((await ask((await serve(t, site)).url, "/")).headers.ratelimit);
  const api = Fastify().addHook("onRequest", sluice.fastifyHook(limits, gate)).get("/", settle);
  assert.equal((await api.inject("/")).statusCode, 200);
  assert.equal((await limits.peek(user, { cost: { tokens: 1 } })).limits[0].used, 13);

  const key = { customer: "js" };
  assert.ok(await limits.override("monthly", key, 20, { burst: undefined, lifetimeMs: 60_000 }));
  assert.ok(await limits.credit("monthly", key, 5, { id: "js" }));
  assert.equal((await limits.acquire(key)).limits[0].limit, 25);
  assert.deepEqual((await limits.overrides())[0].attributes, key);
  assert.deepEqual((await limits.usage("monthly", { above: 0 }))[0].attributes, key);
  assert.equal((await limits.explain(key, { request: undefined })).rules.length, 2);
  assert.equal((await limits.reset(key, { rules: ["monthly"] })).limits.length, 1);
  assert.ok(await limits.block(key, { lifetimeMs: 60_000, note: "why" }));
  assert.equal((await limits.blocks())[0].note, "why");
  const denied = await limits.call(key, assert.fail).catch((error) => error);
  assert.ok(denied instanceof sluice.Denied && denied.decision.reason === "blocked");
  assert.ok(await limits.unblock(key));
  const refused = await limits.acquire(key, { cost: -1 }).catch((error) => error);
  assert.ok(refused instanceof sluice.Refused && sluice.Unavailable.prototype instanceof Error);
  assert.deepEqual([refused.sluiceStatus, refused.field], [400, "cost"]);
  await limits.close();
});
