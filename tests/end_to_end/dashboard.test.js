import assert from "node:assert/strict";
import { test } from "node:test";

import { openPage } from "./support/browser.js";
import { ask, statuses } from "./support/http.js";
import { eventually, startRedis, startSluice } from "./support/processes.js";

const MARKUP = "<img src=x onerror=alert(1)>";
const RULES = `rules: [{name: '${MARKUP}', key: user, algorithm: sliding_log, limit: 2, window: 1h}]`;
const acquire = (sluice, headers) =>
  ask(sluice.url, "/v1/acquire", { body: { attributes: { user: "<b>" } }, headers });
const cells = (page, id) => page.locator(`#${id} td`).allTextContents();

async function lookUp(page, text) {
  await page.getByLabel("Attributes").fill(text);
  await page.getByRole("button", { name: "Look up" }).click();
}

test("live figures, the look-up and Redis's health; users' text stays text", async (t) => {
  const redis = await startRedis(t);
  const sluice = await startSluice(t, RULES, redis.flags);
  const page = await openPage(t, sluice.url);
  await page.getByText("Redis is answering").waitFor();
  await statuses(5, () => acquire(sluice));
  await eventually(async () => (await cells(page, "rules")).slice(-2).join() === "2,3");
  assert.deepEqual(await cells(page, "keys"), ["<b>", MARKUP, "3"]);
  await eventually(
    async () => (await acquire(sluice)) && Number((await cells(page, "rules"))[4]) > 0,
  );

  await lookUp(page, "nobody=1");
  await page.getByText("No rule matches").waitFor();
  await lookUp(page, "user");
  await page.getByText("must be written as name=value").waitFor();
  await lookUp(page, " user = <b> \n");
  await page.getByText(`would be denied by ${MARKUP}`).waitFor();
  assert.equal((await cells(page, "limits"))[1], "0 of 2");
  assert.equal(await page.locator("img, b").count(), 0);

  await ask(sluice.url, "/v1/block", { body: { attributes: { nobody: 1 } } });
  await lookUp(page, "nobody=1");
  await page.getByText("would be blocked by a ban, always").waitFor();

  redis.child.kill("SIGKILL");
  await page.getByText("Redis is down").waitFor();
});

test("figures need the token, and a reset the admin token", async (t) => {
  const sluice = await startSluice(t, RULES, ["--token", "client", "--admin-token", "admin"]);
  await acquire(sluice, { Authorization: "Bearer client" });
  const page = await openPage(t, sluice.url);
  page.on("dialog", (dialog) => dialog.accept());
  await page.getByText("This needs a token").waitFor();
  await page.getByLabel("Token").fill("client");
  await lookUp(page, "user=<b>");
  await page.getByRole("button", { name: "Reset" }).click();
  await page.getByText("needs the admin token").waitFor();
  await page.getByLabel("Token").fill("admin");
  await page.getByRole("button", { name: "Reset" }).click();
  await page.getByText("2 of 2").waitFor();
});
