// Which requests the proxy meters, and what it reads of them.
import assert from "node:assert/strict";
import { once } from "node:events";
import fs from "node:fs";
import { test } from "node:test";
import zlib from "node:zlib";

import { ask, open, remaining, serve } from "./support/http.js";
import {
  BUDGETS,
  charged,
  data,
  metric,
  proxyFlags,
  startEvents,
  startProxy,
} from "./support/models.js";
import { eventually, folder, program, run, startSluice } from "./support/processes.js";
import { answerWith, repliesTo, sendJson } from "./support/providers.js";

const CHAT = "/v1/chat/completions";
const GENERATE = "/v1beta/models/m:generateContent";
const USAGE = { prompt_tokens: 11, completion_tokens: 7 };
const reportUsage = (_, response) => sendJson(response, { usage: USAGE });
const zstd = (input) => run(["zstd", "-c"], { input, encoding: null }).stdout;

test("a rule or a ban on a model holds wherever the request names it", async (t) => {
  const forbidden =
    "rules: [{name: no, when: {model: big}, algorithm: token_bucket, limit: 0, window: 1m}]";
  const ruled = await startProxy(t, { rules: forbidden, handler: reportUsage });
  const banned = await startProxy(t, { rules: "rules: []", handler: reportUsage });
  await ask(banned.url, "/v1/block", { body: { attributes: { model: "big" }, for_ms: 60_000 } });
  const form = (model) =>
    `--b\r\nContent-Disposition: form-data; name="model"\r\n\r\n${model}\r\n--b--\r\n`;
  const headers = { "content-type": "multipart/form-data; boundary=b" };
  for (const sluice of [ruled, banned]) {
    for (const [model, status] of [
      ["big", 429],
      ["small", 200],
    ]) {
      for (const [path, body] of [
        [`/openai/deployments/${model}/chat/completions?api-version=1`, {}],
        [`/openai/deployments/${model}/chat/completions`, { model: "other" }],
        [`/openai/deployments/${model}/images/generations`, {}],
        [`/v1beta/models/${model}%3AgenerateContent`, { model: "other" }],
        [`/v1/projects/p/locations/l/publishers/google/models/${model}:predict`, {}],
        ["/api/chat", { model }],
        ["/backend-api/codex/responses", { model }],
        ["/v1/rerank", { model }],
        ["/v1/audio/speech", { model }],
        ["/v1beta/cachedContents", { model: `models/${model}` }],
        ["/engines/llama.cpp/v1/chat/completions", { model }],
        ["/v1/audio/transcriptions", `a preamble\r\n${form(model)}`],
      ])
        assert.equal((await ask(sluice.proxy, path, { body, headers })).status, status, path);
    }
  }
  for (const body of [
    '{"x":NaN,"model":"big"}',
    '{"Model":"big","model":"a"}',
    form("big") + form("a"),
  ])
    assert.equal((await ask(ruled.proxy, "/v1/audio/speech", { body, headers })).status, 400, body);

  for (const [base, path] of [
    ["/openai/deployments/big", "/chat/completions"],
    ["/v1beta/models", "/big:generateContent"],
  ]) {
    const sluice = await startSluice(t, forbidden, proxyFlags(ruled.upstream.url + base));
    assert.equal((await ask(sluice.proxy, path, { body: { model: "small" } })).status, 429, base);
  }
});

test("a Gemini client cannot keep the usage out of its reply", async (t) => {
  const sluice = await startProxy(t, { handler: reportUsage });
  const options = { body: {}, headers: { "x-goog-fieldmask": "candidates" } };
  await ask(sluice.proxy, `${GENERATE}?fields=candidates&alt=sse&%24fields=a`, options);
  const [{ url, headers }] = sluice.upstream.requests;
  assert.deepEqual([url, headers["x-goog-fieldmask"]], [`${GENERATE}?alt=sse`, undefined]);
  assert.equal((await ask(sluice.proxy, `${GENERATE}?%24alt=proto`, options)).status, 400);
});

test("each provider's clients get errors in their own shape", async (t) => {
  const rules = "rules: [{name: r, key: model, algorithm: token_bucket, limit: 9, window: 1m}]";
  const sluice = await startProxy(t, { rules });
  const errorOf = async (path) => (await ask(sluice.proxy, path, { body: "[]" })).json;
  const message = "the body must be a JSON object";
  assert.deepEqual(await errorOf(GENERATE), {
    error: { code: 400, message, status: "INVALID_ARGUMENT" },
  });
  assert.deepEqual(await errorOf("/api/chat"), { error: message });
});

test("an ordinary service's bodies pass as they are, while no rule depends on the model", async (t) => {
  const sluice = await startProxy(t, { handler: (_, response) => response.end() });
  await ask(sluice.url, "/v1/block", { body: { attributes: { ip: "192.0.2.1" }, for_ms: 60_000 } });
  for (const [path, body, coding] of [
    ["/api/chat", Buffer.from("text=hi"), "identity"],
    ["/orders", Buffer.from("{not json"), "identity"],
    ["/orders", zlib.brotliCompressSync("{}"), "br"],
    ["/orders", zlib.gzipSync("{}"), "gzip"],
  ]) {
    const { status } = await ask(sluice.proxy, path, {
      body,
      headers: { "content-encoding": coding },
    });
    const sent = sluice.upstream.requests.at(-1);
    assert.deepEqual(
      [status, sent.body, sent.headers["content-encoding"]],
      [200, `${body}`, coding],
    );
  }
});

test("the estimate reads Gemini's and Ollama's caps and pictures", async (t) => {
  const sluice = await startProxy(t, { handler: (_, response) => response.end("{}") });
  const picture = "A".repeat(3000);
  for (const [path, body, input, output] of [
    [GENERATE, { generationConfig: { maxOutputTokens: 20, candidateCount: 2 } }, 10, 40],
    [GENERATE, { contents: [{ parts: [{ inlineData: { data: picture } }] }] }, 1005, 1024],
    ["/api/generate", { images: [picture], options: { num_predict: 9 } }, 1004, 9],
    ["/api/generate", { max_tokens: 1, options: { num_predict: -1 } }, 4, 1024],
    ["/v1/completions", { prompt: ["aaaa", [1, 2], "bbbb"], max_tokens: 10, n: 2 }, 4, 60],
    ["/v1/rerank", { query: "x".repeat(400) }, 100, 0],
  ]) {
    await ask(sluice.url, "/v1/reset", { body: {} });
    await ask(sluice.proxy, path, { body });
    assert.deepEqual(await charged(sluice), [input + output, input, output], path);
  }
});

test("an unknown route is charged what it reports, or counted as unmetered", async (t) => {
  const handler = (request, response) =>
    request.url.includes("batches")
      ? sendJson(response, { id: "b" })
      : reportUsage(request, response);
  const rules = "rules: [{name: t, unit: tokens, algorithm: sliding_log, limit: 30, window: 1h}]";
  const sluice = await startProxy(t, { rules, handler });
  const post = async (path) => (await ask(sluice.proxy, path, { body: "any bytes" })).status;
  assert.deepEqual([await post("/v1/batches"), await post("/v1/responses/r/cancel")], [200, 200]);
  await sluice.child.says(/a call went unmetered path="\/v1\/batches"/);
  assert.deepEqual([await post("/new"), (await remaining(sluice)).t], [200, 12]);
  assert.deepEqual(
    [await post("/new"), await post("/new"), await post("/v1/files")],
    [200, 429, 200],
  );
  assert.equal(await metric(sluice, "unmetered_calls_total"), 1);
});

test("a job in the background is refused where a token rule applies", async (t) => {
  const rules =
    "rules: [{name: t, when: {model: m}, unit: tokens, algorithm: sliding_log, limit: 9999, window: 1h}]";
  const sluice = await startProxy(t, { rules, handler: reportUsage });
  const post = (body) => ask(sluice.proxy, "/v1/responses", { body });
  for (const background of [true, "true"]) {
    const { status, json } = await post({ model: "m", background, stream: true });
    assert.deepEqual([status, json.error.param], [400, "background"]);
  }
  assert.equal((await post({ model: "m", background: false })).status, 200);
  assert.equal((await post({ model: "other", background: true })).status, 200);
});

test("a stream is read whatever its label, and its added usage event is still hidden", async (t) => {
  for (const type of ["text/plain", "application/json"]) {
    const handler = (request, response) => {
      const text = repliesTo(request, { input: 5000, output: 10 }).stream.join("");
      response.writeHead(200, { "content-type": type, "content-length": text.length }).end(text);
    };
    const sluice = await startProxy(t, { handler });
    const reply = await open(sluice.proxy, CHAT, { body: { stream: true } });
    assert.doesNotMatch(`${await reply.toArray()}`, /usage/);
    assert.deepEqual(await charged(sluice), [5010, 5000, 10]);
  }
});

test("a compressed body is read, within the limit on bodies", async (t) => {
  const handler = (_, response) =>
    response
      .writeHead(200, { "content-encoding": "zstd" })
      .end(zstd(JSON.stringify({ usage: USAGE })));
  const sluice = await startProxy(t, { handler, flags: ["--proxy-max-body", "200kB"] });
  const post = (coding, body) =>
    ask(sluice.proxy, CHAT, { body, headers: { "content-encoding": coding } });
  const sized = (bytes) => `{"prompt":"${"x".repeat(bytes - 13)}"}`;
  for (const [coding, compress] of Object.entries({
    gzip: zlib.gzipSync,
    deflate: zlib.deflateSync,
    zstd,
  })) {
    for (const body of [sized(131_072), sized(200_000)]) {
      assert.equal((await post(coding, compress(body))).status, 200, coding);
      const sent = sluice.upstream.requests.at(-1);
      assert.ok(sent.body === body && !sent.headers["content-encoding"]);
    }
    const halves = Buffer.concat([compress('{"prompt":'), compress('"x"}')]);
    const bad = [compress(sized(200_001)), compress(sized(99)).subarray(0, -3), Buffer.from("{}")];
    const replies = await Promise.all([halves, ...bad].map((body) => post(coding, body)));
    assert.deepEqual(
      replies.map((reply) => reply.status),
      [200, 413, 400, 400],
      coding,
    );
  }
  assert.equal((await post("br", zlib.brotliCompressSync("{}"))).status, 415);
  assert.deepEqual(await charged(sluice), [9 * 18, 9 * 11, 9 * 7]);
});

test("with hang_up: seen, a stream that its client stops costs what was seen", async (t) => {
  const rules = `proxy: {hang_up: seen}\n${BUDGETS}  - {name: calls, algorithm: concurrency, limit: 1}`;
  const text = "x".repeat(20);
  const opening = data({ message: { usage: { input_tokens: 40, output_tokens: 1 } } });
  const handler = (request, response) => {
    const first =
      request.url === CHAT ? data({ choices: [{ delta: { content: text } }] }) : opening;
    startEvents(response).write(first, () => JSON.parse(request.body).cut && request.socket.end());
  };
  const sluice = await startProxy(t, { rules, handler });
  for (const [path, more, input, output] of [
    [CHAT, {}, 100, 5],
    ["/v1/messages", {}, 40, 1],
    [CHAT, { stream: false }, 100, 32_000],
    [CHAT, { cut: true }, 100, 32_000],
  ]) {
    await ask(sluice.url, "/v1/reset", { body: {} });
    const body = { prompt: "x".repeat(400), max_tokens: 32_000, stream: true, ...more };
    const response = (await open(sluice.proxy, path, { body })).on("error", () => {});
    await once(response, "data");
    if (!more.cut) response.destroy();
    await eventually(async () => (await remaining(sluice)).calls === 1);
    assert.deepEqual(await charged(sluice), [input + output, input, output]);
  }
});

test("the upstream's key replaces the client's own, and follows its file", async (t) => {
  const key = folder({ key: "first\n" })("key");
  const rules = `api_keys: [{sha256: c48a01f49fd0f2cc404bc3cbbc80e91457a3d41bb429a695243de4c61794155c}]\n${BUDGETS}`;
  const sluice = await startProxy(t, {
    rules,
    handler: reportUsage,
    flags: ["--upstream-key-file", key],
  });
  const sent = async (path, headers) => {
    assert.equal((await ask(sluice.proxy, path, { body: {}, headers })).status, 200, path);
    const request = sluice.upstream.requests.at(-1);
    assert.doesNotMatch(request.url + request.rawHeaders, /demo-key/);
    return Object.entries(request.headers)
      .filter(([name]) => /auth|key/.test(name))
      .join();
  };
  const bearer = { authorization: "Bearer demo-key" };
  for (const [path, headers, expected] of [
    ["/v1/messages", bearer, "authorization,Bearer first"],
    ["/v1/messages", { ...bearer, "x-api-key": "demo-key" }, "x-api-key,first"],
    [CHAT, { "x-api-key": "demo-key" }, "authorization,Bearer first"],
    [CHAT, { "api-key": "demo-key" }, "api-key,first"],
    [GENERATE, { "x-goog-api-key": "demo-key" }, "x-goog-api-key,first"],
    [GENERATE, bearer, "authorization,Bearer first"],
    [`${GENERATE}?key=demo-key&alt=sse`, {}, "x-goog-api-key,first"],
  ])
    assert.equal(await sent(path, headers), expected);
  assert.equal(sluice.upstream.requests.at(-1).url, `${GENERATE}?alt=sse`);
  assert.equal((await ask(sluice.proxy, `${GENERATE}?key=wrong`, { body: {} })).status, 401);

  fs.writeFileSync(key, "second");
  sluice.child.kill("SIGHUP");
  await sluice.child.says(/reloaded --upstream-key-file/);
  fs.writeFileSync(key, "");
  await sluice.child.says(/--upstream-key-file is refused/);
  assert.equal(await sent(CHAT, bearer), "authorization,Bearer second");
});

test("the providers' headers show the caller's quota where that is tighter", async (t) => {
  const rules = `rules:
  - {name: r, algorithm: sliding_log, limit: 2, window: 6m}
  - {name: loose, algorithm: sliding_log, limit: 50, window: 1h}
  - {name: trial, algorithm: sliding_log, limit: 1, window: 1h, shadow: true}
  - {name: calls, algorithm: concurrency, limit: 1}
  - {name: t, unit: tokens, algorithm: sliding_log, limit: 9000, window: 1h}
  - {name: o, unit: output_tokens, algorithm: sliding_log, limit: 500, window: 1h}`;
  const theirs = { requests: [1000, 999], tokens: [100, 7] };
  const handler = (request, response) => {
    for (const [unit, [limit, left]] of request.url === CHAT ? Object.entries(theirs) : []) {
      response.setHeader(`X-RateLimit-Limit-${unit}`, limit);
      response.setHeader(`x-ratelimit-remaining-${unit}`, left);
      response.setHeader(`x-ratelimit-reset-${unit}`, "12ms");
    }
    answerWith({ input: 11, output: 7 })(request, response);
  };
  const sluice = await startProxy(t, { rules, handler });
  const post = async (path) =>
    (await ask(sluice.proxy, path, { body: { max_tokens: 100 } })).headers;
  const figures = (headers, pattern) =>
    ["limit", "remaining", "reset"].map((figure) => headers[pattern.replace("*", figure)]).join();

  const openai = await post(CHAT);
  assert.match(figures(openai, "x-ratelimit-*-requests"), /^2,1,(6m0s|5m[\d.]+s)$/);
  assert.equal(figures(openai, "x-ratelimit-*-tokens"), "100,7,12ms");
  const anthropic = await post("/v1/messages");
  assert.match(
    figures(anthropic, "anthropic-ratelimit-output-tokens-*"),
    /^500,393,[\d-]+T[\d:]+Z$/,
  );
  const wait = Date.parse(anthropic["anthropic-ratelimit-tokens-reset"]) - Date.now();
  assert.ok(wait > 3500e3 && wait <= 3601e3, wait);
  assert.equal(anthropic["x-ratelimit-limit-requests"], undefined);
  const denied = await post(CHAT);
  assert.deepEqual(
    [denied["x-ratelimit-remaining-requests"], denied["x-should-retry"]],
    ["0", "false"],
  );
});

test("a unit that the proxy never charges gets a warning", async (t) => {
  const rules =
    "rules:\n  - {name: r, unit: dollars, algorithm: token_bucket, limit: 9, window: 1m}\n";
  const warning = /rules.yaml:2: rule "r": unit: the proxy never charges "dollars"/;
  const sluice = await startSluice(t, rules, proxyFlags((await serve(t, reportUsage)).url));
  assert.match(sluice.child.output, warning);
  const validate = (text) =>
    run([program, "validate", folder({ "rules.yaml": text })("rules.yaml")]).stderr;
  assert.equal(validate(rules), "");
  assert.match(validate(`${rules}proxy: {max_wait: 1s}`), warning);
});
