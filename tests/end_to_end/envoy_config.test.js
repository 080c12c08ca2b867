// envoyproxy/ratelimit's files, through its /json.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";

import { ask, statuses } from "./support/http.js";
import { folder, program, run, startRedis, startSluice } from "./support/processes.js";

const limit = (count, more = "") => `rate_limit: {unit: year, requests_per_unit: ${count}${more}}`;
const CONFIG = `domain: shop
descriptors:
  - {key: user, ${limit(2)}}
  - {key: user, value: vip, rate_limit: {unit: YEAR, requests_per_unit: 5, name: vip}}
  - {key: user, value: 'bot-*-x', ${limit(3)}}
  - {key: user, value: 'bot-*', share_threshold: true, ${limit(1)}}
  - {key: user, value: staff, rate_limit: {unlimited: true}}
  - {key: user, value: banned, ${limit(0)}}
  - {key: area, ${limit(9)}, descriptors: [{key: page, ${limit(4)}}]}
  - {key: area, value: bare}
  - {key: trial, shadow_mode: true, ${limit(1)}}
  - {key: boost, ${limit(7, ", replaces: [{name: vip}]")}}
  - {key: quota, quota_mode: true, ${limit(1)}}
`;

const descriptor = (text, more) => ({
  entries: text.split(",").map((pair) => ({ key: pair.split("=")[0], value: pair.split("=")[1] })),
  ...more,
});

async function startShop(t, flags = []) {
  const file = folder({ "shop.yaml": CONFIG, "..data/ignored.yaml": CONFIG });
  const sluice = await startSluice(t, null, ["--envoy-config", file(), ...flags]);
  const send = (...given) => {
    const descriptors = given.map((one) => (one.entries ? one : descriptor(one)));
    return ask(sluice.url, "/json", { body: { domain: "shop", descriptors } });
  };
  return { ...sluice, file, send };
}

const left = (reply) => reply.json.statuses.map((status) => status.limitRemaining ?? 0);

test("descriptors match as they do in that service", async (t) => {
  const { send } = await startShop(t);
  const expected = {
    "user=a": 2,
    "user=vip": 5,
    "user=bot-1-x": 3,
    "user=bot-1": 1,
    "area=a": 9,
    "area=a,page=b": 4,
    "area=bare,page=b": undefined,
    "area=a,page=b,more=c": undefined,
    "user=a,more=c": undefined,
    "User=a": undefined,
  };
  for (const [text, perUnit] of Object.entries(expected)) {
    assert.equal((await send(text)).json.statuses[0].currentLimit?.requestsPerUnit, perUnit, text);
  }
  assert.deepEqual((await send("user=staff")).json, {
    overallCode: "OK",
    statuses: [{ code: "OK", limitRemaining: 4294967295 }],
  });
  const { json } = await send("user=vip");
  assert.deepEqual(json.statuses[0].currentLimit, {
    requestsPerUnit: 5,
    unit: "YEAR",
    name: "vip",
  });
  assert.match(json.statuses[0].durationUntilReset, /^\d+s$/);
  assert.equal((await send("user=bot-2")).status, 429);
  assert.equal((await send("user=banned")).json.overallCode, "OVER_LIMIT");
  assert.deepEqual(await statuses(2, () => send("trial=a")), [200, 200]);
  assert.deepEqual(left(await send("user=vip", "boost=a")), [0, 6]);
  assert.deepEqual(left(await send("user=vip")), [2]);
  assert.deepEqual(
    await statuses(3, (i) => send("quota=a", `quota=${Math.min(i, 1)}`)),
    [200, 200, 429],
  );
});

test("costs, refunds and overrides; a denial spends nothing", async (t) => {
  const redis = await startRedis(t);
  const { send, url } = await startShop(t, redis.flags);
  assert.deepEqual(left(await send(descriptor("area=a", { hitsAddend: "6" }), "user=a")), [3, 1]);
  // The key is part of the stored format.
  assert.equal(redis.call("KEYS", "*area*"), "sluice:1:{bhV}#envoy:31536000:shop:area:a\n");
  const denied = await send(descriptor("area=a", { hits_addend: 4 }), "user=a");
  assert.deepEqual(
    denied.json.statuses.map((status) => status.code),
    ["OVER_LIMIT", "OK"],
  );
  assert.deepEqual(left(await send(descriptor("user=a", { hitsAddend: 0 }))), [1]);
  assert.deepEqual(
    left(await send(descriptor("area=a", { hitsAddend: 2, isNegativeHits: true }))),
    [5],
  );
  assert.deepEqual(
    left(await send(descriptor("area=a", { hitsAddend: 99, isNegativeHits: true }))),
    [9],
  );
  assert.deepEqual(left(await send("area=a", "area=a")), [7, 7]);
  const override = descriptor("user=staff", { limit: { requestsPerUnit: 1, unit: "YEAR" } });
  assert.deepEqual(await statuses(2, () => send(override)), [200, 429]);
  const unknown = await ask(url, "/json", { body: { domain: "other", descriptors: [override] } });
  assert.deepEqual(unknown.json.statuses, [{ code: "OK" }]);
  assert.equal((await ask(url, "/healthcheck")).text, "OK");
});

test("malformed requests get a 4xx", async (t) => {
  const { url } = await startShop(t);
  const shop = (...descriptors) => ({ domain: "shop", descriptors });
  for (const body of [
    "",
    "[",
    {},
    shop(),
    shop({}),
    shop(descriptor("=a")),
    shop(descriptor("a=b", { hitsAddend: -1 })),
    shop(descriptor("a=b", { typo: 1 })),
    shop(...Array(65).fill(descriptor("a=b"))),
    "[".repeat(5000),
  ]) {
    assert.equal((await ask(url, "/json", { body })).status, 400, JSON.stringify(body));
  }
  assert.equal((await ask(url, "/json", { body: "x".repeat(5 << 20) })).status, 413);
});

test("the folder is reloaded, and usage survives", async (t) => {
  const { send, file, child } = await startShop(t);
  await send("user=a");
  fs.writeFileSync(file("shop.yaml"), CONFIG.replace(limit(2), limit(10)));
  await child.says(/reloaded --envoy-config/);
  assert.deepEqual(left(await send("user=a")), [8]);
});

test("what is refused or not supported is named at load", () => {
  for (const [descriptors, status, complaint] of [
    ["[{key: a, detailed_metric: true}]", 0, /:2: detailed_metric is not supported/],
    ["[{key: a, unit: minute}]", 0, /unit has no effect at this level/],
    ["[{key: a, ratelimit: {}}]", 1, /did you mean "rate_limit"/],
    ["[{key: a}, {key: a}]", 1, /duplicate/],
    ["[{key: a, rate_limit: {requests_per_unit: 1}}]", 1, /unit: is missing/],
    ["[{key: a, share_threshold: true}]", 1, /needs a \*/],
  ]) {
    const file = folder({ "a.yaml": `domain: d\ndescriptors: ${descriptors}` });
    const done = run([program, "validate", "--envoy", file()]);
    assert.equal(done.status, status, descriptors);
    assert.match(done.stderr, complaint);
  }
});

test("with --envoy-count-denied, a cost that is reported afterwards always counts", async (t) => {
  const { send } = await startShop(t, ["--envoy-count-denied"]);
  const costs = [8, 0, 5, 0];
  assert.deepEqual(
    await statuses(4, (i) => send(descriptor("area=a", { hitsAddend: costs[i] }))),
    [200, 200, 429, 429],
  );
});

test("a spent quota has its headers, and the lower of two overrides holds", async (t) => {
  const { send } = await startShop(t);
  await send("quota=a");
  assert.match((await send("quota=a")).headers["retry-after"], /^\d+$/);
  const overrides = [10, 1].map((requestsPerUnit) =>
    descriptor("a=b", { limit: { requestsPerUnit, unit: "DAY" } }),
  );
  assert.equal((await send(...overrides)).status, 429);
});

const domainFile = (domain, key) =>
  `domain: ${domain}\ndescriptors: [{key: ${key}, rate_limit: {unit: day, requests_per_unit: 1}}]\n`;
const askFor = (sluice, domain, key, more) =>
  ask(sluice.url, "/json", {
    body: { domain, descriptors: [{ entries: [{ key, value: "v" }], ...more }] },
  });

test("a file may have several domains, and a domain several files if that is asked for", async (t) => {
  const file = folder({
    "a.yaml": `---\n${domainFile("one", "a")}---\n${domainFile("two", "a")}---\n`,
    "b.yaml": `# more\n${domainFile("one", "b")}`,
  });
  const validate = (...flags) => run([program, "validate", "--envoy", ...flags, file()]);
  assert.match(validate().stderr, /b.yaml:2: domain: .* --envoy-merge-domains/);
  assert.match(validate("--envoy-merge-domains").stdout, /ok, 2 domains/);
  const sluice = await startSluice(t, null, ["--envoy-config", file(), "--envoy-merge-domains"]);
  for (const [domain, key] of [
    ["one", "a"],
    ["one", "b"],
    ["two", "a"],
  ])
    assert.equal((await askFor(sluice, domain, key, { hitsAddend: 2 })).status, 429);

  fs.writeFileSync(file("b.yaml"), domainFile("one", "a"));
  assert.match(validate("--envoy-merge-domains").stderr, /b.yaml:2: .* is a duplicate/);
  fs.writeFileSync(file("b.yaml"), `${domainFile("three", "a")}---\ndescriptors: []`);
  assert.match(validate().stderr, /b.yaml:4: domain: is missing/);
});

test("a limit that is checked with a cost of 0 says what it needs to be reached", async (t) => {
  const flags = ["--envoy-config", folder({ "a.yaml": domainFile("one", "a") })()];
  const rules = "rules: [{name: r, key: b, algorithm: sliding_log, limit: 1, window: 1h}]";
  for (const more of [[], ["--envoy-count-denied"]]) {
    const sluice = await startSluice(t, rules, [...flags, ...more]);
    for (const hitsAddend of [0, 5, 0]) await askFor(sluice, "one", "a", { hitsAddend });
    await askFor(sluice, "other", "b", { hitsAddend: 0 });
    await sluice.child.says(/give the rule count: attempts/);
    const warnings = sluice.child.output.match(/a.yaml:2: .* --envoy-count-denied/g) ?? [];
    assert.equal(warnings.length, 1 - more.length);
  }
});
