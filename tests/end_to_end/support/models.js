// An upstream that answers as OpenAI and Anthropic document it, and the proxy before it.
import assert from "node:assert/strict";
import fs from "node:fs";

import { ask, serve, remaining } from "./http.js";
import { eventually, startSluice } from "./processes.js";

export const WORDS = ["Hello", ", ", "世界", "!"];
const TEXT = WORDS.join("");
const chatUsage = { prompt_tokens: 11, completion_tokens: 7, total_tokens: 18 };
export const data = (value) => `data: ${JSON.stringify(value)}\n\n`;
const named = (value) => `event: ${value.type}\n${data(value)}`;

function chat(body, legacy) {
  const choice = (text, key) =>
    legacy ? { text } : { [key]: { role: "assistant", content: text } };
  if (!body.stream) return { id: "c", choices: [choice(TEXT, "message")], usage: chatUsage };
  const asked = body.stream_options?.include_usage;
  const chunk = (choices, usage) => data({ id: "c", choices, ...(asked && { usage }) });
  return [
    ...WORDS.map((word) => chunk([{ index: 0, ...choice(word, "delta") }], null)),
    ...(asked ? [chunk([], chatUsage)] : []),
    "data: [DONE]\n\n",
  ];
}

function responses(body) {
  const usage = { input_tokens: 11, output_tokens: 7, total_tokens: 18 };
  const output = [{ type: "message", content: [{ type: "output_text", text: TEXT }] }];
  const response = { id: "r", object: "response", output, usage };
  if (!body.stream) return response;
  return [
    { type: "response.created", response: { ...response, output: [], usage: null } },
    ...WORDS.map((delta) => ({ type: "response.output_text.delta", delta })),
    { type: "response.completed", response },
  ].map(named);
}

function messages(body) {
  const input = { input_tokens: 5, cache_creation_input_tokens: 2, cache_read_input_tokens: 4 };
  const message = (content, output_tokens) => ({
    id: "m",
    content,
    usage: { ...input, output_tokens },
  });
  if (!body.stream) return message([{ type: "text", text: TEXT }], 7);
  return [
    { type: "message_start", message: message([], 1) },
    { type: "content_block_start", index: 0, content_block: { type: "text", text: "" } },
    ...WORDS.map((text) => ({
      type: "content_block_delta",
      index: 0,
      delta: { type: "text_delta", text },
    })),
    { type: "content_block_stop", index: 0 },
    { type: "message_delta", delta: {}, usage: { output_tokens: 7, input_tokens: null } },
    { type: "message_stop" },
  ].map(named);
}

/** An object, or the events of a stream. Each reports 11 tokens in and, if it writes, 7 out. */
export function modelReply(request) {
  const body = JSON.parse(request.body);
  if (request.url.includes("/messages")) return messages(body);
  if (request.url.includes("/responses")) return responses(body);
  if (!request.url.includes("/embeddings")) return chat(body, !request.url.includes("/chat/"));
  return { data: [{ embedding: [0.5] }], usage: { prompt_tokens: 11, total_tokens: 11 } };
}

export const startEvents = (response, headers) =>
  response.writeHead(200, { "content-type": "text/event-stream; charset=utf-8", ...headers });

export function answerAsModel(request, response) {
  const reply = modelReply(request);
  if (!Array.isArray(reply)) {
    response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(reply));
    return;
  }
  startEvents(response);
  for (const event of reply) response.write(event);
  response.end();
}

const BUDGET = 1e6;
const budget = (unit) =>
  `  - {name: ${unit}, unit: ${unit}, algorithm: sliding_log, limit: ${BUDGET}, window: 1h}\n`;
export const BUDGETS = `rules:\n${["tokens", "input_tokens", "output_tokens"].map(budget).join("")}`;

export async function startProxy(t, { handler = answerAsModel, rules = BUDGETS, flags = [] } = {}) {
  const upstream = await serve(t, handler);
  const sluice = await startSluice(t, rules, [...proxyFlags(upstream.url), ...flags]);
  return { ...sluice, upstream };
}

export const proxyFlags = (url) => ["--proxy-listen", "127.0.0.1:0", "--upstream", url];

/** What BUDGETS have been charged, as [all, input, output]. */
export async function charged(sluice) {
  const left = await remaining(sluice);
  return [left.tokens, left.input_tokens, left.output_tokens].map((amount) => BUDGET - amount);
}

/** What each matching rule has used, by its name. */
export async function used(sluice, attributes = {}) {
  const { json } = await ask(sluice.url, "/v1/peek", { body: { attributes } });
  return Object.fromEntries(json.limits.map((limit) => [limit.name, limit.used]));
}

/** The lines of a usage log, once it has this many. */
export async function usageLines(file, count) {
  const read = () =>
    (fs.existsSync(file) ? fs.readFileSync(file, "utf8") : "").split("\n").slice(0, -1);
  await eventually(() => read().length >= count);
  assert.equal(read().length, count);
  return read().map((line) => JSON.parse(line));
}

/** The value of a metric, with its labels as they are written. */
export async function metric(sluice, name) {
  const lines = (await ask(sluice.url, "/metrics")).text.split("\n");
  return Number(lines.find((line) => line.startsWith(`sluice_${name} `))?.split(" ")[1]);
}
