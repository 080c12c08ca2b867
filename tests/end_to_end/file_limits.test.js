// Each way in which the program reads YAML has the same bounds.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";

import { ask } from "./support/http.js";
import { folder, program, run, startSluice } from "./support/processes.js";

const RULES = "rules: [{name: r, algorithm: sliding_log, limit: 1, window: 1h}]\n";
const ENDLESS_OR_HUGE = [
  [",", /:1: this is not valid YAML: a stray comma/],
  ['\n{"rules": []},', /:2: this is not valid YAML: a stray comma/],
  [`\n\n[${"a,".repeat(2e6)}]`, /:3: the file has more than 500000 commas/],
];

function assertRefused(words, text, complaint) {
  const file = folder({ "a.yaml": text, "key.txt": "s".repeat(32) });
  const { status, stderr } = run([program, ...words, file("a.yaml")]);
  assert.equal(status, 1, stderr);
  assert.match(stderr, complaint);
}

test("every command refuses them, with the line", () => {
  const serve = ["serve", "--listen", "127.0.0.1:0"];
  for (const [text, complaint] of ENDLESS_OR_HUGE) {
    for (const words of [
      ["validate"],
      ["validate", "--envoy"],
      ["replay", "-", "--rules"],
      [...serve, "--rules"],
      [...serve, "--envoy-config"],
    ])
      assertRefused(words, text, complaint);
  }
});

test("a reload refuses them, and the server goes on", async (t) => {
  const envoyFile = folder({ "d.yaml": "domain: d" })("d.yaml");
  const sluice = await startSluice(t, RULES, ["--envoy-config", envoyFile]);
  for (const [text, complaint] of ENDLESS_OR_HUGE) {
    for (const file of [sluice.rulesFile, envoyFile]) fs.writeFileSync(file, text);
    for (const flag of ["--rules", "--envoy-config"])
      await sluice.child.says(new RegExp(`${flag} is refused.*${complaint.source}`));
  }
  assert.equal((await ask(sluice.url, "/v1/acquire", { body: {} })).json.limits[0].name, "r");
});

test("what the server builds from a value counts towards the limits", () => {
  const children = Array.from({ length: 100 }, (_, i) => `{key: k${i}}`);
  assertRefused(
    ["validate", "--envoy"],
    `domain: ${"d".repeat(1e6)}\ndescriptors: [${children}]`,
    /:2: descriptors\[\d+]: the file expands to more than 32 MiB/,
  );
  assertRefused(
    ["validate"],
    `${RULES}attributes: {a: {path: '${"/a".repeat(2e6)}/{a}'}}`,
    /:2: attributes.a.path: the file expands to more than 32 MiB/,
  );
  assertRefused(
    ["validate"],
    `${RULES}jwt: {algorithm: HS256, key_file: [&k key.txt${", *k".repeat(1e5)}]}`,
    /:2: jwt.key_file\[8]: is one more than the 8 keys/,
  );
});
