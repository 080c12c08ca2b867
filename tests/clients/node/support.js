import { once } from "node:events";
import fs from "node:fs";
import net from "node:net";

import { Client } from "../../../clients/node/src/index.js";
import { ask } from "../../end_to_end/support/http.js";
import { freePort, source, startSluice } from "../../end_to_end/support/processes.js";

const RULES = fs.readFileSync(source("tests/clients/rules.yaml"), "utf8");

/** Its `used` gives what is used of each matching rule, by the rule's name. */
export async function startServer(t, flags, env) {
  const server = await startSluice(t, RULES, flags, env);
  server.used = async (attributes) => {
    const { json } = await ask(server.url, "/v1/peek", { body: { attributes } });
    return Object.fromEntries(json.limits.map((limit) => [limit.name, limit.used]));
  };
  return server;
}

/** A patient client, whose warnings gather in `logged`. */
export function connect(t, url, options) {
  const logged = [];
  const limits = new Client(url, {
    timeoutMs: 10_000,
    log: (line) => logged.push(line),
    ...options,
  });
  t.after(() => limits.close());
  return Object.assign(limits, { logged });
}

export const nowhere = async () => `127.0.0.1:${await freePort()}`;

/** `fault` may become "lose a reply", "hold replies", "bad gateway" or "split replies". */
export async function startRelay(t, url) {
  const relay = { connections: 0, seen: "", count: (text) => relay.seen.split(text).length - 1 };
  const listener = net.createServer({ noDelay: true }, (caller) => {
    relay.connections++;
    const server = net.connect(new URL(url).port, "127.0.0.1").unref();
    caller.unref().on("data", (bytes) => (relay.seen += bytes));
    caller.pipe(server);
    for (const socket of [caller, server])
      socket.on("error", () => {}).on("close", () => [caller.destroy(), server.destroy()]);
    server.on("data", async (bytes) => {
      if (relay.fault === "lose a reply") {
        relay.fault = undefined;
        caller.destroy();
      } else if (relay.fault === "bad gateway") {
        caller.write("HTTP/1.1 502 Bad Gateway\r\nContent-Length: 0\r\n\r\n");
      } else if (relay.fault === "split replies") {
        for (const byte of bytes)
          await new Promise((sent) => caller.write(Buffer.of(byte), () => setImmediate(sent)));
      } else if (relay.fault !== "hold replies") {
        caller.write(bytes);
      }
    });
  });
  await once(listener.listen(0, "127.0.0.1"), "listening");
  t.after(() => listener.close());
  return Object.assign(relay, { url: `http://127.0.0.1:${listener.address().port}` });
}

export async function repeat(count, step) {
  const results = [];
  for (let i = 0; i < count; i++) results.push(await step(i));
  return results;
}
