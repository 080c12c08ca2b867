import assert from "node:assert/strict";

import { chromium } from "playwright-core";

/** A page in Debian's Chromium. A script's error or a request beyond `url` fails the test. */
export async function openPage(t, url, options = {}) {
  const args = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--disable-quic"];
  const browser = await chromium.launch({ executablePath: "/usr/bin/chromium", args });
  const faults = [];
  t.after(async () => {
    await browser.close();
    assert.deepEqual(faults, []);
  });
  const page = await browser.newPage(options);
  page.on("pageerror", (error) => faults.push(error));
  page.on("request", (request) => request.url().startsWith(url) || faults.push(request.url()));
  await page.goto(url);
  return page;
}
