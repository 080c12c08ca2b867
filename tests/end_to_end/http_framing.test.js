// The corners of RFC 9112, as bytes on the wire.
import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";

import { connect, serve } from "./support/http.js";
import { eventually, startRedis, startSluice } from "./support/processes.js";

const RULES = "rules: [{name: r, key: host, algorithm: sliding_log, limit: 1, window: 1h}]";

/** Sends the bytes and closes the sending side. */
async function exchange(base, bytes) {
  const socket = connect(base);
  await once(socket.end(bytes), "close");
  return socket.received;
}
const statusesIn = (text) =>
  [...text.matchAll(/HTTP\/1\.1 (\d{3}) /g)].map(([, code]) => Number(code));

test("a request has one Host, which a whole URL replaces", async (t) => {
  const app = await serve(t, (request, response) => response.end(request.url));
  const sluice = await startSluice(t, RULES, [
    "--proxy-listen",
    "127.0.0.1:0",
    "--upstream",
    app.url,
  ]);
  for (const base of [sluice.url, sluice.proxy]) {
    for (const target of ["/healthz", `${base}/healthz`]) {
      const reply = await exchange(base, `GET ${target} HTTP/1.1\r\nHost: a\r\nhost: a\r\n\r\n`);
      assert.match(reply, /^HTTP\/1.1 400 .*two Host headers/s);
    }
  }
  const get = (target, host) => `GET ${target} HTTP/1.1\r\nHost: ${host}\r\n\r\n`;
  const requests =
    get("HTTP://one/v1/auth?x", "two") + get("/v1/auth", "two") + get("/v1/auth", "one");
  assert.deepEqual(
    statusesIn(await exchange(sluice.url, requests + get("http://one", "one"))),
    [200, 200, 429, 200],
  );

  const socket = connect(sluice.proxy);
  socket.write(get(`${sluice.proxy}/a?b`, "x") + get("http://elsewhere.test/a", "elsewhere.test"));
  await eventually(() => statusesIn(socket.received).length === 2);
  socket.destroy();
  assert.deepEqual(statusesIn(socket.received), [200, 400]);
  assert.deepEqual(
    app.requests.map(({ url }) => url),
    ["/a?b"],
  );
});

test("HTTP/1.0 has neither chunks nor 100 Continue", async (t) => {
  const sluice = await startSluice(t, RULES);
  const start = "POST /v1/peek HTTP/1.0\r\nConnection: keep-alive\r\n";
  const chunked = `${start}Transfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n0\r\n\r\nGET /healthz HTTP/1.0\r\n\r\n`;
  assert.deepEqual(statusesIn(await exchange(sluice.url, chunked)), [400]);

  // The first answer shows that the second head, which came with its request, has been read.
  const socket = connect(sluice.url);
  socket.write(
    `${start}Content-Length: 2\r\n\r\n{}${start}Expect: 100-continue\r\nContent-Length: 2\r\n\r\n`,
  );
  await eventually(() => socket.received);
  await once(socket.end("{}"), "close");
  assert.deepEqual(statusesIn(socket.received), [200, 200]);
});

test("every pipelined request is answered after a half-close", async (t) => {
  const redis = await startRedis(t);
  const rules = "rules: [{name: r, algorithm: token_bucket, limit: 4000, window: 30d}]";
  const sluice = await startSluice(t, rules, redis.flags);
  // The pause lets the server see the close while most of the requests are still unread.
  redis.call("CLIENT", "PAUSE", 700);
  const request = "GET /v1/auth HTTP/1.1\r\n\r\n";
  const seen = statusesIn(await exchange(sluice.url, request.repeat(5000)));
  assert.deepEqual(seen, [...Array(4000).fill(200), ...Array(1000).fill(429)]);
});
