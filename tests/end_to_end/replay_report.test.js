// What a reader sees in a replay's HTML report, and in the table where it says the same.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";

import { openPage } from "./support/browser.js";
import { folder, source } from "./support/processes.js";
import { replay, report } from "./support/replay.js";

const SAMPLE = fs.readFileSync(source("examples/replay/access.log.gz"));
const PHONE = { viewport: { width: 375, height: 700 } };
const [MINUTE, HOUR, DAY] = [60, 3600, 86_400];

const rulesOf = (...rules) =>
  JSON.stringify({
    rules: rules.map((rule) => ({
      name: "r",
      key: "user",
      algorithm: "sliding_log",
      limit: 1,
      window: "1m",
      ...rule,
    })),
  });

/** `count` requests, `gap` seconds apart. */
function traffic(start, count, gap, user = () => "a") {
  const first = Date.parse(start) / 1000;
  const rows = Array.from({ length: count }, (_, i) => `${first + i * gap},${user(i)}\n`);
  return `time,user\n${rows.join("")}`;
}

/** The page in a browser, its text, and the table for the same replay. */
async function openReport(t, rules, trace, flags = [], options = {}) {
  const { stdout, stderr } = replay(rules, trace, "--format", "html", ...flags);
  assert.equal(stderr, "");
  const page = await openPage(t, `file://${folder({ "r.html": stdout })("r.html")}`, options);
  const text = await page.locator("body").innerText();
  return {
    page,
    text,
    get table() {
      return replay(rules, trace, ...flags).stdout;
    },
  };
}

const boxesOf = (locator) =>
  locator.evaluateAll((all) => all.map((one) => one.getBoundingClientRect().toJSON()));
const labels = (page) => page.locator(".axis:visible text");
const labelTexts = async (page) =>
  (await labels(page).allTextContents()).map((text) => text.replace(/\s+/g, " ").trim());
const bars = (page, row = "Admitted") =>
  page.getByRole("img", { name: `${row} over time` }).locator("rect");

test("the page stands alone, has its charts and keeps text as text", async (t) => {
  const markup = "<script>x()</script>";
  const { page, text } = await openReport(
    t,
    rulesOf({ name: markup, unit: "<i>" }),
    `time,user,<i>\n${`1769850000.5,${markup},1\n`.repeat(2)}`,
    ["--compare", "--suggest", "1%"],
  );
  assert.equal(await page.locator("h2").textContent(), markup);
  assert.equal(await page.getByRole("cell", { name: markup }).count(), 1);
  assert.match(text, /the most <i> that one key/);
  assert.equal(await page.locator("script, i").count(), 0);
  assert.deepEqual([await bars(page).count(), await bars(page, "Denied").count()], [1, 1]);
});

test("the axis and the bars follow a zone with a half-hour offset, and JSON stays in UTC", async (t) => {
  const trace = traffic("2026-01-30T18:30:00Z", 3 * 24 * 60, MINUTE);
  const flags = ["--timezone", "Asia/Kolkata"];
  const { page, text, table } = await openReport(t, rulesOf({}), trace, flags);
  assert.deepEqual((await labelTexts(page)).slice(0, 3), ["00:00 31 Jan", "12:00", "00:00 1 Feb"]);
  assert.match(text, /Each bar is 1 hour\. Times are in Asia\/Kolkata/);
  const noon = bars(page).nth(12);
  assert.equal(await noon.textContent(), "60 requests from 2026-01-31T12:00:00+05:30");
  const [[bar], [, label]] = [await boxesOf(noon), await boxesOf(labels(page))];
  assert.ok(Math.abs(bar.left - (label.left + label.right) / 2) < 1);
  for (const output of [text, table]) {
    assert.match(output, /from 2026-01-31T00:00:00\+05:30 to 2026-02-02T23:59:00\+05:30/);
    assert.match(output, /1 request by a, at 2026-01-31T00:00:00\+05:30/);
  }
  const [{ worst_burst }] = report(rulesOf({}), trace, ...flags).rules;
  assert.equal(worst_burst.start, "2026-01-30T18:30:00Z");
});

test("an hour that comes twice is drawn twice, with its offsets", async (t) => {
  const trace = traffic("2026-10-24T23:00:00Z", 5 * 60, MINUTE);
  const { page } = await openReport(t, rulesOf({}), trace, ["--timezone", "Europe/Paris"]);
  assert.deepEqual((await labelTexts(page)).slice(1, 4), [
    "02:00 +02:00",
    "02:00 +01:00",
    "03:00 +01:00",
  ]);
});

for (const [zone, start, unusualDays] of [
  ["Europe/Paris", "2025-12-31T23:00:00Z", ["46 requests from 2026-03-29T00:00:00+01:00"]],
  ["America/Havana", "2026-09-01T04:00:00Z", ["50 requests from 2026-11-01T00:00:00-04:00"]],
  ["Australia/Lord_Howe", "2026-01-31T13:00:00Z", ["49 requests from 2026-04-05T00:00:00+11:00"]],
]) {
  test(`a day's bar runs from midnight to midnight when the clocks change in ${zone}`, async (t) => {
    const trace = traffic(start, 95 * 48, 30 * MINUTE);
    const { page } = await openReport(t, rulesOf({}), trace, ["--timezone", zone]);
    const days = (await bars(page).allTextContents()).slice(0, -1);
    assert.deepEqual(
      days.filter((day) => !/^48 requests from \S+T00:00:00/.test(day)),
      unusualDays,
    );
  });
}

for (const [count, gap, bar, label] of [
  [1, 0, "1 second", "09:00:01"],
  [40, 1, "1 second", "09:00:30"],
  [4000, 1, "1 minute", "09:30"],
  [5000, 2 * MINUTE, "2 hours", "2 Feb"],
  [5000, 2 * HOUR, "1 week", "Jul"],
  [4000, DAY, "3 months", "2030"],
]) {
  test(`a trace of ${count * gap} s gets bars of ${bar} and a legible axis`, async (t) => {
    const trace = traffic("2026-01-31T09:00:00Z", count, gap, (i) => i);
    const { page, text } = await openReport(t, rulesOf({}), trace);
    assert.ok(text.includes(`Each bar is ${bar}. Times are in UTC.`), text);
    const counts = (await bars(page).allTextContents()).map((title) => parseInt(title));
    assert.equal(
      counts.reduce((sum, one) => sum + one),
      count,
    );
    assert.ok((await labelTexts(page)).join().includes(label), `${await labelTexts(page)}`);
    for (const width of [720, 375]) {
      await page.setViewportSize({ width, height: 700 });
      const [[card], boxes] = [await boxesOf(page.locator("section")), await boxesOf(labels(page))];
      assert.ok(boxes.length >= 2 && boxes.at(-1).right < card.right);
      boxes.forEach((box, i) => assert.ok(box.left > (i > 0 ? boxes[i - 1].right : card.left)));
    }
  });
}

test("every rule's chart spans the whole trace", async (t) => {
  const trace = traffic("2026-01-31T09:00:00Z", 60, MINUTE, (i) => (i === 30 ? "b" : "a"));
  const { page } = await openReport(t, rulesOf({}, { name: "b", when: { user: "b" } }), trace);
  const boxes = await boxesOf(bars(page));
  assert.deepEqual(
    [boxes.length, boxes[60].x, boxes[60].width],
    [61, boxes[30].x, boxes[30].width],
  );
});

test("12 denials in 400,000 show in the chart and in the share", async (t) => {
  const trace = traffic("2026-01-31T09:00:00Z", 400_000, 1, (i) => (i < 13 ? "a" : i % 100));
  const { page, text, table } = await openReport(t, rulesOf({}), trace);
  const [bar, ...others] = await boxesOf(bars(page, "Denied"));
  assert.ok(bar.height > 20 && bar.width > 2 && others.length === 0);
  assert.match(text, /Denied: the highest bar is 12 requests.*Each row has its own scale/s);
  for (const output of [text, table])
    assert.match(
      output,
      /400000 requests from .*; 0\.0030% denied \(12\).*12 denied \(0\.0030%\)/s,
    );
});

test("one denial shows beside 30,000", async (t) => {
  const trace = `time,user\n${"1769850000,a\n".repeat(30_000)}1769850030,a\n`;
  const { page, text } = await openReport(t, rulesOf({}), trace);
  assert.ok((await boxesOf(bars(page, "Denied")))[1].height >= 2);
  assert.match(text, /30000 denied \(99\.9967%\)/);
});

test("a rule's limit is stated in full, without rounding", async (t) => {
  const { text, table } = await openReport(
    t,
    rulesOf(
      { name: "a", window: "61m" },
      { name: "b", window: "3600001ms" },
      { name: "c", algorithm: "token_bucket", limit: 5, burst: 20 },
      { name: "d", algorithm: "fixed_window", window: "1d", timezone: "Asia/Tokyo" },
      { name: "e", overrides: [{ when: { user: "a" }, limit: 9 }] },
    ),
    traffic("2026-01-31T09:00:00Z", 1, 0),
  );
  for (const output of [text, table]) {
    assert.match(
      output,
      /per 61m\n.*per 3600\.001s\n.*5 requests per 1m, burst 20\n.*per 1d in Asia\/Tokyo\n.*per 1m; overrides/s,
    );
  }
});

test("what a shadow rule would deny is never called denied", async (t) => {
  const trace = traffic("2026-01-31T09:00:00Z", 4, 1);
  const { page, text, table } = await openReport(t, rulesOf({ shadow: true }), trace, [
    "--compare",
  ]);
  for (const output of [text, table]) {
    assert.match(output, /0\.00% denied \(0\), not counting what shadow rules would deny/);
    assert.match(output, /1 admitted, 3 would be denied \(75\.00%\)/);
  }
  assert.equal(await bars(page, "Would deny").count(), 3);
  assert.doesNotMatch(await page.locator("section").innerText(), /(?<!would be )denied/i);
  assert.match(table, /3 {2}r \(shadow: would deny\)\n.*would deny most.*would deny +worst/s);
});

test("a rule accounts for the requests that another rule denied", async (t) => {
  const rules = rulesOf({}, { name: "loose", limit: 9 });
  const { text, table } = await openReport(t, rules, traffic("2026-01-31T09:00:00Z", 4, 1));
  for (const output of [text, table])
    assert.match(
      output,
      /4 requests matched: 1 admitted, 0 denied \(0\.00%\), 3 denied only by other/,
    );
});

test("the report says when too many keys were denied to rank them", async (t) => {
  const trace = traffic("2026-01-31T09:00:00Z", 10_001, 1, (i) => i);
  const { text, table } = await openReport(t, rulesOf({ limit: 0 }), trace);
  for (const output of [text, table]) assert.match(output, /Too many different keys were denied/);
});

test("the suggestion and the comparison have headings, and say that they take the rule alone", async (t) => {
  const flags = ["--compare", "--suggest", "1%"];
  const { page, text, table } = await openReport(t, rulesOf({ key: "ip" }), SAMPLE, flags);
  assert.deepEqual(await page.locator("h3").allTextContents(), [
    "Most denied keys",
    "Algorithms compared",
    "Suggested limit",
  ]);
  for (const output of [text, table])
    assert.match(
      output,
      /takes this rule alone.*Suggested limit\W+This denies .* takes the rule alone/s,
    );
  assert.match(text, /sliding_log \(current\)/);
});

for (const colorScheme of ["light", "dark"]) {
  test(`the comparison's legend has the colours of its bars in ${colorScheme} mode`, async (t) => {
    const trace = traffic("2026-01-31T09:00:59Z", 2, 1);
    const { page } = await openReport(t, rulesOf({}), trace, ["--compare"], { colorScheme });
    const styles = (locator, name) =>
      locator.evaluateAll(
        (all, name) => all.map((one) => `${one.computedStyleMap().get(name)}`),
        name,
      );
    const [within, over] = await styles(page.getByText(/Within the limit of 1|Over it/), "color");
    const fills = (name) => styles(page.getByRole("row", { name }).locator("rect"), "fill");
    assert.notEqual(within, over);
    assert.deepEqual(await fills("fixed_window"), [within, over]);
    assert.deepEqual(await fills("sliding_log"), [within]);
  });
}

test("a burst that an override allows is not drawn as over the limit", async (t) => {
  const rules = rulesOf({ overrides: [{ when: { user: "a" }, limit: 9 }] });
  const { page } = await openReport(t, rules, traffic("2026-01-31T09:00:00Z", 5, 1), ["--compare"]);
  assert.equal(await page.locator(".comparison rect.admitted").count(), 6);
  assert.equal(await page.locator(".comparison rect.denied").count(), 0);
});

test("nothing scrolls sideways on a phone", async (t) => {
  const long = "x".repeat(60);
  const rules = rulesOf({ name: long, limit: 20_000, shadow: true });
  const trace = traffic("2026-01-31T09:00:00Z", 50_000, 0.001, () => long);
  const { page } = await openReport(t, rules, trace, ["--compare", "--suggest", "1%"], PHONE);
  const hidden = await page
    .locator("html, section, pre")
    .evaluateAll((all) => all.map((one) => one.scrollWidth - one.clientWidth));
  assert.deepEqual(hidden, [0, 0, 0]);
});
