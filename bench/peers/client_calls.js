// Usage: client_calls.js URL. Asks 200 times a second for 3 s, after five calls that open the breaker
// if the server is silent. Prints a call's mean microseconds, and the share that was degraded.
import { setTimeout as sleep } from "node:timers/promises";

import { Client } from "../../clients/node/src/index.js";

const CALLS = 600;
const limits = new Client(process.argv[2]);
let [spent, degraded] = [0, 0];
for (let call = 0; call < 5; call++) await limits.acquire({ user: "a" });
for (let call = 0; call < CALLS; call++) {
  await sleep(5);
  const began = performance.now();
  degraded += (await limits.acquire({ user: "a" })).degraded;
  spent += performance.now() - began;
}
console.log((1000 * spent) / CALLS, degraded / CALLS);
