// The proxy's --usage-log. proxy_budgets.test.js checks that its lines add up.
import assert from "node:assert/strict";
import fs from "node:fs";
import http from "node:http";
import { test } from "node:test";

import { ask, connect, open } from "./support/http.js";
import {
  answerAsModel,
  data,
  metric,
  proxyFlags,
  startEvents,
  startProxy,
  usageLines,
} from "./support/models.js";
import { eventually, folder, program, run } from "./support/processes.js";

const CHAT = "/v1/chat/completions";
const NO_RULES = "rules: []";
const startLogging = (t, file, options) =>
  startProxy(t, { rules: NO_RULES, ...options, flags: ["--usage-log", file] });

test("a line has the call's attributes and cost, and nothing secret", async (t) => {
  const file = folder()("usage");
  const rules = `attributes: {session: {cookie: sid}, copy: {header: X-Copy}, k: {query: key}, team: {header: X-Team}}
rules: [{name: r, key: api_key, algorithm: sliding_log, limit: 2, window: 1h}]`;
  const handler = (request, response) =>
    request.body ? answerAsModel(request, response) : response.end();
  const sluice = await startLogging(t, file, { rules, handler });
  const key = "sk-hidden-0123456789";
  const headers = {
    authorization: `Bearer ${key}`,
    cookie: "sid=hidden",
    "x-copy": key,
    "x-team": '"a\\',
  };
  const body = { model: "m\n1", prompt: "hidden", stream: true };
  const before = Date.now();
  await ask(sluice.proxy, `${CHAT}?token=hidden&key=hidden-0123456789`, { body, headers });
  await ask(sluice.proxy, "/v1/models", { headers });
  assert.equal((await ask(sluice.proxy, CHAT, { body, headers })).status, 429);
  await sluice.child.finish();

  const [{ time, attributes, ...rest }, listing] = await usageLines(file, 2);
  assert.ok(Date.parse(time) >= before && Date.parse(time) <= Date.now(), time);
  assert.deepEqual([attributes.model, attributes.team, attributes.path], ["m\n1", '"a\\', CHAT]);
  assert.match(attributes.api_key, /^#/);
  const cost = { tokens: 18, input_tokens: 11, output_tokens: 7, uncached_tokens: 18, requests: 1 };
  assert.deepEqual(rest, { cost, status: 200, estimated: false });
  assert.deepEqual(listing.cost, { requests: 1 });
  assert.doesNotMatch(fs.readFileSync(file, "utf8"), /hidden/);
  const replayed = run([program, "replay", "--rules", sluice.rulesFile, file]);
  assert.deepEqual([replayed.status, replayed.stderr], [0, ""]);
});

test("calls that the client leaves, or that a shutdown cuts, have their lines", async (t) => {
  const file = folder()("usage");
  const handler = (request, response) =>
    request.body !== "{}" && startEvents(response).write(data({}));
  const sluice = await startLogging(t, file, { handler });
  const socket = connect(sluice.proxy);
  socket.write(`POST ${CHAT} HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\n\r\n{}`);
  await eventually(() => sluice.upstream.requests.length === 1);
  socket.destroy();
  await usageLines(file, 1);
  (await open(sluice.proxy, CHAT, { body: { max_tokens: 9 } })).on("error", () => {});
  await sluice.child.finish();
  assert.deepEqual(
    (await usageLines(file, 2)).map((line) => [
      line.status,
      line.estimated,
      line.cost.output_tokens,
    ]),
    [
      [499, true, 1024],
      [200, true, 9],
    ],
  );
});

test("SIGHUP reopens the file, and keeps the old one if it cannot", async (t) => {
  const file = folder({ "logs/usage": "{}\n" });
  const sluice = await startLogging(t, file("logs/usage"));
  const call = () => ask(sluice.proxy, CHAT, { body: {} });
  await call();
  await usageLines(file("logs/usage"), 2);
  fs.renameSync(file("logs/usage"), file("usage.1"));
  sluice.child.kill("SIGHUP");
  await sluice.child.says(/reopened --usage-log/);
  await call();
  fs.renameSync(file("logs"), file("moved"));
  sluice.child.kill("SIGHUP");
  await sluice.child.says(/--usage-log cannot be reopened/);
  await call();
  await usageLines(file("moved/usage"), 2);
  await usageLines(file("usage.1"), 2);
});

test("a file that takes nothing holds up neither calls nor the shutdown", async (t) => {
  const pipe = folder()("pipe");
  run(["mkfifo", pipe]);
  const names = [..."abcdefgh"];
  const rules = `attributes: {${names.map((name) => `${name}: {header: X-Long}`)}}\n${NO_RULES}`;
  const sluice = await startLogging(t, pipe, { rules });
  const agent = new http.Agent({ keepAlive: true });
  t.after(() => agent.destroy());
  // Each line has over 64 kB, since a quote takes two bytes.
  const options = { body: {}, agent, headers: { "x-long": '"'.repeat(4096) } };
  for (let i = 0; i < 300; i++) assert.equal((await ask(sluice.proxy, CHAT, options)).status, 200);
  const dropped = await metric(sluice, "usage_log_dropped_total");
  assert.ok(dropped > 0 && dropped < 50, dropped);
  await sluice.child.finish();
  assert.match(
    sluice.child.output,
    new RegExp(`up to ${300 - dropped} lines of the usage log are lost`),
  );
});

test("a full disk counts its lines as dropped, and a bad path stops the start", async (t) => {
  const sluice = await startLogging(t, "/dev/full");
  for (let i = 0; i < 3; i++) await ask(sluice.proxy, CHAT, { body: {} });
  await eventually(async () => (await metric(sluice, "usage_log_dropped_total")) === 3);
  await sluice.child.says(/being dropped cause="No space left on device"/);

  const line = [program, "serve", "--listen", "127.0.0.1:0", "--usage-log", folder()("no/such")];
  assert.match(
    run([...line, ...proxyFlags(sluice.upstream.url)]).stderr,
    /--usage-log: cannot open/,
  );
  assert.match(run(line).stderr, /--usage-log requires --proxy-listen/);
});
