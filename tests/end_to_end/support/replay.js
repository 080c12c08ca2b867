import assert from "node:assert/strict";

import { folder, program, run } from "./processes.js";

export function replay(rules, trace, ...flags) {
  const file = folder({ rules, trace });
  return run([program, "replay", "--rules", file("rules"), ...flags, file("trace")], {
    maxBuffer: 1e8,
  });
}

/** The report on a trace that can be read in full. */
export function report(rules, trace, ...flags) {
  const { stdout, stderr } = replay(rules, trace, "--format", "json", ...flags);
  assert.equal(stderr, "");
  return JSON.parse(stdout);
}
