// The OpenAPI document, the rules' schema and the examples, against the real program.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";

import Ajv from "ajv";
import YAML from "yaml";

import { ask, remaining, serve } from "./support/http.js";
import { eventually, folder, program, run, source, startSluice } from "./support/processes.js";

const read = (name) => fs.readFileSync(source(name), "utf8");
const PAGES = [
  "README.md",
  "clients/node/README.md",
  "clients/python/README.md",
  ...fs
    .readdirSync(source("docs"))
    .filter((name) => name.endsWith(".md"))
    .map((name) => `docs/${name}`),
];

/** Clients must accept new fields, but the document must not miss any. */
const closed = (_, value) =>
  value?.properties && value.type === "object" ? { additionalProperties: false, ...value } : value;

test("every operation in /openapi.json answers as it says", async (t) => {
  const sluice = await startSluice(
    t,
    `rules:
  - {name: r, key: ip, algorithm: sliding_log, limit: 1, window: 1h}
  - {name: monthly, key: customer, algorithm: fixed_window, limit: 5, window: 1mo}
  - {name: calls, key: job, algorithm: concurrency, limit: 1, shadow: true}`,
  );
  const api = JSON.parse((await ask(sluice.url, "/openapi.json")).text, closed);
  const ajv = new Ajv({ strict: false });
  const check = (schema, value) =>
    assert.ok(ajv.validate({ ...schema, components: api.components }, value), ajv.errorsText());
  const untried = new Set(Object.keys(api.paths));

  async function call(target, status, body) {
    const [route] = target.split("?");
    const operation = api.paths[route][body ? "post" : "get"];
    if (body && status !== 400)
      check(operation.requestBody.content["application/json"].schema, body);
    const reply = await ask(sluice.url, target, { body });
    assert.equal(reply.status, status, route);
    const listed = operation.responses[status] ?? operation.responses[`${status}`[0] + "XX"];
    const { content } = listed.$ref ? api.components.responses[path.basename(listed.$ref)] : listed;
    if (content)
      check(content[reply.headers["content-type"].split(";")[0]].schema, reply.json ?? reply.text);
    else assert.equal(reply.text, "");
    untried.delete(route);
    return reply.json;
  }

  const attributes = { ip: "a", job: 1 };
  const { ticket } = await call("/v1/acquire", 200, {
    attributes,
    cost: { tokens: 1 },
    id: "i",
    hold: false,
  });
  await call("/v1/acquire", 429, { attributes, cost: 2 });
  await call("/v1/acquire", 400, { cost: -1 });
  await call("/v1/peek", 429, { attributes });
  await call("/v1/renew", 200, { ticket });
  await call("/v1/settle", 200, { ticket, success: false });
  await call("/v1/renew", 410, { ticket });
  await call("/v1/reset", 200, { attributes, rules: ["r"] });
  await call("/v1/cancel", 200, { id: "gone" });
  await call("/v1/acquire", 429, { attributes, id: "gone" });
  const key = { rule: "monthly", attributes: { customer: "c" } };
  await call("/v1/override", 200, [{ ...key, limit: 9, for_ms: 60_000 }]);
  await call("/v1/override", 200, await call("/v1/overrides", 200));
  await call("/v1/credit", 200, { ...key, amount: 1, id: "paid" });
  await call("/v1/credit", 409, { ...key, amount: 2, id: "paid" });
  await call("/v1/acquire", 200, { attributes: key.attributes });
  assert.equal((await call("/v1/usage?rule=monthly", 200)).items.length, 1);
  await call("/v1/usage", 400);
  await call("/v1/block", 200, { attributes: key.attributes, for_ms: 60_000, note: "unpaid" });
  await call("/v1/block", 200, await call("/v1/blocks", 200));
  await call("/v1/acquire", 429, { attributes: key.attributes });
  await call("/v1/explain", 200, { attributes: { ...attributes, customer: "c" } });
  await call("/v1/explain", 200, { request: "GET /;x" });
  await call("/v1/explain", 400, { request: "?" });
  for (const status of [200, 429]) {
    await call("/v1/auth", status);
    await call("/json", status, {
      domain: "d",
      descriptors: [{ entries: [{ key: "ip", value: "b" }] }],
    });
  }
  await call("/json", 400, {});
  for (const route of [
    "/",
    "/healthz",
    "/readyz",
    "/healthcheck",
    "/metrics",
    "/openapi.json",
    "/v1/stats",
  ])
    await call(route, 200);
  assert.deepEqual([...untried], []);
});

test("the schema and the program agree on the examples and on the docs' YAML", () => {
  const fits = new Ajv({ allowUnionTypes: true }).compile(
    JSON.parse(read("docs/rules.schema.json")),
  );
  const env = { ...process.env, JWT_SECRET: "x".repeat(32) };
  const validate = (text) =>
    run([program, "validate", folder({ rules: text, "east.key": "e", "west.key": "w" })("rules")], {
      env,
    });
  const blocks = PAGES.flatMap((page) =>
    [...read(page).matchAll(/```yaml\n(.*?)```/gs)].map((found) => found[1]),
  );
  const files = ["rules", "proxy", "gateways/rules", "replay/rules"].map((name) =>
    read(`examples/${name}.yaml`),
  );
  assert.ok(blocks.length > 5);
  for (let text of [...files, ...blocks]) {
    if (text.startsWith("  - ")) text = `rules:\n${text}`;
    if (!/^rules:/m.test(text)) text += "rules: []";
    assert.ok(fits(YAML.parse(text)), text + JSON.stringify(fits.errors));
    assert.equal(validate(text).stderr, "", text);
  }
  for (const mistake of [
    "limt: 1",
    "limit: -1",
    "limit: 1, count: all",
    "limit: 1, when: {a: {suffix: b}}",
  ]) {
    const text = `rules: [{name: r, algorithm: token_bucket, window: 1m, ${mistake}}]`;
    assert.deepEqual([fits(YAML.parse(text)), validate(text).status], [false, 1], mistake);
  }
});

test("the docs' links lead somewhere, and their flags exist", () => {
  const help = "serve replay validate explain usage override credit block reset"
    .split(" ")
    .map((command) => run([program, command, "--help"]).stdout)
    .join();
  for (const page of PAGES) {
    for (const [, target] of read(page).matchAll(/]\(([^):#]+)[)#]/g)) {
      assert.ok(fs.existsSync(source(path.join(path.dirname(page), target))), `${page}: ${target}`);
    }
    for (const [, flag] of read(page).matchAll(/`(--[a-z-]+)/g))
      assert.ok(help.includes(flag), `${page}: ${flag}`);
  }
});

test("the README's login and model budget work as it says", async (t) => {
  const page = read("README.md");
  const [, login, budget] = [...page.matchAll(/```yaml\n(.*?)```/gs)].map((found) => found[1]);
  const guarded = await startSluice(t, login);
  const attempt = page
    .match(/```sh\n(ticket=.*?)```/s)[1]
    .replaceAll("http://127.0.0.1:8080", guarded.url);
  for (let i = 0; i < 5; i++) assert.equal(run(["sh", "-c", attempt]).stdout, '{"status":"ok"}');
  const body = { attributes: { email: "Ann@example.com" } };
  const { reason, retry_after_ms } = (await ask(guarded.url, "/v1/acquire", { body })).json;
  assert.deepEqual([reason, retry_after_ms], ["blocked", 900_000]);

  const provider = await serve(t, (_, response) =>
    response
      .setHeader("Content-Type", "application/json")
      .end('{"usage": {"prompt_tokens": 1999999, "completion_tokens": 1}}'),
  );
  const flags = ["--proxy-listen", "127.0.0.1:0", "--upstream", provider.url];
  const sluice = await startSluice(t, budget, flags);
  const chat = { model: "m", messages: [{ role: "user", content: "hi" }] };
  const call = async (headers) =>
    (await ask(sluice.proxy, "/v1/chat/completions", { body: chat, headers })).status;
  assert.equal(await call({ "X-Team": "a" }), 200);
  await eventually(async () => (await remaining(sluice, { team: "a" })).budget === 0);
  assert.deepEqual(
    [await call({ "X-Team": "a" }), await call({ "X-Team": "b" }), await call({})],
    [429, 200, 400],
  );
});
