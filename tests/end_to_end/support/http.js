import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import net from "node:net";

/** Sends the path as it is written. Resolves when the reply's head is there. */
export async function open(base, path, { body, ...options } = {}) {
  const method = body === undefined ? "GET" : "POST";
  const client = base.startsWith("https") ? https : http;
  const request = client.request(base, { path, method, agent: false, ...options });
  request.end(typeof body === "object" && !Buffer.isBuffer(body) ? JSON.stringify(body) : body);
  const [response] = await once(request, "response");
  request.on("error", () => {});
  return response;
}

export async function ask(base, path, options) {
  const response = await open(base, path, options);
  const bytes = Buffer.concat(await response.toArray());
  const { statusCode: status, headers } = response;
  const isJson = bytes.length > 0 && /json/.test(headers["content-type"]);
  const json = isJson && !headers["content-encoding"] ? JSON.parse(bytes) : undefined;
  return { status, headers, bytes, text: bytes.toString(), json };
}

export async function statuses(count, send) {
  const seen = [];
  for (let i = 0; i < count; i++) seen.push((await send(i)).status);
  return seen;
}

export function connect(base) {
  const socket = net.connect(new URL(base).port, "127.0.0.1").on("error", () => {});
  socket.received = "";
  return socket.on("data", (bytes) => (socket.received += bytes));
}

/** What each matching rule has left, by its name. */
export async function remaining(sluice, attributes = {}) {
  const { json } = await ask(sluice.url, "/v1/peek", { body: { attributes } });
  return Object.fromEntries(json.limits.map((limit) => [limit.name, limit.remaining]));
}

/** The value of one series, named with its labels. */
export async function metric(sluice, series, headers) {
  const { text } = await ask(sluice.url, "/metrics", { headers });
  const line = text.split("\n").find((candidate) => candidate.startsWith(`${series} `));
  return Number(line?.slice(series.length));
}

/** Serves `handler(request, response)`, where `request.body` is the whole body as text. */
export async function serve(t, handler, tls) {
  const read = async (request, response) => {
    request.body = Buffer.concat(await request.toArray().catch(() => [])).toString();
    server.requests.push(request);
    await handler(request, response);
  };
  const server = tls ? https.createServer(tls, read) : http.createServer(read);
  Object.assign(server, { requests: [], connectionCount: 0 });
  server.on("connection", () => server.connectionCount++);
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  server.url = `${tls ? "https" : "http"}://127.0.0.1:${server.address().port}`;
  return server;
}
