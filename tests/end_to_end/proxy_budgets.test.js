// Budgets in money and tokens, through the providers' own clients.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";

import Anthropic from "@anthropic-ai/sdk";
import { GoogleGenAI } from "@google/genai";
import { Ollama } from "ollama";
import OpenAI from "openai";

import { ask, open, serve } from "./support/http.js";
import { proxyFlags, startEvents, startProxy, usageLines, used } from "./support/models.js";
import { eventually, folder, program, run, startRedis, startSluice } from "./support/processes.js";
import { answerWith, repliesTo, sendJson, TEXT } from "./support/providers.js";

const CAP = 300;
const messages = (content) => [{ role: "user", content }];

/** For each API, a call through its official SDK. `options` go to those that retry. */
function callsTo(url, apiKey = "k", options = {}) {
  const openai = new OpenAI({ baseURL: `${url}/v1`, apiKey, ...options });
  const anthropic = new Anthropic({ baseURL: url, apiKey, authToken: null, ...options });
  const google = new GoogleGenAI({ apiKey, httpOptions: { baseUrl: url } });
  const ollama = new Ollama({ host: url, headers: { authorization: `Bearer ${apiKey}` } });
  return {
    chat: (model, text, stream) =>
      openai.chat.completions.create({ model, messages: messages(text), max_tokens: CAP, stream }),
    responses: (model, input, stream) =>
      openai.responses.create({ model, input, max_output_tokens: CAP, stream }),
    messages: (model, text, stream) =>
      anthropic.messages.create({ model, messages: messages(text), max_tokens: CAP, stream }),
    gemini: (model, contents, stream) =>
      google.models[stream ? "generateContentStream" : "generateContent"]({
        model,
        contents,
        config: { maxOutputTokens: CAP },
      }),
    interactions: (model, input, stream) =>
      google.interactions.create(
        { model, input, stream, generation_config: { max_output_tokens: CAP } },
        options,
      ),
    ollama: (model, text, stream) =>
      ollama.chat({ model, messages: messages(text), options: { num_predict: CAP }, stream }),
  };
}

async function textOf(call) {
  const reply = await call;
  const events = [];
  for await (const event of reply[Symbol.asyncIterator] ? reply : [reply]) events.push(event);
  return JSON.stringify(events);
}

const UNITS = ["requests", "tokens", "input_tokens", "output_tokens", "uncached_tokens", "money"];
const rule = (unit, limit = 1e12) =>
  `  - {name: ${unit}, unit: ${unit}, algorithm: fixed_window, align: first_request, window: 1h, limit: ${limit}}\n`;
const PRICED = `prices:
  - {when: {model: small}, input: 0.15, cached_input: 0.075, cache_write: 0.187, output: 0.6}
  - {when: {model: {prefix: large}}, input: 2.5, cached_input: 0.25, cache_write: 3.125, output: 10}
  - {when: {model: embedder}, input: 0.02}
rules:
`;
const THOUSANDTHS = { small: [150, 75, 187, 600], large: [2500, 250, 3125, 10_000] };

function costOf(model, { input, output, read = 0, written = 0 }) {
  const amounts = [input - read - written, read, written, output];
  const thousandths = amounts.reduce((sum, amount, i) => sum + amount * THOUSANDTHS[model][i], 0);
  return {
    requests: 1,
    tokens: input + output,
    input_tokens: input,
    output_tokens: output,
    uncached_tokens: input + output - read,
    money: Math.ceil(thousandths / 1000),
  };
}

const sumOf = (costs) =>
  Object.fromEntries(UNITS.map((unit) => [unit, costs.reduce((sum, one) => sum + one[unit], 0)]));

test("1,000 calls with cuts and errors, on two instances, are charged as reported", async (t) => {
  let seed = 16;
  const random = (below) => (seed = (seed * 48271) % 2147483647) % below;
  const apis = Object.keys(callsTo("http://127.0.0.1:1"));
  const plans = Array.from({ length: 1000 }, () => {
    const api = apis[random(apis.length)];
    const stream = random(2) === 1;
    const read = api === "ollama" ? 0 : random(3) * random(4000);
    const written = apis.indexOf(api) < 3 ? random(2) * random(900) : 0;
    const output = 2 + random(CAP);
    const usage = { input: 100 + random(5000) + read + written, read, written, output };
    const fates = ["refused", "dropped", ...(stream ? ["cut", "error event"] : [])];
    const model = random(2) ? "small" : "large";
    return {
      api,
      stream,
      model,
      usage: { ...usage, thoughts: random(output) },
      fate: fates[random(14)],
    };
  });

  const upstream = await serve(t, (request, response) => {
    const { usage, fate } = plans[request.body.match(/secret-(\d+)/)[1]];
    const { stream, error, type } = repliesTo(request, usage);
    const start = () => response.writeHead(200, { "content-type": type });
    if (fate === "refused") sendJson(response, { error: { message: "busy" } }, 503);
    else if (fate === "dropped") request.socket.destroy();
    else if (fate === "cut") start().write(stream[0] + stream[1], () => request.socket.end());
    else if (fate === "error event") start().end(error);
    else answerWith(usage)(request, response);
  });
  const redis = await startRedis(t);
  const file = folder();
  const rules = PRICED + UNITS.map((unit) => rule(unit)).join("");
  const flags = [...redis.flags, ...proxyFlags(upstream.url), "--usage-log", file("usage")];
  const instances = [await startSluice(t, rules, flags), await startSluice(t, rules, flags)];
  const clients = instances.map(({ proxy }) => callsTo(proxy, "k", { maxRetries: 0 }));

  const queue = plans.entries();
  const work = async () => {
    for (const [i, { api, model, stream, fate }] of queue) {
      const prompt = `secret-${i}`.padEnd(40, ".");
      const text = await textOf(clients[i % 2][api](model, prompt, stream)).catch(() => "");
      assert.equal(text.includes(TEXT), fate === undefined, `call ${i} to ${api}: ${fate}`);
    }
  };
  await Promise.all(Array.from({ length: 16 }, work));
  assert.equal(upstream.requests.length, 1000);

  // A cut stream costs its estimate: the prompt with the names around it, and the output cap.
  const INPUT_ESTIMATES = { chat: 14, responses: 10, gemini: 19, interactions: 16, ollama: 18 };
  const expected = plans.map(({ api, model, usage, fate }) => {
    if (fate === undefined) return costOf(model, usage);
    if (fate !== "cut") return costOf(model, { input: 0, output: 0 });
    const input = api === "messages" ? usage : { input: INPUT_ESTIMATES[api] };
    return costOf(model, { ...input, output: CAP });
  });
  assert.deepEqual(await used(instances[0]), sumOf(expected));

  const lines = await usageLines(file("usage"), 1000);
  const sorted = (costs) => costs.map((cost) => UNITS.map((unit) => cost[unit]).join()).sort();
  assert.deepEqual(sorted(lines.map((one) => one.cost)), sorted(expected));
  const cuts = plans.filter(({ fate }) => fate === "cut").length;
  assert.deepEqual([lines.filter((one) => one.estimated).length, cuts > 20], [cuts, true]);
  assert.doesNotMatch(fs.readFileSync(file("usage"), "utf8"), /secret-|Hello/);

  const replay = [
    program,
    "replay",
    "--rules",
    instances[0].rulesFile,
    "--decisions",
    file("usage"),
  ];
  const { limits } = JSON.parse(run(replay, { maxBuffer: 1e8 }).stdout.trim().split("\n").at(-1));
  assert.deepEqual(Object.fromEntries(limits.map((one) => [one.name, one.used])), sumOf(expected));
});

for (const api of Object.keys(callsTo("http://127.0.0.1:1"))) {
  test(`${api}: a spent monthly budget fails at once`, async (t) => {
    const rules = `api_keys: [{sha256: c48a01f49fd0f2cc404bc3cbbc80e91457a3d41bb429a695243de4c61794155c, team: a}]
${PRICED}  - {name: budget, key: team, algorithm: fixed_window, window: 1mo, unit: money, limit: $2.50}`;
    const handler = answerWith({ input: 1e6, output: 1 });
    const sluice = await startProxy(t, { rules, handler });
    const call = callsTo(sluice.proxy, "demo-key")[api];
    assert.match(await textOf(call("large", "hi", false)), /Hello/);
    await assert.rejects(call("large", "hi", false), /rate limit reached.*budget of 2\.50/);
    const { text } = await ask(sluice.url, "/metrics");
    assert.match(text, /sluice_requests_total{reason="over_limit"} 1\n/);
  });
}

test("a model without a price is refused only where an enforced money rule matches", async (t) => {
  const rules = `${PRICED}  - {name: budget, when: {path: {prefix: /v1/}}, unit: money, algorithm: token_bucket, limit: $5, window: 1d}
  - {name: trial, shadow: true, unit: money, algorithm: token_bucket, limit: $5, window: 1d}`;
  const handler = (_, response) =>
    sendJson(response, { usage: { prompt_tokens: 1000, total_tokens: 1000 } });
  const sluice = await startProxy(t, { rules, handler });
  for (const [path, model, complaint] of [
    ["/v1/chat/completions", "new", /"new" has no price, .* "budget"/],
    ["/v1/chat/completions", undefined, /"" has no price/],
    ["/v1/chat/completions", "embedder", /has no price for output/],
    ["/v1/images/generations", "painter", /"painter" has no price/],
  ]) {
    const { status, json } = await ask(sluice.proxy, path, { body: { model } });
    assert.equal(status, 400);
    assert.match(json.error.message, complaint);
  }
  assert.equal(sluice.upstream.requests.length, 0);
  for (const [path, body] of [
    ["/v1/embeddings", { model: "embedder" }],
    ["/v1/models", undefined],
    ["/v1/messages/count_tokens", { model: "new" }],
    ["/v2/chat/completions", { model: "new" }],
  ])
    assert.equal((await ask(sluice.proxy, path, { body })).status, 200, path);
  await sluice.child.says(
    /went unmetered path="\/v2\/chat\/completions" cause="its model has no price"/,
  );
});

test("the estimate is priced, and a reload changes prices for new calls only", async (t) => {
  const withPrice = (price) =>
    `prices: [{input: ${price}, output: ${price * 2}}]\nrules:\n${rule("money")}`;
  const running = [];
  const handler = (_, response) => running.push(startEvents(response)) && response.write(":\n\n");
  const sluice = await startProxy(t, { rules: withPrice(1), handler });
  const body = { model: "m", prompt: "x".repeat(400), max_tokens: 50, stream: true };
  const replies = [await open(sluice.proxy, "/v1/completions", { body })];
  assert.equal((await used(sluice)).money, 200);
  fs.writeFileSync(sluice.rulesFile, withPrice(1000));
  await sluice.child.says(/reloaded --rules/);
  replies.push(await open(sluice.proxy, "/v1/completions", { body }));
  assert.equal((await used(sluice)).money, 200_200);
  for (const response of running)
    response.end('data: {"usage":{"prompt_tokens":5,"completion_tokens":1}}\n\n');
  await Promise.all(replies.map((reply) => reply.toArray()));
  assert.equal((await used(sluice)).money, 7007);
});

test("a call without a cap fits a small budget, which a key or an operator can set in money", async (t) => {
  const rules = `api_keys: [{sha256: c48a01f49fd0f2cc404bc3cbbc80e91457a3d41bb429a695243de4c61794155c, team: a, budget: $0.001}]
${PRICED}  - {name: budget, key: team, algorithm: fixed_window, window: 1mo, unit: money, limit: $9, limit_from: budget}
  - {name: calls, key: team, algorithm: fixed_window, window: 1mo, limit: 9}`;
  const sluice = await startProxy(t, { rules, handler: answerWith({ input: 400, output: 1 }) });
  const call = () =>
    ask(sluice.proxy, "/v1/chat/completions", {
      body: { model: "large" },
      headers: { "api-key": "demo-key" },
    });
  assert.deepEqual([(await call()).status, (await call()).status], [200, 429]);
  const override = (name) =>
    run([program, "override", "--url", sluice.url, name, "team=a", "--limit", "$1.50"]);
  assert.match(override("calls").stderr, /does not count money/);
  assert.match(override("budget").stdout, /The limit is 1500000/);
  await eventually(async () => (await call()).status === 200);
});
