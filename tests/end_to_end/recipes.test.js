// The recipes of docs/run-time.md, run from the page's own text.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";

import { remaining } from "./support/http.js";
import { folder, program, run, source, startRedis, startSluice } from "./support/processes.js";

const page = fs.readFileSync(source("docs/run-time.md"), "utf8");

/** The code blocks in one language under a heading. */
function blocks(heading, language) {
  const section = page.split(/^#+ /m).find((text) => text.startsWith(`${heading}\n`));
  const found = [...section.matchAll(new RegExp("```" + language + "\n(.*?)```", "gs"))];
  assert.ok(found.length > 0, `${heading}: ${language}`);
  return found.map(([, text]) => text);
}

/** Runs each "$ command", and holds its output to the lines below it, where "..." is any text. */
function follow(transcript, sluice, env = {}, cwd = folder()()) {
  const prelude = `sluice() { "$PROGRAM" "$@" --url "$SLUICE_URL"; }`;
  for (const step of transcript.split(/^\$ /m).slice(1)) {
    const [, command, shown] = step.match(/^(.*(?:\n {4}.*)*)\n([^]*)$/);
    const done = run(["bash", "-c", `${prelude}; ${command}`], {
      cwd,
      env: { ...process.env, PROGRAM: program, SLUICE_URL: sluice.url, ...env },
    });
    assert.deepEqual([done.status, done.stderr], [0, ""], command);
    const parts = shown.trimEnd().split("...");
    const pattern = parts.map((part) => part.replace(/[^\w\s]/g, "\\$&")).join(".*");
    assert.match(done.stdout.trimEnd(), new RegExp(`^${pattern}$`), command);
  }
}

test("plans with billing, and an export and an import", async (t) => {
  const redis = await startRedis(t);
  const sluice = await startSluice(t, blocks("Plans with billing", "yaml")[0], redis.flags);
  follow(blocks("Plans with billing", "console").join(""), sluice);
  const left = async (attributes) => (await remaining(sluice, attributes)).monthly;
  assert.equal(await left({ customer: "acme", quota: 10000, billing_start: "2025-03-17" }), 6000);
  assert.equal(await left({ customer: "initech", billing_start: "2025-01-31" }), 800);

  const sample = blocks("Export and import", "csv")[0];
  const file = folder();
  const imported = run([program, "override", "--import", "-", "--url", sluice.url], {
    input: sample,
  });
  assert.equal(imported.status, 0, imported.stderr);
  assert.equal(await left({ customer: "00417" }), 5000);
  follow(blocks("Export and import", "console")[0], sluice, {}, file());
  const rows = (text) => text.replace(/\d{8}/, "").split("\n").sort();
  assert.deepEqual(rows(fs.readFileSync(file("overrides.csv"), "utf8")), rows(sample));
});

test("protecting a login", async (t) => {
  const recipe = (language) => blocks("Protecting a login", language);
  const redis = await startRedis(t);
  const admin = { SLUICE_ADMIN_TOKEN: "for-operators" };
  const sluice = await startSluice(t, recipe("yaml")[0], redis.flags, {
    SLUICE_TOKEN: "for-services",
    ...admin,
  });
  Object.assign(process.env, { SLUICE_URL: sluice.url, SLUICE_TOKEN: "for-services" });
  t.after(() => ["SLUICE_URL", "SLUICE_TOKEN"].forEach((name) => delete process.env[name]));
  const { logIn } = await import(folder({ "login.mjs": recipe("js")[0] })("login.mjs"));
  let checked = 0;
  const attempt = (right, email = "ann@example.com", ip = "203.0.113.7") =>
    logIn(email, ip, () => ++checked && right);

  // A success forgives the failures before it.
  for (let i = 0; i < 4; i++) await attempt(false);
  assert.deepEqual(await attempt(true), { success: true });

  checked = 0;
  const spellings = ["ann@example.com", "Ann@Example.COM"];
  await Promise.all(Array.from({ length: 20 }, (_, i) => attempt(false, spellings[i % 2])));
  assert.equal(checked, 5);
  const locked = await attempt(true);
  assert.equal(locked.success, false);
  assert.ok(locked.retryAfterMs > 14 * 60_000 && locked.retryAfterMs <= 15 * 60_000);
  assert.deepEqual(await attempt(true, "ann@example.com", "192.0.2.1"), { success: true });

  const [unlocking, banning] = recipe("console");
  follow(unlocking, sluice, admin);
  assert.deepEqual(await attempt(true), { success: true });

  const lifting = banning.lastIndexOf("$ ");
  const fromThere = async () => (await attempt(true, "bob@example.com", "198.51.100.9")).success;
  follow(banning.slice(0, lifting), sluice, admin);
  assert.equal(await fromThere(), false);
  follow(banning.slice(lifting), sluice, admin);
  assert.equal(await fromThere(), true);
});
