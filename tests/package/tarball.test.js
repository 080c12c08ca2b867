// The tarball, installed as the docs say in a root that holds only the C library.
import assert from "node:assert/strict";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { test } from "node:test";

import { ask, metric } from "../end_to_end/support/http.js";
import {
  certificate,
  folder,
  freePort,
  program,
  run,
  source,
  start,
  startRedis,
} from "../end_to_end/support/processes.js";
import { build, readUnit, succeed } from "./support.js";

const PROGRAM = "/usr/local/bin/sluice";
const MODULE = "/usr/local/lib/sluice/sluice-module.so";
const C_LIBRARY = /^(libc|libm|ld-linux[\w-]*)\.so\.\d+$/;

succeed(["cmake", "--build", build, "--target", "sluice_tarball"]);
const [, version] = succeed([program, "--version"]).trim().split(" ");
const tarball = `${build}/sluice-${version}-linux-${os.machine()}.tar.gz`;

function install(files = {}) {
  const root = folder(files)();
  fs.mkdirSync(`${root}/usr/local`, { recursive: true });
  succeed(["tar", "-xzf", tarball, "-C", `${root}/usr/local`, "--strip-components=1"]);
  fs.cpSync(`${root}/usr/local/share/sluice/etc`, `${root}/etc`, { recursive: true });
  for (const library of succeed(["ldd", program]).match(/\/\S+/g)) {
    if (C_LIBRARY.test(path.basename(library)))
      fs.cpSync(library, root + library, { dereference: true });
  }
  return root;
}

const inside = (root) => [
  ...["unshare", `--root=${root}`],
  ...(process.getuid() === 0 ? [] : ["--map-root-user"]),
];
const needsSecondRoot = {
  skip: run([...inside("/"), "true"]).status !== 0 && "this user may not change the root folder",
};

async function startService(t, root, flags = [], env = {}) {
  const unit = readUnit(root, "/usr/local");
  const server = start(t, [
    // Nothing of this system's settings, such as SSL_CERT_FILE, gets in.
    ...["env", "-i", `PATH=${process.env.PATH}`, ...unit.variables],
    ...Object.entries(env).map((variable) => variable.join("=")),
    ...[...inside(root), ...unit.ExecStart.split(" "), "--listen", "127.0.0.1:0", ...flags],
  ]);
  const [, url] = await server.says(/listening on (\S+) with 2 rules/);
  const acquire = () => ask(url, "/v1/acquire", { body: { attributes: { user: "42" } } });
  return { server, url, acquire };
}

/** A Redis with the tarball's module, known to `root` as redis.test. */
async function startTlsRedis(t, root, tls) {
  const port = await freePort();
  fs.writeFileSync(`${root}/etc/hosts`, "127.0.0.1 redis.test\n");
  fs.writeFileSync(`${root}/etc/nsswitch.conf`, "hosts: files\n");
  const { call } = await startRedis(t, [
    ...["--tls-port", port, "--tls-cert-file", tls.cert, "--tls-key-file", tls.key],
    ...["--tls-auth-clients", "no", "--loadmodule", root + MODULE],
  ]);
  return { call, flags: ["--redis", `rediss://redis.test:${port}`, "--redis-timeout", "5s"] };
}

test("the program and the module need only the C library, from the glibc that the docs state", () => {
  const root = install();
  const docs = fs.readFileSync(source("docs/operating.md"), "utf8");
  for (const file of [PROGRAM, MODULE]) {
    const headers = succeed(["objdump", "--private-headers", root + file]);
    for (const [, library] of headers.matchAll(/NEEDED +(\S+)/g)) assert.match(library, C_LIBRARY);
    const newest = Math.max(...headers.match(/(?<=GLIBC_2\.)\d+/g));
    assert.equal(`2.${newest}`, docs.match(/glibc (\S+) or later/)[1], file);
  }
});

test("it holds the licences, and gives its files to root", () => {
  const listing = succeed(["tar", "-tvzf", tarball]);
  for (const line of listing.trim().split("\n")) assert.match(line, /^.rw.r-.r-. 0\/0 /);
  assert.match(listing, /doc\/sluice\/LICENSE$/m);
  for (const name of ["openssl", "grpc", "gcc", "boost", "fmtlib", "spdlog", "cli11"])
    assert.match(listing, new RegExp(`third-party/${name}.*\\.copyright$`, "m"));
});

test("it serves as its unit starts it, with gRPC and metrics", needsSecondRoot, async (t) => {
  const sluice = await startService(t, install(), ["--grpc-listen", "127.0.0.1:0"]);
  await sluice.server.says(/gRPC on 127/);
  assert.equal((await sluice.acquire()).json.limits[0].remaining, 4);
  assert.equal(await metric(sluice, 'sluice_requests_total{reason="ok"}'), 1);
});

for (const [system, bundle, env] of [
  ["Debian", "etc/ssl/certs/ca-certificates.crt"],
  ["Fedora", "etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem"],
  ["SUSE", "etc/ssl/ca-bundle.pem"],
  ["SSL_CERT_FILE", "own.pem", { SSL_CERT_FILE: "/own.pem" }],
]) {
  test(`it reaches Redis with the authorities of ${system}`, needsSecondRoot, async (t) => {
    const tls = certificate("DNS:redis.test");
    const root = install({
      "etc/ssl/cert.pem": certificate().pem.cert,
      [bundle]: tls.pem.cert,
      // If it were read, this would leave OpenSSL without algorithms.
      "usr/lib/ssl/openssl.cnf":
        "openssl_conf = init\n[init]\nalg_section = all\n[all]\ndefault_properties = fips=yes\n",
    });
    const redis = await startTlsRedis(t, root, tls);
    const sluice = await startService(t, root, redis.flags, env);
    assert.equal((await sluice.acquire()).json.degraded, false, sluice.server.output);
    assert.match(redis.call("KEYS", "*"), /per-user/);
  });
}

test("it refuses a Redis that no authority vouches for", needsSecondRoot, async (t) => {
  const root = install({ "etc/ssl/ca-bundle.pem": certificate().pem.cert });
  const redis = await startTlsRedis(t, root, certificate("DNS:redis.test"));
  await assert.rejects(startService(t, root, redis.flags), /certificate is not trusted/);
});

test("it says when time zone data is missing", needsSecondRoot, () => {
  const root = install({
    rules:
      "rules: [{name: r, algorithm: fixed_window, limit: 1, window: 1d, timezone: Europe/Paris}]",
  });
  const validate = [...inside(root), PROGRAM, "validate", "/rules"];
  assert.match(run(validate).stderr, /no time zone data in \/usr\/share\/zoneinfo; install tzdata/);
  const zone = "/usr/share/zoneinfo/Europe/Paris";
  fs.cpSync(zone, root + zone, { dereference: true });
  succeed(validate);
});
