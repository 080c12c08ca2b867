// The providers' own clients, through the proxy.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";

import Anthropic from "@anthropic-ai/sdk";
import OpenAI from "openai";

import { remaining } from "./support/http.js";
import { charged, startProxy } from "./support/models.js";
import { source } from "./support/processes.js";

const clients = (url, options) => ({
  openai: new OpenAI({ baseURL: `${url}/v1`, apiKey: "demo-key", ...options }),
  anthropic: new Anthropic({ baseURL: url, apiKey: "demo-key", authToken: null, ...options }),
});
const messages = [{ role: "user", content: "a private prompt" }];
const chat = { model: "m", messages };
const CALLS = {
  chat: ({ openai }, more) => openai.chat.completions.create({ ...chat, ...more }),
  completions: ({ openai }, more) =>
    openai.completions.create({ model: "m", prompt: "hi", ...more }),
  responses: ({ openai }, more) => openai.responses.create({ model: "m", input: "hi", ...more }),
  messages: ({ anthropic }, more) =>
    anthropic.messages.create({ ...chat, max_tokens: 50, ...more }),
};

async function content(reply) {
  if (!reply[Symbol.asyncIterator]) return reply;
  const events = [];
  // Asking for usage makes the upstream add a null one to each chunk.
  for await (const event of reply) events.push({ ...event, usage: event.usage ?? null });
  return events;
}

for (const [name, call] of Object.entries(CALLS)) {
  for (const stream of [false, true]) {
    test(`${name}, stream ${stream}: the same content, charged as reported`, async (t) => {
      const sluice = await startProxy(t);
      const direct = await content(await call(clients(sluice.upstream.url), { stream }));
      assert.deepEqual(await content(await call(clients(sluice.proxy), { stream })), direct);
      assert.match(JSON.stringify(direct), /世界/);
      assert.deepEqual(await charged(sluice), [18, 11, 7]);
    });
  }
}

test("embeddings, and a chat stream that asks for its usage", async (t) => {
  const sluice = await startProxy(t);
  const through = clients(sluice.proxy);
  const { data } = await through.openai.embeddings.create({
    model: "m",
    input: "hi",
    encoding_format: "float",
  });
  assert.deepEqual([data[0].embedding, await charged(sluice)], [[0.5], [11, 11, 0]]);
  const events = await content(
    await CALLS.chat(through, { stream: true, stream_options: { include_usage: true } }),
  );
  assert.deepEqual([events.at(-1).usage.total_tokens, await charged(sluice)], [18, [29, 22, 7]]);
});

for (const name of ["chat", "messages"]) {
  test(`${name}: the SDK waits out a 429, and gives up at once on what never fits`, async (t) => {
    const rules = `rules:
  - {name: r, key: [api_key, model], algorithm: sliding_log, limit: 1, window: 1500ms}
  - {name: t, unit: tokens, algorithm: token_bucket, limit: 100, window: 1s}`;
    const sluice = await startProxy(t, { rules });
    const seen = [];
    const watching = async (...request) => {
      const response = await fetch(...request);
      seen.push(response.status);
      return response;
    };
    const through = clients(sluice.proxy, { fetch: watching, maxRetries: 1 });
    await Promise.all([CALLS[name](through), CALLS[name](through)]);
    assert.deepEqual(seen.splice(0).sort(), [200, 200, 429]);

    const refusal = await CALLS[name](through, { max_tokens: 101 }).catch((error) => error);
    assert.ok(refusal instanceof (name === "chat" ? OpenAI : Anthropic).RateLimitError);
    const [type, expected] =
      name === "chat" ? [refusal.type, "tokens"] : [refusal.error.error.type, "rate_limit_error"];
    assert.deepEqual([type, seen], [expected, [429]]);
    assert.match(refusal.message, /can never fit/);
  });
}

test("the example's key table identifies tenants, and the upstream's key is swapped in", async (t) => {
  const rules = fs.readFileSync(source("examples/proxy.yaml"), "utf8");
  const sluice = await startProxy(t, { rules, flags: ["--upstream-key", "real-key"] });
  for (const call of [CALLS.chat, CALLS.messages]) {
    await call(clients(sluice.proxy));
    await assert.rejects(call(clients(sluice.proxy, { apiKey: "wrong" })), { status: 401 });
  }
  const sent = sluice.upstream.requests.map(({ headers }) => [
    headers.authorization,
    headers["x-api-key"],
  ]);
  assert.deepEqual(sent, [
    ["Bearer real-key", undefined],
    ["Bearer real-key", undefined],
  ]);
  assert.equal((await remaining(sluice, { tenant: "acme", model: "m" })).requests, 58);
  assert.doesNotMatch(sluice.child.output, /-key|private prompt/);
});
