// Makes each request to a web application a scoped call. api.d.ts describes the functions.
/** @import { ServerResponse } from "node:http" */
/** @import * as Api from "../api.js" */
import { setTimeout as sleep } from "node:timers/promises";

import { OpenCall } from "./call.js";
import { admissionsOf } from "./client.js";
import { denyingRules } from "./decision.js";
import { checked } from "./errors.js";
import { Stop } from "./stop.js";

const PROBLEM = "application/problem+json";
const QUOTA_EXCEEDED = "https://iana.org/assignments/http-problem-types#quota-exceeded";
const GRACE_MS = 30_000;
const CALL = Symbol("sluice call");

/**
 * The decision's detail is for operators, so it is left out.
 * @param {Api.Decision} decision
 */
function denialBody(decision) {
  const { status } = decision;
  const rules = status === 429 ? denyingRules(decision) : [];
  return JSON.stringify({
    title: status === 429 ? "Too Many Requests" : "Service Unavailable",
    status,
    ...(rules.length > 0 && { type: QUOTA_EXCEEDED, "violated-policies": rules }),
  });
}

/**
 * Calls `onClose` when the reply is over or its client has gone, which may be at once.
 * @param {ServerResponse} response
 * @param {() => void} onClose
 */
function watch(response, onClose) {
  const connection = response.req.socket;
  if (response.destroyed || connection?.destroyed) return onClose();
  response.on("close", onClose);
  if (response.socket || !connection) return;
  // A reply that waits behind a pipelined one is not told when the connection closes.
  connection.setMaxListeners(0).on("close", onClose);
  response.on("close", () => connection.off("close", onClose));
}

/**
 * Settles a call whose reply is over, or whose client has hung up.
 * @param {OpenCall} call
 * @param {ServerResponse} response
 * @param {boolean} hasCost Whether the handler may yet report the real cost.
 */
async function conclude(call, response, hasCost) {
  const isWhole = response.writableFinished;
  // Otherwise an end client could hang up, and so pay only the estimate for the handler's work.
  const end = performance.now() + (hasCost && call.decision.ticket ? GRACE_MS : 0);
  while (!response.writableEnded && !call.isSettled && performance.now() < end)
    await sleep(50, undefined, { ref: false });
  if (response.statusCode >= 400) call.leave(false);
  else call.leave(isWhole || undefined);
}

/**
 * Returns a function that calls `next` or `deny`, or neither if the client hangs up first.
 * @template Request
 * @param {Api.Client} limits
 * @param {Api.MiddlewareOptions<Request>} options
 */
function gate(limits, options) {
  const admissions = admissionsOf.get(limits);
  const { attributes, cost, maxWaitMs } = checked(options, ["attributes", "cost", "maxWaitMs"]);
  if (!admissions) throw new TypeError("the first argument must be a Client");
  if (typeof attributes !== "function") throw new TypeError("attributes must be a function");
  /**
   * @param {Request} request
   * @param {ServerResponse} response
   * @param {(error?: any) => void} next
   * @param {(status: number, body: string) => void} deny
   */
  return async (request, response, next, deny) => {
    const stop = new Stop();
    try {
      watch(response, () => stop.stop());
      const stated = await attributes(request);
      if (stated !== null) {
        const estimate = typeof cost === "function" ? await cost(request) : cost;
        const decision = await admissions.acquire(stated, { cost: estimate, maxWaitMs }, stop);
        if (decision.allowed) {
          const call = (Object(request)[CALL] = new OpenCall(admissions, decision));
          stop.onStop = () => conclude(call, response, cost !== undefined);
          if (stop.isStopped) return void call.leave(false);
        }
        for (const name in decision.headers) response.appendHeader(name, decision.headers[name]);
        if (!decision.allowed) return deny(decision.status, denialBody(decision));
      }
    } catch (error) {
      // `next` would take an error that is undefined for an admission.
      return stop.isStopped ? undefined : next(error || new Error("the limit was not checked"));
    }
    next();
  };
}

/** @type {typeof Api.middleware} */
export function middleware(limits, options) {
  const admit = gate(limits, options);
  return (request, response, next) => {
    void admit(request, response, next, (status, body) => {
      response.statusCode = status;
      response.setHeader("content-type", PROBLEM).end(body);
    });
  };
}

/** @type {typeof Api.fastifyHook} */
export function fastifyHook(limits, options) {
  const admit = gate(limits, options);
  return (request, reply, done) => {
    void admit(request, reply.raw, done, (status, body) =>
      reply.code(status).type(PROBLEM).send(body),
    );
  };
}

/** @type {typeof Api.callOf} */
export const callOf = (request) => Object(request)[CALL];
