// `fair` and `adapt` through the proxy, the API and the commands.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import fs from "node:fs";
import { test } from "node:test";

import { ask, serve, statuses } from "./support/http.js";
import { answerAsModel, proxyFlags, startProxy } from "./support/models.js";
import { program, run, source, startRedis, startSluice } from "./support/processes.js";

const ADAPTING =
  "rules: [{name: r, key: model, algorithm: token_bucket, unit: tokens, limit: 100000, window: 1m, adapt: true}]";
const chat = (sluice, key, model = "m") =>
  ask(sluice.proxy, "/v1/chat/completions", {
    body: { model, prompt: "hello", max_tokens: 10 },
    headers: key ? { authorization: `Bearer ${key}` } : {},
  });
const peek = async (sluice, attributes) =>
  (await ask(sluice.url, "/v1/peek", { body: { attributes } })).json;
const metrics = async (sluice) => (await ask(sluice.url, "/metrics")).text;

const answering = (status, headers, error) => (request, response) => {
  for (const [name, value] of Object.entries(headers)) response.setHeader(name, value);
  if (status === 200) answerAsModel(request, response);
  else response.writeHead(status).end(JSON.stringify({ error: error ?? { type: "rate_limit" } }));
};

test("the recipe: many teams, one provider", async (t) => {
  const page = fs.readFileSync(source("docs/sharing.md"), "utf8");
  const rules = page.match(/```yaml\n(.*?)```/s)[1].replace("max_wait: 30s", "max_wait: 10ms");
  let handler = answerAsModel;
  const upstream = await serve(t, (...call) => handler(...call));
  const flags = [...(await startRedis(t)).flags, ...proxyFlags(upstream.url)];
  const [first, second] = [await startSluice(t, rules, flags), await startSluice(t, rules, flags)];
  assert.deepEqual(
    [(await chat(first, "search-key")).status, (await chat(second, "batch-key")).status],
    [200, 200],
  );

  const usage = (...more) =>
    run([program, "usage", "provider", "--url", first.url, ...more]).stdout;
  assert.match(usage(), /team=search.* 18 +1500000 .*share 75%/);
  assert.match(usage("--format", "csv"), /,share\r?\n[^]*,0\.25\r?\n/);

  handler = answering(429, { "retry-after": "30" });
  assert.equal((await chat(first, "batch-key")).status, 429);
  const paused = await chat(second, "search-key");
  assert.equal(upstream.requests.length, 3);
  assert.equal(paused.status, 429);
  assert.ok(paused.headers["retry-after"] > 20 && paused.headers["retry-after"] <= 30);
  assert.match(await metrics(first), /sluice_upstream_responses_total{status="429"} 1\n/);
  assert.match(await metrics(second), /sluice_limit_in_force{key="m",rule="provider"} 1400000\n/);

  handler = answerAsModel;
  assert.equal((await chat(second, "search-key", "another")).status, 200);
});

test("which replies are push-back, and how long they pause", async (t) => {
  let handler;
  const sluice = await startProxy(t, { rules: ADAPTING, handler: (...call) => handler(...call) });
  const inSeconds = (seconds) => new Date(Date.now() + seconds * 1000);
  const openAi = (remaining) => ({
    "x-ratelimit-limit-tokens": "1000",
    "x-ratelimit-remaining-tokens": remaining,
    "x-ratelimit-reset-tokens": "6m40s",
  });
  const anthropic = (remaining) => ({
    "anthropic-ratelimit-input-tokens-limit": "1000",
    "anthropic-ratelimit-input-tokens-remaining": remaining,
    "anthropic-ratelimit-input-tokens-reset": inSeconds(800).toISOString(),
  });
  const NONE = null;
  // The reply, and the seconds of pause.
  const cases = [
    [429, {}, undefined, 0],
    [503, { "retry-after": "40" }, undefined, 40],
    [529, { "retry-after": "1", "retry-after-ms": "20000" }, undefined, 20],
    [429, { "retry-after": inSeconds(100).toUTCString() }, undefined, 100],
    [429, { "retry-after": "1e30" }, undefined, 300],
    [429, { "retry-after": "soon" }, undefined, 0],
    [429, { "retry-after": "-5" }, undefined, 0],
    [200, openAi("50"), undefined, 0],
    [200, openAi("0"), undefined, 20],
    [200, anthropic("0"), undefined, 40],
    [200, { ...openAi("40"), "x-ratelimit-reset-tokens": "23h" }, undefined, NONE],
    [429, {}, { code: "resource_unavailable" }, NONE],
    [200, openAi("51"), undefined, NONE],
    [200, openAi("-1"), undefined, NONE],
    [200, anthropic("900"), undefined, NONE],
    [429, { "retry-after": "9" }, { code: "insufficient_quota" }, NONE],
    [429, {}, { message: "Request too large for gpt-4o on tokens per min" }, NONE],
    [429, { "x-should-retry": "false" }, undefined, NONE],
    [400, { "retry-after": "9", ...openAi("0") }, undefined, NONE],
    [500, {}, undefined, NONE],
  ];
  for (const [number, [status, headers, error, pause]] of cases.entries()) {
    const what = JSON.stringify(cases[number]);
    handler = answering(status, headers, error);
    assert.equal((await chat(sluice, null, `m${number}`)).status, status, what);
    const after = await peek(sluice, { model: `m${number}` });
    assert.equal(after.limits[0].limit < 100000, pause !== NONE, what);
    const left = (after.retry_after_ms ?? 0) / 1000;
    assert.ok(pause ? left > pause - 15 && left <= pause : after.allowed, `${what}: ${left}`);
  }
});

test("a client that brings its own key lowers the limit only for that key", async (t) => {
  const handler = (request, response) =>
    (request.headers.authorization === "Bearer spent"
      ? answering(429, { "retry-after": "60" })
      : answerAsModel)(request, response);
  const sluice = await startProxy(t, { rules: ADAPTING, handler });
  assert.deepEqual(await statuses(3, () => chat(sluice, "spent")), [429, 429, 429]);
  assert.equal(sluice.upstream.requests.length, 1);
  assert.equal((await chat(sluice, "good")).status, 200);
  assert.equal((await peek(sluice, { model: "m" })).limits[0].limit, 100000);
  assert.doesNotMatch(await metrics(sluice), /spent/);
});

test("a client that is refused while the others succeed stops counting as push-back", async (t) => {
  const handler = (request, response) =>
    (request.body.includes("odd") ? answering(429, { "retry-after-ms": pause }) : answerAsModel)(
      request,
      response,
    );
  let pause = "0";
  const keys = ["odd", "usual"].map(
    (key) => `{sha256: ${createHash("sha256").update(key).digest("hex")}}`,
  );
  const sluice = await startProxy(t, { rules: `api_keys: [${keys}]\n${ADAPTING}`, handler });
  const call = (key, prompt = key) =>
    ask(sluice.proxy, "/v1/chat/completions", {
      body: { model: "m", prompt, max_tokens: 10 },
      headers: { authorization: `Bearer ${key}` },
    });
  for (let round = 0; round < 5; round++) {
    if (round === 2) pause = "60000";
    assert.deepEqual([(await call("odd")).status, (await call("usual")).status], [429, 200]);
  }
  await call("usual", "odd");
  assert.equal((await peek(sluice, { model: "m" })).allowed, false);
});

test("a paused limit on calls in flight gives the whole retry time", async (t) => {
  const sluice = await startProxy(t, {
    rules: "rules: [{name: r, algorithm: concurrency, limit: 10, adapt: true}]",
    handler: answering(429, { "retry-after": "60" }),
  });
  await sluice.child.says(/adapts for all models at once/);
  await chat(sluice);
  assert.ok((await chat(sluice)).headers["retry-after"] > 40);
  assert.equal(sluice.upstream.requests.length, 1);
});

test("a caller reports push-back when it settles, and a hook says that it cannot", async (t) => {
  const sluice = await startSluice(
    t,
    "rules: [{name: r, algorithm: token_bucket, limit: 100, window: 1m, adapt: true}]",
  );
  const post = (route, body) => ask(sluice.url, `/v1/${route}`, { body });
  const { ticket } = (await post("acquire", {})).json;
  for (const bad of [
    { retry_after_ms: 5 },
    { throttled: true, retry_after_ms: -1 },
    { throttled: "yes" },
  ]) {
    const refused = await post("settle", { ticket, ...bad });
    assert.equal(refused.status, 400);
    assert.match(refused.text, /retry_after_ms|throttled/);
  }
  assert.equal(
    (await post("settle", { ticket, throttled: true, retry_after_ms: 60000 })).status,
    200,
  );
  const denied = await post("acquire", {});
  assert.deepEqual([denied.status, denied.json.limits[0].limit], [429, 70]);
  const headers = { "x-forwarded-method": "GET", "x-forwarded-uri": "/" };
  assert.equal((await ask(sluice.url, "/v1/auth", { headers })).status, 429);
  await sluice.child.says(/a hook never learns that a call was throttled/);
});
