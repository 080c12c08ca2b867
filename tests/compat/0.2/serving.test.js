// Written against release 0.2: its new flags, commands and routes, as the Redis user of its docs.
import assert from "node:assert/strict";
import { generateKeyPairSync, sign } from "node:crypto";
import fs from "node:fs";
import { test } from "node:test";

import { ask, remaining, serve } from "../../end_to_end/support/http.js";
import {
  certificate,
  eventually,
  folder,
  program,
  run,
  startRedis,
  startSluice,
} from "../../end_to_end/support/processes.js";

const read = (name) => fs.readFileSync(new URL(name, import.meta.url), "utf8");
const ADMIN_TOKEN = "the-admin-token-of-this-test";
const admin = { authorization: `Bearer ${ADMIN_TOKEN}` };
const signer = generateKeyPairSync("ed25519");
const jwks = JSON.stringify({ keys: [signer.publicKey.export({ format: "jwk" })] });
const file = folder({ jwks, key: "provider-key", password: "PASSWORD", token: ADMIN_TOKEN });

/** Later releases may add fields, so only those of `expected` are compared. */
function assertHas(actual, expected) {
  const fields = Object.keys(expected).map((name) => [name, actual[name]]);
  assert.deepEqual(Object.fromEntries(fields), expected);
}

function bearerOf(sub) {
  const encode = (value) => Buffer.from(JSON.stringify(value)).toString("base64url");
  const text = `${encode({ alg: "EdDSA" })}.${encode({ sub, exp: Math.floor(Date.now() / 1000) + 3600 })}`;
  const signature = sign(null, Buffer.from(text), signer.privateKey).toString("base64url");
  return { authorization: `Bearer ${text}.${signature}` };
}

const rules = (upstream = "http://127.0.0.1:9") =>
  read("serving.yaml")
    .replaceAll("UPSTREAM_URL", upstream)
    .replace("JWKS_FILE", file("jwks"))
    .replace("KEY_FILE", file("key"));

async function redisFlags(t, options) {
  const redis = await startRedis(t, options);
  assert.equal(redis.call(...read("acl.txt").trim().split(/\s+/)).trim(), "OK");
  assert.equal(redis.call("ACL", "SETUSER", "default", "off").trim(), "OK");
  return [...redis.flags, "--redis-username", "sluice", "--redis-password-file", file("password")];
}

async function startServer(t, text = rules(), flags = []) {
  const all = [...(await redisFlags(t)), "--admin-token-file", file("token"), ...flags];
  const sluice = await startSluice(t, text, all);
  const call = async (route, body) =>
    (await ask(sluice.url, `/v1/${route}`, { body, headers: admin })).json;
  const list = async (route, query = {}) => {
    const { items, cursor } = await call(`${route}?${new URLSearchParams(query)}`);
    return cursor === null ? items : [...items, ...(await list(route, { ...query, cursor }))];
  };
  return { ...sluice, call, list };
}

function succeed(words, input) {
  const done = run([program, ...words], { input });
  assert.equal(done.status, 0, done.stderr);
  return done.stdout;
}

test("the routes that change and list limits", async (t) => {
  const { call, list } = await startServer(t);
  const override = { rule: "bucket", attributes: { app: "a" }, limit: 20, burst: 30 };
  assertHas(await call("override", { ...override, for_ms: 3_600_000 }), {
    status: "ok",
    changed: 1,
  });
  const [listed] = await list("overrides");
  assertHas(listed, override);
  assert.ok(listed.for_ms > 0 && listed.for_ms <= 3_600_000);
  const { rules: explained } = await call("explain", { attributes: { app: "a" } });
  assertHas(
    explained.find((rule) => rule.applies),
    { name: "bucket", limit: 20, burst: 30, limit_source: "stored" },
  );
  assertHas(await call("override", [{ rule: "bucket", attributes: { app: "a" }, limit: null }]), {
    changed: 1,
  });

  const attributes = { customer: "acme" };
  assertHas(await call("acquire", { attributes, cost: 9 }), { allowed: true });
  const credit = { rule: "quota", attributes, amount: 5, id: "invoice" };
  assertHas(await call("credit", credit), { changed: 1 });
  assertHas(await call("credit", credit), { changed: 0 });
  const [usage] = await list("usage", { rule: "quota", above: 0.5 });
  assertHas(usage, { attributes, limit: 15, used: 9, remaining: 6 });
  assert.ok(usage.reset_after_ms > 0);

  assertHas(await call("block", { attributes, note: "unpaid" }), { changed: 1 });
  assertHas((await list("blocks"))[0], { attributes, note: "unpaid" });
  assertHas(await call("acquire", { attributes }), { reason: "blocked", retry_after_ms: null });
  assertHas(await call("block", { attributes, for_ms: 0 }), { changed: 1 });
});

test("cancelling, and the new ways to settle", async (t) => {
  const { call, list } = await startServer(t);
  const request = { attributes: { customer: "acme" }, cost: 3, id: "lost" };
  assertHas((await call("acquire", request)).limits[0], { used: 3 });
  assertHas(await call("cancel", { id: "lost" }), { changed: 1 });
  assertHas(await call("acquire", request), { reason: "cancelled" });

  const slot = { attributes: { gpu: "g", team: "search" } };
  const { ticket, renew_after_ms } = await call("acquire", slot);
  assert.ok(renew_after_ms > 0 && renew_after_ms < 3_600_000);
  assertHas(
    (await list("usage", { rule: "slots" })).find((item) => item.attributes.team),
    { share: 1, used: 1 },
  );
  assertHas(await call("settle", { ticket, throttled: true, retry_after_ms: 60_000 }), {
    status: "ok",
  });
  assertHas((await call("peek", slot)).limits[0], { allowed: false, limit: 7 });

  const login = { attributes: { email: "ann" } };
  const attempt = await call("acquire", login);
  assertHas(await call("settle", { ticket: attempt.ticket, abandoned: true }), { status: "ok" });
  assertHas(await call("acquire", login), { reason: "blocked" });
  assertHas((await list("usage", { rule: "login" }))[0], { blocked: true });
});

test("the commands that talk to a server", async (t) => {
  const sluice = await startServer(t);
  const server = ["--url", sluice.url, "--admin-token-file", file("token"), "--timeout", "30s"];
  const command = (line, input) => succeed([...line.split(" "), ...server], input);
  const json = (line, input) => JSON.parse(command(`${line} --format json`, input));

  command("override bucket app=a --limit 20 --burst 30 --for 1h");
  const overrides = command("override --format csv");
  command("override bucket app=a --remove");
  assert.deepEqual(await remaining(sluice, { app: "a" }), { bucket: 10 });
  command("override --import -", overrides);
  assert.deepEqual(await remaining(sluice, { app: "a" }), { bucket: 30 });

  const attributes = { customer: "acme", action: "export" };
  await sluice.call("acquire", { attributes, cost: 9 });
  command("credit quota customer=acme --amount 5 --id invoice");
  assertHas(json("usage quota --above 50%")[0], { limit: 15, used: 9 });
  command("reset customer=acme action=export --rule quota --format table");
  assertHas(await remaining(sluice, attributes), { everyone: 1 });
  assertHas((await sluice.call("peek", { attributes })).limits[0], { name: "quota", used: 0 });
  command("reset action=export --shared");
  assertHas(await remaining(sluice, attributes), { everyone: 10 });

  command("block customer=acme --for 1h --note unpaid");
  const bans = folder({ bans: command("block --format json") })("bans");
  command("block customer=acme --lift");
  assert.deepEqual(await sluice.list("blocks"), []);
  command(`block --import ${bans}`);
  assertHas((await sluice.list("blocks"))[0], { attributes: { customer: "acme" }, note: "unpaid" });

  const explained = json(
    "explain --request - ip=192.0.2.1",
    "POST /Login/ HTTP/1.1\nHost: example.com\n",
  );
  assertHas(
    explained.rules.find((rule) => rule.applies),
    { name: "address", limit: 1 },
  );
});

test("a command over TLS with a client certificate", async (t) => {
  const [own, client] = [certificate(), certificate()];
  const tls = ["--tls-cert", own.cert, "--tls-key", own.key, "--tls-client-ca", client.cert];
  const { url } = await startServer(t, rules(), tls);
  const trust = ["--ca", own.cert, "--client-cert", client.cert, "--client-key", client.key];
  const line = ["block", "--url", url, "--admin-token", ADMIN_TOKEN, "--format", "json"];
  assert.deepEqual(JSON.parse(succeed([...line, ...trust])), []);
});

test("the commands that need no server", () => {
  const rule = "{name: r, key: ip, algorithm: sliding_log, unit: tokens, limit: 10, window: 1h";
  const at = folder({
    good: `rules: [${rule}}]`,
    doubtful: `rules: [${rule}, when: {path: /api/*}}]`,
  });
  succeed(["validate", "--strict", at("good")]);
  succeed(["validate", at("doubtful")]);
  assert.notEqual(run([program, "validate", "--strict", at("doubtful")]).status, 0);

  const explained = succeed(["explain", "--rules", at("good"), "--format", "json", "ip=192.0.2.1"]);
  assertHas(JSON.parse(explained).rules[0], { name: "r", applies: true, limit: 10 });

  const trace = ["192.0.2.1", "192.0.2.2", "192.0.2.1"].map((client, i) =>
    JSON.stringify({ at: 1000 * i, ip: "10.0.0.1", via_header: client, sent: 4, received: 2 }),
  );
  const maps = ["time=at", "x_forwarded_for=via_header", "tokens=sent+received"].flatMap((map) => [
    "--map",
    map,
  ]);
  const flags = ["--decisions", "--time-format", "ms", "--trusted-proxy", "10.0.0.0/8", ...maps];
  const decisions = succeed(["replay", "--rules", at("good"), ...flags, "-"], trace.join("\n"));
  assert.deepEqual(
    decisions
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line).retry_after_ms || 0),
    [0, 0, 3_598_000],
  );
});

test("the proxy prices a call, logs it and picks its upstream", async (t) => {
  const usage = {
    prompt_tokens: 100,
    completion_tokens: 10,
    prompt_tokens_details: { cached_tokens: 40 },
  };
  const upstream = await serve(t, (request, response) => {
    response.setHeader("content-type", "application/json").end(JSON.stringify({ usage }));
  });
  const log = folder()("usage.jsonl");
  const sluice = await startServer(t, rules(upstream.url), [
    "--proxy-listen",
    "127.0.0.1:0",
    "--usage-log",
    log,
  ]);
  const body = { model: "chat", messages: [{ role: "user", content: "Hello" }] };
  const reply = await ask(sluice.proxy, "/v1/chat/completions", { body, headers: bearerOf("ann") });
  assert.equal(reply.status, 200);
  assert.equal(upstream.requests[0].url, "/west/v1/chat/completions");
  assert.equal(upstream.requests[0].headers["x-provider-key"], "provider-key");

  const money = 60 * 2 + 40 * 0.5 + 10 * 10;
  await eventually(() => fs.readFileSync(log, "utf8").endsWith("\n"));
  const line = JSON.parse(fs.readFileSync(log, "utf8"));
  assertHas(line, { status: 200, estimated: false });
  assertHas(line.attributes, { user: "ann", model: "chat", upstream: "west" });
  assertHas(line.cost, { tokens: 110, uncached_tokens: 70, money });
  await eventually(async () => (await sluice.list("usage", { rule: "budget" }))[0].used === money);
});

test("a gateway's client is known by a header and by a fetched key set", async (t) => {
  const issuer = await serve(t, (request, response) => response.end(jwks));
  const text = rules().replace(/jwks_file: [^,]+/, `jwks_url: "${issuer.url}"`);
  const sluice = await startServer(t, text, [
    "--trusted-proxy",
    "127.0.0.1/32",
    "--client-ip-header",
    "CF-Connecting-IP",
  ]);
  const headers = {
    ...bearerOf("ann"),
    "cf-connecting-ip": "192.0.2.1",
    "x-forwarded-uri": "/login",
    "x-forwarded-method": "POST",
  };
  assert.equal((await ask(sluice.url, "/v1/auth", { headers })).status, 200);
  assert.deepEqual(await remaining(sluice, { ip: "192.0.2.1", path: "/login" }), { address: 0 });
});

test("Envoy's files may share a domain", async (t) => {
  const config = (key) =>
    `{domain: d, descriptors: [{key: ${key}, rate_limit: {unit: hour, requests_per_unit: 5}}]}`;
  const files = folder({ "a.yaml": config("a"), "b.yaml": config("b") })();
  succeed(["validate", "--envoy", "--envoy-merge-domains", files]);
  const { url } = await startServer(t, null, ["--envoy-config", files, "--envoy-merge-domains"]);
  const descriptors = ["a", "b"].map((key) => ({ entries: [{ key, value: "v" }] }));
  const { json } = await ask(url, "/json", { body: { domain: "d", descriptors } });
  assert.deepEqual(
    json.statuses.map((status) => status.limitRemaining),
    [4, 4],
  );
});

test("the new ways to name a Redis", async (t) => {
  const [single, cluster] = await Promise.all([
    redisFlags(t),
    redisFlags(t, ["--cluster-enabled", "yes"]),
  ]);
  const spelled = (flags, scheme) =>
    flags.map((word) => word.replace(/^redis[+a-z]*:\/\//, scheme));
  for (const [flags, used] of [
    [spelled(single, ""), 1],
    [spelled(single, "valkey://"), 2],
    [[...spelled(cluster, "valkey+cluster://"), "--redis-cross-slot", "off"], 1],
    [[...cluster, "--redis-cross-slot", "on"], 2],
  ]) {
    const { url } = await startSluice(t, rules(), flags);
    const { json } = await ask(url, "/v1/acquire", { body: { attributes: { app: "a" } } });
    assertHas(json, { degraded: false });
    assertHas(json.limits[0], { used });
  }
});
