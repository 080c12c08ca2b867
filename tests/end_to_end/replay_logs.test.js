// The logs of gateways and containers, and traces whose fields have other names.
import assert from "node:assert/strict";
import { test } from "node:test";

import { ask } from "./support/http.js";
import { eventually, folder, freePort, startOn, tool } from "./support/processes.js";
import { replay, report } from "./support/replay.js";

const oneFor = (key, more = "") =>
  `rules: [{name: r, key: ${key}, algorithm: sliding_log, limit: 1, window: 1h, ${more}}]`;
const TOKENS = "rules: [{name: r, algorithm: sliding_log, unit: tokens, limit: 1e9, window: 1h}]";
const TIME = "2026-01-05T10:00:00Z";

const linesOf = (...lines) =>
  lines.map((line) => `${typeof line === "string" ? line : JSON.stringify(line)}\n`).join("");
const burstOf = (...words) => report(...words).rules[0].worst_burst;
/** The key of a line that is denied when it comes twice. */
function keyOf(key, line, ...flags) {
  const { admitted, denied, rules } = report(oneFor(key), linesOf(line, line), ...flags);
  assert.deepEqual([admitted, denied], [1, 1], JSON.stringify(line));
  return rules[0].most_denied[0].key;
}

const combined = (client, more = "") =>
  `${client} - - [05/Jan/2026:10:00:00 +0000] "GET /a?b HTTP/1.1" 200 5 "-" "curl/8"${more}`;
const envoy = (forwarded, agent = "curl/8") =>
  `[${TIME}] "GET /a?b HTTP/1.1" 200 - 0 0 1 1 "${forwarded}" "${agent}" "id" "a.test" "10.0.0.1:80"`;
const istio = (forwarded, peer) =>
  `[${TIME}] "GET /a?b HTTP/1.1" 200 - via_upstream - "-" 0 135 4 - "${forwarded}" "curl/8" "id" "a.test:80" "10.0.0.1:80" outbound|80||a 10.0.0.2:3 10.0.0.3:80 ${peer} - default`;
const alb = (client, time = TIME) =>
  `h2 ${time} app/lb/c8 ${client}:5639 10.0.0.1:80 0.001 0.001 0.000 200 200 125 859 "GET https://a.test:443/a?b HTTP/2.0" "curl/8" - -`;
const caddy = (address, headers) => ({
  ts: 1767607200,
  request: {
    ...address,
    method: "GET",
    host: "a.test",
    uri: "/a?b",
    headers: { "User-Agent": ["curl/8"], ...headers },
  },
  status: 200,
});
const traefik = (ClientHost) => ({
  ClientHost,
  DownstreamStatus: 200,
  RequestHost: "a.test",
  RequestMethod: "GET",
  RequestPath: "/a?b",
  StartUTC: TIME,
  "request_User-Agent": "curl/8",
  time: "2026-01-05T10:00:09Z",
});

const CLIENT = "203.0.113.9";
const FORMATS = {
  vhost_combined: combined(`a.test:80 ${CLIENT}`),
  Caddy: caddy({ remote_ip: CLIENT }),
  "Caddy behind its own trusted proxy": caddy({ client_ip: CLIENT, remote_ip: "10.0.0.7" }),
  "Caddy before 2.5": caddy({ remote_addr: `${CLIENT}:5639` }),
  Traefik: traefik(CLIENT),
  Envoy: envoy(CLIENT),
  Istio: istio("-", `${CLIENT}:5639`),
  "Istio's JSON": {
    start_time: TIME,
    method: "GET",
    path: "/a?b",
    authority: "a.test",
    response_code: 200,
    response_flags: "-",
    user_agent: "curl/8",
    x_forwarded_for: null,
    downstream_remote_address: `${CLIENT}:5639`,
  },
  "Envoy Gateway": {
    start_time: TIME,
    method: "GET",
    "x-envoy-origin-path": "/a?b",
    ":authority": "a.test",
    response_code: 200,
    "user-agent": "curl/8",
    "x-forwarded-for": CLIENT,
  },
  ALB: alb(CLIENT),
  "ALB with the time of the request": `${alb(CLIENT, "2026-01-05T10:00:09.5Z")} arn:a "Root=1" "a.test" "-" 0 ${TIME} "forward" "-" "-"`,
};
const WRAPPERS = {
  nothing: (line) => line,
  "json-file": (line) => linesOf({ log: line, stream: "stdout", time: "2027-01-01T00:00:00Z" }),
  CRI: (line) =>
    `${TIME} stdout P ${line.slice(0, 30)}\n${TIME} stderr F \n${TIME} stdout F ${line.slice(30)}`,
  Compose: (line) => `web-1  | ${line}`,
};

for (const [name, line] of Object.entries(FORMATS)) {
  test(`${name} gives each attribute, in any container`, () => {
    const rules = oneFor(
      "ip",
      "when: {method: GET, host: a.test, path: /a, status: 200, user_agent: curl/8}",
    );
    for (const [wrapper, wrap] of Object.entries(WRAPPERS)) {
      const found = report(rules, wrap(linesOf(line)).repeat(2));
      assert.deepEqual(found.rules[0].most_denied, [{ key: CLIENT, denials: 1 }], wrapper);
      assert.equal(found.rules[0].worst_burst.start, TIME);
      assert.deepEqual(found.notes, []);
    }
  });
}

test("IPv6 clients, quotes and long lines survive", () => {
  for (const line of [
    alb("2001:db8::9"),
    alb("[2001:db8::9]"),
    alb("2001:db8:0:0:0:0:0:9"),
    istio("-", "[2001:db8::9]:80"),
    envoy("2001:db8::9"),
  ])
    assert.equal(keyOf("ip", line), "2001:db8::/64");
  assert.equal(keyOf("host", envoy(CLIENT, 'a "b" c')), "a.test");
  const long = linesOf(caddy({ pad: "x".repeat(20_000), remote_ip: CLIENT }));
  const pieces = [long.slice(0, 16_384), long.slice(16_384)].map((log) => ({
    log,
    stream: "stdout",
  }));
  assert.equal(burstOf(oneFor("ip"), linesOf(...pieces)).key, CLIENT);
  assert.match(replay(oneFor("ip"), linesOf(pieces[0])).stderr, /:1: the file ends inside a line/);
});

function startCaddy(port, log) {
  const file = folder({
    Caddyfile: `{\nadmin off\n}\nhttp://:${port} {\nbind 127.0.0.1\n${log}\nerror 503\n}`,
  });
  const homes = [`XDG_CONFIG_HOME=${file()}`, `XDG_DATA_HOME=${file()}`];
  return ["env", ...homes, "caddy", "run", "--config", file("Caddyfile")];
}
const startTraefik = (port, ...flags) => [
  tool("traefik"),
  "--global.checknewversion=false",
  "--global.sendanonymoususage=false",
  `--entrypoints.web.address=127.0.0.1:${port}`,
  "--entrypoints.web.forwardedheaders.trustedips=127.0.0.1",
  "--log.level=INFO",
  "--accesslog.fields.headers.defaultmode=keep",
  ...flags,
];
const PROGRAMS = {
  nginx(port) {
    const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
    const file = folder({
      conf: `daemon off; master_process off; pid pid; error_log stderr notice; events {}
        http { ${temporary.map((kind) => `${kind}_temp_path ${kind};`).join(" ")}
          log_format main '$remote_addr - $remote_user [$time_local] "$request" '
            '$status $body_bytes_sent "$http_referer" "$http_user_agent" "$http_x_forwarded_for"';
          access_log /dev/stdout main;
          server { listen 127.0.0.1:${port}; return 200; } }`,
    });
    // nginx opens /dev/stdout, which it can do to a pipe but not to a socket.
    const piped = 'exec nginx -e stderr -p "$0" -c "$0/conf" > >(cat) 2>&1';
    return ["bash", "-c", piped, file()];
  },
  "Caddy's JSON": (port) => startCaddy(port, "log"),
  "Caddy's console": (port) => startCaddy(port, "log {\nformat console\n}"),
  "Traefik's text": (port) => startTraefik(port),
  "Traefik's text among JSON messages": (port) => startTraefik(port, "--log.format=json"),
  "Traefik's JSON": (port) => startTraefik(port, "--accesslog.format=json"),
};

for (const [name, commandFor] of Object.entries(PROGRAMS)) {
  test(`all that is printed by a real ${name} is read`, async (t) => {
    const port = await freePort();
    const child = await startOn(t, port, commandFor(port));
    const url = `http://127.0.0.1:${port}`;
    // Traefik listens before it logs.
    await eventually(async () => (await ask(url, "/ready")) && child.output.includes("/ready"));
    for (const [i, client] of [CLIENT, "203.0.113.8", CLIENT].entries()) {
      const headers = { "X-Forwarded-For": `192.0.2.${i}, ${client}`, "X-Team": "red" };
      await ask(url, `/a?n=${i}`, { headers });
    }
    await eventually(() => /n=2.*\n/.test(child.output));
    child.kill();
    await child.ended;

    const rules = oneFor("ip", "when: {method: GET, path: /a}");
    const found = report(rules, child.output, "--trusted-proxy", "127.0.0.1");
    assert.deepEqual([found.rules[0].admitted, found.denied], [2, 1]);
    assert.deepEqual(found.rules[0].most_denied, [{ key: CLIENT, denials: 1 }]);
    assert.ok(Math.abs(Date.parse(found.rules[0].worst_burst.start) - Date.now()) < 300_000);
    assert.match(found.notes.join(), /not requests.* skipped: \d+, the first being line 1/);
    assert.match(report(rules, child.output).notes.join(), /line \d+ has forw.*--trusted-proxy/);
    if (!/'s (JSON|console)/.test(name)) return;
    const byTeam = report(`attributes: {team: {header: x-team}}\n${oneFor("team")}`, child.output);
    assert.deepEqual(byTeam.rules[0].most_denied, [{ key: "red", denials: 2 }]);
  });
}

test("messages are skipped, and other lines are still refused", () => {
  const messages = [
    "[2026-01-05 10:00:00.001][1][info][main] [source/server/server.cc:1] runtime: layers:",
    "  - name: base",
    `${TIME}\tinfo\tEnvoy proxy is ready`,
    `[${TIME}] "- - -" 0 - 1 2 3 - "-" "-" "-" "-" "10.0.0.1:5432"`,
    `time="${TIME}" level=info msg="Configuration loaded from flags."`,
    "/docker-entrypoint.sh: Configuration complete; ready for start up",
  ];
  const { stdout, stderr } = replay(oneFor("ip"), linesOf(...messages, envoy(CLIENT), "oops"));
  assert.match(stdout, /^1 request .*skipped: 6/s);
  assert.deepEqual(stderr.match(/trace:\d+/g), ["trace:8"]);
  assert.equal(keyOf("team", { level: "info", msg: "call", time: TIME, team: "a" }), "a");
});

test("the client is the nearest address that is not a trusted proxy's", () => {
  const chain = `192.0.2.1, ${CLIENT}, 172.16.0.1`;
  const flags = ["--trusted-proxy", "10.0.0.0/8,fd00::/8", "--trusted-proxy", "172.16.0.1"];
  for (const [line, without] of [
    [combined("10.0.0.7", ` "${chain}"`), "10.0.0.7"],
    [combined("fd00::1", ` "${chain}"`), "fd00::/64"],
    [combined(CLIENT, ' "192.0.2.1"'), CLIENT],
    [combined(chain), "192.0.2.1"],
    [traefik(chain), "192.0.2.1"],
    [envoy(chain), "172.16.0.1"],
    [istio(chain, "10.0.0.7:1"), "10.0.0.7"],
    [caddy({ remote_ip: "10.0.0.7" }, { "X-Forwarded-For": chain.split(", ") }), "10.0.0.7"],
    [{ time: TIME, remote_addr: "10.0.0.7", http_x_forwarded_for: chain }, "10.0.0.7"],
  ]) {
    assert.equal(keyOf("ip", line, ...flags), CLIENT);
    assert.equal(keyOf("ip", line), without);
    assert.match(report(oneFor("ip"), linesOf(line)).notes[0], /^line 1 .*--trusted-proxy/);
  }
  assert.equal(keyOf("ip", combined("10.0.0.7", ` "${CLIENT}, unknown"`), ...flags), "10.0.0.7");
  const direct = linesOf(combined(CLIENT, ' "-"'));
  assert.deepEqual(report(oneFor("ip"), direct).notes, []);
  assert.match(report(oneFor("ip"), direct, ...flags).notes[0], /no forwarded addresses/);
  assert.equal(replay(oneFor("ip"), direct, "--trusted-proxy", "10.0.0/8").status, 2);
});

test("a declared header outranks a gateway's field of the attribute's name", () => {
  const line = { ...caddy({}, { "X-Level": ["gold"] }), level: "info" };
  const rules = `attributes: {level: {header: X-Level}}\n${oneFor("level")}`;
  assert.equal(burstOf(rules, linesOf(line)).key, "gold");
});

test("a header that the log hides is not a key", () => {
  const line = caddy({}, { Authorization: ["REDACTED"] });
  const rules = `attributes: {token: {header: Authorization}}\n${oneFor("token")}`;
  const { denied, notes } = report(rules, linesOf(line, line));
  assert.equal(denied, 0);
  assert.match(notes.join(), /line 1 has REDACTED for "token"/);
});

test("--map takes times, attributes and costs from any field", () => {
  const table = `TIMESTAMP,ContextTokens,GeneratedTokens,cost\n${TIME},100,20,0.02\n${TIME},3,,0.01`;
  assert.equal(burstOf(TOKENS, table, "--map", "tokens=ContextTokens+GeneratedTokens").cost, 123);
  const call = {
    at: { ms: 1767607200000 },
    time: 0.3,
    tokens: 9,
    usage: { in: 5, out: [{ n: 2 }] },
  };
  const flags = ["--map", "cost.tokens=usage.in+usage.out.0.n", "--map", "time=at.ms"];
  const { cost, start } = burstOf(TOKENS, linesOf(call), ...flags, "--time-format", "ms");
  assert.deepEqual([cost, start], [7, TIME]);
  const split = "Clock;Day;tokens\n10:00;5 Jan 2026;1";
  assert.equal(burstOf(TOKENS, split, "--map", "time=Day+Clock").start, TIME);

  assert.equal(keyOf("user", { time: TIME, a: { b: "x" }, user: "y" }, "--map", "user=a.b"), "x");
  assert.equal(keyOf("client", combined(CLIENT), "--map", "client=user_agent"), "curl/8");
  const span = { time: TIME, name: "GET", attributes: { "client.address": CLIENT } };
  assert.equal(keyOf("ip", span, "--map", "ip=attributes.client.address"), CLIENT);
  const usage = linesOf({ time: TIME, attributes: {}, cost: { tokens: 9, input_tokens: 4 } });
  assert.equal(burstOf(TOKENS, usage, "--map", "tokens=cost.input_tokens").cost, 4);
});

test("a mapping that cannot work says why", () => {
  const json = linesOf({ time: TIME, in: 1 });
  for (const [trace, mapping, status, complaint] of [
    [json, "tokns=in", 2, /no rule uses "tokns"; did you mean "tokens"/],
    [json, "tokens", 2, /is not like/],
    [json, "tokens=in+out", 1, /"out" is never found; fields found: in, time/],
    [json, "time=at", 1, /:1: time is missing: there is no "at"/],
    ["time,in\n1,1", "tokens=out", 1, /line 1: .*"out" is never found/],
    ["time,in\n1,1", "time=at", 1, /:1: .*headings that include "at"/],
  ]) {
    const done = replay(TOKENS, trace, "--map", mapping);
    assert.match(done.stderr, complaint);
    assert.equal(done.status, status);
  }
  assert.match(replay(oneFor("user"), json, "--map", "user=a+b").stderr, /takes one field/);
});

test("small whole numbers as times get a note", () => {
  const trace = linesOf(...[0, 3000, 6000].map((timestamp) => ({ timestamp, ip: "a" })));
  const note = /like 3000 on line 2.*--time-format ms/;
  assert.match(report(oneFor("ip"), trace).notes.join(), note);
  assert.match(replay(oneFor("ip"), trace, "--decisions").stderr, note);
  const { denied, notes } = report(oneFor("ip"), trace, "--time-format", "ms");
  assert.deepEqual([denied, notes], [2, []]);
  assert.deepEqual(report(oneFor("ip"), "time,ip\n1767607201,a").notes, []);
});

test("without a match there is no percentage, but what was found", () => {
  const trace = linesOf({ time: TIME, method: "GET", who: { id: 7 } });
  for (const format of ["table", "json", "html"]) {
    const flags = ["--format", format, "--suggest", "1%", "--compare"];
    const { stdout } = replay(oneFor("user", "when: {method: GET}"), trace, ...flags);
    assert.doesNotMatch(stdout.replace(/<style>.*<\/style>/s, ""), /%/);
    assert.match(stdout, /Attributes found: method\. Fields found: method, time, who\.id\./);
  }
});

test("dates may name their month", () => {
  const table = (time) => `time;tokens\n${time};1`;
  for (const time of [
    "5 Jan 2026 10:00:00",
    "05-JAN-2026 10:00",
    "5th January 2026 at 10:00",
    "Jan 5, 2026 @ 10:00:00.000",
    "Monday, January 5, 2026 10:00:00 AM",
    "Mon, 05 Jan 2026 11:00:00 +0100",
    "Mon, 05 Jan 2026 10:00:00 GMT",
    "Mon Jan  5 10:00:00 UTC 2026",
    "Mon Jan 05 2026 05:00:00 GMT-0500 (Eastern Standard Time)",
    "2026-01-05 10:00:00,000",
    "2026-01-05 12:00:00 PM +02:00",
  ])
    assert.equal(burstOf(TOKENS, table(time)).start, TIME, time);
  assert.equal(burstOf(TOKENS, "date,time,tokens\n5 January 2026,10:00,1").start, TIME);
  const inParis = burstOf(TOKENS, table("5 Jan 2026 11:00"), "--timezone", "Europe/Paris");
  assert.equal(inParis.start, TIME);
  for (const time of ["5 Jan 2026 10:00 CST", "31 Feb 2026 10:00", "5 Foo 2026 10:00"])
    assert.match(replay(TOKENS, table(time)).stderr, /:2: time .*--time-format/);
});

test("thousands separators are read where they can be nothing else", () => {
  const table = (separator, cost) => `time${separator}tokens\n${TIME}${separator}"${cost}"`;
  for (const cost of ["1,200", "1,200.00", "1 200", "1\u202f200", "1'200", "1.200,00"])
    assert.equal(burstOf(TOKENS, table(",", cost)).cost, 1200, cost);
  assert.equal(burstOf(TOKENS, table(";", "1.200.000")).cost, 1_200_000);
  assert.equal(burstOf(TOKENS, linesOf({ time: TIME, tokens: "1,200" })).cost, 1200);
  for (const trace of [table(";", "1,200"), table(",", "1.200")])
    assert.match(replay(TOKENS, trace).stderr, /:2: cost.tokens: .*fraction or have thousands/);
});

test("a JSON array is read item by item", () => {
  const items = Array.from({ length: 9000 }, (_, i) => ({
    time: 1767607200 + i / 10,
    note: '\\"}],[{',
    tokens: i,
  }));
  for (const trace of [
    JSON.stringify(items),
    JSON.stringify(items, null, 2).replaceAll("\n", "\r\n"),
    Buffer.from(`\ufeff${JSON.stringify(items)}`, "utf16le"),
    items.map((item) => JSON.stringify(item, null, 2)).join("\n"),
  ])
    assert.equal(burstOf(TOKENS, trace).cost, (9000 * 8999) / 2);

  const good = JSON.stringify(items[1]);
  const { stdout, stderr } = replay(
    TOKENS,
    `[${good},\n{"time": }, 7,\n{"a": "${"x".repeat(70_000)}"}, ${good},\n{"time"`,
  );
  assert.match(stdout, /^2 requests/);
  assert.deepEqual(stderr.match(/\d+: item \d+: \w+ \w+/g), [
    "2: item 2: this is",
    "2: item 3: this is",
    "3: item 4: the item",
    "4: item 6: the file",
  ]);
  assert.match(replay(TOKENS, `[${good},`).stderr, /ends before the array does/);
  assert.equal(replay(TOKENS, "[]").status, 0);
});

test("conditions meet a log's requests as they met the real ones", () => {
  const rules = `attributes: {tenant: {claim: tenants}}
rules:
  - {name: login, when: {method: post, path: {route: /login}}, algorithm: sliding_log, limit: 9, window: 1h}
  - {name: abc, when: {tenant: abc}, algorithm: sliding_log, limit: 9, window: 1h}`;
  const attributes = { method: "POST", path: "/login", tenant: "abc,def" };
  const lines = [
    '192.0.2.1 - - [05/Jan/2026:10:00:00 +0000] "POST /Login/;a?b HTTP/1.1" 200 5',
    JSON.stringify({ time: 1767607200, attributes: { ...attributes, via: "proxy" } }),
    JSON.stringify({ time: 1767607200, attributes }),
  ];
  const matched = report(rules, lines.join("\n")).rules.map((rule) => rule.matched);
  assert.deepEqual(matched, [2, 1]);
});
