// Usage: express_app.js PORT REDIS_PORT SLUICE_URL. Each route says hello behind another limiter,
// and all but /none set the same two RateLimit headers.
import express from "express";
import { Redis } from "ioredis";
import { RateLimiterRedis } from "rate-limiter-flexible";

import { Client, middleware } from "../../clients/node/src/index.js";

const [port, redisPort, url] = process.argv.slice(2);
let requests = 0;
const attributes = () => ({ user: String(requests++ % 1000) });

const storeClient = new Redis(Number(redisPort), "127.0.0.1");
const flexible = new RateLimiterRedis({ storeClient, points: 1e9, duration: 60 });
const client = (ids) => new Client(url, { ids, onError: "deny", timeoutMs: 5000 });

const limiters = {
  none: (_request, _response, next) => next(),
  async flexible(_, response, next) {
    const { remainingPoints, msBeforeNext } = await flexible.consume(attributes().user);
    response.setHeader("ratelimit-policy", '"api";q=1000000000;w=60');
    response.setHeader(
      "ratelimit",
      `"api";r=${remainingPoints};t=${Math.ceil(msBeforeNext / 1000)}`,
    );
    next();
  },
  sluice: middleware(client(true), { attributes }),
  plain: middleware(client(false), { attributes }),
  async fetch(_, response, next) {
    const body = JSON.stringify({ attributes: attributes() });
    const reply = await fetch(`${url}/v1/acquire`, { method: "POST", body });
    if (!(await reply.json()).allowed) return response.sendStatus(429);
    for (const name of ["ratelimit-policy", "ratelimit"])
      response.setHeader(name, reply.headers.get(name));
    next();
  },
};

express()
  .get(
    "/:limiter",
    (request, ...rest) => limiters[request.params.limiter](request, ...rest),
    (_, response) => response.send("hello"),
  )
  .listen(Number(port), "127.0.0.1", () => console.log("ready"));
