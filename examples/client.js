// Asks Sluice before each call, and waits as long as it is told to.
// Usage: node examples/client.js [URL] [CALLS]
import { setTimeout as sleep } from "node:timers/promises";

/**
 * Resolves once the call may go ahead.
 * @param {string} url
 * @param {Record<string, string>} attributes
 */
async function acquire(url, attributes, tries = 5) {
  for (let tried = 0; tried < tries; tried++) {
    const body = JSON.stringify({ attributes });
    const response = await fetch(`${url}/v1/acquire`, { method: "POST", body });
    const decision = await response.text();
    if (response.ok) return;
    // Without Retry-After, no wait would help.
    const wait = response.headers.get("Retry-After");
    if (wait === null) throw new Error(decision);
    console.log(`denied; waiting ${wait} s`);
    await sleep(1000 * Number(wait));
  }
  throw new Error(`still denied after ${tries} tries`);
}

const [base = "http://127.0.0.1:8080", calls = "6"] = process.argv.slice(2);
for (let call = 1; call <= Number(calls); call++) {
  await acquire(base, { user: "node" });
  console.log(`call ${call} goes ahead`);
}
