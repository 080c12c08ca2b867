import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import zlib from "node:zlib";

import { folder, program, run, source } from "./support/processes.js";
import { replay, report } from "./support/replay.js";

const rule = (more) =>
  `rules: [{name: r, key: ip, algorithm: sliding_log, limit: 1, window: 1m, ${more ?? ""}}]`;
const SAMPLE = fs.readFileSync(source("examples/replay/access.log.gz"));

test("blocks grow as they would have, and every request is taken for a failure", () => {
  // Without blocks, only the second and the fifth would be denied.
  const times = [0, 1, 300, 700, 701, 2000, 4400].map((second) => 1769850000 + second);
  const trace = `time,ip\n${times.map((time) => `${time},192.0.2.1\n`).join("")}`;
  const { rules, notes } = report(rule("count: failures, block: [10m, 1h]"), trace);
  assert.deepEqual(rules[0].most_denied, [{ key: "192.0.2.1", denials: 4 }]);
  assert.match(notes.join(), /counts failures, and every request is taken to be one/);
});

test("a fair rule is shared by weight, and each member is reported", () => {
  const rules =
    "rules: [{name: r, algorithm: token_bucket, limit: 20, window: 1s, fair: {by: team, weights: {'<b>': 3}}}]";
  // Every 10 ms, for a minute, three requests of one team and then one of the other.
  const rows = Array.from(
    { length: 24000 },
    (_, i) => `${1769850000 + (i >> 2) / 100},${i % 4 < 3 ? "a" : "<b>"}\n`,
  );
  const trace = `time,team\n${rows.join("")}`;
  const [a, b] = report(rules, trace).rules[0].members;
  assert.deepEqual([a.member, a.admitted + a.denied, b.member], ["a", 18000, "<b>"]);
  assert.ok(
    Math.abs(a.admitted - 305) < 15 && Math.abs(b.admitted - 915) < 15,
    `${a.admitted} ${b.admitted}`,
  );
  assert.match(replay(rules, trace).stdout, new RegExp(`${b.admitted} +${b.denied} .*<b>`));
  assert.match(replay(rules, trace, "--format", "html").stdout, /<td>&lt;b&gt;</);
  assert.match(
    report(rules.replace("team", "taem"), trace).notes.join(),
    /"taem", which no request/,
  );
});

test("one piece of traffic gives one result in every format", () => {
  const access = (ip, time, start = "") =>
    `${start}${ip} - a [b [31/Jan/2026:${time}] "GET /\\" HTTP/1.1" 200 1 "-" "x"\n`;
  const requests = [
    ["::1", "09:00:00 +0000"],
    ["0:0::2", "10:00:30 +0100"],
    ["192.0.2.1", "04:00:40 -0500"],
  ];
  const log = requests.map(([ip, time]) => access(ip, time)).join("");
  const csv =
    "time,ip\n2026-01-31T09:00:00Z,::1\n2026-01-31T10:00:30+01:00,0:0::2\n1769850040,192.0.2.1\n";
  const lines = (make) =>
    csv
      .trim()
      .split("\n")
      .slice(1)
      .map((row) => JSON.stringify(make(...row.split(","))))
      .join("\n");
  const rows = (...times) => times.map((time, i) => `${time};${requests[i][0]}`).join("\r\n");
  const expected = report(rule(), log).rules;
  assert.deepEqual(expected[0].most_denied, [{ key: "::/64", denials: 1 }]);
  assert.equal(expected[0].worst_burst.start, "2026-01-31T09:00:00Z");
  for (const [trace, ...flags] of [
    [zlib.gzipSync(log)],
    [Buffer.concat([zlib.gzipSync(log.slice(0, 50)), zlib.gzipSync(log.slice(50))])],
    [
      requests
        .map(([ip, time]) => access(ip, time, "site:443 "))
        .reverse()
        .join(""),
    ],
    [lines((timestamp, remote_addr) => ({ timestamp, remote_addr, nested: {} }))],
    [log.replace(/^(?=.)/gm, "web-1  | ")],
    [log.replace(/^(?=.)/gm, "Jan 13 09:00:00 web1 nginx: ")],
    [`Requests, by hour\n\n${csv}`],
    [
      `date;time;ip\n${rows("20260131;090000", "20260131;090030", "20260131;090040")}`,
      "--time-format",
      "%E4Y%m%d %H%M%S",
    ],
    [csv],
    [csv.replaceAll("\n", "\r")],
    [Buffer.from(`\ufeff${csv.replaceAll(",", "\t").replaceAll("\n", "\r\n")}`, "utf16le")],
    [
      `\ufeffsep=,\r\n${csv
        .replace(/(.*),(.*)/g, '"$1", "$2","a ""b"",\nc",')
        .replace('"time"', " Time ")
        .replace("\nc", "")},,\n`,
    ],
    [
      `Date;Time;IP\n${rows("31.01.2026;10:00:00", "31.01.2026;10:00:30", "31.01.2026;10:00:40")}`,
      "--timezone",
      "Europe/Berlin",
    ],
    [
      `time;ip\n${rows("1/31/2026 9:00:00 AM", "1/31/2026 9:00:30 AM", "1/31/2026 9:00:40 AM")}`,
      "--time-format",
      "%m/%d/%Y %I:%M:%S %p",
    ],
    [`ts;ip\n${rows(1769850000000, 1769850030000, 1769850040000)}`, "--time-format", "ms"],
  ]) {
    assert.deepEqual(report(rule(), trace, ...flags).rules, expected, `${trace}`);
  }
  const piped = run(
    [program, "replay", "--rules", folder({ r: rule() })("r"), "--format", "json", "-"],
    { input: zlib.gzipSync(log) },
  );
  assert.deepEqual(JSON.parse(piped.stdout).rules, expected);
});

test("what cannot be read is counted and named", () => {
  const { status, stdout, stderr } = replay(rule(), `time,ip\n1,a\n${"soon,a\n".repeat(30)}2,a\n`);
  assert.equal(status, 1);
  assert.deepEqual(stderr.match(/(?<=trace:)\d+/g).map(Number), [3, 4, 5, 6, 7, 8, 9, 10, 11, 12]);
  assert.match(stdout, /1 {10}1 {2}r\n.*left out: 30/s);
  for (const [trace, complaint] of [
    ["time\n1/2/2026 9:00", /day or the month first/],
    ["time\n1.76985E+09", /scientific notation/],
    ["time\n46053.37534722", /count of days/],
    ['time,ip\n1,"a\n2,b', /:2: a quote is never closed.*not read: 2/s],
    ["time,ip,IP\n1,a,b", /duplicate/],
    ["when,ip\n1,a", /headings that include "time"/],
    [SAMPLE.subarray(0, 9000), /stops short/],
  ]) {
    const done = replay(rule(), trace);
    assert.equal(done.status, 1);
    assert.match(done.stderr, complaint);
  }
});

test("notes say what limits the figures", () => {
  const notes = (rules, trace) => report(rules, trace).notes.join();
  const fine = rule().replace("1m", "500ms");
  assert.match(notes(fine, "time,ip\n1,a"), /too fine for this trace's whole-second timestamps/);
  assert.equal(notes(fine, "time,ip\n1.5,a"), "");
  assert.match(
    notes(rule(), "time,addr\n1,a"),
    /matched no request; it looks at the attributes ip/,
  );
  assert.match(notes(rule(), "time,ip\n2026-01-31 09:00:01,a"), /taken as UTC/);
  assert.match(
    notes(rule(), `time,ip\n${"9,a\n".repeat(70_000)}1,a`),
    /1 requests were over 65536 lines out of order/,
  );
});

test("local times keep their order when the clocks go back", () => {
  const trace = "time,ip\n2026-10-25 02:10:01,a\n2026-10-25 02:59:59,b\n2026-10-25 02:10:01,a";
  assert.equal(report(rule(), trace, "--timezone", "Europe/Paris").denied, 0);
});

test("a log's paths and queries reach the rules as they would in the server", () => {
  const rules = `attributes: {q: {query: q}}
jwt: {algorithm: HS256, key_file: not-needed}
rules: [{name: r, key: q, when: {method: GET, path: /a}, algorithm: sliding_log, limit: 1, window: 1m}]`;
  const log = ["GET /a?q=1", "GET //%61?q=%31", "POST /a?q=1", "-"].map(
    (line) => `::1 - - [31/Jan/2026:09:00:01 +0000] "${line}" 200 1\n`,
  );
  const [{ matched, denied }] = report(rules, log.join("")).rules;
  assert.deepEqual([matched, denied], [2, 1]);
});

test("the report agrees with the limiter's own decisions on random traffic", () => {
  let [seed, time] = [7, 1e9];
  const random = (below) => (seed = (seed * 48271) % 2147483647) % below;
  const events = Array.from({ length: 4000 }, () => ({
    time: (time += random(100) / 1000),
    attributes: { ip: `${random(9)}`, plan: `${random(4)}` },
    cost: random(4),
  }));
  const trace = events.map((event) => JSON.stringify(event)).join("\n");
  const rules = `rules:\n${[
    "fixed_window",
    "sliding_log",
    "sliding_window",
    "weighted_window",
    "token_bucket",
    "leaky_bucket, queue: 6",
  ]
    .map(
      (
        algorithm,
        i,
      ) => `  - {name: r${i}, key: ip, algorithm: ${algorithm}, limit: 9, window: ${3 + i}s, shadow: ${i === 2},
      overrides: [{when: {plan: 0}, limit: 12}, {when: {plan: 1}, window: 20s}]}\n`,
    )
    .join("")}`;
  const decisions = replay(rules, trace, "--decisions")
    .stdout.trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  const found = report(rules, trace);
  assert.equal(found.admitted, decisions.filter((decision) => decision.allowed).length);
  found.rules.forEach(({ denied }, i) => {
    assert.ok(denied > 0);
    assert.equal(denied, decisions.filter((decision) => !decision.limits[i].allowed).length);
  });
});

test("comparing shows the fixed window's double burst", () => {
  const trace = `time,ip\n${"59,a\n".repeat(100)}${"60,a\n".repeat(100)}`;
  const [{ comparison }] = report(
    rule().replace("limit: 1", "limit: 100"),
    trace,
    "--compare",
  ).rules;
  const admitted = Object.fromEntries(
    comparison.map((one) => [one.algorithm, [one.admitted, one.worst_burst.cost]]),
  );
  assert.deepEqual(admitted, {
    fixed_window: [200, 200],
    sliding_log: [100, 100],
    sliding_window: [100, 100],
    weighted_window: [100, 100],
    token_bucket: [101, 101],
    leaky_bucket: [102, 100],
  });
});

for (const algorithm of [
  "fixed_window",
  "sliding_log",
  "sliding_window",
  "weighted_window",
  "token_bucket",
  "leaky_bucket, queue: 20",
]) {
  test(`a suggested ${algorithm}, replayed, meets its share, and one less does not`, () => {
    const rules = rule("overrides: [{when: {path: /login}, limit: 500}]").replace(
      "sliding_log",
      algorithm,
    );
    const [{ suggestion }] = report(rules, SAMPLE, "--suggest", "5%").rules;
    const again = report(`rules:\n${suggestion.yaml}`, SAMPLE);
    assert.equal(again.denied, suggestion.denied);
    assert.ok(again.denied <= 0.05 * suggestion.total);
    const field = suggestion.burst ? "burst" : "limit";
    const tighter = suggestion.yaml.replace(
      `  ${field}: ${suggestion[field]}\n`,
      `  ${field}: ${suggestion[field] - 1}\n`,
    );
    assert.ok(report(`rules:\n${tighter}`, SAMPLE).denied > 0.05 * suggestion.total);
  });
}

test("a suggestion by keys spares all but the abusers", () => {
  const [{ suggestion }] = report(rule(), SAMPLE, "--suggest", "0.01", "--of", "keys").rules;
  assert.deepEqual([suggestion.denied, suggestion.total], [2, 202]);
  const [{ most_denied }] = report(`rules:\n${suggestion.yaml}`, SAMPLE).rules;
  assert.deepEqual(
    most_denied.map((entry) => entry.key),
    ["203.0.113.7", "203.0.113.66"],
  );
  assert.equal(replay(rule(), SAMPLE, "--suggest", "5").status, 2);
});

test("a replay takes limits and months from the trace, and folds case", () => {
  const rules = `rules: [{name: r, key: user, ignore_case: user, algorithm: fixed_window, limit: 1,
    window: 1mo, limit_from: quota, anchor_from: since}]`;
  const rows = [
    ...["Ann", "ANN", "ann"].map((user) => `2026-01-10T00:00:00Z,${user},2,`),
    ...[14, 15, 16, 17].map((day) => `2026-01-${day}T00:00:00Z,bob,,2025-06-15`),
  ];
  const trace = `time,user,quota,since\n${rows.join("\n")}\n`;
  const [{ most_denied, suggestion }] = report(rules, trace, "--suggest", "15%").rules;
  assert.deepEqual(most_denied, [
    { key: "bob", denials: 2 },
    { key: "ann", denials: 1 },
  ]);
  assert.deepEqual([suggestion.limit, suggestion.denied], [3, 1]);
  const { stderr } = replay(rules, `${trace}2026-01-18T00:00:00Z,bob,lots,\n`);
  assert.match(stderr, /:9: attributes\.quota must be/);
});
