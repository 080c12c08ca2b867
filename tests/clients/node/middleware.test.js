// Real Express and Fastify applications.
import assert from "node:assert/strict";
import { once } from "node:events";
import { PassThrough } from "node:stream";
import { test } from "node:test";

import express from "express";
import Fastify from "fastify";

import { callOf, fastifyHook, middleware } from "../../../clients/node/src/index.js";
import { ask, connect as dial, statuses } from "../../end_to_end/support/http.js";
import { eventually } from "../../end_to_end/support/processes.js";
import { connect, nowhere, startServer } from "./support.js";

const OPTIONS = {
  attributes: async ({ query }) => (Object.keys(query).length > 0 ? { ...query } : null),
};

function endless() {
  const stream = new PassThrough();
  stream.write("more");
  return stream;
}

const settleLate = (request) => setTimeout(() => callOf(request).settle({ tokens: 700 }), 100);

const FRAMEWORKS = {
  async Express(t, limits, options) {
    const app = express().set("env", "test");
    app.use(middleware(limits, { ...OPTIONS, ...options }));
    app.get("/status/:code", (request, reply) => reply.status(+request.params.code).send("hello"));
    app.get("/settle", (request, reply) => {
      callOf(request).settle({ tokens: 7 });
      reply.end();
    });
    app.get("/late", (request, reply) => reply.on("close", () => settleLate(request)));
    app.get("/crash", () => JSON.parse(""));
    app.get("/stream", (_, reply) => endless().pipe(reply));
    const server = app.listen(0, "127.0.0.1");
    await once(server, "listening");
    t.after(() => server.close().closeAllConnections());
    return `http://127.0.0.1:${server.address().port}`;
  },

  async Fastify(t, limits, options) {
    const app = Fastify({ forceCloseConnections: true });
    app.addHook("onRequest", fastifyHook(limits, { ...OPTIONS, ...options }));
    app.get("/status/:code", (request, reply) => reply.code(+request.params.code).send("hello"));
    app.get("/settle", async (request) => void callOf(request).settle({ tokens: 7 }));
    app.get("/crash", () => JSON.parse(""));
    app.get("/late", (request, reply) => void reply.raw.on("close", () => settleLate(request)));
    app.get("/stream", async () => endless());
    t.after(() => app.close());
    return app.listen({ host: "127.0.0.1", port: 0 });
  },
};

const get = (path) => `GET ${path} HTTP/1.1\r\nHost: app\r\n\r\n`;

for (const [name, serve] of Object.entries(FRAMEWORKS)) {
  async function setUp(t, options) {
    const server = await startServer(t);
    return { server, app: await serve(t, connect(t, server.url), options) };
  }

  test(`${name} sets the headers, and answers 429`, async (t) => {
    const { app } = await setUp(t);
    const first = await ask(app, "/status/201?user=a");
    assert.deepEqual([first.status, first.text], [201, "hello"]);
    assert.match(first.headers.ratelimit, /^"per-user";r=1/);
    assert.equal(first.headers["ratelimit-policy"], '"per-user";q=2;w=3600');
    await ask(app, "/status/200?user=a");
    const { status, headers, json } = await ask(app, "/status/200?user=a");
    assert.deepEqual([status, json["violated-policies"]], [429, ["per-user"]]);
    assert.ok(headers["retry-after"] > 3500 && headers["retry-after"] <= 3600);
    assert.equal((await ask(app, "/status/200")).headers.ratelimit, undefined);
  });

  test(`${name} counts errors as failures, and lets a handler settle`, async (t) => {
    const { server, app } = await setUp(t);
    for (const [path, login] of [
      ["status/302", 0],
      ["status/401", 1],
      ["crash", 2],
    ]) {
      await ask(app, `/${path}?email=a&team=a`);
      await eventually(async () => (await server.used({ team: "a" })).slots === 0);
      assert.deepEqual(await server.used({ email: "a" }), { login });
    }
    await ask(app, "/settle?team=b");
    await eventually(async () => (await server.used({ team: "b" })).tokens === 7);
  });

  test(`${name} holds slots until the client hangs up, pipelined ones too`, async (t) => {
    const { server, app } = await setUp(t);
    const client = dial(app);
    client.write(get("/stream?team=a&email=a&buyer=a") + get("/status/200?team=a").repeat(2));
    await eventually(async () => client.received && (await server.used({ team: "a" })).slots === 3);
    client.destroy();
    await eventually(async () => (await server.used({ team: "a" })).slots === 0);
    assert.deepEqual(await server.used({ email: "a", buyer: "a" }), { login: 1, paid: 1 });
  });

  test(`${name} charges the real cost of a request whose client hangs up`, async (t) => {
    const { server, app } = await setUp(t, { cost: async () => ({ tokens: 10 }) });
    const client = dial(app);
    client.write(get("/late?team=a"));
    await eventually(async () => (await server.used({ team: "a" })).tokens === 10);
    await ask(app, "/status/200?user=a"); // By its reply, the first request is in its handler.
    client.destroy();
    await eventually(async () => (await server.used({ team: "a" })).slots === 0);
    assert.equal((await server.used({ team: "a" })).tokens, 700);
  });

  test(`${name} drops a waiting request whose client hangs up`, async (t) => {
    const { server, app } = await setUp(t, { maxWaitMs: 60_000 });
    const waiters = async () => (await ask(server.url, "/v1/stats")).json.waiters;
    const [holder, waiter] = [dial(app), dial(app)];
    holder.write(get("/stream?only=a"));
    await eventually(() => holder.received);
    waiter.write(get("/stream?only=a"));
    await eventually(async () => (await waiters()) === 1);
    waiter.destroy();
    await eventually(async () => (await waiters()) === 0);
    holder.destroy();
    assert.equal((await ask(app, "/status/200?only=a")).status, 200);
  });

  test(`${name} marks an outage`, async (t) => {
    const address = await nowhere();
    for (const [onError, expected] of [
      ["allow", 200],
      ["deny", 503],
    ]) {
      const app = await serve(t, connect(t, `http://${address}`, { onError }));
      const { status, headers, text } = await ask(app, "/status/200?user=a");
      assert.deepEqual([status, headers["sluice-degraded"]], [expected, "true"]);
      assert.ok(!text.includes(address));
    }
  });

  test(`${name} makes a wrong token or forgotten attributes a server error`, async (t) => {
    const { url } = await startServer(t, [], { SLUICE_TOKEN: "right" });
    const apps = [
      await serve(t, connect(t, url, { token: "wrong" })),
      await serve(t, connect(t, url, { token: "right" }), { attributes: () => {} }),
    ];
    assert.deepEqual(await statuses(2, (i) => ask(apps[i], "/status/200?user=a")), [500, 500]);
  });
}
