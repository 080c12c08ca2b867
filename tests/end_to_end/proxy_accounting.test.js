// What a model call is charged, however it ends.
import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import zlib from "node:zlib";

import { ask, connect, open, remaining, serve } from "./support/http.js";
import {
  answerAsModel,
  BUDGETS,
  charged,
  data,
  modelReply,
  proxyFlags,
  startEvents,
  startProxy,
} from "./support/models.js";
import { eventually, freePort, startRedis, startSluice } from "./support/processes.js";

const CHAT = "/v1/chat/completions";
const SLOT = "  - {name: calls, algorithm: concurrency, limit: 1}\n";
// 100 tokens in, and at most 50 out.
const call = (more) => ({ body: { model: "m", prompt: "x".repeat(400), max_tokens: 50, ...more } });
const delta = (content) => data({ choices: [{ delta: { content } }] });
const slotIsFree = (sluice) => eventually(async () => (await remaining(sluice)).calls === 1);

for (const [name, ending] of Object.entries({ LF: "\n", CRLF: "\r\n", CR: "\r" })) {
  test(`events with ${name} keep their bytes, wherever the chunks break`, async (t) => {
    let events;
    const handler = (request, response) => {
      events = [
        ": ping\n\n",
        data({ choices: [], prompt_filter_results: [] }),
        ...modelReply(request),
      ];
      events = events.map((event) => event.replaceAll("\n", ending));
      startEvents(response);
      // Chunks that arrive together are joined, so each byte waits for the one before.
      const bytes = Buffer.from(events.join(""));
      const next = (at) =>
        at === bytes.length
          ? response.end()
          : response.write(bytes.subarray(at, at + 1), () => setTimeout(next, 1, at + 1));
      next(0);
    };
    const sluice = await startProxy(t, { handler });
    const hidden = await ask(sluice.proxy, CHAT, call({ stream: true }));
    assert.equal(hidden.text, events.filter((event) => !event.includes("total_tokens")).join(""));
    const shown = await ask(
      sluice.proxy,
      CHAT,
      call({ stream: true, stream_options: { include_usage: true } }),
    );
    assert.equal(shown.text, events.join(""));
    assert.deepEqual(await charged(sluice), [36, 22, 14]);
  });
}

test("asking for usage changes nothing else in the body", async (t) => {
  const sluice = await startProxy(t);
  const start = '{ "temperature": 0.70, "a": ["\\"}", {"b": 1}], "stream": true';
  for (const [given, sent] of [
    [" }\n", ' ,"stream_options":{"include_usage":true}}\n'],
    [', "stream_options": null}', ', "stream_options":{"include_usage":true}}'],
    [
      ', "stream_\\u006fptions": {"x": 1, "include_usage": false}, "z": 1}',
      ', "stream_\\u006fptions":{"x":1,"include_usage":true}, "z": 1}',
    ],
  ]) {
    await ask(sluice.proxy, CHAT, { body: start + given });
    assert.equal(sluice.upstream.requests.at(-1).body, start + sent);
  }
});

test("compressed replies are read", async (t) => {
  const handler = (request, response) => {
    const reply = modelReply(request);
    if (Array.isArray(reply))
      startEvents(response, { "content-encoding": "gzip" }).end(zlib.gzipSync(reply.join("")));
    else
      response
        .writeHead(200, { "content-encoding": "deflate" })
        .end(zlib.deflateSync(JSON.stringify(reply)));
  };
  const sluice = await startProxy(t, { handler });
  const whole = await ask(sluice.proxy, CHAT, { ...call(), headers: { "accept-encoding": "br" } });
  assert.equal(JSON.parse(zlib.inflateSync(whole.bytes)).usage.total_tokens, 18);
  assert.equal(sluice.upstream.requests[0].headers["accept-encoding"], "identity");
  const stream = await ask(sluice.proxy, CHAT, call({ stream: true }));
  assert.equal(stream.headers["content-encoding"], undefined);
  assert.match(stream.text, /"!"}}],"usage":null}\n\ndata: \[DONE]\n\n$/);
  assert.deepEqual(await charged(sluice), [36, 22, 14]);
});

test("the estimate, which stands when no usage is reported", async (t) => {
  const sluice = await startProxy(t, { handler: (_, response) => response.end("{}") });
  const picture = { image_url: { url: `data:image/png;base64,${"A".repeat(3e6)}` } };
  const document = { source: { data: "word ".repeat(4000) } };
  for (const [body, input, output] of [
    [{ prompt: "x".repeat(400) }, 100, 1024],
    [{ prompt: "中".repeat(400), max_tokens: 10, n: 3 }, 400, 30],
    [{ prompt: [1, 2, 3], max_completion_tokens: 0 }, 3, 0],
    [{ messages: [{ content: [picture] }], max_tokens: -1 }, 1005, 1024],
    [{ messages: [{ content: [document] }], max_tokens: 1 }, 5005, 1],
    [{ messages: [{ input: { url: "https://a.example/bc" } }], max_tokens: 1 }, 7, 1],
    [{ input: [{ result: "A".repeat(1e6) }], max_tokens: 1 }, 1002, 1],
  ]) {
    await ask(sluice.url, "/v1/reset", { body: {} });
    await ask(sluice.proxy, CHAT, { body });
    assert.deepEqual(await charged(sluice), [input + output, input, output]);
  }
});

test("a call without a cap fits a small budget, and other paths ignore it", async (t) => {
  const rules = "rules: [{name: t, unit: tokens, algorithm: sliding_log, limit: 10, window: 1h}]";
  const handler = (request, response) =>
    request.body ? answerAsModel(request, response) : response.end();
  const sluice = await startProxy(t, { rules, handler });
  const body = { prompt: "hi" };
  assert.equal((await ask(sluice.proxy, CHAT, { body })).status, 200);
  for (const path of [
    CHAT,
    "//v1/chat/%63ompletions/",
    "/openai/deployments/d/embeddings?x=1",
    "/v1/messages",
  ]) {
    assert.equal((await ask(sluice.proxy, path, { body })).status, 429, path);
  }
  assert.equal((await ask(sluice.proxy, "/v1/models")).status, 200);
});

test("a refusal, a failure to connect and a dropped request are refunded", async (t) => {
  const rules = BUDGETS + SLOT;
  const refusing = await startProxy(t, {
    rules,
    handler: (_, response) => response.writeHead(529).end("busy"),
  });
  const dropping = await startProxy(t, { rules, handler: (request) => request.socket.destroy() });
  const absent = await startSluice(t, rules, proxyFlags(`http://127.0.0.1:${await freePort()}`));
  for (const [sluice, status] of [
    [refusing, 529],
    [dropping, 502],
    [absent, 502],
  ]) {
    assert.equal((await ask(sluice.proxy, CHAT, call())).status, status);
    assert.deepEqual([await charged(sluice), (await remaining(sluice)).calls], [[0, 0, 0], 1]);
  }
});

test("a silent upstream and a cut stream keep the estimate", async (t) => {
  const handler = (request, response) => {
    if (JSON.parse(request.body).stream)
      startEvents(response).write(delta("a"), () => request.socket.end());
  };
  const sluice = await startProxy(t, { handler, flags: ["--upstream-timeout", "500ms"] });
  assert.equal((await ask(sluice.proxy, CHAT, call())).status, 504);
  await assert.rejects(ask(sluice.proxy, CHAT, call({ stream: true })), /aborted/);
  assert.deepEqual(await charged(sluice), [300, 200, 100]);
});

test("hanging up cancels the call, frees the slot and pays for what was sent", async (t) => {
  const running = data({ choices: [{}], usage: { prompt_tokens: 1, completion_tokens: 1 } });
  const handler = (_, response) => startEvents(response).write(running + delta("y".repeat(2000)));
  const sluice = await startProxy(t, { handler, rules: BUDGETS + SLOT });
  const response = await open(sluice.proxy, CHAT, call({ stream: true }));
  // The event arrives while the stream is still open.
  await once(response, "data");
  const denial = await ask(sluice.proxy, CHAT, call());
  assert.deepEqual([denial.status, denial.headers["retry-after"]], [429, "1"]);
  response.destroy();
  await slotIsFree(sluice);
  await eventually(() => sluice.upstream.requests[0].socket.destroyed);
  assert.deepEqual(await charged(sluice), [600, 100, 500]);
});

test("a lease is renewed while its call runs, and others can wait for it", async (t) => {
  let [running, most] = [0, 0];
  const handler = async (request, response) => {
    most = Math.max(most, ++running);
    if (sluice.upstream.requests.length === 1) await sleep(2500);
    running--;
    answerAsModel(request, response);
  };
  const rules =
    "proxy: {max_wait: 20s}\nrules: [{name: calls, algorithm: concurrency, limit: 1, lease: 1s}]";
  const sluice = await startProxy(t, { handler, rules });
  const replies = await Promise.all([1, 2, 3].map(() => ask(sluice.proxy, CHAT, call())));
  assert.deepEqual([replies.map((reply) => reply.status), most], [[200, 200, 200], 1]);
});

test("stopping the server settles the streams that it has to cut", async (t) => {
  const redis = await startRedis(t);
  const options = {
    handler: (_, response) => startEvents(response).write(delta("a")),
    rules: BUDGETS + SLOT,
    flags: redis.flags,
  };
  const [stopping, staying] = [await startProxy(t, options), await startProxy(t, options)];
  (await open(stopping.proxy, CHAT, call({ stream: true }))).on("error", () => {});
  await stopping.child.finish();
  assert.equal((await remaining(staying)).calls, 1);
});

test("200 streams through two instances never exceed the limit, and leave no slot held", async (t) => {
  const LIMIT = 20;
  const open = new Set();
  let most = 0;
  const upstream = await serve(t, async (request, response) => {
    const { fate } = JSON.parse(request.body);
    open.add(request);
    // A close and a later request can arrive in one turn of this loop, in either order.
    await sleep(5);
    for (const other of open)
      if (other.socket.destroyed || other.socket.readableEnded) open.delete(other);
    most = Math.max(most, open.size);
    if (fate !== 0) startEvents(response);
    for (const event of fate === 0 ? [] : modelReply(request))
      response.write(await sleep(10, event));
    open.delete(request);
    if (fate === 0) response.statusCode = 500;
    if (fate === 1) response.destroy();
    else response.end();
  });
  const redis = await startRedis(t);
  const rules = `proxy: {max_wait: 1m}\n${BUDGETS}  - {name: calls, algorithm: concurrency, limit: ${LIMIT}, lease: 10m}`;
  const flags = [...redis.flags, ...proxyFlags(upstream.url)];
  const instances = [await startSluice(t, rules, flags), await startSluice(t, rules, flags)];

  let seed = 1;
  const random = (below) => (seed = (seed * 48271) % 2147483647) % below;
  const streams = Array.from({ length: 200 }, async (_, i) => {
    const fate = random(6);
    const body = JSON.stringify({ ...call({ stream: true }).body, fate });
    const socket = connect(instances[i % 2].proxy);
    socket.write(
      `POST ${CHAT} HTTP/1.1\r\nHost: a\r\nConnection: close\r\nContent-Length: ${body.length}\r\n\r\n${body}`,
    );
    if (fate === 2) setTimeout(() => socket.destroy(), random(400));
    if (fate === 3) socket.once("data", () => socket.resetAndDestroy());
    await new Promise((resolve) => socket.on("close", resolve));
    if (fate > 3) assert.match(socket.received, /\[DONE]\n\n\r\n0\r\n\r\n$/);
  });
  await Promise.all(streams);
  assert.ok(most > LIMIT / 2 && most <= LIMIT, `${most} calls were in flight`);
  await eventually(async () => (await remaining(instances[0])).calls === LIMIT);
});

async function hangUp(t, options, body) {
  const sluice = await startProxy(t, { ...options, rules: BUDGETS + SLOT });
  const response = await open(sluice.proxy, CHAT, call({ stream: true, ...body }));
  await once(response, "data");
  response.destroy();
  await slotIsFree(sluice);
  return charged(sluice);
}

test("hanging up pays for files and earlier turns that cannot be read", async (t) => {
  const handler = (_, response) => startEvents(response).write(delta("a"));
  const file = { messages: [{ file: { file_data: "A".repeat(1.2e6) } }] };
  assert.equal((await hangUp(t, { handler }, file))[1], 100 + 1004 + 100_000);
  assert.equal((await hangUp(t, { handler }, { previous_response_id: "resp" }))[1], 101 + 20_000);
});

test("leaving at the answer's end is charged the usage that follows", async (t) => {
  const handler = async (request, response) => {
    startEvents(response).write(data({ choices: [{ finish_reason: "stop" }] }));
    response.end(await sleep(50, modelReply(request).slice(-2).join("")));
  };
  assert.deepEqual(await hangUp(t, { handler }), [18, 11, 7]);
});

test("a stream that is cut after its whole answer and its usage is charged that", async (t) => {
  const usage = { prompt_tokens: 11, completion_tokens: 7 };
  const handler = (request, response) =>
    startEvents(response).write(data({ choices: [{ finish_reason: "stop" }], usage }), () =>
      request.socket.end(),
    );
  const sluice = await startProxy(t, { handler });
  await assert.rejects(ask(sluice.proxy, CHAT, call({ stream: true })));
  assert.deepEqual(await charged(sluice), [18, 11, 7]);
  // Its other answer may still have been growing.
  await assert.rejects(ask(sluice.proxy, CHAT, call({ stream: true, n: 2 })));
  assert.deepEqual(await charged(sluice), [218, 111, 107]);
});

test("a client that leaves behind a long pipeline is noticed", async (t) => {
  const sluice = await startProxy(t, { handler: () => {}, rules: BUDGETS + SLOT });
  const socket = connect(sluice.proxy);
  socket.write(`GET / HTTP/1.1\r\nHost: a\r\n\r\n${"x".repeat(100_000)}`);
  await eventually(() => sluice.upstream.requests.length === 1);
  socket.end();
  await slotIsFree(sluice);
});

test("an error before any output is refunded, and is no success", async (t) => {
  const handler = (_, response) => startEvents(response).end(data({ type: "error", error: {} }));
  const rules = `${BUDGETS}  - {name: done, algorithm: sliding_log, limit: 1, window: 1h, count: successes}`;
  const sluice = await startProxy(t, { handler, rules });
  await ask(sluice.proxy, "/v1/messages", call({ stream: true }));
  assert.deepEqual([await charged(sluice), (await remaining(sluice)).done], [[0, 0, 0], 1]);
});

test("only a whole good reply is a success for a rule that counts failures", async (t) => {
  const handler = (request, response) => {
    if (request.url === "/wrong") response.writeHead(401).end();
    if (request.url === "/right") response.end("welcome");
    if (request.url === "/slow") response.write("wel");
    if (request.url === "/cut") response.write("wel", () => response.destroy());
  };
  const login = "algorithm: sliding_log, limit: 9, window: 1h, count: failures";
  const rules = `rules:\n  - {name: login, ${login}, clear_on_success: true}\n${SLOT}`;
  const sluice = await startProxy(t, { handler, rules });
  await ask(sluice.proxy, "/wrong");
  (await open(sluice.proxy, "/slow")).on("error", () => {}).destroy();
  await slotIsFree(sluice);
  await assert.rejects(ask(sluice.proxy, "/cut"));
  await slotIsFree(sluice);
  assert.equal((await remaining(sluice)).login, 6);
  await ask(sluice.proxy, "/right");
  assert.equal((await remaining(sluice)).login, 9);
});

test("half a surrogate pair and deep nesting do not hide the usage", async (t) => {
  const reply = `{"a": "\\ud83d \\\\ud", "b": ${"[".repeat(140)}${"]".repeat(140)}, "usage": {"prompt_tokens": 5000, "completion_tokens": 7}}`;
  const sluice = await startProxy(t, { handler: (_, response) => response.end(reply) });
  await ask(sluice.proxy, "/beta/completions;a", call({ prompt: "\ud83d" }));
  assert.deepEqual(await charged(sluice), [5007, 5000, 7]);
});

test("tokens that a running call may give back are not waited for all window", async (t) => {
  const handler = (_, response) => startEvents(response).write(delta("a"));
  const sluice = await startProxy(t, { handler });
  (await open(sluice.proxy, CHAT, call({ stream: true, max_tokens: 6e5 }))).on("error", () => {});
  assert.equal(
    (await ask(sluice.proxy, CHAT, call({ max_tokens: 6e5 }))).headers["retry-after"],
    "1",
  );
});
