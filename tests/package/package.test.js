// Sluice as others install it.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";

import { ask } from "../end_to_end/support/http.js";
import { folder, program, run, source, start } from "../end_to_end/support/processes.js";

const build = path.dirname(program);

function succeed(line, options) {
  const done = run(line, { timeout: 600_000, ...options });
  assert.equal(done.status, 0, done.stdout + done.stderr);
  return done.stdout;
}

function buildUser(...settings) {
  const place = folder();
  succeed(["cmake", "-S", source("tests/package"), "-B", place(), "-G", "Ninja", ...settings]);
  succeed(["cmake", "--build", place(), "--parallel", "2"]);
  assert.match(succeed([place("user")]), /denied/);
}

test("an installation serves find_package", () => {
  const prefix = folder()();
  succeed(["cmake", "--install", build, "--prefix", prefix]);
  buildUser(`-DCMAKE_PREFIX_PATH=${prefix}`);
});

test("FetchContent needs none of the server's dependencies", () => {
  const copy = folder();
  for (const name of ["CMakeLists.txt", "cmake", "include", "src"])
    fs.cpSync(source(name), copy(name), { recursive: true });
  const git = [
    "git",
    "-C",
    copy(),
    "-c",
    "user.name=test",
    "-c",
    "user.email=test@example.invalid",
  ];
  for (const step of ["init -b main", "add .", "commit -m copy"])
    succeed([...git, ...step.split(" ")]);
  buildUser(
    `-DSLUICE_URL=file://${copy()}`,
    ...["CLI11", "spdlog", "GTest"].map((name) => `-DCMAKE_DISABLE_FIND_PACKAGE_${name}=ON`),
  );
});

test("the Debian package serves as its unit starts it", async (t) => {
  const [out, root] = [folder(), folder()()];
  succeed(["cpack", "--config", `${build}/CPackConfig.cmake`, "-B", out()]);
  const deb = out(fs.readdirSync(out()).find((name) => name.endsWith(".deb")));
  assert.match(succeed(["dpkg-deb", "--field", deb, "Depends"]), /libssl/);
  succeed(["dpkg-deb", "--extract", deb, root]);
  fs.accessSync(`${root}/usr/lib/sluice/sluice-module.so`, fs.constants.X_OK);

  const unit = fs.readFileSync(`${root}/lib/systemd/system/sluice.service`, "utf8");
  const setting = (name) => root + unit.match(new RegExp(`^${name}=(.*)`, "m"))[1];
  const variables = fs
    .readFileSync(setting("EnvironmentFile"), "utf8")
    .replace("=/", `=${root}/`)
    .match(/^SLUICE.*/gm);
  const server = start(t, [
    "env",
    "-C",
    root,
    ...variables,
    "SLUICE_LISTEN=127.0.0.1:0",
    ...setting("ExecStart").split(" "),
  ]);
  const [, url] = await server.says(/listening on (\S+) with 2 rules/);
  assert.match((await ask(url, "/")).text, /Most denied keys/);
});
