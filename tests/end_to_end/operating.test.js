// Reloading, metrics and logs.
import assert from "node:assert/strict";
import fs from "node:fs";
import http from "node:http";
import { test } from "node:test";

import { ask, remaining, statuses } from "./support/http.js";
import {
  eventually,
  folder,
  program,
  run,
  source,
  startRedis,
  startSluice,
} from "./support/processes.js";

const rules = (limit) => `rules:
  - {name: r, key: user, algorithm: sliding_log, limit: ${limit}, window: 1h}
  - {name: calls, key: job, algorithm: concurrency, limit: 1, lease: 1h}`;
const acquire = (sluice, attributes, more) =>
  ask(sluice.url, "/v1/acquire", { body: { attributes, ...more } });
const limitIs = (sluice, limit) =>
  eventually(async () => (await remaining(sluice, { user: "new" })).r === limit);

async function metrics(sluice) {
  const lines = (await ask(sluice.url, "/metrics")).text.match(/^sluice.*/gm);
  return Object.fromEntries(
    lines.map((line) => [line.replace(/ \S+$/, ""), Number(line.match(/\S+$/))]),
  );
}

test("a changed file is reloaded; a bad one is reported and changes nothing", async (t) => {
  const sluice = await startSluice(t, rules(5));
  const { ticket } = (await acquire(sluice, { user: "a", job: "j" })).json;
  fs.writeFileSync(sluice.rulesFile, rules("many"));
  await sluice.child.says(/earlier one stays in force.*rules.yaml:2: rules\[0].limit/);
  assert.equal((await metrics(sluice)).sluice_config_stale, 1);
  assert.match((await ask(sluice.url, "/v1/stats")).json.reload_errors[0], /limit/);
  await limitIs(sluice, 5);

  fs.writeFileSync(sluice.rulesFile, rules(9));
  await sluice.child.says(/reloaded/);
  assert.deepEqual(await remaining(sluice, { user: "a", job: "j" }), { r: 8, calls: 0 });
  assert.equal((await ask(sluice.url, "/v1/settle", { body: { ticket } })).json.status, "ok");
  const seen = await metrics(sluice);
  assert.deepEqual([seen.sluice_config_stale, seen['sluice_reloads_total{result="ok"}']], [0, 1]);
});

test("Kubernetes's swap of a link is noticed", async (t) => {
  const file = folder({ "..1/rules.yaml": rules(1), "..2/rules.yaml": rules(2) });
  fs.symlinkSync("..1", file("..data"));
  fs.symlinkSync("..data/rules.yaml", file("rules.yaml"));
  const sluice = await startSluice(t, null, ["--rules", file("rules.yaml")]);
  fs.symlinkSync("..2", file("..next"));
  fs.renameSync(file("..next"), file("..data"));
  await limitIs(sluice, 2);
});

test("reloading under load loses no request and no usage", async (t) => {
  const sluice = await startSluice(t, rules(1e6), (await startRedis(t)).flags);
  let [sent, reloading] = [0, true];
  const callers = Array.from({ length: 8 }, async () => {
    for (; reloading; sent++) assert.equal((await acquire(sluice, { user: "a" })).status, 200);
  });
  for (let limit = 1e6 + 1; limit <= 1e6 + 30; limit++) {
    fs.writeFileSync(`${sluice.rulesFile}.new`, rules(limit));
    fs.renameSync(`${sluice.rulesFile}.new`, sluice.rulesFile);
    sluice.child.kill("SIGHUP");
    await limitIs(sluice, limit);
  }
  reloading = false;
  await Promise.all(callers);
  assert.ok(sent >= 30);
  assert.equal((await remaining(sluice, { user: "a" })).r, 1e6 + 30 - sent);
});

test("metrics count each outcome, and no label grows with users", async (t) => {
  const redis = await startRedis(t);
  const trial = `\n  - {name: 'a "trial"', key: user, algorithm: sliding_log, limit: 1, window: 1h, shadow: true}`;
  const sluice = await startSluice(t, rules(2) + trial, redis.flags);
  const names = Object.keys(await metrics(sluice));
  await statuses(3, () => acquire(sluice, { user: "a" }));
  await statuses(2, () => acquire(sluice, { user: "b", job: "j" }));
  await acquire(sluice, {});
  const waiting = acquire(sluice, { job: "j" }, { max_wait_ms: 60_000 });
  await eventually(async () => (await metrics(sluice)).sluice_waiters === 1);
  const seen = await metrics(sluice);
  const expected = {
    'sluice_decisions_total{outcome="admitted",rule="r"}': 3,
    'sluice_decisions_total{outcome="denied",rule="r"}': 1,
    'sluice_decisions_total{outcome="other",rule="r"}': 1,
    'sluice_shadow_denials_total{rule="a \\"trial\\""}': 3,
    'sluice_near_limit_total{rule="r"}': 1,
    'sluice_requests_total{reason="over_limit"}': 2,
    sluice_unmatched_requests_total: 1,
    sluice_decision_duration_seconds_count: 5,
    sluice_degraded_decisions_total: 0,
    sluice_redis_breaker_open: 0,
  };
  for (const [name, value] of Object.entries(expected)) assert.equal(seen[name], value, name);
  assert.ok(seen.sluice_redis_batch_size_sum >= 5);
  assert.deepEqual(Object.keys(seen).sort(), names.sort());
  for (const name of fs.readFileSync(source("examples/alerts.yaml"), "utf8").match(/sluice_\w+/g)) {
    assert.ok(
      names.some((known) => known.split("{")[0] === name),
      name,
    );
  }

  redis.child.kill("SIGKILL");
  await eventually(async () => (await metrics(sluice)).sluice_redis_breaker_open === 1);
  await acquire(sluice, { user: "c" });
  assert.equal((await metrics(sluice)).sluice_degraded_decisions_total, 1);
  sluice.child.kill("SIGTERM");
  assert.equal((await waiting).status, 503);
});

test("a request meets one edition of the file, whole, while it is reloaded", async (t) => {
  // With the attributes of one edition and the rules of the other, no rule would match.
  const edition = (n) => `attributes: {a${n}: {header: X-User}}
rules: [{name: r${n}, key: a${n}, algorithm: sliding_log, limit: 0, window: 1h}]`;
  const sluice = await startSluice(t, edition(0));
  const headers = { "X-User": "a" };
  const agent = new http.Agent({ keepAlive: true });
  t.after(() => agent.destroy());
  const seen = new Set();
  let reloading = true;
  const callers = Array.from({ length: 16 }, async () => {
    while (reloading) seen.add((await ask(sluice.url, "/v1/auth", { headers, agent })).status);
  });
  for (let n = 1; n <= 60; n++) {
    fs.writeFileSync(`${sluice.rulesFile}.new`, edition(n));
    fs.renameSync(`${sluice.rulesFile}.new`, sluice.rulesFile);
    sluice.child.kill("SIGHUP");
    await eventually(async () => `r${n}` in (await remaining(sluice, { [`a${n}`]: "a" })));
  }
  reloading = false;
  await Promise.all(callers);
  assert.deepEqual([...seen], [429]);
});

test("the duration metric counts the time spent waiting for a silent Redis", async (t) => {
  const redis = await startRedis(t);
  // A call that is sent a fifth of the timeout late is shed, and a busy machine can delay it.
  const flags = [...redis.flags.slice(0, 2), "--redis-timeout", "1s"];
  const sluice = await startSluice(t, rules(5), flags);
  redis.child.kill("SIGSTOP");
  assert.equal((await acquire(sluice, { user: "a" })).json.degraded, true);
  const seen = await metrics(sluice);
  assert.equal(seen.sluice_decision_duration_seconds_count, 1);
  assert.ok(seen.sluice_decision_duration_seconds_sum >= 1);
});

test("options that cannot work together are warned of, with their line", async (t) => {
  const file = (shards) =>
    `rules:\n  - {name: r, algorithm: sliding_log, limit: 2, window: 1h, shards: ${shards}}`;
  const sluice = await startSluice(t, file(3));
  await sluice.child.says(/rules.yaml:2: .*shards: .* 2 of the 3 shards/);
  fs.writeFileSync(sluice.rulesFile, file(4));
  await sluice.child.says(/rules.yaml:2: .*shards: .* 2 of the 4 shards/);
  const checked = run([program, "validate", sluice.rulesFile]);
  assert.equal(checked.status, 0);
  assert.match(checked.stderr, /rules.yaml:2: .* 2 of the 4 shards/);
});

test("logs are JSON on request, with denials sampled", async (t) => {
  const sluice = await startSluice(t, rules(0), ["--log-format", "json"]);
  await statuses(100, () => acquire(sluice, { user: 'a"\n{}' }));
  await sluice.child.finish();
  const denials = sluice.child.output
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line))
    .filter((line) => line.message === "denied");
  assert.ok(denials.length < 50);
  assert.deepEqual(
    [denials[0].level, denials[0].rule, denials[0].key],
    ["info", "r", "a%22%0A%7B%7D"],
  );
});

test("a refused file is taken once the key file that it names arrives", async (t) => {
  const sluice = await startSluice(t, rules(1));
  const key = folder()("key");
  fs.writeFileSync(sluice.rulesFile, `jwt: {algorithm: HS256, key_file: ${key}}\n${rules(2)}`);
  await sluice.child.says(/is refused/);
  fs.writeFileSync(key, "k".repeat(32));
  await limitIs(sluice, 2);
});
