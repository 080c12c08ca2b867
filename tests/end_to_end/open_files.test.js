// The server under a low limit on open files.
import assert from "node:assert/strict";
import { once } from "node:events";
import fs from "node:fs";
import http2 from "node:http2";
import { test } from "node:test";
import { promisify } from "node:util";

import { ask, connect, remaining, serve } from "./support/http.js";
import { answerAsModel, proxyFlags } from "./support/models.js";
import {
  certificate,
  eventually,
  program,
  run,
  startRedis,
  startSluice,
} from "./support/processes.js";

const RULES = "rules: [{name: calls, algorithm: sliding_log, limit: 10000, window: 1h}]";
const CHAT = "/v1/chat/completions";
const body = { model: "m" };

/** `limit` is "SOFT:HARD", or one number for both. */
const limited = (limit) => ["prlimit", `--nofile=${limit}`, program];
const startWithFiles = (t, limit, flags) => startSluice(t, RULES, flags, {}, limited(limit));
const boundOf = (sluice, flag) =>
  Number(sluice.child.output.match(`(\\d+)(?: connections)? on ${flag}`)[1]);
const isHealthy = async (sluice) => (await ask(sluice.url, "/healthz")).status === 200;

/** An upstream that answers nothing until its `release` is called. */
async function slowUpstream(t) {
  let release;
  const released = new Promise((resolve) => (release = resolve));
  const upstream = await serve(t, (...call) => released.then(() => answerAsModel(...call)));
  return Object.assign(upstream, { release, keepAliveTimeout: 0 });
}

/** Resolves to whether the gRPC server took the connection. */
function connectGrpc(t, sluice) {
  const session = http2.connect(`http://${sluice.grpc}`).on("error", () => {});
  t.after(() => session.destroy());
  const taken = new Promise((resolve) =>
    session.on("remoteSettings", () => resolve(true)).on("close", () => resolve(false)),
  );
  return { session, taken };
}

/**
 * Resolves to the lowest free descriptor. The limit on open files bounds their numbers, so a gap
 * left at start-up would put a listener's spare descriptor beyond it. Idle connections fill those.
 */
async function fillGapsInDescriptors(t, sluice) {
  for (let count = 0; count < 16; count++) {
    const socket = connect(sluice.url);
    t.after(() => socket.destroy());
    socket.write("GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n");
    await once(socket, "data");
  }
  const used = fs.readdirSync(`/proc/${sluice.child.pid}/fd`).map(Number);
  return [...Array(1024).keys()].find((number) => !used.includes(number));
}

// The gRPC library is not built for ThreadSanitizer, which then reports races all through it.
const testWithGrpc = run(["ldd", program]).stdout.includes("libtsan") ? test.skip : test;

test("calls past the limit get a 503 and cost nothing, and all else goes on", async (t) => {
  const [upstream, redis] = [await slowUpstream(t), await startRedis(t)];
  const sluice = await startWithFiles(t, 1024, [...proxyFlags(upstream.url), ...redis.flags]);
  const bound = boundOf(sluice, "--proxy-listen");
  assert.ok(bound > 300 && bound < 512, `${bound}`);
  const replies = [];
  const calls = Array.from({ length: 600 }, async () =>
    replies.push(await ask(sluice.proxy, CHAT, { body })),
  );
  await eventually(() => upstream.requests.length + replies.length === 600);
  assert.equal(upstream.requests.length, bound);
  for (const { status, headers, json } of replies)
    assert.deepEqual([status, headers["retry-after"], json.error.type], [503, "1", "server_error"]);
  await eventually(
    async () => (await ask(sluice.proxy, "/v1/messages", { body })).json.error.type === "api_error",
  );

  assert.ok(await isHealthy(sluice));
  redis.call("CLIENT", "KILL", "TYPE", "normal");
  await eventually(async () => (await remaining(sluice)).calls === 10_000 - bound);
  fs.writeFileSync(sluice.rulesFile, `${RULES}\n`);
  await sluice.child.says(/reloaded/);

  upstream.release();
  await Promise.all(calls);
  assert.equal(replies.filter((reply) => reply.status === 200).length, bound);
  const upstreamConnections = promisify(upstream.getConnections.bind(upstream));
  await eventually(async () => (await upstreamConnections()) <= 1024 / 8);
  await eventually(async () => (await ask(sluice.proxy, CHAT, { body })).status === 200);
  assert.doesNotMatch(sluice.child.output, /no file descriptor|upstream failed/);
});

testWithGrpc("silent connections to one listener leave room for the others", async (t) => {
  const upstream = await serve(t, answerAsModel);
  const flags = [...proxyFlags(upstream.url), "--grpc-listen", "127.0.0.1:0"];
  const sluice = await startWithFiles(t, 256, flags);
  const sockets = Array.from({ length: 300 }, () => connect(sluice.url));
  const refused = () => sockets.filter((socket) => socket.received.startsWith("HTTP/1.1 503"));
  await eventually(() => refused().length === 300 - boundOf(sluice, "--listen"));
  assert.equal((await ask(sluice.proxy, CHAT, { body })).status, 200);
  assert.ok(await connectGrpc(t, sluice).taken);
  for (const socket of sockets) socket.destroy();
  await eventually(() => isHealthy(sluice));
  assert.doesNotMatch(sluice.child.output, /no file descriptor/);
});

testWithGrpc("gRPC takes only its part, and takes more when some have closed", async (t) => {
  const sluice = await startWithFiles(t, 256, ["--grpc-listen", "127.0.0.1:0"]);
  const clients = Array.from({ length: 300 }, () => connectGrpc(t, sluice));
  const taken = await Promise.all(clients.map((client) => client.taken));
  assert.equal(taken.filter(Boolean).length, boundOf(sluice, "--grpc-listen"));
  assert.ok(await isHealthy(sluice));
  for (const { session } of clients) session.destroy();
  await eventually(() => connectGrpc(t, sluice).taken);
});

test("a client of TLS gets its 503 too", async (t) => {
  const { cert, key, pem } = certificate();
  const flags = ["--max-connections", "1", "--tls-cert", cert, "--tls-key", key];
  const sluice = await startSluice(t, RULES, flags);
  const first = connect(sluice.url);
  await once(first, "connect");
  assert.equal((await ask(sluice.url, "/healthz", { ca: pem.cert })).status, 503);
  first.destroy();
});

testWithGrpc(
  "with no descriptor left at all, clients get a 503, and every listener recovers",
  async (t) => {
    if (run(["ldd", program]).stdout.includes("libubsan"))
      return t.skip(
        "UBSan opens a pipe to check an object's type, and reports a fault if it cannot",
      );
    const upstream = await serve(t, answerAsModel);
    const flags = [...proxyFlags(upstream.url), "--grpc-listen", "127.0.0.1:0"];
    const sluice = await startWithFiles(t, 1024, flags);
    const { pid } = sluice.child;
    const setLimit = (soft) =>
      assert.equal(run(["prlimit", "--pid", pid, `--nofile=${soft}:`]).status, 0);
    const lowestFree = await fillGapsInDescriptors(t, sluice);

    // Enough for the client's connection, but not for the upstream's.
    setLimit(lowestFree + 1);
    const reply = await ask(sluice.proxy, CHAT, { body });
    assert.deepEqual([reply.status, reply.headers["retry-after"]], [503, "1"]);

    setLimit(lowestFree);
    const socket = connect(sluice.url);
    await once(socket, "close");
    assert.match(socket.received, /^HTTP\/1.1 503/);
    assert.equal(await connectGrpc(t, sluice).taken, false);
    await sluice.child.says(/no file descriptor is left/);

    setLimit(1024);
    assert.ok(await isHealthy(sluice));
    assert.equal((await ask(sluice.proxy, CHAT, { body })).status, 200);
    assert.ok(await connectGrpc(t, sluice).taken);
  },
);

test("the soft limit is raised, and flags that cannot take effect say so", async (t) => {
  const logOf = async (...setting) => (await startWithFiles(t, ...setting)).child.output;
  const fitting = await logOf("64:1024", ["--max-connections", "900", "--max-waiters", "900"]);
  assert.doesNotMatch(fitting, /open files|cannot take effect/);

  const usual = await logOf("64:1024", []);
  assert.match(usual, /info the limit of 1024 open files allows 922 connections on --listen/);
  assert.doesNotMatch(usual, /cannot take effect/);

  const beyond = await logOf(1024, ["--max-connections", "5000", "--max-waiters", "1000"]);
  assert.match(beyond, /warning --max-connections 5000 cannot take effect above 922/);
  assert.match(beyond, /warning --max-waiters 1000 cannot take effect.* at most 922/);

  const crowded = run([...limited(256), "serve", "--listen", "127.0.0.1:0", "--threads", "100"]);
  assert.equal(crowded.status, 1);
  assert.match(crowded.stderr, /--threads 100 needs at least 348 open files, and the limit is 256/);
});
