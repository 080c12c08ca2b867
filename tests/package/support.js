import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";

import { folder, program, run, source } from "../end_to_end/support/processes.js";

export const build = path.dirname(program);

export function succeed(line, options) {
  const done = run(line, { timeout: 600_000, ...options });
  assert.equal(done.status, 0, done.stdout + done.stderr);
  return done.stdout;
}

/** A git repository with copies of these files and folders of the project. */
export function repositoryOf(names) {
  const copy = folder();
  for (const name of names) fs.cpSync(source(name), copy(name), { recursive: true });
  const author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"];
  for (const step of ["init -b main", "add .", "commit -m copy"])
    succeed(["git", "-C", copy(), ...author, ...step.split(" ")]);
  return copy();
}

/** Builds and runs a user's project. Returns its build folder. */
export function buildUser(...settings) {
  const place = folder();
  succeed(["cmake", "-S", source("tests/package"), "-B", place(), "-G", "Ninja", ...settings]);
  succeed(["cmake", "--build", place(), "--parallel", "2"]);
  assert.match(succeed([place("user")]), /denied/);
  return place;
}

/** The settings of the systemd unit under `root`, and the variables that it passes on. */
export function readUnit(root, prefix = "") {
  const text = fs.readFileSync(`${root}${prefix}/lib/systemd/system/sluice.service`, "utf8");
  const unit = Object.fromEntries([...text.matchAll(/^(\w+)=(.*)/gm)].map((line) => line.slice(1)));
  const variables = fs.readFileSync(root + unit.EnvironmentFile, "utf8").match(/^SLUICE.*/gm);
  return { ...unit, variables };
}
