// The proxy as a piece of HTTP.
import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import zlib from "node:zlib";

import { ask, connect, open, serve, statuses } from "./support/http.js";
import { BUDGETS, charged, data, proxyFlags, startEvents, startProxy } from "./support/models.js";
import { certificate, eventually, program, run, startSluice } from "./support/processes.js";

const echo = (request, response) => response.end(request.body);
const PLAIN =
  "proxy: {models: false}\nrules: [{name: r, key: path, algorithm: sliding_log, limit: 3, window: 1h}]";

test("any service is fronted, on pooled connections, with none of Sluice's own routes", async (t) => {
  const sluice = await startProxy(t, { handler: echo, rules: PLAIN });
  const paths = ["/", "/metrics", "/v1/reset", "/v1/chat/completions"];
  for (const path of paths)
    assert.equal((await ask(sluice.proxy, path, { body: path })).text, path);
  assert.deepEqual(await statuses(3, () => ask(sluice.proxy, "/")), [200, 200, 429]);
  assert.equal((await ask(sluice.proxy, "/")).json["violated-policies"][0], "r");
  assert.ok(sluice.upstream.connectionCount <= 2);
  sluice.upstream.closeAllConnections();
  assert.deepEqual(await statuses(2, () => ask(sluice.proxy, "/again", { body: "x" })), [200, 200]);
});

test("hop-by-hop headers stop at the proxy", async (t) => {
  const handler = (_, response) => {
    response.writeEarlyHints({ link: "</a>; rel=preload" });
    response
      .writeHead(201, { connection: "x-hop", "x-hop": "1", "set-cookie": ["a=1", "b=2"] })
      .end();
  };
  const sluice = await startProxy(t, { handler, rules: PLAIN });
  const headers = {
    connection: "x-mine",
    "x-mine": "1",
    te: "trailers",
    "proxy-authorization": "x",
    "x-kept": "1",
    host: "front",
  };
  const reply = await ask(sluice.proxy, "/a%20b?c=d", { headers });
  assert.deepEqual(
    [reply.status, reply.headers["x-hop"], reply.headers["set-cookie"]],
    [201, undefined, ["a=1", "b=2"]],
  );
  assert.match(reply.headers.ratelimit, /r=2/);
  const [seen] = sluice.upstream.requests;
  assert.equal(seen.url, "/a%20b?c=d");
  assert.deepEqual(
    { ...seen.headers },
    {
      host: new URL(sluice.upstream.url).host,
      "x-kept": "1",
      "x-forwarded-for": "127.0.0.1",
      "x-forwarded-host": "front",
    },
  );
});

test("chunked bodies, 100-continue, HEAD, 204 and replies that end by closing", async (t) => {
  const handler = (request, response) => {
    if (request.url === "/close") request.socket.end("HTTP/1.0 200 OK\r\n\r\nto the end");
    else if (request.url === "/junk") request.socket.end("junk\r\n\r\n");
    else if (request.url === "/empty") response.writeHead(204).end();
    else response.writeHead(200, { "content-length": 5 }).end(request.body);
  };
  const sluice = await startProxy(t, { handler, rules: PLAIN });
  const socket = connect(sluice.proxy);
  socket.write(
    "POST /a HTTP/1.1\r\nHost: a\r\nExpect: 100-continue\r\nTransfer-Encoding: chunked\r\n\r\n",
  );
  await eventually(() => socket.received.includes("100 Continue"));
  socket.write("2\r\nhe\r\n3\r\nllo\r\n0\r\n\r\nHEAD /b HTTP/1.1\r\nHost: a\r\n\r\n");
  socket.write("GET /empty HTTP/1.1\r\nHost: a\r\n\r\nGET /close HTTP/1.0\r\n\r\n");
  await once(socket, "close");
  const replies = socket.received.split("HTTP/1.1 ").slice(2);
  assert.deepEqual(
    replies.map((reply) => [reply.slice(0, 3), reply.split("\r\n\r\n")[1]]),
    [
      ["200", "hello"],
      ["200", ""],
      ["204", ""],
      ["200", "to the end"],
    ],
  );
  assert.match(replies[1], /Content-Length: 5/);
  assert.equal((await ask(sluice.proxy, "/junk")).status, 502);
});

test("only the upstream's base path is reached", async (t) => {
  const upstream = await serve(t, echo);
  const sluice = await startSluice(t, PLAIN, proxyFlags(`${upstream.url}/base/`));
  for (const path of [`${upstream.url}/x`, "/../x", "/a/%2e%2e/%2E%2E/x", "/..%5cx", "*"]) {
    assert.equal((await ask(sluice.proxy, path)).status, 400, path);
  }
  assert.equal((await ask(sluice.proxy, "/", { method: "TRACE" })).status, 405);
  await ask(sluice.proxy, "/x");
  assert.deepEqual(
    upstream.requests.map((request) => request.url),
    ["/base/x"],
  );
});

test("the upstream's certificate is verified, and so is its name", async (t) => {
  const [good, misnamed] = [certificate(), certificate("DNS:other.example")];
  for (const [{ pem }, flags, status] of [
    [good, ["--upstream-ca", good.cert], 200],
    [good, [], 502],
    [misnamed, ["--upstream-ca", misnamed.cert], 502],
  ]) {
    const upstream = await serve(t, echo, pem);
    const sluice = await startSluice(t, PLAIN, [...proxyFlags(upstream.url), ...flags]);
    const body = "x".repeat(300_000);
    assert.deepEqual(
      await statuses(3, () => ask(sluice.proxy, "/", { body })),
      Array(3).fill(status),
    );
    assert.equal(
      upstream.requests.filter((request) => request.body === body).length,
      status === 200 ? 3 : 0,
    );
  }
});

test("a client that does not read holds the upstream back", async (t) => {
  const [piece, pieces] = [Buffer.alloc(1 << 20), 64];
  let sent = 0;
  const handler = async (_, response) => {
    for (; sent < pieces; sent++) if (!response.write(piece)) await once(response, "drain");
    response.end();
  };
  const sluice = await startProxy(t, { handler, rules: PLAIN });
  const response = await open(sluice.proxy, "/");
  await sleep(500);
  assert.ok(sent < pieces);
  let received = 0;
  for await (const bytes of response) received += bytes.length;
  assert.equal(received, pieces * piece.length);
});

test("a compressed stream is expanded only as fast as its client reads", async (t) => {
  // 15 KB, which the proxy gets in one read, expand to more than the sockets hold.
  const filler = `:${"a".repeat(15e6)}\n\n`;
  const usage = data({ choices: [], usage: { prompt_tokens: 11, completion_tokens: 7 } });
  const compressed = zlib.gzipSync(filler + usage);
  const handler = (_, response) =>
    startEvents(response, { "content-encoding": "gzip" }).end(compressed);
  const sluice = await startProxy(t, { handler });
  const call = { body: { model: "m", stream: true, max_tokens: 500 } };
  const outputCharged = async () => (await charged(sluice))[2];

  const stalled = await open(sluice.proxy, "/v1/chat/completions", call);
  const reply = await ask(sluice.proxy, "/v1/chat/completions", call);
  assert.ok(reply.text === filler);
  assert.equal(await outputCharged(), 500 + 7);

  assert.equal(Buffer.concat(await stalled.toArray()).length, filler.length);
  assert.equal(await outputCharged(), 7 + 7);
});

test("bad bodies get the provider's own error, and go no further", async (t) => {
  const sluice = await startProxy(t, { flags: ["--proxy-max-body", "100kB"] });
  const bad = [
    "",
    "{",
    "[]",
    "{} {}",
    '{"model": 1}',
    '{"max_tokens": "9"}',
    '{"stream": "yes"}',
    '{"model": "a", "Model": "b"}',
    `{"a": ${"[".repeat(200)}`,
  ];
  for (const [body, status] of [...bad.map((text) => [text, 400]), ["x".repeat(100_001), 413]]) {
    const openai = await ask(sluice.proxy, "/v1/chat/completions", { body });
    assert.deepEqual(
      [openai.status, openai.json.error.type],
      [status, "invalid_request_error"],
      body,
    );
    const anthropic = await ask(sluice.proxy, "/v1/messages", { body });
    assert.deepEqual([anthropic.status, anthropic.json.type], [status, "error"]);
  }
  assert.equal(sluice.upstream.requests.length, 0);
});

test("a held key is not lent to web pages, and bad flags are named", async (t) => {
  const sluice = await startProxy(t, {
    handler: echo,
    rules: BUDGETS,
    flags: ["--upstream-key", "k"],
  });
  const requests = [{}, { origin: "https://other.example" }, { host: "rebound.example" }];
  assert.deepEqual(
    await statuses(3, (i) => ask(sluice.proxy, "/", { headers: requests[i] })),
    [200, 403, 403],
  );
  for (const [flags, complaint] of [
    [["--proxy-listen", "127.0.0.1:0"], /--upstream/],
    [proxyFlags("localhost:1"), /--upstream must be like/],
    [proxyFlags("http://user:SECRET@127.0.0.1:1"), /without a user/],
  ]) {
    const { stderr } = run([program, "serve", "--listen", "127.0.0.1:0", ...flags]);
    assert.match(stderr, complaint);
    assert.doesNotMatch(stderr, /SECRET/);
  }
});

test("a caller without a key is refused before its body is read", async (t) => {
  const sluice = await startProxy(t, { rules: `api_keys: []\n${BUDGETS}` });
  const socket = connect(sluice.proxy);
  socket.write(
    "POST / HTTP/1.1\r\nHost: a\r\nExpect: 100-continue\r\nContent-Length: 60000000\r\n\r\n",
  );
  await once(socket, "close");
  assert.match(socket.received, /^HTTP\/1.1 401/);
});

test("credentials that no rule uses are the upstream's business", async (t) => {
  const sluice = await startProxy(t, { handler: echo, rules: PLAIN });
  const headers = { authorization: "a".repeat(5000), "x-api-key": "b" };
  assert.equal((await ask(sluice.proxy, "/", { headers })).status, 200);
});
