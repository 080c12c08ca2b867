// Replies with any usage, in the shapes that the providers' official SDKs declare.
import { data } from "./models.js";

const named = (value) => `event: ${value.type ?? value.event_type}\n${data(value)}`;
const line = (value) => `${JSON.stringify(value)}\n`;
export const TEXT = "Hello";

// In a usage, `input` includes `read` and `written`, which are the cache's, and `output` includes
// `thoughts`. Each API gives a whole reply, and a stream whose second part has all the text.
const chatUsage = ({ input, output, read, written, thoughts }) => ({
  prompt_tokens: input,
  completion_tokens: output,
  total_tokens: input + output,
  prompt_tokens_details: { cached_tokens: read, cache_write_tokens: written },
  completion_tokens_details: { reasoning_tokens: thoughts },
});

function chat(usage, body) {
  const chunk = (delta, finish_reason = null) =>
    data({ choices: [{ index: 0, delta, finish_reason }] });
  const asked = body.stream_options?.include_usage;
  return {
    whole: { choices: [{ message: { content: TEXT } }], usage: chatUsage(usage) },
    stream: [
      chunk({ role: "assistant" }),
      chunk({ content: TEXT }),
      chunk({}, "stop"),
      ...(asked ? [data({ choices: [], usage: chatUsage(usage) })] : []),
      "data: [DONE]\n\n",
    ],
    error: data({ error: { message: "overloaded", type: "server_error" } }),
  };
}

function responses({ input, output, read, written, thoughts }) {
  const whole = {
    object: "response",
    status: "completed",
    error: null,
    output: [{ type: "message", content: [{ type: "output_text", text: TEXT }] }],
    usage: {
      input_tokens: input,
      input_tokens_details: { cached_tokens: read, cache_write_tokens: written },
      output_tokens: output,
      output_tokens_details: { reasoning_tokens: thoughts },
      total_tokens: input + output,
    },
  };
  return {
    whole,
    stream: [
      { type: "response.created", response: { status: "in_progress", error: null, usage: null } },
      { type: "response.output_text.delta", delta: TEXT },
      { type: "response.completed", response: whole },
    ].map(named),
    error: named({ type: "error", code: "server_error", message: "overloaded", param: null }),
  };
}

function messages({ input, output, read, written }) {
  const usage = (output_tokens) => ({
    input_tokens: input - read - written,
    cache_read_input_tokens: read,
    cache_creation_input_tokens: written,
    output_tokens,
  });
  return {
    whole: { content: [{ type: "text", text: TEXT }], usage: usage(output) },
    stream: [
      { type: "message_start", message: { content: [], usage: usage(1) } },
      { type: "content_block_delta", index: 0, delta: { type: "text_delta", text: TEXT } },
      { type: "message_delta", delta: {}, usage: { input_tokens: 0, output_tokens: output } },
      { type: "message_stop" },
    ].map(named),
    error: named({ type: "error", error: { type: "overloaded_error", message: "overloaded" } }),
  };
}

function gemini({ input, output, read, thoughts }) {
  const usageMetadata = {
    promptTokenCount: input,
    cachedContentTokenCount: read,
    candidatesTokenCount: output - thoughts,
    thoughtsTokenCount: thoughts,
    totalTokenCount: input + output,
  };
  const candidates = (text, finishReason) => [{ content: { parts: [{ text }] }, finishReason }];
  return {
    whole: { candidates: candidates(TEXT, "STOP"), usageMetadata },
    stream: [
      { candidates: candidates("") },
      { candidates: candidates(TEXT) },
      { candidates: candidates("", "STOP"), usageMetadata },
    ].map(data),
    error: data({ error: { code: 503, message: "overloaded", status: "UNAVAILABLE" } }),
  };
}

function interactions({ input, output, read, thoughts }) {
  const usage = {
    total_input_tokens: input,
    total_cached_tokens: read,
    total_output_tokens: output - thoughts,
    total_thought_tokens: thoughts,
    total_tokens: input + output,
  };
  const text = { type: "text", text: TEXT };
  const interaction = { id: "i", status: "completed", usage };
  return {
    whole: { ...interaction, steps: [{ type: "model_output", content: [text] }] },
    stream: [
      { event_type: "interaction.created", interaction: { id: "i", status: "in_progress" } },
      { event_type: "step.delta", index: 0, delta: text },
      { event_type: "interaction.completed", interaction },
    ].map(named),
    error: named({ event_type: "error", error: { message: "overloaded" } }),
  };
}

function ollama({ input, output }) {
  const message = (content, done) => ({ message: { role: "assistant", content }, done });
  const counts = { prompt_eval_count: input, eval_count: output };
  return {
    whole: { ...message(TEXT, true), ...counts },
    stream: [message("", false), message(TEXT, false), { ...message("", true), ...counts }].map(
      line,
    ),
    error: line({ error: "overloaded" }),
    type: "application/x-ndjson",
  };
}

/** The forms of the reply to this request, and whether it asks for the stream. */
export function repliesTo(request, usage) {
  const body = JSON.parse(request.body);
  const [, write] = [
    [/\/chat\/completions/, chat],
    [/\/responses/, responses],
    [/\/messages/, messages],
    [/generateContent/i, gemini],
    [/\/interactions/, interactions],
    [/\/api\/chat/, ollama],
  ].find(([path]) => path.test(request.url));
  return {
    type: "text/event-stream",
    streams: body.stream ?? /:stream|\/api\//.test(request.url),
    ...write({ read: 0, written: 0, thoughts: 0, ...usage }, body),
  };
}

export const sendJson = (response, value, status = 200, headers = {}) =>
  response
    .writeHead(status, { "content-type": "application/json", ...headers })
    .end(JSON.stringify(value));

export function answerWith(usage) {
  return (request, response) => {
    const { streams, stream, whole, type } = repliesTo(request, usage);
    if (streams) response.writeHead(200, { "content-type": type }).end(stream.join(""));
    else sendJson(response, whole);
  };
}
