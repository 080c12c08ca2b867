// Each client as others install it: outside the checkout, running the examples of the READMEs.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";

import { folder, source, startSluice } from "../end_to_end/support/processes.js";
import { repositoryOf, succeed } from "../package/support.js";

const PYTHON = process.env.SLUICE_PYTHON ?? "/usr/bin/python3";
const read = (name) => fs.readFileSync(source(name), "utf8");

const built = folder();
succeed([source("packaging/clients.sh"), built()]);
const builtPackage = (end) => built(fs.readdirSync(built()).find((name) => name.endsWith(end)));
const repository = repositoryOf(["clients", "package.json"]);

/** `run` gets the code of a page in one language, and returns what it prints. */
async function runExamples(t, client, language, run) {
  const { url } = await startSluice(t, read("examples/rules.yaml"));
  const codeOf = (page) =>
    [...read(page).matchAll(new RegExp(`^\`\`\`${language}\\n(.*?)^\`\`\``, "gms"))]
      .map(([, code]) => code.replaceAll("http://127.0.0.1:8080", url))
      .join("\n");
  assert.equal(run(codeOf(`clients/${client}/README.md`)), "allowed\nnothing found for sluices\n");
  const answers = Array.from({ length: 5 }, () => run(codeOf("README.md")).trim().toLowerCase());
  assert.deepEqual(answers, ["true", "true", "true", "true", "false"]);
}

for (const [origin, requirement] of [
  ["its wheel", builtPackage(".whl")],
  ["git", `git+file://${repository}#subdirectory=clients/python`],
]) {
  test(`the Python client, from ${origin}`, async (t) => {
    const place = folder();
    succeed([PYTHON, "-m", "venv", "--system-site-packages", "--without-pip", place()]);
    const python = (...words) => succeed([place("bin/python"), ...words], { cwd: place() });
    python("-m", "pip", "install", "--no-index", "--no-build-isolation", requirement);
    assert.match(python("-m", "pip", "show", "--files", "sluice-client"), /sluice\/py\.typed/);
    await runExamples(t, "python", "python", (code) => python("-c", code));
  });
}

for (const [origin, commands] of [
  ["its package", `npm install ${builtPackage(".tgz")}`],
  [
    "git",
    `git clone file://${repository} sluice
     ${read("clients/node/README.md").match(/^npm install.*/m)[0]}
     rm -rf sluice`,
  ],
]) {
  test(`the Node client, from ${origin}`, async (t) => {
    const place = folder({ "package.json": '{"type": "module"}' });
    const options = { cwd: place(), env: { ...process.env, npm_config_prefer_offline: "true" } };
    succeed(["sh", "-ec", commands], options);
    for (const name of ["express", "fastify", "@types"])
      fs.symlinkSync(source(`node_modules/${name}`), place(`node_modules/${name}`));
    await runExamples(t, "node", "js", (code) => {
      fs.writeFileSync(place("example.js"), code);
      return succeed(["node", "example.js"], options);
    });

    const typed = `import { Client } from "sluice-client";
      const text: string = await new Client("").call({}, (call) => call.decision.reason);
      // @ts-expect-error
      new Client(text, { onError: "open" });`;
    fs.writeFileSync(place("typed.ts"), typed);
    const flags = "--strict --noEmit --module nodenext --types node typed.ts".split(" ");
    succeed([source("node_modules/.bin/tsc"), ...flags], options);
  });
}
