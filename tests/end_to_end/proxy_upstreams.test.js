// Several upstreams behind one proxy.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";

import { ask, open, serve } from "./support/http.js";
import { data, metric, startEvents, usageLines, used } from "./support/models.js";
import {
  eventually,
  folder,
  freePort,
  program,
  run,
  startRedis,
  startSluice,
} from "./support/processes.js";
import { answerWith, sendJson } from "./support/providers.js";

const CHAT = "/v1/chat/completions";
const answer = answerWith({ input: 11, output: 7 });
const refuseWith = (status) => (_, response) =>
  sendJson(response, { error: { message: "no" } }, status, { "retry-after": "7" });
const rule = (name, more) => `  - {name: ${name}, algorithm: sliding_log, window: 1h, ${more}}\n`;
const COUNTERS = [
  rule("calls", "limit: 99, count: attempts"),
  rule("tokens", "limit: 1e6, unit: tokens"),
  rule("sent", "limit: 99, key: upstream"),
  "  - {name: slots, algorithm: concurrency, limit: 1}\n",
].join("");

/** Each of `entries` is a handler, a URL, or [either, more fields]. Its key is its name + "-key". */
async function startWith(t, entries, rules, { sections = "", flags = [] } = {}) {
  const file = folder();
  const servers = {};
  let yaml = "upstreams:\n";
  for (const [name, entry] of Object.entries(entries)) {
    const [target, more] = [entry].flat();
    servers[name] = typeof target === "string" ? { url: target } : await serve(t, target);
    fs.writeFileSync(file(`${name}.key`), `${name}-key\n`);
    yaml += `  - {name: ${name}, url: '${servers[name].url}', key_file: ${name}.key, ${more ?? ""}}\n`;
  }
  fs.writeFileSync(file("rules.yaml"), `${yaml}${sections}\nrules:\n${rules}`);
  const line = [
    "--rules",
    file("rules.yaml"),
    "--proxy-listen",
    "127.0.0.1:0",
    "--usage-log",
    file("usage"),
  ];
  const sluice = await startSluice(t, null, [...line, ...flags]);
  const call = (body = {}, path = CHAT) =>
    ask(sluice.proxy, path, { body, headers: { authorization: "Bearer mine" } });
  const counts = () => Object.values(servers).map((server) => server.requests?.length);
  return { ...sluice, ...servers, file, call, counts };
}

for (const [store, options] of Object.entries({
  memory: null,
  Redis: [],
  Cluster: ["--cluster-enabled", "yes"],
})) {
  test(`${store}: calls fill the upstreams in order, and one passed over is charged nothing`, async (t) => {
    const flags = options ? (await startRedis(t, options)).flags : [];
    const rules =
      rule("calls", "limit: 99, count: attempts") +
      rule("tokens", "limit: 1e6, unit: tokens, key: upstream") +
      rule("room", "limit: 5, key: upstream, overrides: [{when: {upstream: west}, limit: 15}]");
    const sluice = await startWith(t, { east: answer, west: answer }, rules, { flags });
    const replies = await Promise.all(Array.from({ length: 20 }, () => sluice.call()));
    assert.deepEqual(new Set(replies.map((reply) => reply.status)), new Set([200]));
    assert.equal((await sluice.call()).status, 429);
    assert.deepEqual(sluice.counts(), [5, 15]);
    assert.deepEqual(await used(sluice, { upstream: "east" }), { calls: 21, tokens: 90, room: 5 });
    assert.equal(await metric(sluice, 'requests_total{reason="over_limit"}'), 1);
    for (const name of ["east", "west"]) {
      const keys = sluice[name].requests.map((request) => request.headers.authorization);
      assert.deepEqual(new Set(keys), new Set([`Bearer ${name}-key`]));
    }
  });
}

test("conditions, prices and bans decide which upstreams a call may go to", async (t) => {
  const entries = {
    east: [answer, "when: {model: {prefix: gpt}}"],
    west: [answer, "when: {model: [gpt-a, gpt-b, other]}, key_header: Api-Key"],
  };
  const sections =
    "prices: [{when: {model: gpt-a}, input: 1, output: 1}, {when: {upstream: west}, input: 2, output: 2}]";
  const sluice = await startWith(t, entries, rule("money", "limit: $1, unit: money"), { sections });
  for (const model of ["gpt-a", "gpt-b", "other"]) await sluice.call({ model });
  assert.deepEqual([sluice.counts(), await used(sluice)], [[1, 2], { money: 18 + 36 + 36 }]);
  const { authorization, "api-key": key } = sluice.west.requests[0].headers;
  assert.deepEqual([authorization, key], [undefined, "west-key"]);
  assert.match((await sluice.call({ model: "gpt-c" })).json.error.message, /has no price/);
  const lost = await sluice.call({ model: "x" });
  assert.deepEqual(
    [lost.status, lost.json.error.message],
    [404, 'no upstream takes this request for the model "x"'],
  );

  const ban = (upstream) =>
    ask(sluice.url, "/v1/block", { body: { attributes: { upstream }, for_ms: 1e5 } });
  await ban("east");
  await sluice.call({ model: "gpt-a" });
  await ban("west");
  assert.deepEqual(
    [(await sluice.call({ model: "gpt-a" })).status, sluice.counts()],
    [429, [1, 3]],
  );
});

for (const [name, refusal] of Object.entries({
  "a 429": refuseWith(429),
  "a 500": refuseWith(500),
  "a closed connection": (request) => request.socket.destroy(),
  "no connection": null,
  "an error event": (_, response) => startEvents(response).end(data({ error: {} })),
  "a refusal that never ends": (_, response) => response.writeHead(503).write("bu"),
  "a long refusal": (_, response) => response.writeHead(503).end("x".repeat(1e6)),
})) {
  test(`after ${name} the call goes to the next upstream, and counts once`, async (t) => {
    const east = refusal ?? `http://127.0.0.1:${await freePort()}`;
    const sluice = await startWith(t, { east, west: answer }, COUNTERS);
    const body = { prompt: "x".repeat(200_000), stream: true };
    const reply = await sluice.call(body);
    assert.match(reply.text, /Hello/);
    assert.match(reply.headers.ratelimit, /"calls";r=98/);
    assert.equal(JSON.parse(sluice.west.requests[0].body).prompt, body.prompt);
    assert.equal(sluice.west.requests[0].headers.authorization, "Bearer west-key");
    for (const upstream of ["east", "west"])
      assert.deepEqual(await used(sluice, { upstream }), {
        calls: 1,
        tokens: 18,
        sent: 1,
        slots: 0,
      });
    const [line] = await usageLines(sluice.file("usage"), 1);
    assert.deepEqual(
      [line.attributes.upstream, line.refused_by, line.status],
      ["west", "east", 200],
    );
    assert.equal(await metric(sluice, "upstream_failovers_total"), 1);
  });
}

test("a refusal is a failure of its upstream, and not of the caller", async (t) => {
  const rules =
    rule("mine", "limit: 1, count: failures") +
    rule("theirs", "limit: 2, count: failures, key: upstream");
  const sluice = await startWith(t, { east: refuseWith(503), west: answer }, rules);
  for (let i = 0; i < 4; i++) assert.equal((await sluice.call()).status, 200);
  assert.deepEqual([sluice.counts(), await used(sluice)], [[2, 4], { mine: 0 }]);
});

test("an upstream without a key does not get the key that a client has for Sluice", async (t) => {
  const local = await serve(t, answer);
  const sections = `  - {name: local, url: '${local.url}'}
api_keys: [{sha256: c48a01f49fd0f2cc404bc3cbbc80e91457a3d41bb429a695243de4c61794155c}]`;
  const sluice = await startWith(t, { east: refuseWith(503) }, COUNTERS, { sections });
  await ask(sluice.proxy, CHAT, { body: {}, headers: { authorization: "Bearer demo-key" } });
  assert.doesNotMatch(`${local.requests[0].rawHeaders}`, /-key/);
});

test("a call goes on only once, and the client gets the last refusal as it was sent", async (t) => {
  const twice = await startWith(t, { a: refuseWith(503), b: refuseWith(429), c: answer }, COUNTERS);
  assert.deepEqual([(await twice.call()).status, twice.counts()], [429, [1, 1, 0]]);

  const full = rule("full", "limit: 0, when: {upstream: b}");
  const stuck = await startWith(t, { a: refuseWith(529), b: answer }, COUNTERS + full);
  const { status, headers, json } = await stuck.call();
  assert.deepEqual(
    [status, headers["retry-after"], json],
    [529, "7", { error: { message: "no" } }],
  );
  assert.deepEqual(await used(stuck), { calls: 1, tokens: 0, slots: 0 });
  assert.equal((await usageLines(stuck.file("usage"), 1))[0].status, 529);
});

test("a call stays where it may have had an effect, or would fare no better", async (t) => {
  const handler = (request, response) => {
    const { fate } = JSON.parse(request.body);
    if (fate === "cut")
      startEvents(response).write(data({ choices: [] }), () => request.socket.end());
    else if (fate) refuseWith(fate)(request, response);
  };
  const flags = ["--upstream-timeout", "500ms"];
  const sluice = await startWith(t, { east: handler, west: answer }, COUNTERS, { flags });
  assert.equal((await sluice.call({ fate: 400 })).status, 400);
  assert.equal((await sluice.call({ fate: 500 }, "/v1/batches")).status, 500);
  assert.equal((await sluice.call({})).status, 504);
  await assert.rejects(sluice.call({ fate: "cut" }));
  assert.deepEqual(sluice.counts(), [4, 0]);
});

test("a waiting call goes to whichever upstream has room first", async (t) => {
  const held = [];
  const hold = (_, response) => held.push(startEvents(response)) && response.write(":\n\n");
  const rules = "  - {name: slots, key: upstream, algorithm: concurrency, limit: 1}";
  const { flags } = await startRedis(t);
  const sluice = await startWith(t, { east: hold, west: hold }, rules, {
    sections: "proxy: {max_wait: 1m}",
    flags,
  });
  const start = async () =>
    (await open(sluice.proxy, CHAT, { body: {} })).on("error", () => {}).resume();
  await start();
  await start();
  const waiting = start();
  await eventually(async () => (await metric(sluice, "waiters")) > 0);
  held[1].end();
  await waiting;
  assert.deepEqual([sluice.counts(), await metric(sluice, "waiters")], [[1, 2], 0]);
});

test("a reload changes keys and routes, and a bad one changes nothing", async (t) => {
  const sluice = await startWith(t, { east: answer, west: answer }, COUNTERS);
  const reloads = (result, count) =>
    eventually(async () => (await metric(sluice, `reloads_total{result="${result}"}`)) >= count);
  await sluice.call();
  fs.writeFileSync(sluice.file("east.key"), "new-key");
  await reloads("ok", 1);
  await sluice.call();
  assert.equal(sluice.east.requests[1].headers.authorization, "Bearer new-key");

  const yaml = fs.readFileSync(sluice.file("rules.yaml"), "utf8");
  fs.writeFileSync(sluice.file("rules.yaml"), yaml.replace(sluice.east.url, sluice.west.url));
  await reloads("ok", 2);
  await sluice.call();
  fs.writeFileSync(sluice.file("rules.yaml"), "rules: []");
  await reloads("failed", 1);
  await sluice.call();
  assert.deepEqual(sluice.counts(), [2, 2]);
});

test("upstreams cannot go with the flags for one, nor lend their keys to strangers", () => {
  const file = folder({
    "rules.yaml": "rules: []\nupstreams:\n  - {name: a, url: 'http://127.0.0.1:1', key_file: key}",
    key: "k",
  });
  const line = [program, "serve", "--listen", "127.0.0.1:0", "--rules", file("rules.yaml")];
  for (const [flags, complaint] of [
    [["--upstream", "http://127.0.0.1:1"], /rules.yaml:2: upstreams: cannot go with --upstream;/],
    [["--upstream-key", "k"], /rules.yaml:2: upstreams: cannot go with --upstream-key/],
  ])
    assert.match(run([...line, "--proxy-listen", "127.0.0.1:0", ...flags]).stderr, complaint);
  assert.match(
    run([...line, "--proxy-listen", "0.0.0.0:0"]).stderr,
    /could use the upstreams' keys/,
  );
});
