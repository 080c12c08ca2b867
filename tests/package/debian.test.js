// The two Debian packages, unpacked.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";

import { ask } from "../end_to_end/support/http.js";
import { folder, start } from "../end_to_end/support/processes.js";
import { build, buildUser, readUnit, succeed } from "./support.js";

const made = folder();
succeed(["cpack", "--config", `${build}/CPackConfig.cmake`, "-B", made()]);

function unpack(name) {
  const files = fs.readdirSync(made()).filter((file) => file.startsWith(`${name}_`));
  assert.equal(files.length, 1);
  const [deb, root] = [made(files[0]), folder()()];
  succeed(["dpkg-deb", "--extract", deb, root]);
  return { deb, root, depends: succeed(["dpkg-deb", "--field", deb, "Depends"]).trim() };
}

async function startService(t) {
  const { root } = unpack("sluice");
  const unit = readUnit(root);
  const server = start(t, [
    ...["env", "-C", root],
    ...unit.variables.map((variable) => variable.replace("=/", `=${root}/`)),
    "SLUICE_LISTEN=127.0.0.1:0",
    ...(root + unit.ExecStart).split(" "),
  ]);
  const [, url] = await server.says(/listening on (\S+) with 2 rules/);
  return { unit, server, url };
}

test("the program's package uses the system's OpenSSL, and keeps the operator's files", () => {
  const { deb, root, depends } = unpack("sluice");
  assert.match(depends, /libssl/);
  assert.match(succeed(["dpkg-deb", "--info", deb, "conffiles"]), /rules\.yaml/);
  fs.accessSync(`${root}/usr/lib/sluice/sluice-module.so`, fs.constants.X_OK);
});

test("it serves as its unit starts it", async (t) => {
  const { url } = await startService(t);
  assert.match((await ask(url, "/")).text, /Most denied keys/);
});

test("its unit reloads it with nothing but the shell", async (t) => {
  const { unit, server } = await startService(t);
  const [, script] = unit.ExecReload.match(/^\/bin\/sh -c '(.*)'$/);
  assert.doesNotMatch(script, /\//);
  assert.doesNotMatch(server.output, /reloaded/);
  succeed(["/bin/sh", "-c", script], { env: { MAINPID: server.pid, PATH: folder()() } });
  await server.says(/reloaded --rules/);
});

test("the library's package serves find_package, and depends on all that is linked", () => {
  const { root, depends } = unpack("libsluice-dev");
  const place = buildUser(`-DCMAKE_PREFIX_PATH=${root}/usr`);
  const [, linked] = fs.readFileSync(place("build.ninja"), "utf8").match(/LINK_LIBRARIES = (.*)/);
  assert.ok(linked.includes(`${root}/usr/lib`), linked);
  const links = new Set(linked.match(/(?<= )\/usr\/\S+\.so/g));
  const owners = succeed(["dpkg-query", "--search", ...links]).match(/^[^:\n]+/gm);
  assert.deepEqual(new Set(depends.split(", ")), new Set([...owners, "pkgconf"]));
});
