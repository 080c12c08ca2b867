// Real gateways that run the example files, and real load balancers to stand before them.
import assert from "node:assert/strict";
import fs from "node:fs";

import { ask } from "./http.js";
import { eventually, folder, freePort, source, startOn, startSluice, tool } from "./processes.js";

export const example = (name) => fs.readFileSync(source(`examples/gateways/${name}`), "utf8");

/** The addresses that load balancers connect from. Sluice lists them all. */
export const BALANCERS = ["127.0.0.10", "127.0.0.11"];

function nginx(servers) {
  const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(
    (kind) => `${kind}_temp_path ${kind};`,
  );
  const whole = `daemon off; master_process off; pid pid; events {}
    http { access_log off; ${temporary.join(" ")}\n${servers} }`;
  const file = folder({ "nginx.conf": whole });
  return ["nginx", "-e", "stderr", "-p", file(), "-c", file("nginx.conf")];
}

function caddy(text) {
  const file = folder({ Caddyfile: text });
  const homes = [`XDG_CONFIG_HOME=${file()}`, `XDG_DATA_HOME=${file()}`];
  return ["env", ...homes, "caddy", "run", "--config", file("Caddyfile")];
}

/** The flags are those of the command in the file's first comment. */
function traefik(text) {
  const file = folder({ "traefik.yaml": text })("traefik.yaml");
  const flags = text.match(/^# +traefik (.*\\\n)*.*/m)[0].match(/--\S+/g);
  return [
    tool("traefik"),
    "--global.checknewversion=false",
    "--global.sendanonymoususage=false",
    ...flags.map((flag) => flag.replace("traefik.yaml", file)),
    `${text.match(/list them in (\S+)/)[1]}=${BALANCERS}`,
  ];
}

/** `failClosed` does to an example what its comment says. */
export const GATEWAYS = {
  nginx: {
    file: "nginx.conf",
    command: nginx,
    failClosed: (text) => text.replace(/# To fail closed.*\n.*\n/, ""),
  },
  caddy: {
    file: "Caddyfile",
    command: caddy,
    failClosed: (text) => text.replace(/# To fail closed.*?\n\t}\n/s, ""),
  },
  traefik: {
    file: "traefik.yaml",
    command: traefik,
    failClosed: (text) =>
      text
        .replace(":8001/", ":8080/")
        .replace(/--entrypoints\.hook\S+/g, "")
        .replace(/^ {4}hook.*\n( {6}.*\n)+/gm, "")
        .replace("  serversTransports:\n", ""),
  },
};

/**
 * Starts a Sluice with `rules` and `flags`, and before it the example as `edit` leaves it. One
 * request from 127.0.0.9 has been admitted by then, which spends a rule with no key and a limit of 1.
 */
export async function startGateway(t, kind, app, options = {}) {
  const { rules = example("rules.yaml"), flags = [], edit = (text) => text } = options;
  const trusted = ["127.0.0.1", ...BALANCERS].flatMap((address) => ["--trusted-proxy", address]);
  const sluice = await startSluice(t, rules, [...flags, ...trusted]);
  const ports = {
    8000: await freePort(),
    8001: await freePort(),
    8080: new URL(sluice.url).port,
    3000: app.address().port,
  };
  const { file, command } = GATEWAYS[kind];
  const text = edit(example(file)).replace(/:(8000|8001|8080|3000)\b/g, (_, n) => `:${ports[n]}`);
  await startOn(t, ports[8000], command(text));
  const url = `http://127.0.0.1:${ports[8000]}`;
  // Traefik listens before it has its routes.
  await eventually(async () => (await ask(url, "/", { localAddress: "127.0.0.9" })).status === 200);
  assert.equal(app.requests.splice(0).length, 1);
  return { url, sluice };
}

/** An nginx that connects from `address`. It adds its hop, and passes on all else that it is told. */
export async function startBalancer(t, address, next) {
  const port = await freePort();
  const server = `server { listen 127.0.0.1:${port}; location / {
    proxy_pass ${next}; proxy_bind ${address}; proxy_http_version 1.1;
    proxy_set_header Host $http_host;
    proxy_set_header X-Forwarded-Proto $scheme;
    proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for; } }`;
  await startOn(t, port, nginx(server));
  return `http://127.0.0.1:${port}`;
}
