// The example files, through the real gateways.
import assert from "node:assert/strict";
import { once } from "node:events";
import fs from "node:fs";
import net from "node:net";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { BALANCERS, GATEWAYS, startBalancer, startGateway } from "./support/gateways.js";
import { ask, remaining, serve, statuses } from "./support/http.js";
import { eventually, freeze, program, startOn, startRedis } from "./support/processes.js";

const oneRule = (fields) => `rules: [{name: only, window: 1h, ${fields}}]`;
const startApp = (t) => serve(t, (_, response) => response.end("app"));

const FORGED = {
  "X-Forwarded-For": ["192.0.2.1", `192.0.2.2, ${BALANCERS[0]}`],
  "X-Forwarded-Method": "FORGED",
  "X-Forwarded-Host": "forged.test",
  "X-Forwarded-Uri": "/forged",
  "X-Forwarded-Proto": "forged",
  "X-Forwarded-Prefix": "/forged",
  "X-Forwarded-Tls-Client-Cert": "forged",
  "X-Real-Ip": "192.0.2.3",
};

/** Sends these bytes, and resolves to the status of the last reply, or 0 if there is none. */
async function sendRaw(url, text, { hangUp = false } = {}) {
  const socket = net.connect(new URL(url).port, "127.0.0.1").on("error", () => {});
  let received = "";
  socket.on("data", (bytes) => (received += bytes));
  socket[hangUp ? "end" : "write"](text, "latin1");
  await new Promise((resolve) => socket.on("close", resolve));
  return Number(received.match(/(?<=^HTTP\/1\.[01] )\d+/gm)?.at(-1) ?? 0);
}

const raw = (headers, line = "GET /", body = "") =>
  `${line} HTTP/1.1\r\nHost: shop.test\r\nConnection: close\r\n${headers}\r\n\r\n${body}`;
const padding = (count, bytes) =>
  Array.from({ length: count }, (_, i) => `X-${i}: ${"x".repeat(bytes)}`).join("\r\n");

const ODD_REQUESTS = {
  "30 KB of headers": raw(padding(4, 7500)),
  "more headers than Sluice takes": raw(padding(8, 7500)),
  "about as many as Go takes": raw(padding(131, 7990)),
  "one huge header": raw(padding(1, 900_000)),
  "5,000 headers": raw(padding(5000, 1)),
  "a long path": raw("A: b", `GET /${"x".repeat(8000)}`),
  "a huge query": raw("A: b", `GET /?${"x".repeat(500_000)}`),
  "many hops": raw(`X-Forwarded-For: ${"127.0.0.1,".repeat(700)}`),
  "bytes that are no text": raw("A: \xff\xfe", "GET /\xff?\xfe"),
  "a control character": raw("A: b\x01\x7f"),
  "an odd name": raw("A(b): c"),
  "a folded line": raw("A: b\r\n c"),
  "a bad escape": raw("A: b", "GET /?%zz;{err}"),
  "an upgrade": raw("Connection: upgrade\r\nUpgrade: websocket"),
  "an odd upgrade": raw("Connection: upgrade\r\nUpgrade: \xff"),
  "hop-by-hop names": raw("Connection: X-Forwarded-For, X-Forwarded-Uri, Host"),
  "an expectation": raw("Expect: 100-continue\r\nContent-Length: 1", "POST /", "x"),
  "a trailer": raw("Transfer-Encoding: chunked\r\nTrailer: A", "POST /", "0\r\nA: b\r\n\r\n"),
  "an odd trailer": raw("Transfer-Encoding: chunked\r\nTrailer: A(", "POST /", "0\r\n\r\n"),
  "a bad chunk": raw("Transfer-Encoding: chunked", "POST /", "zz\r\n"),
  "a tunnel": raw("A: b", "CONNECT shop.test:80"),
  "no host": "GET / HTTP/1.0\r\n\r\n",
};

for (const kind of Object.keys(GATEWAYS)) {
  test(`two of ${kind} share one limit`, async (t) => {
    const [redis, app] = [await startRedis(t), await startApp(t)];
    const gateways = [
      await startGateway(t, kind, app, { flags: redis.flags }),
      await startGateway(t, kind, app, { flags: redis.flags }),
    ];
    const send = (i, path, options) =>
      ask(gateways[i % 2].url, path, { localAddress: "127.0.0.2", ...options });

    const logins = ["/login", "//login", "/a/../login", "/%6cogin", "/login?deny_status=418"];
    const forged = (i) => ({
      "X-Forwarded-For": `192.0.2.${i}`,
      "X-Forwarded-Uri": "/",
      "X-Forwarded-Method": "GET",
    });
    const seen = await statuses(5, (i) => send(i, logins[i], { body: "x", headers: forged(i) }));
    assert.deepEqual(seen, [200, 200, 200, 429, 429]);

    assert.deepEqual(await statuses(8, (i) => send(i, "/")), [...Array(7).fill(200), 429]);
    const denial = await send(0, "/");
    assert.match(denial.headers["retry-after"], /^[1-6]$/);
    assert.match(denial.headers.ratelimit, /^"per-address";r=0/);
    assert.equal(denial.headers["ratelimit-policy"], '"per-address";q=10;w=60');
    assert.equal((await send(0, "/", { localAddress: "127.0.0.3" })).text, "app");

    redis.child.kill("SIGKILL");
    assert.equal((await send(0, "/login", { body: "x", localAddress: "127.0.0.4" })).status, 503);
  });

  test(`${kind} passes on a bad credential, a bad request, a rule that cannot work and a ban`, async (t) => {
    const rules = `api_keys: {required: false, keys: [{sha256: '${"a".repeat(64)}', tenant: a}]}
rules: [{name: slots, when: {path: /slots}, algorithm: concurrency, limit: 1}]`;
    const { flags } = await startRedis(t);
    const { url, sluice } = await startGateway(t, kind, await startApp(t), { rules, flags });
    assert.equal((await ask(url, "/", { headers: { "X-Api-Key": "wrong" } })).status, 401);
    assert.equal((await ask(url, "/slots")).status, 500);
    await sluice.child.says(/rule "slots" needs settling/);
    assert.equal((await ask(url, "/", { headers: { "X-Original-URI": "/other" } })).status, 400);

    const body = { attributes: { ip: "127.0.0.5" }, for_ms: 3_600_000 };
    await ask(sluice.url, "/v1/block", { body });
    const banned = await ask(url, "/", { localAddress: "127.0.0.5" });
    assert.equal(banned.status, 429);
    assert.ok(banned.headers["retry-after"] > 3500);
    assert.equal((await ask(url, "/", { localAddress: "127.0.0.6" })).status, 200);
  });

  test(`behind load balancers, ${kind} gives each client a key that it cannot choose`, async (t) => {
    const app = await startApp(t);
    const rules = oneRule("key: [ip, method, host, path], algorithm: sliding_log, limit: 2");
    const { url, sluice } = await startGateway(t, kind, app, { rules });
    const oneHop = await startBalancer(t, BALANCERS[0], url);
    const twoHops = await startBalancer(t, BALANCERS[1], oneHop);
    const unlisted = await startBalancer(t, "127.0.0.12", oneHop);
    const send = (base, localAddress, headers) =>
      ask(base, "/cart?a=b", {
        localAddress,
        body: "x",
        headers: { Host: "shop.test", ...headers },
      });
    const left = async (ip) =>
      (await remaining(sluice, { ip, method: "POST", host: "shop.test", path: "/cart" })).only;

    for (const [way, base] of [url, oneHop, twoHops].entries()) {
      for (const ip of [`127.0.1.${way + 1}`, `127.0.2.${way + 1}`]) {
        const seen = await statuses(3, (i) => send(base, ip, i === 0 ? {} : FORGED));
        assert.deepEqual([seen, await left(ip)], [[200, 200, 429], 0], ip);
      }
    }
    await send(unlisted, "127.0.3.1", FORGED);
    assert.deepEqual([await left("127.0.0.12"), await left("127.0.3.1")], [1, 2]);
    for (const ip of BALANCERS) assert.equal(await left(ip), 2);

    // A gateway's own headers must stay its own. nginx writes none, and Caddy three.
    const own = {
      nginx: [],
      caddy: ["X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"],
      traefik: Object.keys(FORGED),
    }[kind];
    for (const [way, base] of [url, oneHop].entries()) {
      const ip = `127.0.4.${way + 1}`;
      await statuses(2, (i) => send(base, ip, i === 0 ? {} : FORGED));
      const [honest, forged] = app.requests.slice(-2).map((request) => request.headers);
      if (kind === "traefik" && base === oneHop) {
        // Traefik trusts the balancer, so the application gets the hops, to read from the right.
        assert.equal(honest["x-forwarded-for"], `${ip}, ${BALANCERS[0]}`);
        forged["x-forwarded-for"] = forged["x-forwarded-for"].split(", ").slice(-2).join(", ");
      }
      for (const name of own.map((name) => name.toLowerCase()))
        assert.equal(forged[name], honest[name], name);
    }
  });

  test(`${kind} fails open while Sluice is stopped, and limits again when it is back`, async (t) => {
    const app = await serve(t, (request, response) =>
      request.url === "/dead"
        ? request.socket.destroy()
        : response.writeHead(200, { Connection: "close" }).end("app"),
    );
    const rules = oneRule("key: [ip], algorithm: sliding_log, limit: 1");
    const { url, sluice } = await startGateway(t, kind, app, { rules });
    const seen = () => app.requests.splice(0).map(({ method, url, body }) => [method, url, body]);
    const askDeadApp = async () => {
      assert.equal((await ask(url, "/dead")).status, 502);
      assert.deepEqual(seen(), [["GET", "/dead", ""]]);
    };
    await askDeadApp();
    assert.equal((await ask(url, "/")).status, 429);

    await sluice.child.finish();
    const body = "0123456789".repeat(30_000);
    for (const headers of [{}, { "Transfer-Encoding": "chunked" }]) {
      const reply = await ask(url, "/cart?a=b", { method: "PUT", body, headers });
      assert.deepEqual([reply.status, reply.text], [200, "app"]);
      assert.deepEqual(seen(), [["PUT", "/cart?a=b", body]]);
    }
    await askDeadApp();
    await ask(url, "/", { headers: FORGED, localAddress: "127.0.0.2" });
    if (kind !== "nginx") assert.equal(app.requests[0].headers["x-forwarded-for"], "127.0.0.2");

    const { host, port } = new URL(sluice.url);
    await startOn(t, port, [program, "serve", "--listen", host, "--rules", sluice.rulesFile]);
    assert.deepEqual(await statuses(2, () => ask(url, "/")), [200, 429]);
  });

  test(`${kind} fails closed after the edit that its example names`, async (t) => {
    const app = await startApp(t);
    const { url, sluice } = await startGateway(t, kind, app, { edit: GATEWAYS[kind].failClosed });
    assert.deepEqual(
      await statuses(4, () => ask(url, "/login", { body: "x" })),
      [200, 200, 200, 429],
    );
    await sluice.child.finish();
    assert.equal((await ask(url, "/")).status, kind === "caddy" ? 502 : 500);
    assert.equal(app.requests.length, 3);
  });

  test(`${kind} fails open when a frozen Sluice has had its time`, async (t) => {
    const app = await startApp(t);
    const edit = (text) => text.replace(/\b20s\b/, "1s");
    const { url, sluice } = await startGateway(t, kind, app, { edit });
    await freeze(sluice.child);
    const began = performance.now();
    const reply = await ask(url, "/", { body: "x" }).finally(() => sluice.child.kill("SIGCONT"));
    assert.deepEqual([reply.text, app.requests.map(({ body }) => body)], ["app", ["x"]]);
    assert.ok(performance.now() - began > 900);
  });

  test(`no odd request makes ${kind} fail open`, async (t) => {
    const app = await startApp(t);
    const rules = oneRule("algorithm: sliding_log, limit: 1");
    const { url } = await startGateway(t, kind, app, { rules });
    for (const [name, text] of Object.entries(ODD_REQUESTS)) {
      const status = await sendRaw(url, text);
      // A gateway may reset the connection of a request that is too large for it.
      assert.ok(status >= 400 || (status === 0 && text.length > 32_768), `${name}: ${status}`);
      await sendRaw(url, text, { hangUp: true });
      assert.equal(app.requests.length, 0, name);
    }
    assert.equal((await ask(url, "/")).status, 429);
  });

  test(`${kind} does not fail open when a client hangs up on a held answer`, async (t) => {
    const app = await startApp(t);
    const rules = oneRule("algorithm: leaky_bucket, limit: 1, max_wait: 1h");
    const { url, sluice } = await startGateway(t, kind, app, { rules });
    const room = async () => (await remaining(sluice)).only;
    for (const hangUp of ["end", "resetAndDestroy"]) {
      const socket = net.connect(new URL(url).port, "127.0.0.1").on("error", () => {});
      socket.resume().write(raw("A: b"));
      await eventually(async () => (await room()) === 0);
      await once(socket[hangUp](), "close");
      await eventually(async () => (await room()) === 1);
    }
    await sleep(200);
    assert.equal(app.requests.length, 0);
  });
}

test("nginx keeps its connection to Sluice through admissions and denials", async (t) => {
  const { flags } = await startRedis(t);
  const { url, sluice } = await startGateway(t, "nginx", await startApp(t), { flags });
  const port = Number(new URL(sluice.url).port).toString(16).toUpperCase();
  const connections = () =>
    fs
      .readFileSync("/proc/net/tcp", "utf8")
      .match(new RegExp(`0100007F:\\w+ 0100007F:${port} 01 `, "g"));
  const before = connections();
  assert.equal(before.length, 1);
  assert.equal((await statuses(20, () => ask(url, "/"))).at(-1), 429);
  assert.deepEqual(connections(), before);
});

test("the headers of many rules do not make nginx fail open", async (t) => {
  const rule = (_, i) =>
    `{name: ${"r".repeat(80)}${i}, algorithm: sliding_log, limit: 1, window: 1h}`;
  const rules = `rules: [${Array.from({ length: 64 }, rule)}]`;
  const { url } = await startGateway(t, "nginx", await startApp(t), { rules });
  const denial = await ask(url, "/");
  assert.deepEqual([denial.status, denial.headers.ratelimit.split(", ").length], [429, 64]);
});
