// Who a request is counted for, as /v1/auth sees it.
import assert from "node:assert/strict";
import crypto from "node:crypto";
import { test } from "node:test";

import { ask, metric, remaining, statuses } from "./support/http.js";
import { certificate, folder, program, run, startRedis, startSluice } from "./support/processes.js";
import { KEYS, token } from "./support/tokens.js";

const sha256 = (text) => crypto.createHash("sha256").update(text).digest("hex");
const rule = (key, limit = 1, more = "") =>
  `\n  - {name: ${key}, key: ${key}, algorithm: sliding_log, limit: ${limit}, window: 1h${more}}`;
const auth = (sluice, headers, query = "") => ask(sluice.url, `/v1/auth${query}`, { headers });
const each = (list, send) => statuses(list.length, (i) => send(list[i]));
const TRUST = ["--trusted-proxy", "127.0.0.1,10.0.0.0/8"];

test("forwarded addresses count only from a trusted proxy, read from the right", async (t) => {
  const from = (sluice) => (hops) => auth(sluice, { "X-Forwarded-For": hops });
  const wary = await startSluice(t, `rules:${rule("ip")}`);
  assert.deepEqual(await each(["192.0.2.1", "192.0.2.2"], from(wary)), [200, 429]);

  const sluice = await startSluice(t, `rules:${rule("ip")}`, TRUST);
  const same = [
    "192.0.2.1",
    "1.1.1.1, 192.0.2.1, 10.1.1.1",
    ["2.2.2.2", "192.0.2.1"],
    "::ffff:c000:201",
    "192.0.2.1:99",
  ];
  assert.deepEqual(await each(same, from(sluice)), [200, 429, 429, 429, 429]);
  const ipv6 = ["2001:db8::1", "[2001:0DB8:0:0:ffff::2]:80", "2001:db8:0:1::1"];
  assert.deepEqual(await each(ipv6, from(sluice)), [200, 429, 200]);
  assert.deepEqual(await each(["3.3.3.3, junk", "4.4.4.4, 192.0.2.01"], from(sluice)), [200, 429]);
  await sluice.child.says(/address cannot be read.*X-Forwarded-For has .*junk/);
  assert.equal(await metric(sluice, "sluice_unreadable_addresses_total"), 2);
  assert.deepEqual(await each(["5.5.5.5", "5.5.5.5, , 10.0.0.1,"], from(sluice)), [200, 429]);
});

test("--client-ip-header is believed from trusted proxies only", async (t) => {
  for (const [name, ...spellings] of [
    ["CF-Connecting-IP", "2001:db8::1", "2001:DB8::2"],
    ["CloudFront-Viewer-Address", "2001:db8:0:0:1:2:3:4:443", "2001:db8::9:80"],
    [
      "Forwarded",
      'for=1.1.1.1, proto=https;For="[2001:db8::1]:80", for=10.0.0.1',
      'for="[2001:db8::2]"',
    ],
  ]) {
    const sluice = await startSluice(t, `rules:${rule("ip")}`, [
      ...TRUST,
      "--client-ip-header",
      name,
    ]);
    const from = (localAddress) => (value) =>
      ask(sluice.url, "/v1/auth", {
        localAddress,
        headers: { [name]: value, "X-Forwarded-For": "198.51.100.1" },
      });
    assert.deepEqual(await each(spellings, from("127.0.0.2")), [200, 429]);
    assert.deepEqual(await each(spellings, from("127.0.0.1")), [200, 429]);
    assert.deepEqual(await each(["", "junk"], from("127.0.0.1")), [200, 429]);
    assert.equal(await metric(sluice, "sluice_unreadable_addresses_total"), 1);
    for (const ip of ["127.0.0.2", "2001:db8::/64", "198.51.100.1"])
      assert.deepEqual(await remaining(sluice, { ip }), { ip: 0 }, `${name}: ${ip}`);
  }
  const alone = run([program, "serve", "--client-ip-header", "X-Real-IP"]);
  assert.match(alone.stderr, /requires --trusted-proxy/);
});

test("bad credentials are counted once each, on every way in", async (t) => {
  const rules = `api_keys: [{sha256: ${sha256("k")}}]\nrules:${rule("ip", 9)}`;
  const proxy = ["--proxy-listen", "127.0.0.1:0", "--upstream", "http://127.0.0.1:1"];
  const sluice = await startSluice(t, rules, [...TRUST, ...proxy, "--token", "t"]);
  const headers = { "X-Api-Key": "SECRET" };
  await statuses(50, () => auth(sluice, headers));
  await each(["{}", "x".repeat(9000)], (body) => ask(sluice.proxy, "/", { headers, body }));
  await ask(sluice.url, "/v1/stats");
  const count = (via) =>
    metric(sluice, `sluice_unauthorized_requests_total{via="${via}"}`, {
      Authorization: "Bearer t",
    });
  assert.deepEqual(await Promise.all(["auth", "proxy", "api"].map(count)), [50, 2, 1]);
  assert.doesNotMatch(sluice.child.output, /SECRET/);
});

test("a refused Host is named in the reply and the log, with the flag that allows it", async (t) => {
  const headers = { Host: "sluice.default.svc:8080" };
  const sluice = await startSluice(t, "rules: []");
  const refused = await ask(sluice.url, "/v1/acquire", { headers, body: {} });
  assert.equal(refused.status, 403);
  assert.match(refused.json.detail, /"sluice.default.svc" with --allow-host/);
  await sluice.child.says(/sluice.default.svc.* with --allow-host/);
  const told = await startSluice(t, "rules: []", ["--allow-host", headers.Host]);
  assert.equal((await ask(told.url, "/v1/acquire", { headers, body: {} })).status, 200);
});

test("a claim that is a list matches by any item, in conditions, overrides and bans", async (t) => {
  const secret = "s".repeat(32);
  const others = ["x", "y", "z"].map((name) => rule(name, 9, `, when: {tenant: ${name}}`));
  const sluice = await startSluice(
    t,
    `jwt: {algorithm: HS256, key_env: SECRET}
attributes: {tenant: {claim: tenants}, user: {claim: sub}, x: {claim: x}, y: {claim: y}, z: {claim: z}}
rules:${others.join("")}${rule("user", 1, ", when: {tenant: abc}, overrides: [{when: {tenant: 7}, limit: 2}]")}${rule("ip", 50, ", when: {tenant: {not: abc}}")}${rule("tenant", 40)}`,
    [],
    { SECRET: secret },
  );
  const send = (sub, tenants) =>
    auth(sluice, { Authorization: `Bearer ${token("HS256", secret, { sub, tenants, exp: 4e9 })}` });
  const policy = async (...claims) => (await send(...claims)).headers["ratelimit-policy"];
  assert.equal(await policy("a", ["abc"]), '"user";q=1;w=3600, "tenant";q=40;w=3600');
  assert.equal(await policy("b", ["def", "abc"]), '"user";q=1;w=3600, "tenant";q=40;w=3600');
  assert.equal(await policy("c", ["abc", 7, {}]), '"user";q=2;w=3600, "tenant";q=40;w=3600');
  assert.equal(await policy("d", ["ab", "abcd"]), '"ip";q=50;w=3600, "tenant";q=40;w=3600');
  assert.equal(await policy("e", []), '"ip";q=50;w=3600');
  const many = Array.from({ length: 900 }, (_, i) => `group-${i}`);
  assert.deepEqual(await statuses(2, () => send("f", [...many, "abc"])), [200, 429]);

  await send("g", ["abc", "def", "abc"]);
  assert.deepEqual(await remaining(sluice, { via: "auth", user: "g", tenant: "abc,def" }), {
    user: 0,
    tenant: 38,
  });
  assert.deepEqual(await remaining(sluice, { via: "auth", user: "g", tenant: "abc, Inc" }), {
    tenant: 40,
  });
  await ask(sluice.url, "/v1/block", { body: { attributes: { tenant: "bad" } } });
  assert.equal((await send("h", ["good", "bad"])).json.detail, "this request is blocked");
});

test("rules exempt and block by network, and the IPv6 prefix can be set", async (t) => {
  const rules = `ipv6_prefix: 48
rules:${rule("ip", 1, ", when: {ip: {not: {cidr: 192.0.2.0/24}}}")}
  - {name: block, when: {ip: {cidr: '2001:db8:9::7/128'}}, algorithm: fixed_window, limit: 0, window: 1m}`;
  const sluice = await startSluice(t, rules, TRUST);
  const hops = [
    "192.0.2.1",
    "192.0.2.1",
    "2001:db8:1:1::",
    "2001:db8:1:2::",
    "2001:db8:9::7",
    "2001:db8:9::8",
  ];
  assert.deepEqual(
    await each(hops, (hop) => auth(sluice, { "X-Forwarded-For": hop })),
    [200, 200, 200, 429, 429, 200],
  );
});

test("attributes come from headers, queries, cookies and paths, however they are spelt", async (t) => {
  const sluice = await startSluice(
    t,
    `attributes:
  team: {header: X-Team}
  search: {query: q}
  session: {cookie: sid}
  project: {path: '/projects/{project}'}
rules:${["team", "search", "session", "project"].map((key) => rule(key)).join("")}`,
  );
  const uri = (target) => ({ "X-Forwarded-Uri": target });
  for (const requests of [
    [{ "X-Team": "a" }, { "x-team": "a" }, { "X-Team": "b" }, { "X-Team": ["a", "c"] }],
    ["/?q=a+b", "/?x&%71=a%20b", "/?q=b", "/?q=a&q=c"].map(uri),
    ["sid=a", 'x=1; sid="a"', "sid=b", "sid=a; sid=c"].map((Cookie) => ({ Cookie })),
    [
      ...["/projects/a", "/x/%2e%2e//projects/%61/y", "/projects/b"].map(uri),
      { ...uri("/"), "X-Original-URI": "/x" },
    ],
  ]) {
    assert.deepEqual(
      await each(requests, (headers) => auth(sluice, headers)),
      [200, 429, 200, 400],
    );
  }
});

test("API keys yield attributes, and no secret reaches Redis, logs or metrics", async (t) => {
  const redis = await startRedis(t);
  const sluice = await startSluice(
    t,
    `attributes: {session: {cookie: sid}}
api_keys:
  - {sha256: ${sha256("SECRET-1")}, tenant: acme}
  - {sha256: ${sha256("SECRET-2").toUpperCase()}, tenant: acme}
rules:${rule("tenant", 2)}${rule("api_key")}${rule("session")}`,
    redis.flags,
  );
  const requests = [
    { Authorization: "Bearer SECRET-1", Cookie: "sid=SECRET-3" },
    { "X-Api-Key": "SECRET-1", Cookie: "sid=SECRET-3" },
    { "X-Api-Key": "SECRET-2" },
    { "X-Api-Key": "SECRET-4" },
    { Authorization: `Bearer ${sha256("SECRET-1")}` },
    {},
  ];
  assert.deepEqual(
    await each(requests, (headers) => auth(sluice, headers)),
    [200, 429, 200, 401, 401, 401],
  );
  assert.deepEqual(await remaining(sluice, { tenant: "acme" }), { tenant: 0 });
  await sluice.child.says(/denied/);
  const pages = await Promise.all(["/metrics", "/v1/stats"].map((path) => ask(sluice.url, path)));
  for (const text of [
    redis.call("KEYS", "*"),
    sluice.child.output,
    ...pages.map((page) => page.text),
  ]) {
    assert.match(text, /api_key/);
    assert.doesNotMatch(text, /SECRET/);
  }
});

test("a claim or an API key's entry gives a rule its limit", async (t) => {
  const secret = KEYS.HS256().privateKey;
  const sluice = await startSluice(
    t,
    `
jwt: {algorithm: HS256, key_file: ${folder({ key: secret })("key")}}
api_keys: [{sha256: ${sha256("k")}, user: keyed, quota: 3}]
attributes: {user: {claim: sub}, quota: {claim: plan.quota}}
rules:${rule("user", 1, ", limit_from: quota, ignore_case: user")}`,
  );
  const exp = Math.floor(Date.now() / 1000) + 600;
  const claiming = (quota) => (sub) =>
    auth(sluice, {
      Authorization: `Bearer ${token("HS256", secret, { sub, plan: { quota }, exp })}`,
    });
  assert.deepEqual(await each(["Zoë", "ZOË", "zoë"], claiming(2)), [200, 200, 429]);
  assert.deepEqual(await each(["other"], claiming(2.5)), [400]);
  assert.deepEqual(await each(["listed", "listed"], claiming([5, 6])), [200, 429]);
  assert.deepEqual(
    await statuses(4, () => auth(sluice, { "X-Api-Key": "k", quota: "9" }, "?quota=9")),
    [200, 200, 200, 429],
  );
});

for (const [alg, generate] of Object.entries(KEYS)) {
  test(`only a good ${alg} token has a quota`, async (t) => {
    const { privateKey, publicKey } = generate();
    const material = publicKey?.export({ type: "spki", format: "pem" }) ?? `${privateKey}\r\n`;
    const sluice = await startSluice(
      t,
      `
jwt: {algorithm: ${alg}, key_file: ${folder({ key: material })("key")}, issuer: us, audience: api}
attributes: {user: {claim: org.user}}
rules:${rule("user", 2)}`,
    );
    const now = Math.floor(Date.now() / 1000);
    const good = { org: { user: 7 }, iss: "us", aud: ["web", "api"], exp: now + 600 };
    const signed = (changes) => token(alg, privateKey, { ...good, ...changes });
    const bearer = (text) => auth(sluice, { Authorization: `Bearer ${text}` });
    const [head, , signature] = signed().split(".");
    const bad = [
      ...[{ exp: now - 1 }, { exp: undefined }, { exp: `${now + 600}` }, { nbf: now + 600 }].map(
        signed,
      ),
      ...[{ iss: "them" }, { iss: undefined }, { aud: "web" }, { aud: undefined }].map(signed),
      token("none", "", good),
      token(alg, generate().privateKey, good),
      token("HS256", material, good),
      [head, signed({ org: { user: 8 } }).split(".")[1], signature].join("."),
      `${signed()}=`,
      "..",
      "a.b.c",
      "x".repeat(9000),
    ];
    assert.deepEqual(
      await each(bad, bearer),
      bad.map(() => 401),
    );
    assert.deepEqual(await each([1, 2, 3], (jti) => bearer(signed({ jti }))), [200, 200, 429]);
    assert.deepEqual(await remaining(sluice, { user: 7 }), { user: 0 });
  });
}

test("a denial's status and body can be set, and nginx gets no body", async (t) => {
  const sluice = await startSluice(
    t,
    `denial: {status: 418, body: '{"slow": true}'}\nrules:${rule("ip", 0)}`,
  );
  const plain = await auth(sluice, {});
  assert.deepEqual([plain.status, plain.json], [418, { slow: true }]);
  const hooked = await auth(sluice, {}, "?deny_status=403");
  assert.deepEqual([hooked.status, hooked.headers["sluice-status"], hooked.text], [403, "418", ""]);
});

test("with a token, a gateway must send it or be trusted", async (t) => {
  const sluice = await startSluice(t, `rules:${rule("ip", 9)}`, [
    "--token",
    "t",
    "--trusted-proxy",
    "127.0.0.2",
  ]);
  const requests = [{}, { headers: { "Sluice-Token": "t" } }, { localAddress: "127.0.0.2" }];
  assert.deepEqual(
    await each(requests, (options) => ask(sluice.url, "/v1/auth", options)),
    [401, 200, 200],
  );
});

test("TLS, with client certificates", async (t) => {
  const [server, client] = [certificate(), certificate()];
  const flags = [
    "--tls-cert",
    server.cert,
    "--tls-key",
    server.key,
    "--tls-client-ca",
    client.cert,
  ];
  const sluice = await startSluice(t, `rules:${rule("ip")}`, flags);
  await assert.rejects(ask(sluice.url.replace("https", "http"), "/healthz"));
  await assert.rejects(ask(sluice.url, "/healthz", { ca: server.pem.cert }));
  const options = { ca: server.pem.cert, ...client.pem };
  assert.deepEqual(await statuses(2, () => ask(sluice.url, "/v1/auth", options)), [200, 429]);
  const mismatched = run([
    program,
    "serve",
    "--listen",
    "127.0.0.1:0",
    "--tls-cert",
    server.cert,
    "--tls-key",
    client.key,
  ]);
  assert.match(mismatched.stderr, /--tls-key/);
});

test("mistakes about identity are named at load", () => {
  for (const [section, complaint] of [
    [
      "attributes: {ip: {header: X-Real-IP}}",
      /:1: attributes.ip: is an attribute that Sluice supplies/,
    ],
    ["attributes: {u: {claim: sub}}", /needs a jwt section/],
    ["api_keys: [{key: SECRET}]", /give sha256/],
    ["api_keys: [{sha256: SECRET}]", /64 hex digits/],
    [`api_keys: [{sha256: ${sha256("")}, t: a}]\nattributes: {t: {header: T}}`, /could forge it/],
    ["jwt: {algorithm: none, key_env: HOME}", /jwt.algorithm/],
    ["jwt: {algorithm: HS256, key_file: short}", /at least 32 bytes/],
    ["jwt: {algorithm: RS256, key_file: short}", /public key/],
  ]) {
    const file = folder({ rules: `${section}\nrules:${rule("u")}`, short: "SECRET" });
    const { status, stderr } = run([program, "validate", file("rules")]);
    assert.equal(status, 1);
    assert.match(stderr, complaint);
    assert.doesNotMatch(stderr, /SECRET/);
  }
});

test("a path meets the rules of each way in which an application may read it", async (t) => {
  const sluice = await startSluice(
    t,
    `rules:${rule("ip", 0, ", when: {path: [{prefix: /export/}, {regex: '^/users/[^/]+/x.y$'}]}")}`,
  );
  const uris = [
    "/export/a%2f..%2f..",
    "/export/a%5c..%5c..",
    "/export/../x",
    "/x/../export/a",
    "/users/a%2fb/x.y",
    "/users/%ff/x%0ay",
    "/other/../x",
  ];
  assert.deepEqual(
    await each(uris, (uri) => auth(sluice, { "X-Forwarded-Uri": uri })),
    [429, 429, 429, 429, 429, 429, 200],
  );
});

test("a key can come beside a token or another credential, and a preflight needs neither", async (t) => {
  const secret = "s".repeat(32);
  const sluice = await startSluice(
    t,
    `jwt: {algorithm: HS256, key_env: SECRET}
api_keys: [{sha256: ${sha256("a")}, tenant: a}, {sha256: ${sha256("b")}, tenant: b}]
attributes: {vip: {claim: token_vip}}
rules:${rule("tenant", 1, ", when: {vip: True}")}`,
    [],
    { SECRET: secret },
  );
  const Authorization = `Bearer ${token("HS256", secret, { exp: 4e9, token_vip: true })}`;
  const requests = [
    ...["a", "a", "wrong"].map((key) => ({ Authorization, "X-Api-Key": key })),
    { "Api-Key": "a", "X-Api-Key": "b" },
    { "X-Forwarded-Method": "OPTIONS", "Access-Control-Request-Method": "PUT" },
  ];
  assert.deepEqual(
    await each(requests, (headers) => auth(sluice, headers)),
    [200, 429, 401, 400, 200],
  );
});

test("Envoy's entries take the same forms as a gateway's attributes", async (t) => {
  const redis = await startRedis(t);
  const sluice = await startSluice(
    t,
    `attributes: {project: {path: '/p/{project}'}, pass: {header: P, secret: true}}
rules:${rule("project", 1, ", when: {host: a.com, method: GET, domain: d}")}${rule("pass", 9)}`,
    redis.flags,
  );
  const entries = Object.entries({
    path: "//p/a?x",
    host: "A.com:443",
    method: "get",
    domain: "x",
    pass: "SECRET",
  }).map(([key, value]) => ({ key, value }));
  const body = {
    domain: "d",
    descriptors: [
      { entries },
      {
        entries: [{ key: "auth_token", value: "SECRET" }],
        limit: { requestsPerUnit: 9, unit: "DAY" },
      },
    ],
  };
  assert.deepEqual(await statuses(2, () => ask(sluice.url, "/json", { body })), [200, 429]);
  assert.doesNotMatch(redis.call("KEYS", "*"), /SECRET/);
});
