import { openPage } from "./browser.js";
import { ask } from "./http.js";
import { eventually } from "./processes.js";

export async function acquire(sluice, attributes, { times = 1, cost, headers } = {}) {
  for (let i = 0; i < times; i++)
    await ask(sluice.url, "/v1/acquire", { body: { attributes, cost }, headers });
}

/** The page, with `dialogs` that it has accepted, and some shorthands. */
export async function openDashboard(t, sluice, options) {
  const page = await openPage(t, sluice.url, options);
  const dialogs = [];
  page.on("dialog", (dialog) => dialogs.push(dialog.message()) && dialog.accept());
  const textOf = async (selector) =>
    (await page.locator(selector).innerText()).replace(/\s+/g, " ");
  /** Resolves to the element's text, once that matches. */
  async function shows(selector, pattern) {
    let text;
    await eventually(async () => pattern.test((text = await textOf(selector)))).catch(() => {
      throw new Error(`${selector} shows "${text}", and not ${pattern}`);
    });
    return text;
  }
  const press = (name, within = "body") =>
    page.locator(within).getByRole("button", { name, exact: true }).click();
  async function lookUp(text, pattern) {
    await page.getByLabel("Attributes").fill(text);
    await press("Look up");
    return shows("#lookup-view", pattern);
  }
  return { page, dialogs, shows, press, lookUp };
}
