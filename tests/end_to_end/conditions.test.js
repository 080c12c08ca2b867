// Conditions as people write them, against requests as gateways send them.
import assert from "node:assert/strict";
import { test } from "node:test";

import { ask, remaining, serve, statuses } from "./support/http.js";
import { folder, program, run, startSluice } from "./support/processes.js";

const TRUST = ["--trusted-proxy", "127.0.0.1"];
const rule = (name, when, more = "limit: 99") =>
  `\n  - {name: ${name}, when: {${when}}, algorithm: sliding_log, window: 1h, ${more}}`;
const hook = (sluice, { method = "GET", host = "a.test", path = "/", ip = "192.0.2.1", ...more }) =>
  ask(sluice.url, "/v1/auth", {
    headers: {
      "X-Forwarded-Method": method,
      "X-Forwarded-Host": host,
      "X-Forwarded-Uri": path,
      "X-Forwarded-For": ip,
      ...more,
    },
  });
const applies = (reply, name) => (reply.headers["ratelimit-policy"] ?? "").includes(`"${name}"`);
const validate = (text, ...flags) =>
  run([program, "validate", ...flags, folder({ "rules.yaml": text })("rules.yaml")]);

/** A condition, a request that it holds for at the hook, and one that it does not. */
const USUAL = [
  ["method: post", { method: "POST" }, { method: "PUT" }],
  ["method: [get, Put]", { method: "put" }, { method: "POST" }],
  ["method: {not: get}", { method: "POST" }, { method: "GET" }],
  ["method: {prefix: p}", { method: "PATCH" }, {}],
  ["method: {regex: '^(put|post)$'}", { method: "POST" }, {}],
  ["host: 'API.Example.com.:443'", { host: "api.example.com" }, {}],
  ["host: {prefix: API.}", { host: "api.b.test" }, { host: "apis.test" }],
  ["host: {regex: '\\.Example\\.'}", { host: "a.example.com" }, {}],
  ["ip: '2001:0DB8:0::9'", { ip: "2001:db8::9" }, { ip: "2001:db8::8" }],
  ["ip: '::ffff:203.0.113.9'", { ip: "203.0.113.9" }, {}],
  ["ip_group: '2001:DB8:0:0::/64'", { ip: "2001:db8::9" }, { ip: "2001:db9::9" }],
  ["path: /caf%C3%A9//menu", { path: "/caf%c3%a9/menu" }, { path: "/cafe/menu" }],
  ["path: {prefix: /./a%20b/}", { path: "/a%20b/c" }, { path: "/a%20bc" }],
  ["path: {prefix: /.}", { path: "/.env" }, { path: "/env" }],
  ["path: {route: /A%20b/*}", { path: "/a%20B/1/" }, { path: "/a%20b" }],
  ["path: {prefix: /static/../}", { path: "/static/../x" }, { path: "/shop" }],
  ["path: {prefix: /files/%2F}", { path: "/files/%2fetc" }, { path: "/files/a" }],
  ["path: /static/..", { path: "/static/.." }, {}],
  ["path: /m, method: {not: {regex: '[a-z]'}}", { path: "/m" }, {}],
  ["via: Auth, path: /v", { path: "/v" }, {}],
  ["session: abc", { Cookie: "sid=abc" }, { Cookie: "sid=abd" }],
  ["team: Bearer red", { "X-Team": "bearer red" }, { "X-Team": "blue" }],
];

test("a condition is put into the form of its attribute", async (t) => {
  const rules = `attributes: {session: {cookie: sid}, team: {header: X-Team}}
rules:${USUAL.map(([when], i) => rule(`r${i}`, when)).join("")}`;
  assert.equal(validate(rules, "--strict").stderr, "");
  const sluice = await startSluice(t, rules, TRUST);
  for (const [i, [when, meets, misses]] of USUAL.entries()) {
    assert.ok(applies(await hook(sluice, meets), `r${i}`), when);
    assert.ok(!applies(await hook(sluice, misses), `r${i}`), when);
  }
});

test("callers of the API are matched as they and the file spell it", async (t) => {
  const sluice = await startSluice(
    t,
    `rules:${rule("lower", "method: post")}${rule("other", "method: {not: post}")}${rule("upper", "method: POST")}`,
  );
  const matching = async (method) =>
    (await ask(sluice.url, "/v1/acquire", { body: { attributes: { method } } })).json.limits.map(
      ({ name }) => name,
    );
  assert.deepEqual(await matching("post"), ["lower"]);
  assert.deepEqual(await matching("POST"), ["other", "upper"]);
});

test("Envoy's entries, overrides and an upstream's conditions take the usual forms too", async (t) => {
  const [app, other] = [
    await serve(t, (_, r) => r.end("app")),
    await serve(t, (_, r) => r.end("other")),
  ];
  const sluice = await startSluice(
    t,
    `upstreams: [{name: app, url: '${app.url}', when: {method: delete}}, {name: other, url: '${other.url}'}]
rules:${rule("r", "", "limit: 99, overrides: [{when: {method: put}, limit: 0}]")}`,
    ["--proxy-listen", "127.0.0.1:0"],
  );
  assert.equal((await ask(sluice.proxy, "/", { method: "DELETE" })).text, "app");
  assert.equal((await ask(sluice.proxy, "/", { method: "PUT" })).status, 429);
  const body = { domain: "d", descriptors: [{ entries: [{ key: "method", value: "PUT" }] }] };
  assert.equal((await ask(sluice.url, "/json", { body })).status, 429);
});

test("no spelling of a path escapes a route, and ;parameters escape no condition", async (t) => {
  const sluice = await startSluice(
    t,
    `rules:${rule("route", "path: {route: [/login, '/users/*/login']}")}${rule("exact", "path: /api/login")}${rule("site", "", "limit: 99, overrides: [{when: {path: /closed}, limit: 0}]")}`,
  );
  for (const [name, meets, misses] of [
    [
      "route",
      "/Login /login/ /login;a=1 /LOGIN/;a //login?x /;a/login /x/..;/login /users/7;v=2/Login/ /users/a%2fb/login",
      "/logins /login/x /x/login /users/login /users//login /users/a/b/login",
    ],
    [
      "exact",
      "/api/login;jsessionid=1 /api;v=1/login;x?y /api/x/..;/login",
      "/api/logins;x /api/login/x;",
    ],
  ]) {
    for (const path of meets.split(" "))
      assert.ok(applies(await hook(sluice, { path }), name), path);
    for (const path of misses.split(" "))
      assert.ok(!applies(await hook(sluice, { path }), name), path);
  }
  assert.equal((await hook(sluice, { path: "/closed;x" })).status, 429);
  const before = await remaining(sluice, { path: "/login" });
  await hook(sluice, { path: "/a/../login;x" });
  assert.deepEqual(await remaining(sluice, { path: "/login" }), {
    route: before.route - 1,
    site: before.site - 1,
  });
});

test("a route's spellings all reach the counter of a segment", async (t) => {
  const sluice = await startSluice(
    t,
    `attributes: {user: {path: '/users/{user}'}}
rules:${rule("r", "path: {route: '/users/*/login'}", "limit: 1, key: user")}`,
  );
  const paths = [
    "/users/bob/login",
    "/Users/bob/Login/",
    "/users;a/bob;b/login",
    "/users/ann/login",
  ];
  assert.deepEqual(
    await statuses(4, (i) => hook(sluice, { path: paths[i] })),
    [200, 429, 429, 200],
  );
});

test("a peek or reset whose via names a way in finds that way's counter", async (t) => {
  const sluice = await startSluice(
    t,
    `attributes: {project: {path: '/p/{project}'}, session: {cookie: sid}}
rules:${rule("r", "method: post", "limit: 1, key: [ip, host, project, session]")}`,
    TRUST,
  );
  const request = { method: "post", host: "A.test:80", path: "//p/x?q", ip: "2001:DB8::9" };
  const send = () => hook(sluice, { ...request, Cookie: "sid=abc" });
  const given = { ...request, session: "abc" };
  assert.deepEqual(await statuses(2, send), [200, 429]);
  for (const ip of [request.ip, "2001:db8::1", "2001:db8:0::/64"])
    assert.deepEqual(await remaining(sluice, { ...given, ip, via: "auth" }), { r: 0 });
  assert.deepEqual(await remaining(sluice, { ...given, project: "x" }), { r: 1 });
  await ask(sluice.url, "/v1/reset", { body: { attributes: { ...given, via: "auth" } } });
  assert.deepEqual(await statuses(2, send), [200, 429]);
});

test("a ban's attributes take the usual forms", async (t) => {
  const sluice = await startSluice(t, "rules: []");
  const attributes = { method: "post", host: "A.Test:8443", path: "//a/%62" };
  const block = (more) => ask(sluice.url, "/v1/block", { body: { attributes, ...more } });
  await block();
  assert.equal((await hook(sluice, { method: "POST", path: "/a/b;x" })).status, 429);
  assert.equal((await hook(sluice, { method: "POST", path: "/a/c" })).status, 200);
  assert.equal((await ask(sluice.url, "/v1/acquire", { body: { attributes } })).status, 429);
  assert.equal((await block({ for_ms: 0 })).json.changed, 1);
});

/** A condition that never holds, what the warning says to write, and a request that this holds for. */
const DEAD = [
  ["path", "/user/*/x", '{route: "/user/*/x"}', { path: "/user/1/x" }],
  ["path", "api/account", '"/api/account"', { path: "/api/account" }],
  ["path", "{prefix: api/}", '{prefix: "/api/"}', { path: "/api/x" }],
  ["path", "[/a, /api/*]", '{prefix: "/api/"}', { path: "/api/x/y" }],
  ["path", "'/users/{id}/:tab'", '{route: "/users/*/*"}', { path: "/users/1/2" }],
  ["path", "'*.php'", '{regex: "^.*\\\\.php$"}', { path: "/a.php" }],
  ["path", "'^/api'", '{regex: "^/api"}', { path: "/api" }],
  ["path", "{regex: ^api}", '{regex: "^/api"}', { path: "/api" }],
  ["path", "'/api/.*'", '{regex: "^/api/.*"}', { path: "/api/x" }],
  ["path", "'/users/[0-9]+'", '{regex: "^/users/[0-9]+$"}', { path: "/users/12" }],
  ["path", "'/login$'", '{regex: "^/login$"}', { path: "/login" }],
  ["path", "{prefix: '/user/{id}/'}", '{regex: "^/user/[^/]+/"}', { path: "/user/1/a/b" }],
  ["path", "'/user/{id}/a*'", '{regex: "^/user/[^/]+/a.*"}', { path: "/user/1/ab/c" }],
  ["path", "'/m/{model}:run'", '{regex: "^/m/[^/]+:run$"}', { path: "/m/big:run" }],
  ["path", "'/files/{path...}'", '{prefix: "/files/"}', { path: "/files/a/b" }],
  ["path", "'api/*'", '{prefix: "/api/"}', { path: "/api/a/b" }],
  ["path", "'/a|/b'", '["/a", "/b"]', { path: "/b" }],
  ["path", "'/login '", '"/login"', { path: "/login" }],
  ["path", "{prefix: /a//}", '{prefix: "/a/"}', { path: "/a//b" }],
  ["path", "'POST /login'", '"/login"', { path: "/login" }],
  ["path", "a.test/login", '"/login"', { path: "/login" }],
  ["path", "{regex: '^https://a.test/x'}", '{regex: "^/x"}', { path: "/x" }],
  ["path", "{regex: '/^/login/'}", '{regex: "^/login"}', { path: "/login" }],
  ["host", ".b.test", '{regex: "^.*\\\\.b\\\\.test$"}', { host: "x.b.test" }],
  ["host", "{not: 'b.test:9443'}", '"b.test"', { host: "b.test" }],
  ["method", "'^(GET|POST)$'", '{regex: "^(GET|POST)$"}', {}],
  ["method", "'!GET'", '{not: "GET"}', { method: "PUT" }],
  ["method", "PSOT", '"POST"', { method: "POST" }],
  ["path", "'https://a.test/x'", '"/x"', { path: "/x" }],
  ["path", "'/s?q=1'", '"/s"', { path: "/s?q=1" }],
  ["ip", "203.0.113.0/24", '{cidr: "203.0.113.0/24"}', { ip: "203.0.113.5" }],
  ["ip", "{not: '2001:db8::/32'}", '{cidr: "2001:db8::/32"}', { ip: "2001:db8::1" }],
  ["ip", "10.1.*.*", '{prefix: "10.1."}', { ip: "10.1.2.3" }],
  ["ip", "'192.0.2.7, 192.0.2.8'", '["192.0.2.7", "192.0.2.8"]', { ip: "192.0.2.8" }],
  ["host", "'*.b.test'", '{regex: "^.*\\\\.b\\\\.test$"}', { host: "x.b.test" }],
  ["host", "'https://B.test/'", '"b.test"', { host: "b.test" }],
  ["method", "GET|POST", '["GET", "POST"]', { method: "POST" }],
  ["via", "nginx", '"auth"', {}],
];

test("a condition that can never hold gets a warning, whose advice works", async (t) => {
  const file = (column) =>
    `rules:${DEAD.map((row, i) => rule(`r${i}`, `${row[0]}: ${row[column]}`)).join("")}`;
  const [lenient, strict] = [validate(file(1)), validate(file(1), "--strict")];
  assert.deepEqual([lenient.status, strict.status, strict.stdout], [0, 1, ""]);
  const warnings = lenient.stderr.trimEnd().split("\n");
  assert.equal(warnings.length, DEAD.length);
  const loaded = await startSluice(t, file(1));
  assert.equal(loaded.child.output.match(/never matches/g).length, DEAD.length);

  assert.equal(validate(file(2), "--strict").stderr, "");
  const mended = await startSluice(t, file(2), TRUST);
  for (const [i, [attribute, , advice, request]] of DEAD.entries()) {
    assert.ok(
      warnings[i].includes(`rules.yaml:${i + 2}: rule "r${i}": when.${attribute}: `),
      warnings[i],
    );
    assert.ok(warnings[i].includes(`write ${advice}`), warnings[i]);
    assert.ok(applies(await hook(mended, request), `r${i}`), advice);
  }
});

test("other ways to limit nothing are named too", () => {
  const declared = "attributes: {session: {cookie: sid}}";
  for (const [text, complaint] of [
    [rule("r", "Method: POST"), /:3: rule "r": .* "Method"; write "method"/],
    [rule("r", "", "limit: 1, key: IP"), /"IP"; write "ip"/],
    [
      rule("r", "via: auth", "limit: 1, limit_from: quota"),
      /no request at the gateway hook has the attribute "quota"/,
    ],
    [rule("r", "session: {prefix: SECRET}"), /when.session: is secret/],
    [rule("r", "path: {cidr: 10.0.0.0/8}"), /put the condition on ip/],
    [rule("r", "via: [auth, proxy], tenant: a"), /has the attribute "tenant"/],
    [rule("r", "method: ANY"), /remove the condition/],
    [rule("r", "host: bücher.example"), /ASCII form/],
    [rule("r", "ip: {prefix: '2001:0db8:'}"), /shortest form/],
    [rule("r", "path: {regex: '^/a%20b'}"), /is decoded/],
    [rule("r", "path: {route: /login}", "limit: 1, key: path"), /each spelling of "path"/],
    [
      rule("r", "method: [PURGE, M-SEARCH], model: 'org/m-1.5:8b', path: [/v1.0/$batch, /.env]"),
      /^$/,
    ],
    [rule("r", "model: gpt-4*"), /write \{prefix: "gpt-4"\}/],
    [
      rule("r", "plan: free", "limit: 1,\n overrides: [{when: {plan: pro}, limit: 2}]"),
      /:4: rule "r": overrides\[0\].when.plan: never holds/,
    ],
    [
      rule("r", "", "limit: 1, overrides: [{when: {a: b}, limit: 2}, {when: {a: b}, limit: 3}]"),
      /overrides\[1\]: never applies/,
    ],
    [
      " []\nprices: [{when: {path: v1/chat}, input: 1}]",
      /:3: prices: when.path: .* write "\/v1\/chat"/,
    ],
    [rule("r", "via: {not: [auth, proxy, envoy]}, path: api/*"), /^$/],
    [rule("r", "path: ['/v1/models/x:run', '/a,b'], plan: '*', host: '[::1]'"), /^$/],
  ]) {
    const { status, stderr } = validate(`${declared}\nrules:${text}`);
    assert.match(stderr, complaint);
    assert.doesNotMatch(stderr, /SECRET/);
    assert.equal(status, 0);
  }
  for (const route of ["login", "/a/**", "/a*", "/users/{id}", "/users/:id", "/a?b"]) {
    const { status, stderr } = validate(`rules:${rule("r", `path: {route: '${route}'}`)}`);
    assert.match(stderr, /:2: rules\[0\].when.path: the route /);
    assert.equal(status, 1);
  }
});

test("the hook's first request logs the rules whose attributes it never has", async (t) => {
  const sluice = await startSluice(
    t,
    `rules:${rule("users", "", "limit: 1, key: user")}${rule("api", "via: {not: auth}", "limit: 1, key: user")}`,
  );
  assert.doesNotMatch(sluice.child.output, /warning/);
  await statuses(2, () => hook(sluice, {}));
  await sluice.child.says(
    /:2: rule "users": no request at the gateway hook has the attribute "user"/,
  );
  assert.equal(sluice.child.output.match(/no request at/g).length, 1);
});
