// The example files, through the real gateways.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";

import { ask, serve, statuses } from "./support/http.js";
import {
  eventually,
  folder,
  freePort,
  source,
  startOn,
  startRedis,
  startSluice,
  tool,
} from "./support/processes.js";

const example = (name) => fs.readFileSync(source(`examples/gateways/${name}`), "utf8");

const GATEWAYS = {
  nginx(configure) {
    const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(
      (kind) => `${kind}_temp_path ${kind};`,
    );
    const whole = `daemon off; master_process off; pid pid; events {}
      http { access_log off; ${temporary.join(" ")}\n${configure("nginx.conf")} }`;
    const file = folder({ "nginx.conf": whole });
    return ["nginx", "-e", "stderr", "-p", file(), "-c", file("nginx.conf")];
  },
  caddy(configure) {
    const file = folder({ Caddyfile: configure("Caddyfile") });
    const homes = [`XDG_CONFIG_HOME=${file()}`, `XDG_DATA_HOME=${file()}`];
    return ["env", ...homes, "caddy", "run", "--config", file("Caddyfile")];
  },
  traefik(configure, port) {
    return [
      tool("traefik"),
      "--global.checknewversion=false",
      "--global.sendanonymoususage=false",
      `--entrypoints.web.address=127.0.0.1:${port}`,
      `--providers.file.filename=${folder({ "traefik.yaml": configure("traefik.yaml") })("traefik.yaml")}`,
    ];
  },
};

async function startGateway(t, kind, redis, app, rules = example("rules.yaml")) {
  const sluice = await startSluice(t, rules, [...redis.flags, "--trusted-proxy", "127.0.0.1"]);
  const port = await freePort();
  const ports = { 8000: port, 8080: new URL(sluice.url).port, 3000: app.address().port };
  const configure = (name) =>
    example(name).replace(/:(8000|8080|3000)\b/g, (_, old) => `:${ports[old]}`);
  await startOn(t, port, GATEWAYS[kind](configure, port));
  const url = `http://127.0.0.1:${port}`;
  // Traefik listens before it has its routes.
  await eventually(async () => (await ask(url, "/", { localAddress: "127.0.0.9" })).status !== 404);
  return { url, sluice, port };
}

for (const kind of Object.keys(GATEWAYS)) {
  test(`two of ${kind} share one limit`, async (t) => {
    const [redis, app] = [
      await startRedis(t),
      await serve(t, (_, response) => response.end("app")),
    ];
    const gateways = [
      await startGateway(t, kind, redis, app),
      await startGateway(t, kind, redis, app),
    ];
    const send = (i, path, options) =>
      ask(gateways[i % 2].url, path, { localAddress: "127.0.0.2", ...options });

    const logins = ["/login", "//login", "/a/../login", "/%6cogin", "/login?deny_status=418"];
    const forged = (i) => ({
      "X-Forwarded-For": `192.0.2.${i}`,
      "X-Forwarded-Uri": "/",
      "X-Forwarded-Method": "GET",
    });
    const seen = await statuses(5, (i) => send(i, logins[i], { body: "x", headers: forged(i) }));
    assert.deepEqual(seen, [200, 200, 200, 429, 429]);

    assert.deepEqual(await statuses(8, (i) => send(i, "/")), [...Array(7).fill(200), 429]);
    const denial = await send(0, "/");
    assert.match(denial.headers["retry-after"], /^[1-6]$/);
    assert.match(denial.headers.ratelimit, /^"per-address";r=0/);
    assert.equal(denial.headers["ratelimit-policy"], '"per-address";q=10;w=60');
    assert.equal((await send(0, "/", { localAddress: "127.0.0.3" })).text, "app");

    redis.child.kill("SIGKILL");
    assert.equal((await send(0, "/login", { body: "x", localAddress: "127.0.0.4" })).status, 503);
  });

  test(`${kind} passes on a bad credential, a rule that cannot work and a ban`, async (t) => {
    const rules = `api_keys: {required: false, keys: [{sha256: '${"a".repeat(64)}', tenant: a}]}
rules: [{name: slots, when: {path: /slots}, algorithm: concurrency, limit: 1}]`;
    const app = await serve(t, (_, response) => response.end());
    const { url, sluice } = await startGateway(t, kind, await startRedis(t), app, rules);
    assert.equal((await ask(url, "/", { headers: { "X-Api-Key": "wrong" } })).status, 401);
    assert.equal((await ask(url, "/slots")).status, 500);
    await sluice.child.says(/rule "slots" needs settling/);

    const body = { attributes: { ip: "127.0.0.5" }, for_ms: 3_600_000 };
    await ask(sluice.url, "/v1/block", { body });
    const banned = await ask(url, "/", { localAddress: "127.0.0.5" });
    assert.equal(banned.status, 429);
    assert.ok(banned.headers["retry-after"] > 3500);
    assert.equal((await ask(url, "/", { localAddress: "127.0.0.6" })).status, 200);
  });
}

test("nginx keeps its connection to Sluice through admissions and denials", async (t) => {
  const app = await serve(t, (_, response) => response.end());
  const { url, sluice } = await startGateway(t, "nginx", await startRedis(t), app);
  const port = Number(new URL(sluice.url).port).toString(16).toUpperCase();
  const connections = () =>
    fs
      .readFileSync("/proc/net/tcp", "utf8")
      .match(new RegExp(`0100007F:\\w+ 0100007F:${port} 01 `, "g"));
  const before = connections();
  assert.equal(before.length, 1);
  assert.equal((await statuses(20, () => ask(url, "/"))).at(-1), 429);
  assert.deepEqual(connections(), before);
});
