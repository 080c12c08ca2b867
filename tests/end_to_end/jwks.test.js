// Where the keys for tokens come from.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";

import { ask, metric, serve, statuses } from "./support/http.js";
import { certificate, eventually, folder, program, run, startSluice } from "./support/processes.js";
import { KEYS, onCurve, token } from "./support/tokens.js";

const RULES = `attributes: {user: {claim: sub}}
rules: [{name: r, key: user, algorithm: sliding_log, limit: 1000, window: 1h}]`;

function signer(kid, alg = "ES256", pair = KEYS[alg]()) {
  return {
    jwk: { ...pair.publicKey.export({ format: "jwk" }), kid },
    pem: pair.publicKey.export({ type: "spki", format: "pem" }),
    headers: (head = {}, as = alg) => ({
      Authorization: `Bearer ${token(as, pair.privateKey, { sub: "u", exp: 4e9 }, { kid, ...head })}`,
    }),
  };
}
const setOf = (...signers) => JSON.stringify({ keys: signers.map(({ jwk }) => jwk) });
const statusOf = async (sluice, headers) => (await ask(sluice.url, "/v1/auth", { headers })).status;

/** Answers with whatever its `reply` is at the time. */
async function startIssuer(t, body, tls) {
  const issuer = await serve(
    t,
    (_, response) =>
      response.writeHead(issuer.reply.status ?? 200, issuer.reply.headers).end(issuer.reply.body),
    tls,
  );
  issuer.reply = { body };
  issuer.rules = `jwt: {jwks_url: '${issuer.url}/keys/?p=1'}\n${RULES}`;
  return issuer;
}

test("a set's keys are chosen by kid, and each is used only as it says", async (t) => {
  const signers = Object.keys(KEYS)
    .filter((alg) => alg !== "HS256")
    .map((alg) => signer(alg, alg));
  const [rs256, rs512] = signers;
  rs256.jwk.alg = "RS256";
  const encrypts = signer("enc");
  encrypts.jwk.use = "enc";
  const secret = {
    jwk: { kty: "oct", kid: "oct", k: Buffer.from("s".repeat(32)).toString("base64url") },
  };
  const broken = { jwk: { kty: "EC", crv: "P-256", x: "AA", y: 5 } };
  const file = folder({ keys: `\uFEFF${setOf(broken, secret, encrypts, ...signers)}\r\n` })("keys");
  const sluice = await startSluice(t, `jwt: {jwks_file: ${file}}\n${RULES}`);
  for (const one of signers) {
    assert.equal(await statusOf(sluice, one.headers()), 200, one.jwk.kid);
    assert.equal(await statusOf(sluice, one.headers({ kid: undefined })), 200, one.jwk.kid);
  }
  const hashed = (key, kid) => ({
    Authorization: `Bearer ${token("HS256", key, { exp: 4e9 }, { kid })}`,
  });
  for (const headers of [
    rs256.headers({ kid: rs512.jwk.kid }),
    rs256.headers({}, "PS256"),
    rs256.headers({}, "none"),
    encrypts.headers(),
    hashed("s".repeat(32), "oct"),
    hashed(rs256.pem, "RS256"),
  ])
    assert.equal(await statusOf(sluice, headers), 401);

  const next = signer("next");
  fs.writeFileSync(file, "{\n\n]");
  await sluice.child.says(/jwks_file\S* is not JSON in UTF-8 at its line 3/);
  assert.equal(await statusOf(sluice, rs256.headers()), 200);
  fs.writeFileSync(file, setOf(next));
  await eventually(async () => (await statusOf(sluice, next.headers())) === 200);
  assert.equal(await statusOf(sluice, rs256.headers()), 401);
});

for (const way of ["hook", "proxy"]) {
  test(`at the ${way}, the first tokens of a new key wait for one fetch`, async (t) => {
    const [old, next] = [signer("old"), signer("next")];
    const tls = certificate();
    const issuer = await startIssuer(t, setOf(old), tls.pem);
    const app = await serve(t, (request, response) => response.end(request.body));
    const flags = ["--proxy-listen", "127.0.0.1:0", "--upstream", app.url];
    const sluice = await startSluice(t, issuer.rules, flags, { SSL_CERT_FILE: tls.cert });
    const send = (headers, body = "x") =>
      way === "hook"
        ? ask(sluice.url, "/v1/auth", { headers })
        : ask(sluice.proxy, "/", { headers, body });
    assert.equal((await send(old.headers())).status, 200);
    assert.deepEqual(
      issuer.requests.map(({ url }) => url),
      ["/keys/?p=1"],
    );

    issuer.reply.body = setOf(next);
    const replies = await Promise.all(
      [1, 1, 1, 1, 50_000].map((size) => send(next.headers(), "x".repeat(size))),
    );
    assert.deepEqual(
      replies.map(({ status }) => status),
      Array(5).fill(200),
    );
    assert.equal(issuer.requests.length, 2);
    assert.equal((await send(old.headers())).status, 401);
  });
}

test("tokens neither choose where keys come from nor cause a flood of fetches", async (t) => {
  const [ours, theirs] = [signer("ours"), signer("theirs")];
  const [issuer, stranger] = [
    await startIssuer(t, setOf(ours)),
    await startIssuer(t, setOf(theirs)),
  ];
  const sluice = await startSluice(t, issuer.rules);
  const began = Date.now();
  const head = (i) => ({
    kid: i % 2 ? "theirs" : `../${i}`,
    jku: stranger.url,
    x5u: stranger.url,
    jwk: theirs.jwk,
  });
  const seen = await statuses(100, (i) =>
    ask(sluice.url, "/v1/auth", { headers: theirs.headers(head(i)) }),
  );
  assert.deepEqual(seen, Array(100).fill(401));
  assert.equal(stranger.connectionCount, 0);
  assert.ok(issuer.requests.length <= 2 + (Date.now() - began) / 5000);
});

test("the last good keys outlast a failing issuer and a reload", async (t) => {
  const key = signer("key");
  const issuer = await startIssuer(t, setOf(key));
  const sluice = await startSluice(t, issuer.rules);
  issuer.reply = { body: '{"keys": []}' };
  assert.equal(await statusOf(sluice, signer("other").headers()), 401);
  await sluice.child.says(/has no signing key.*the last good keys stay in use/);
  assert.ok((await metric(sluice, "sluice_jwks_failures_total")) >= 1);
  sluice.child.kill("SIGHUP");
  await sluice.child.says(/reloaded --rules/);
  assert.equal(await statusOf(sluice, key.headers()), 200);

  const moved = await startIssuer(t, "");
  for (const [reply, complaint] of [
    [{ status: 302, headers: { Location: issuer.url } }, /302; redirects are not followed/],
    [{ body: " ".repeat(2 << 20) }, /larger than 1 MiB/],
    [{ body: '{"jwks_uri": "x"}' }, /discovery document/],
  ]) {
    moved.reply = reply;
    fs.writeFileSync(sluice.rulesFile, moved.rules);
    await sluice.child.says(complaint);
    assert.equal(await statusOf(sluice, key.headers()), 200);
  }
});

test("keys are fetched in the background: after a failed start, and when they are old", async (t) => {
  const [first, second] = [signer("same"), signer("same")];
  const issuer = await startIssuer(t, "");
  issuer.reply = { status: 500 };
  const sluice = await startSluice(t, issuer.rules);
  assert.equal(await statusOf(sluice, first.headers()), 503);
  issuer.reply = { body: setOf(first), headers: { "Cache-Control": "public, max-age=1" } };
  await eventually(async () => (await statusOf(sluice, first.headers())) === 200);
  // These tokens fit a key until it is gone, so none causes this fetch.
  issuer.reply.body = setOf(second);
  await eventually(async () => (await statusOf(sluice, first.headers())) === 401);
  assert.equal(await statusOf(sluice, second.headers()), 200);
});

test("a new key under an old kid is fetched too", async (t) => {
  const issuer = await startIssuer(t, setOf(signer("same")));
  const sluice = await startSluice(t, issuer.rules);
  const next = signer("same");
  issuer.reply.body = setOf(next);
  assert.equal(await statusOf(sluice, next.headers()), 200);
});

test("a request that waits for keys gets 503 when the server stops", async (t) => {
  const key = signer("key");
  const issuer = await serve(
    t,
    (_, response) => issuer.requests.length === 1 && response.end(setOf(key)),
  );
  const sluice = await startSluice(t, `jwt: {jwks_url: '${issuer.url}'}\n${RULES}`);
  const waiting = statusOf(sluice, signer("next").headers());
  await eventually(() => issuer.requests.length === 2);
  sluice.child.kill();
  assert.equal(await waiting, 503);
  await sluice.child.ended;
});

test("an issuer's certificate is checked", async (t) => {
  const key = signer("key");
  const issuer = await startIssuer(t, setOf(key), certificate().pem);
  const sluice = await startSluice(t, issuer.rules);
  assert.match(sluice.child.output, /jwks_url cannot be fetched: .*certificate/);
  assert.equal(await statusOf(sluice, key.headers()), 503);
});

test("every key in a PEM file is used, and one that does not fit is named", async (t) => {
  const keys = [
    signer(),
    signer("a", "RS256"),
    signer(),
    signer("b", "ES256", onCurve("secp256k1")),
  ];
  const file = folder({ pem: keys.map(({ pem }) => `a note\r\n${pem}`).join("") })("pem");
  const sluice = await startSluice(t, `jwt: {algorithm: ES256, key_file: ${file}}\n${RULES}`);
  const seen = await Promise.all(keys.map((key) => statusOf(sluice, key.headers())));
  assert.deepEqual(seen, [200, 401, 200, 200]);
  assert.match(sluice.child.output, /:1: jwt: key 2 is not used: ES256 needs a key on the P-256/);
  assert.match(sluice.child.output, /:1: jwt: key 4 is on the curve secp256k1/);
});

test("the authority in a certificate chain cannot sign tokens", async (t) => {
  const [authority, own] = [certificate(), certificate()];
  const issued = run([
    "openssl",
    "x509",
    "-in",
    own.cert,
    "-CA",
    authority.cert,
    "-CAkey",
    authority.key,
  ]);
  const file = folder({ pem: issued.stdout + authority.pem.cert })("pem");
  const sluice = await startSluice(t, `jwt: {algorithm: ES256, key_file: ${file}}\n${RULES}`);
  const signedBy = ({ pem }) =>
    statusOf(sluice, { Authorization: `Bearer ${token("ES256", pem.key, { exp: 4e9 })}` });
  assert.deepEqual([await signedBy(own), await signedBy(authority)], [200, 401]);
});

test("mistakes about key sets are named with their line", () => {
  for (const [section, complaint, status = 1] of [
    ["jwks_url: id.example.com/keys", /:2: jwt.jwks_url: must be like https/],
    ["jwks_url: 'https://me:SECRET@id.example.com/keys'", /:2: jwt.jwks_url: .* without a user/],
    ["jwks_url: 'http://id.example.com/keys'", /:2: jwt: .* use https/, 0],
    ["jwks_url: 'https://id.example.com'\n  algorithm: HS256", /HS256 cannot use/],
    ["jwks_file: keys\n  algorithm: RS256", /:2: jwt.jwks_file\S* has no signing key for RS256/],
    ["jwks_file: one", /:2: jwt.jwks_file\S* is not a JWK set/],
    ["issuer: us", /needs keys/],
  ]) {
    const key = signer("key");
    const file = folder({
      rules: `jwt:\n  ${section}\n${RULES}`,
      keys: setOf(key),
      one: JSON.stringify(key.jwk),
    });
    const done = run([program, "validate", file("rules")]);
    assert.match(done.stderr, complaint);
    assert.doesNotMatch(done.stderr, /SECRET/);
    assert.equal(done.status, status);
  }
});
