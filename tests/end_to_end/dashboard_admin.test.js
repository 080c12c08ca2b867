// The dashboard's views that span all instances, on one Redis and on a Cluster.
import assert from "node:assert/strict";
import { test } from "node:test";

import { acquire, openDashboard } from "./support/dashboard.js";
import { ask, remaining } from "./support/http.js";
import { eventually, startCluster, startRedis, startSluice } from "./support/processes.js";

const RULES = `rules:
  - {name: plan, key: user, when: {app: shop}, algorithm: sliding_log, limit: 100, window: 1h}
  - {name: budget, key: customer, algorithm: fixed_window, limit: $10, window: 1mo, unit: money}
  - name: provider
    when: {app: chat}
    algorithm: token_bucket
    limit: 1000
    window: 1h
    fair: {by: team, weights: {search: 3}}
    adapt: true`;
const LONG_NAME = "诸葛孔明".repeat(4);

for (const [store, startStore] of Object.entries({
  "one server": startRedis,
  "a Cluster": startCluster,
})) {
  test(`on ${store}`, async (t) => {
    const { flags } = await startStore(t);
    const [here, other] = [await startSluice(t, RULES, flags), await startSluice(t, RULES, flags)];
    const { page, dialogs, shows, press, lookUp } = await openDashboard(t, here);
    const shopper = { user: 30, app: "shop" };
    const otherAdmits = async (attributes) =>
      (await ask(other.url, "/v1/peek", { body: { attributes } })).json.allowed;

    await t.test("a rule's heaviest users are those of all instances", async () => {
      for (let user = 1; user <= 30; user++)
        await acquire(user % 2 ? here : other, { user, app: "shop" }, { cost: user });
      await acquire(here, { user: LONG_NAME, app: "shop" }, { cost: 50 });
      await press("Heaviest users", "#rules tbody tr:first-child");
      await shows("#usage-outcome", /the heaviest 20 of 31 keys in use/);
      await shows(
        "#usage",
        new RegExp(`user=${LONG_NAME} 50 50 100 .* user=30 30 70 .* user=29 29 71 `),
      );
    });

    await t.test("the look-up says which rules apply, and why", async () => {
      const text = await lookUp(
        "user=30\napp=shop\nvia=api",
        /applies because app: "shop".* 70 of 100/,
      );
      assert.match(text, /budget: the key needs customer, which is missing/);
      await page.locator("#answer summary").click();
      await shows("#answer", /provider: app is "shop", and must match "chat"/);
    });

    await t.test("an override is set, listed and lifted", async () => {
      await press("Override…", "#answer");
      await page.getByLabel("New limit").fill("1,000");
      await press("Set override");
      await shows("#overrides-outcome", /must be a whole number/);
      await page.getByLabel("New limit").fill("500");
      await page.getByLabel("Override for").fill("90m");
      await press("Set override");
      await shows("#overrides", /user=30 plan 500 in 1 h (29|30) min/);
      assert.match(dialogs.at(-1), /"plan" for user=30 to 500, for 1 h 30 min/);
      await shows("#answer", /from a stored override.* 470 of 500/);
      await eventually(async () => (await remaining(other, shopper)).plan === 470);
      await press("Lift", "#overrides");
      await shows("#overrides", /There are none/);
      await eventually(async () => (await remaining(other, shopper)).plan === 70);
      await press("Lift override");
      await shows("#overrides-outcome", /There was no override/);
    });

    await t.test(
      "an override of money is in whole units, and keeps to the rule's key",
      async () => {
        await page.getByLabel("Rule to override").selectOption("budget");
        await press("Set override");
        await shows(
          "#overrides-outcome",
          /counts by customer, so an override cannot depend on user/,
        );
        await page.getByLabel("Key,").fill("customer=acme");
        await page.getByLabel("New limit").fill("$25.50");
        await press("Set override");
        await shows("#overrides", /customer=acme budget 25\.50/);
        assert.equal((await remaining(here, { customer: "acme" })).budget, 25_500_000);
      },
    );

    await t.test("a ban is set, listed and lifted", async () => {
      await press("Ban or unban…");
      await page.getByLabel("Ban for").fill("7");
      await press("Set ban");
      await shows("#bans-outcome", /A time must be like/);
      await page.getByLabel("Ban for").fill("");
      await page.getByLabel("Note").fill("<i>fraud</i>");
      await press("Set ban");
      await shows("#bans", /app=shop.* <i>fraud<\/i> never/);
      await shows("#verdict", /blocked by a ban, with no end/);
      await eventually(async () => !(await otherAdmits(shopper)));
      await press("Lift", "#bans");
      await eventually(() => otherAdmits(shopper));
      await ask(other.url, "/v1/block", { body: { attributes: { user: 5 }, for_ms: 86_400_000 } });
      await shows("#bans", /^ATTRIBUTES ENDS user=5 in 1 d/i);
    });

    await t.test("fair shares, and the limit in force", async () => {
      const call = { attributes: { app: "chat", team: "search" }, cost: 30 };
      const { ticket } = (await ask(other.url, "/v1/acquire", { body: call })).json;
      await ask(other.url, "/v1/settle", { body: { ticket, throttled: true } });
      await acquire(here, { app: "chat", team: "ads" }, { cost: 10 });
      await page.getByLabel("Rule to list").selectOption("provider");
      await press("List");
      const text = await shows("#usage", /team=search 75% \d+ 30 team=ads 25% \d+ 10/);
      const inForce = Number(text.match(/everyone \S+ \S+ (\d+) /)[1]);
      assert.ok(inForce > 0 && inForce < 1000, text);
      await shows("#rules", /limit in force at the last decision: \d{1,3} /);
      await lookUp("app=chat\nteam=ads", /1,000 requests per 1 h, limit in force: \d{1,3} /);
    });
  });
}
