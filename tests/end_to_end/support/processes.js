// Real programs on free loopback ports. Each ends with the test that started it.
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import net from "node:net";
import os from "node:os";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { after } from "node:test";
import assert from "node:assert/strict";

export const source = (name) => fileURLToPath(new URL(`../../../${name}`, import.meta.url));
export const program = process.env.SLUICE_TEST_PROGRAM ?? source("build/sluice");
export const tool = (name) => source(`build/tools/${name}/bin/${name}`);

const scratch = fs.mkdtempSync(path.join(os.tmpdir(), "sluice-"));
after(() => fs.rmSync(scratch, { recursive: true, force: true }));

/** A new folder with these files. Returns a function from names to paths. */
export function folder(files = {}) {
  const made = fs.mkdtempSync(`${scratch}/`);
  for (const [name, content] of Object.entries(files)) {
    fs.mkdirSync(path.dirname(path.join(made, name)), { recursive: true });
    fs.writeFileSync(path.join(made, name), content);
  }
  return (name = "") => path.join(made, name);
}

export async function eventually(condition, what = `${condition}`) {
  for (const end = Date.now() + 30_000; Date.now() < end; await sleep(10)) {
    const value = await condition();
    if (value) return value;
  }
  throw new Error(`gave up waiting for ${what}`);
}

const listen = (port) =>
  new Promise((resolve) => {
    const server = net
      .createServer()
      .unref()
      .on("error", () => resolve(null));
    server.listen(port, "127.0.0.1", () => resolve(server));
  });

// Holding a block's first port claims the block, as the C++ tests do.
let nextPort = 0;
export async function freePort() {
  for (let block = process.pid; nextPort % 100 === 0; block++) {
    const first = 10_000 + (block % 200) * 100;
    if (await listen(first)) nextPort = first + 1;
  }
  const port = nextPort++;
  const probe = await listen(port);
  if (!probe) return freePort();
  await once(probe.close(), "close");
  return port;
}

export function start(t, [command, ...args], env = {}) {
  const child = spawn("setpriv", ["--pdeathsig=KILL", command, ...args], {
    env: { ...process.env, ...env },
  });
  child.output = "";
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (d) => (child.output += d));
  child.ended = once(child, "close").then(([code]) => code);
  child.says = (pattern) =>
    eventually(() => {
      const found = child.output.match(pattern);
      if (!found && child.stderr.destroyed) throw new Error(`${command} ended: ${child.output}`);
      return found;
    }, pattern);
  t.after(async () => {
    await child.finish?.();
    child.kill("SIGKILL");
  });
  return child;
}

export async function startOn(t, port, line, env) {
  const child = start(t, line, env);
  await eventually(() => {
    assert.equal(child.exitCode, null, child.output);
    return new Promise((resolve) => {
      const socket = net.connect(port, "127.0.0.1", () => resolve(socket.destroy()));
      socket.on("error", () => resolve(false));
    });
  }, line[0]);
  return child;
}

/** Resolves once every thread has stopped: until then, one of them may still answer. */
export async function freeze(child) {
  child.kill("SIGSTOP");
  const tasks = `/proc/${child.pid}/task`;
  const isStopped = (id) => /^State:\s+T/m.test(fs.readFileSync(`${tasks}/${id}/status`, "utf8"));
  await eventually(() => fs.readdirSync(tasks).every(isStopped));
}

export function run([command, ...args], options = {}) {
  const done = spawnSync(command, args, { encoding: "utf8", timeout: 120_000, ...options });
  assert.ifError(done.error);
  return done;
}

/** With `--cluster-enabled` among the options, it is a Cluster of one node. */
export async function startRedis(t, more = []) {
  const port = await freePort();
  const options = ["--port", port, "--bind", "127.0.0.1", "--save", "", "--dir", folder()()];
  const isCluster = more.includes("--cluster-enabled");
  if (isCluster) options.push("--cluster-port", await freePort());
  const child = await startOn(t, port, ["redis-server", ...options, ...more]);
  const call = (...words) => run(["redis-cli", "-p", port, ...words]).stdout;
  if (isCluster) {
    call("CLUSTER", "ADDSLOTSRANGE", 0, 16383);
    await eventually(() => call("CLUSTER", "INFO").includes("cluster_state:ok"));
  }
  const url = `${isCluster ? "redis+cluster" : "redis"}://127.0.0.1:${port}`;
  return { child, flags: ["--redis", url, "--redis-timeout", "5s"], call };
}

/** Three primaries. */
export async function startCluster(t) {
  const addresses = [];
  for (let node = 0; node < 3; node++) {
    const port = await freePort();
    const options = ["--port", port, "--bind", "127.0.0.1", "--save", "", "--dir", folder()()];
    const cluster = ["--cluster-enabled", "yes", "--cluster-port", await freePort()];
    await startOn(t, port, ["redis-server", ...options, ...cluster]);
    addresses.push(`127.0.0.1:${port}`);
  }
  const made = run(["redis-cli", "--cluster", "create", ...addresses, "--cluster-yes"]);
  assert.equal(made.status, 0, made.stdout);
  const infoOf = (address) =>
    run(["redis-cli", "-u", `redis://${address}`, "CLUSTER", "INFO"]).stdout;
  await eventually(() => addresses.every((one) => infoOf(one).includes("cluster_state:ok")));
  return { flags: ["--redis", `redis+cluster://${addresses[0]}`, "--redis-timeout", "5s"] };
}

/**
 * `rules` is the file's text, or null if the flags say where the limits are. `binary` may be a list
 * of words that ends with the program.
 */
export async function startSluice(t, rules, flags = [], env = {}, binary = program) {
  const rulesFile = rules === null ? null : folder({ "rules.yaml": rules })("rules.yaml");
  const line = [...[binary].flat(), "serve", "--listen", "127.0.0.1:0", "--threads", "2", ...flags];
  const child = start(t, rulesFile ? [...line, "--rules", rulesFile] : line, {
    SLUICE_DRAIN_TIMEOUT: "1s",
    ...env,
  });
  const [, url] = await child.says(/listening on (\S+) /);
  child.finish = async () => {
    child.kill();
    // A crash or a sanitizer's finding shows here.
    assert.equal(await child.ended, 0, child.output);
  };
  return {
    child,
    url,
    rulesFile,
    proxy: child.output.match(/proxying (\S+) /)?.[1],
    grpc: child.output.match(/gRPC on ([\d.:]+)/)?.[1],
  };
}

/** A self-signed certificate for this name. */
export function certificate(name = "IP:127.0.0.1") {
  const file = folder();
  const made = run([
    ..."openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes".split(" "),
    ...["-subj", "/CN=test", "-addext", `subjectAltName=${name}`],
    ...["-out", file("cert.pem"), "-keyout", file("key.pem")],
  ]);
  assert.equal(made.status, 0, made.stderr);
  const [cert, key] = [file("cert.pem"), file("key.pem")];
  return { cert, key, pem: { cert: fs.readFileSync(cert), key: fs.readFileSync(key) } };
}
