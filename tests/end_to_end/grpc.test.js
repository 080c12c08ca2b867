// Envoy's service, through grpcurl and as bytes on the wire.
import assert from "node:assert/strict";
import { once } from "node:events";
import http2 from "node:http2";
import { test } from "node:test";

import { ask, metric, remaining } from "./support/http.js";
import {
  certificate,
  eventually,
  run,
  startRedis,
  startSluice,
  tool,
} from "./support/processes.js";

const SERVICE = "envoy.service.ratelimit.v3.RateLimitService";
const RULES = `denial: {body: slow}
rules:
  - {name: r, key: u, when: {domain: d}, algorithm: token_bucket, limit: 5, window: 1d, on_failure: deny}
  - {name: by-ip, key: ip, algorithm: sliding_log, limit: 1, window: 1h}`;
const start = (t, flags = []) => startSluice(t, RULES, ["--grpc-listen", "127.0.0.1:0", ...flags]);

function grpcurl(sluice, method, message, flags = ["-plaintext"]) {
  const { status, stdout, stderr } = run([
    tool("grpcurl"),
    ...flags,
    "-d",
    JSON.stringify(message),
    sluice.grpc,
    method,
  ]);
  return status === 0 ? JSON.parse(stdout) : { error: stderr };
}
const request = (key, value, more) => ({
  domain: "d",
  descriptors: [{ entries: [{ key, value }] }],
  ...more,
});
const decide = (sluice, message, flags) =>
  grpcurl(sluice, `${SERVICE}/ShouldRateLimit`, message, flags);

async function callWithBytes(sluice, message) {
  const session = http2.connect(`http://${sluice.grpc}`);
  const stream = session.request({
    ":method": "POST",
    ":path": `/${SERVICE}/ShouldRateLimit`,
    "content-type": "application/grpc",
    te: "trailers",
  });
  const frame = Buffer.alloc(5);
  frame.writeUInt32BE(message.length, 1);
  const reply = { hex: "" };
  for (const event of ["response", "trailers"])
    stream.on(event, (headers) => (reply.status = headers["grpc-status"]));
  stream
    .on("data", (bytes) => (reply.hex += bytes.toString("hex")))
    .end(Buffer.concat([frame, message]));
  await once(stream, "end");
  session.destroy();
  return { status: reply.status, hex: reply.hex.slice(10) };
}
const bytes = (hex) => Buffer.from(hex.replaceAll(" ", ""), "hex");

test("descriptors are attributes for the rules, and the reply has headers", async (t) => {
  const redis = await startRedis(t);
  const sluice = await start(t, redis.flags);
  assert.equal(decide(sluice, request("u", "a", { hits_addend: 4 })).statuses[0].limitRemaining, 1);
  const denied = decide(sluice, request("u", "a", { hits_addend: 2 }));
  assert.equal(denied.overallCode, "OVER_LIMIT");
  assert.deepEqual(
    denied.responseHeadersToAdd.map((header) => header.key),
    ["retry-after", "ratelimit-policy", "ratelimit", "content-type"],
  );
  assert.equal(denied.responseHeadersToAdd.at(-1).value, "text/plain; charset=utf-8");
  assert.deepEqual(await remaining(sluice, { domain: "d", u: "a" }), { r: 1 });
  const codes = ["2001:db8::1", "2001:db8::2"].map(
    (address) => decide(sluice, request("remote_address", address)).overallCode,
  );
  assert.deepEqual(codes, ["OK", "OVER_LIMIT"]);

  const health = () =>
    grpcurl(sluice, "grpc.health.v1.Health/Check", { service: "ratelimit" }).status;
  assert.equal(health(), "SERVING");
  redis.child.kill("SIGKILL");
  assert.match(decide(sluice, request("u", "b")).error, /Unavailable/);
  await eventually(() => health() === "NOT_SERVING");
});

test("the field numbers are Envoy's", async (t) => {
  const sluice = await start(t);
  const [domain, entry] = ["0a 01 64", "0a 06 0a0175 120161"];
  // OK; a status of OK with 5 per DAY named "r", 2 left and 51,840 s to reset; then headers.
  const charged = await callWithBytes(sluice, bytes(`${domain} 12 08 ${entry} 18 03`));
  assert.match(charged.hex, /^0801121308011207080510041a017218022204088095031a..0a10/);
  // The descriptor's own cost of 1 as a refund leaves 3.
  const refunded = await callWithBytes(
    sluice,
    bytes(`${domain} 12 0e ${entry} 1a020801 2001 18 03`),
  );
  assert.match(refunded.hex, /^080112..08011207080510041a01721803/);
  // An override of 1 per HOUR is over the limit at a cost of 2, and the body is "slow".
  const overridden = await callWithBytes(
    sluice,
    bytes(`${domain} 12 0e ${entry} 1204 0801 1003 18 02`),
  );
  assert.match(overridden.hex, /^080212..0802120408011003.*2a04736c6f77$/);
});

test("malformed and oversized messages gain nothing", async (t) => {
  const sluice = await start(t);
  for (const message of [
    bytes(""),
    bytes("0a0164"),
    bytes("0a0164 1200"),
    bytes("0aff"),
    bytes("0a01ff"),
    Buffer.alloc(70_000),
  ]) {
    assert.match((await callWithBytes(sluice, message)).status, /^[1-9]/);
  }
  const huge = {
    domain: "d",
    descriptors: [{ entries: [{ key: "u", value: "a" }], hits_addend: "18446744073709551615" }],
  };
  assert.equal(decide(sluice, huge).overallCode, "OVER_LIMIT");
  assert.deepEqual(await remaining(sluice, { domain: "d", u: "a" }), { r: 5 });
});

/** A field of protobuf's that has a length. */
function field(number, ...parts) {
  const content = Buffer.concat(parts.map((part) => Buffer.from(part, "latin1")));
  const length = [];
  for (let left = content.length; left > 0 || length.length === 0; left >>= 7)
    length.push((left & 127) | (left > 127 ? 128 : 0));
  return Buffer.concat([Buffer.from([number * 8 + 2, ...length]), content]);
}
const descriptor = (entries) =>
  field(
    2,
    ...Object.entries(entries).map(([key, value]) => field(1, field(1, key), field(2, value))),
  );

test("nothing that an end client sends turns a denial into an error", async (t) => {
  const sluice = await startSluice(
    t,
    `attributes: {q: {query: q}}
denial: {body: '{}', content_type: application/problem+json}
rules:
  - {name: login, key: ip, when: {path: {route: /login}}, algorithm: sliding_log, limit: 1, window: 1h}
  - {name: long, key: path, when: {path: {regex: 'end$'}}, algorithm: sliding_log, limit: 1, window: 1h}
  - {name: search, key: q, missing: reject, when: {path: /search}, algorithm: sliding_log, limit: 9, window: 1h}
  - {name: slots, when: {path: {prefix: /slots/}}, algorithm: concurrency, limit: 1}`,
    ["--grpc-listen", "127.0.0.1:0"],
  );
  const call = (...descriptors) =>
    callWithBytes(sluice, Buffer.concat([field(1, "d"), ...descriptors.map(descriptor)]));
  const code = async (...descriptors) => {
    const { status, hex } = await call(...descriptors);
    return { "0801": "OK", "0802": "OVER_LIMIT" }[hex.slice(0, 4)] ?? `error ${status}`;
  };
  const login = { remote_address: "192.0.2.1", path: "/login" };
  const long = "x".repeat(60_000);
  assert.equal(await code({ ...login, agent: long }), "OK");
  for (const descriptors of [
    [{ ...login, path: `/login?q=${long}` }],
    [{ ...login, path: `/login;${long}` }],
    [{ ...login, agent: "\xff\xfe" }],
    [{ ...login, path: "/slots/..%2flogin" }],
    [login, { path: "/search" }],
    [{ path: "/search?q=spent&q=fresh" }],
    [login, ...Array(20).fill({ unused: long })],
  ])
    assert.equal(await code(...descriptors), "OVER_LIMIT");
  assert.equal(await metric(sluice, "sluice_unusable_requests_total"), 2);
  assert.ok(Buffer.from((await call(login)).hex, "hex").includes("application/problem+json"));

  const codes = [];
  for (const path of ["1/end", "2/end", "1/end"])
    codes.push(await code({ path: `/${long}${path}` }));
  assert.deepEqual(codes, ["OK", "OK", "OVER_LIMIT"]);
  assert.equal(await code({ path: "/slots/a" }), "error 9");
});

test("rules match either of two entries with one key", async (t) => {
  const rules = ["a", "b", "c"].map(
    (name) =>
      `\n  - {name: ${name}, when: {generic_key: ${name}}, algorithm: sliding_log, limit: 5, window: 1h}`,
  );
  const sluice = await startSluice(t, `rules:${rules.join("")}`, ["--grpc-listen", "127.0.0.1:0"]);
  const entries = ["a", "b"].map((value) => ({ key: "generic_key", value }));
  decide(sluice, { domain: "d", descriptors: [{ entries }] });
  const left = await Promise.all(
    ["a", "b", "c"].map((name) => remaining(sluice, { generic_key: name })),
  );
  assert.deepEqual(left, [{ a: 4 }, { b: 4 }, { c: 5 }]);
});

test("TLS and the token", async (t) => {
  const { cert, key } = certificate();
  const sluice = await start(t, ["--tls-cert", cert, "--tls-key", key, "--token", "t"]);
  assert.match(decide(sluice, request("u", "a"), ["-cacert", cert]).error, /Unauthenticated/);
  assert.equal(
    decide(sluice, request("u", "a"), ["-cacert", cert, "-H", "authorization: Bearer t"])
      .overallCode,
    "OK",
  );
});

test("a banned descriptor is over its limit, and the others are not charged", async (t) => {
  const sluice = await start(t);
  await ask(sluice.url, "/v1/block", { body: { attributes: { team: "x" }, for_ms: 3_600_000 } });
  const descriptors = [request("u", "a"), request("team", "x")].flatMap((one) => one.descriptors);
  const reply = decide(sluice, { domain: "d", descriptors });
  assert.equal(reply.overallCode, "OVER_LIMIT");
  assert.deepEqual(reply.statuses, [{ code: "OK" }, { code: "OVER_LIMIT" }]);
  assert.deepEqual(
    reply.responseHeadersToAdd.map(({ key }) => key),
    ["retry-after", "content-type"],
  );
  assert.deepEqual(await remaining(sluice, { u: "a", domain: "d" }), { r: 5 });
});
