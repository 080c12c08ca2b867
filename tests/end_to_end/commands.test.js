// The operator's commands, against a real server and Redis.
import assert from "node:assert/strict";
import { test } from "node:test";
import zlib from "node:zlib";

import { ask, remaining, serve } from "./support/http.js";
import {
  certificate,
  folder,
  freePort,
  program,
  run,
  start,
  startRedis,
  startSluice,
} from "./support/processes.js";

const RULES = `rules:
  - {name: plan, key: customer, algorithm: fixed_window, align: first_request, limit: 10, window: 1h}
  - {name: bursts, key: [team, model], algorithm: token_bucket, limit: 10, window: 1d}
  - {name: keys, key: api_key, algorithm: sliding_log, limit: 10, window: 1h}
  - {name: everyone, algorithm: sliding_log, limit: 100000, window: 1h}`;

/** Commands for one address. A line is split at its spaces, unless it is a list. */
function commandsFor(url) {
  const call = (line, options) => {
    const words = Array.isArray(line) ? line : line.split(" ");
    return run([program, ...words, "--url", url], { maxBuffer: 1 << 28, ...options });
  };
  const says = (line, options) => {
    const done = call(line, options);
    assert.equal(done.status, 0, done.stderr);
    return done.stdout + done.stderr;
  };
  const fails = (status, line, message, options) => {
    const done = call(line, options);
    assert.match(done.stderr, message);
    assert.deepEqual([done.status, done.stdout], [status, ""], done.stderr);
  };
  return { says, fails, list: (line) => JSON.parse(says(`${line} --format json`)) };
}

async function setUp(t, flags = []) {
  const redis = await startRedis(t);
  const sluice = await startSluice(t, RULES, [...redis.flags, ...flags]);
  const post = (route, body) => ask(sluice.url, route, { body });
  const use = (attributes, cost = 1) => post("/v1/acquire", { attributes, cost });
  return { redis, sluice, post, use, ...commandsFor(sluice.url) };
}

test("usage lists the fullest first", async (t) => {
  const { says, fails, list, use } = await setUp(t);
  assert.equal(says("usage plan"), "No key has used anything.\n");
  says("override plan customer=large --limit 1000");
  for (const [customer, cost] of Object.entries({ half: 5, large: 100, full: 10, near: 9 }))
    await use({ customer }, cost);

  const names = (line) => list(line).map((item) => item.attributes.customer);
  assert.deepEqual(names("usage plan"), ["full", "near", "half", "large"]);
  assert.deepEqual(names("usage plan --above 80%"), ["full", "near"]);
  assert.deepEqual(names("usage plan --above 1"), ["full"]);
  assert.equal(says("usage plan --above 150%"), "No key has reached 150%.\n");
  assert.match(
    says("usage plan --above 0.95"),
    /^KEY {12}USED {2}LIMIT {2}FULL {2}REMAINING {2}RESETS IN\ncustomer=full {4}10 {5}10 {2}100% {10}0 {2}(1h|59m\d+s)\n$/,
  );
  assert.match(
    says("usage plan --above 0.95 --format csv"),
    /^attributes.customer,limit,used,remaining,reset_after_ms,blocked,limit_assumed,share\nfull,10,10,0,\d+,,,\n$/,
  );
  assert.match(says("usage everyone"), /^\(shared\) +124 /m);
  fails(2, "usage plan --above 80", /like 80% or 0\.8/);
  fails(1, "usage plam", /rule.*"plam"/);
});

test("overrides, credits and bans take effect, or say that nothing changed", async (t) => {
  const { sluice, says, fails, list, use } = await setUp(t);
  const left = async (attributes) => Object.values(await remaining(sluice, attributes))[0];
  assert.equal(says("override"), "There are no stored overrides.\n");
  says("override bursts team=a=b model=m --limit 1e3 --burst 30 --for 1h30m");
  assert.equal(await left({ team: "a=b", model: "m" }), 30);
  assert.match(says("override"), /^bursts +model=m team=a=b +1000 +30 +1h(30|29)m$/m);
  assert.equal(says("override bursts team=a=b model=m --remove"), "Removed the override.\n");
  assert.match(says("override bursts team=a=b model=m --remove"), /^Nothing changed/);
  assert.equal(await left({ team: "a=b", model: "m" }), 10);
  assert.deepEqual(list("override plan customer=a --limit 0"), { changed: 1 });
  assert.equal(await left({ customer: "a" }), 0);
  assert.match(says("override plan customer=a --limit 0"), /^Nothing changed/);

  await use({ customer: "b" });
  assert.equal(says("credit plan customer=b --amount 5 --id i --format csv"), "changed\n1\n");
  assert.match(says("credit plan customer=b --amount 5 --id i"), /^Nothing changed/);
  fails(1, "credit plan customer=b --amount 6 --id i", /\bid\b/);
  assert.equal(await left({ customer: "b" }), 14);

  // A secret is known to the operator only by its digest.
  await use({ api_key: "sk-secret" });
  const digest = list("usage keys")[0].attributes.api_key;
  assert.match(digest, /^#/);
  assert.equal(says(`block api_key=${digest} --note leaked`), "Banned, with no end.\n");
  assert.equal((await use({ api_key: "sk-secret" })).json.reason, "blocked");
  assert.match(says("block"), /^api_key=#\S+ +never +leaked$/m);
  assert.match(says("reset api_key=sk-secret"), /A ban still covers/);
  assert.equal(says("block api_key=sk-secret --lift"), "Lifted the ban.\n");
  assert.match(says("block api_key=sk-secret --lift"), /^Nothing changed/);
  assert.equal((await use({ api_key: "sk-secret" })).status, 200);

  fails(1, "override bursts team=a --limit 5", /model/);
  fails(2, "override plan customer=a", /--limit or --remove/);
  fails(2, "override plan customer --limit 5", /"customer" is not like NAME=VALUE/);
  fails(2, "override plan customer=a --limit 1.5", /--limit.*whole number/);
  fails(2, "override plan customer=a --limit 5 --remove", /excludes/);
  fails(2, "block ip=a ip=b", /"ip" is given twice/);
  fails(2, "block ip=a --for 0s", /above 0/);
  fails(2, "block --for 1h", /--for requires/);
  assert.equal(says("block"), "There are no bans.\n");
});

test("reset spares a shared counter unless it is told", async (t) => {
  const { sluice, says, fails, list, use } = await setUp(t);
  const attributes = { customer: "a", team: "t", model: "m" };
  const left = async () => Object.values(await remaining(sluice, attributes));
  await use(attributes, 3);
  assert.equal(
    says("reset customer=a team=t"),
    `CLEARED  KEY         HAD USED  LIMIT
plan     customer=a         3     10
Not cleared: "bursts", which needs model.
Not cleared: "everyone", which everyone shares; --shared clears it.
`,
  );
  assert.deepEqual(await left(), [10, 7, 99997]);
  assert.match(says("reset customer=a"), /^No count changed/m);
  fails(1, "reset custmer=a", /nothing changed: no counter matches/);
  fails(1, "reset --rule everyone", /add --shared/);
  fails(1, "reset customer=a --rule plam", /no rule "plam"/);
  fails(1, `reset customer=#${"A".repeat(22)}`, /is a digest/);
  fails(2, "reset", /NAME=VALUE or --shared/);
  assert.deepEqual(await left(), [10, 7, 99997]);
  assert.deepEqual(list("reset --rule bursts team=t model=m --shared"), [
    { rule: "bursts", attributes: { team: "t", model: "m" }, limit: 10, used: 3 },
  ]);
  assert.deepEqual(await left(), [10, 10, 99997]);
  assert.match(says("reset --shared"), /^everyone +\(shared\) +3 /m);
  assert.deepEqual(await left(), [10, 10, 100000]);
});

const FORMULAS = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1", " =1", '=HYPERLINK("a","b")'];
const AWKWARD = [
  ...FORMULAS,
  ...["", "'", "'=1", '"', '"q"', "a,b;c", "a;=1", "two\nlines", "end ", "\\u0041", "Zoë 東京"],
  ...[
    "007",
    "12345678901234567890",
    "1E+15",
    "1.10",
    "2024-01-05",
    "10%",
    "$5",
    "TRUE",
    "SEPT2",
    "1-Mar",
  ],
  ...["\x1b[2J", "\x00", "\x7f", "\x9b2J", "\u202egnp"],
];

test("lists round-trip whole, and are safe for terminals and spreadsheets", async (t) => {
  const from = await setUp(t);
  const many = Array.from({ length: 2500 }, (_, i) => `c${i}`);
  const sent = {
    override: [
      ...[...AWKWARD, ...many].map((customer, limit) => ({
        rule: "plan",
        attributes: { customer },
        limit,
      })),
      { rule: "bursts", attributes: { team: "t", model: "m" }, limit: 1e15, burst: 2, for_ms: 1e7 },
    ],
    block: [
      ...AWKWARD.map((text) => ({ attributes: { user: text }, note: text || "empty" })),
      { attributes: { "=odd,\x1bname": "a", note: "b" }, for_ms: 1e7 },
    ],
  };
  const comparable = (items) =>
    items
      .map(({ attributes, for_ms, ...rest }) =>
        [{ ...rest, ends: for_ms > 9e6 && for_ms <= 1e7 }, attributes].map((part) =>
          Object.entries(part).sort(),
        ),
      )
      .map((item) => JSON.stringify(item))
      .sort();
  for (const [command, items] of Object.entries(sent)) {
    assert.equal((await from.post(`/v1/${command}`, items)).json.changed, items.length);
  }
  assert.ok((await ask(from.sluice.url, "/v1/overrides")).json.cursor, "there are several pages");

  for (const format of ["table", "json", "csv"]) {
    const to = format === "table" ? null : await setUp(t);
    for (const [command, items] of Object.entries(sent)) {
      const input = from.says(`${command} --format ${format}`);
      assert.doesNotMatch(input.replaceAll("\n", ""), /[\p{Cc}\u202e]/u);
      if (format === "csv") {
        assert.doesNotMatch(
          input,
          /(^|[,;])"?( *[-=+@]|007|1234567890123|1\.10|2024-|10%|\$5|TRUE|SEPT2|1-Mar)/m,
        );
      }
      if (!to) continue;
      assert.match(to.says(`${command} --import -`, { input }), RegExp(` ${items.length} took`));
      assert.deepEqual(comparable(to.list(command)), comparable(items));
    }
  }
});

test("an import reads files as people save them, or names the line", async (t) => {
  const { says, fails, list } = await setUp(t);
  const csv = "rule,attributes.customer,limit,burst,for_ms\nplan,Zoë,5,,\nplan,b,6,,\n";
  const items = [
    { rule: "plan", attributes: { customer: "Zoë" }, limit: 5 },
    { rule: "plan", attributes: { customer: "b" }, limit: 6 },
  ];
  const removal = JSON.stringify(items.map((item) => ({ ...item, limit: null })));
  for (const content of [
    `\ufeff${csv.replaceAll("\n", "\r\n")}`,
    `Our plans;;\n\n${csv.replaceAll(",", ";")};;;;\n`,
    Buffer.from(`\ufeff${csv.replaceAll(",", "\t")}`, "utf16le"),
    ' Limit ,attributes.customer,RULE,for_ms\r"5.00", Zoë ,plan\r6,b,plan\r',
    zlib.gzipSync(csv),
    `\ufeff${JSON.stringify(items, null, 2).replaceAll("\n", "\r\n")}`,
    JSON.stringify(items).replace("},{", `},${" ".repeat(300_000)}{`),
    items.map((item) => JSON.stringify(item)).join("\n"),
  ]) {
    says(["override", "--import", folder({ content })("content")]);
    assert.deepEqual(list("override"), items);
    says("override --import -", { input: removal });
  }

  for (const [input, message] of [
    [`${csv}\nplam,c,7,,\n`, /standard input, line 5: .*"plam".*nothing was imported/],
    [`${csv}plan,,7,,\n`, /line 4: .*customer/],
    [`${csv}plan,c,,,\n`, /line 4: limit is missing/],
    [`${csv}plan,c,"1,000",,\n`, /line 4: limit: .*thousands/],
    [`${csv}plan,1.23457E+15,7,,\n`, /line 4: .*may have rounded/],
    [`${csv}plan,c,7,,,8\n`, /line 4: .*no heading/],
    [`${csv}plan,"c,7,,\n`, /line 4: a quote is never closed/],
    [`${csv}plan,c,7`, /line 4: .*cut short/],
    [Buffer.from(csv, "latin1"), /line 2: .*not UTF-8/],
    [csv.replace("burst", "brust"), /line 1: unknown column "brust"; did you mean "burst"/],
    [csv.replace("burst", "limit"), /line 1: .*twice/],
    [JSON.stringify(items, null, 1).replace("6", "-6"), /line 9: limit/],
    [JSON.stringify(items, null, 1).replace("6", "six"), /line 14: .*not valid JSON/],
    [JSON.stringify(items).slice(0, -1), /cut short/],
    ["\x1b[2J", /neither JSON nor CSV/],
    ["", /nothing to read/],
  ])
    fails(1, "override --import -", message, { input });
  fails(1, ["override", "--import", folder()("absent")], /absent: cannot read/);
  fails(1, "block --import -", /line 3: .*total/, {
    input: "attributes.user,note\na,\nTotal,1\n,\n",
  });
  // As an attribute, this column would make a ban that matches nobody.
  fails(1, "block --import -", /unknown column "comment"/, {
    input: "attributes.ip,comment\na,b\n",
  });
  assert.deepEqual([list("override"), list("block")], [[], []]);
  assert.match(says("block --import -", { input: says("block --format csv") }), /^Nothing changed/);
});

test("a failure says what is wrong with the token, the server or Redis", async (t) => {
  const tokens = ["--token", "client", "--admin-token", "admin"];
  const { redis, says, fails } = await setUp(t, tokens);
  for (const line of ["block", "reset customer=a"]) {
    fails(1, line, /needs its admin token: set SLUICE_ADMIN_TOKEN/);
    fails(1, `${line} --admin-token wrong`, /refused the admin token/);
    fails(1, `${line} --admin-token client`, /given the clients' token/);
  }
  says("block", { env: { ...process.env, SLUICE_ADMIN_TOKEN: "admin" } });
  says(["block", "--admin-token-file", folder({ token: "admin\r\n" })("token")]);
  redis.child.kill();
  await redis.child.ended;
  fails(1, "block ip=a --admin-token admin", /answered 503/);

  const nobody = `127.0.0.1:${await freePort()}`;
  commandsFor(nobody).fails(1, "block", /cannot reach http:\S+ Connection refused/);
  commandsFor(`ftp://${nobody}`).fails(2, "block", /--url must be like/);
});

test("odd servers: empty pages, repeated keys, silence and other programs", async (t) => {
  const item = (ip) => ({ attributes: { ip } });
  const pages = {
    "/pages/v1/blocks": { items: [item("b")], cursor: "a+b" },
    "/pages/v1/blocks?cursor=a%2Bb": { items: [], cursor: "c" },
    "/pages/v1/blocks?cursor=c": { items: [item("a"), item("b")], cursor: null },
  };
  const server = await serve(t, ({ url }, response) => {
    if (url in pages) response.end(JSON.stringify(pages[url]));
    else if (url.startsWith("/circle")) response.end('{"items": [], "cursor": "c"}');
    else if (url.startsWith("/site")) response.end("<html>");
    else if (url.startsWith("/wary")) response.end('{"changed": 1, "warning": "mind this"}');
    else if (url.startsWith("/old")) response.writeHead(404).end();
    else if (url.startsWith("/rude")) response.writeHead(400).end('{"detail": "\\u001b[2J"}');
  });
  for (const [base, words, status, output] of [
    ["pages", ["--format", "csv"], 0, /^attributes.ip,for_ms,note\na,,\nb,,\n$/],
    ["circle", [], 1, /does not answer as Sluice/],
    ["site", [], 1, /does not answer as Sluice/],
    ["wary", ["ip=a"], 0, /^sluice: warning: mind this$/m],
    ["old", [], 1, /older release/],
    ["rude", [], 1, /^sluice: \\u001b\[2J\n$/],
    ["silent", ["ip=a", "--timeout", "1s"], 1, /in time; the change may have been made/],
  ]) {
    const child = start(t, [program, "block", ...words, "--url", `${server.url}/${base}`]);
    assert.equal(await child.ended, status, child.output);
    assert.match(child.output, output);
  }
});

test("the commands speak TLS, with a client certificate", async (t) => {
  const [own, client] = [certificate(), certificate("DNS:operator")];
  const tls = ["--tls-cert", own.cert, "--tls-key", own.key, "--tls-client-ca", client.cert];
  const { says, fails } = commandsFor((await startSluice(t, RULES, tls)).url);
  const identity = ["--client-cert", client.cert, "--client-key", client.key];
  assert.equal(says(["block", "--ca", own.cert, ...identity]), "There are no bans.\n");
  fails(1, ["block", ...identity], /TLS: certificate verify failed/);
  fails(1, ["block", "--ca", own.cert], /no answer from https/);
  fails(2, ["block", "--ca", own.key], /--ca .* is not a usable PEM file/);
});
