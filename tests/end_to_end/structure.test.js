// The rules of docs/architecture.md that the compiler alone does not hold.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";

import { folder, run, source } from "./support/processes.js";

/** Each [file, header] under src, as they are named in an #include. */
const includes = fs
  .readdirSync(source("src"), { recursive: true })
  .filter((file) => /\.(cc|h)$/.test(file))
  .flatMap((file) =>
    [...fs.readFileSync(source(`src/${file}`), "utf8").matchAll(/^#include "(.+)"/gm)].map(
      ([, header]) => [file, header],
    ),
  );

function assertNoCircle(partOf) {
  const uses = new Map();
  for (const [user, used] of includes.map((pair) => pair.map(partOf))) {
    if (user && used && user !== used) uses.set(user, new Set(uses.get(user)).add(used));
  }
  assert.ok(uses.size > 2);
  const visit = (part, way) => {
    assert.ok(!way.includes(part), [...way, part].join(" -> "));
    for (const next of uses.get(part) ?? []) visit(next, [...way, part]);
  };
  for (const part of uses.keys()) visit(part, []);
}

test("the top folders form no circle", () => assertNoCircle((file) => file.split("/")[0]));

for (const top of ["server", "limiter", "store/redis"]) {
  test(`the folders of src/${top} form no circle`, () =>
    assertNoCircle((file) => file.startsWith(`${top}/`) && path.dirname(file)));
}

test("the program reaches the limiter through one header", () => {
  const reached = includes
    .filter(([file]) => /^(server|cli|admin)\//.test(file))
    .map(([, header]) => header)
    .filter((header) => /^(limiter|store)\//.test(header));
  assert.deepEqual(new Set(reached), new Set(["limiter/server_api.h"]));
});

test("a forgotten verb does not compile", () => {
  const compile = (verbs) => {
    const handlers = verbs.map((verb) => `[](const ${verb}&) {}`).join(", ");
    const file = folder({
      "use.cc": `#include "store/operation.h"
        using namespace sluice::detail;
        void use(const Operation& operation) { for_verb(operation, ${handlers}); }`,
    })("use.cc");
    const folders = ["-I", source("src"), "-I", source("include")];
    return run(["c++", "-std=c++20", "-fsyntax-only", ...folders, file]);
  };
  const header = fs.readFileSync(source("src/store/operation.h"), "utf8");
  const verbs = header.match(/using Operation = std::variant<(.+?)>/s)[1].split(/,\s+/);
  assert.equal(compile(verbs).stderr, "");
  assert.match(compile(verbs.slice(1)).stderr, /one handler for each verb/);
  assert.match(compile(["auto", ...verbs.slice(1)]).stderr, /no handler may take every verb/);
});
