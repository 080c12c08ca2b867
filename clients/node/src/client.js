/** @import * as Api from "../api.js" */
import { isGeneratorFunction } from "node:util/types";

import { Admin } from "./admin.js";
import { Admissions, throttling } from "./admissions.js";
import { OpenCall } from "./call.js";
import { checked, Denied, warnings } from "./errors.js";
import { plainCost } from "./inputs.js";
import { Servers } from "./servers.js";
import { Stop } from "./stop.js";

/** @type {WeakMap<object, Admissions>} The middleware's way in, which users do not see. */
export const admissionsOf = new WeakMap();

/**
 * api.d.ts describes it.
 * @implements {Api.Client}
 */
export class Client extends Admin {
  #admissions;

  /**
   * @param {string | readonly string[]} url
   * @param {Api.ClientOptions} options
   */
  constructor(url, options = {}) {
    checked(options, ["token", "timeoutMs", "onError", "ids", "tls", "log"]);
    const { token, timeoutMs = 200, onError = "allow", ids = true, tls } = options;
    if (onError !== "allow" && onError !== "deny")
      throw new TypeError('onError must be "allow" or "deny"');
    const servers = new Servers([url].flat(), token, timeoutMs, tls);
    const warn = warnings(options.log ?? ((message) => console.warn(message)));
    super(servers, warn);
    this.#admissions = new Admissions(servers, warn, { allowOnError: onError === "allow", ids });
    admissionsOf.set(this, this.#admissions);
  }

  /** @type {Api.Client["acquire"]} */
  async acquire(attributes, options = {}) {
    const { signal } = checked(options, ["cost", "maxWaitMs", "id", "signal"]);
    return Stop.following(signal, (stop) => this.#admissions.acquire(attributes, options, stop));
  }

  /** @type {Api.Client["peek"]} */
  async peek(attributes, options = {}) {
    return this.#admissions.peek(attributes, checked(options, ["cost"]).cost);
  }

  /**
   * @template Result
   * @param {Api.Attributes} attributes
   * @param {Api.CallOptions | ((call: Api.Call) => Result | Promise<Result>)} options
   * @param {(call: Api.Call) => Result | Promise<Result>} [work]
   * @returns {Promise<Result>}
   */
  async call(attributes, options, work) {
    if (typeof options === "function" && !work) return this.call(attributes, {}, options);
    if (typeof options === "function" || typeof work !== "function" || isGeneratorFunction(work))
      throw new TypeError("call takes attributes, options and then a function that does the work");
    const { signal } = checked(options, ["cost", "maxWaitMs", "signal"]);
    return Stop.following(signal, async (stop) => {
      const decision = await this.#admissions.acquire(attributes, options, stop);
      if (!decision.allowed) throw new Denied(decision);
      const call = new OpenCall(this.#admissions, decision);
      let success = false;
      try {
        stop.throwIfStopped();
        const result = await stop.race(work(call));
        success = true;
        return result;
      } finally {
        await call.leave(success);
      }
    });
  }

  /**
   * @template {unknown[]} Arguments
   * @template Result
   * @param {(...args: Arguments) => Result | Promise<Result>} tool
   * @param {Api.WrapOptions<Arguments, Result>} options
   * @returns {(...args: Arguments) => Promise<Result>}
   */
  wrap(tool, options) {
    checked(options, ["attributes", "cost", "maxWaitMs", "signal", "used", "throttled"]);
    // A generator's work would run after its call has been settled.
    if (typeof tool !== "function" || isGeneratorFunction(tool))
      throw new TypeError("wrap takes a function that is not a generator");
    const { attributes, cost, maxWaitMs, signal, used, throttled } = options;
    const limits = this;
    /**
     * @this {unknown}
     * @param {Arguments} args
     */
    async function limited(...args) {
      const stated = typeof attributes === "function" ? await attributes(...args) : attributes;
      const estimate = typeof cost === "function" ? await cost(...args) : cost;
      const settings = { cost: estimate, maxWaitMs, signal: signal?.(...args) };
      return limits.call(stated, settings, async (call) => {
        let result;
        try {
          result = await tool.apply(this, args);
        } catch (error) {
          const pause = await throttled?.(error);
          if (pause === true || typeof pause === "number")
            await call.throttled(pause === true ? 0 : pause);
          throw error;
        }
        if (used) await call.settle(await used(result));
        return result;
      });
    }
    return Object.defineProperty(limited, "name", { value: tool.name });
  }

  /** @type {Api.Client["settle"]} */
  async settle(ticket, cost, options = {}) {
    const { success, throttled, retryAfterMs } = checked(options, [
      "success",
      "throttled",
      "retryAfterMs",
    ]);
    if (retryAfterMs && !throttled) throw new TypeError("retryAfterMs needs throttled: true");
    const body = {
      ticket,
      cost: plainCost(cost),
      success,
      ...(throttled && throttling(retryAfterMs)),
    };
    const reply = await this.#admissions.outbox.send({ target: "/v1/settle", body });
    return reply?.body.status ?? "queued";
  }

  /** @type {Api.Client["renew"]} */
  async renew(ticket) {
    await this.#admissions.servers.ask({ target: "/v1/renew", body: { ticket } });
  }

  /** @type {Api.Client["cancel"]} */
  async cancel(id) {
    const reply = await this.#admissions.servers.ask({ target: "/v1/cancel", body: { id } });
    return reply.body.changed > 0;
  }

  async close() {
    await this.#admissions.outbox.close();
    this.#admissions.servers.closeIdle();
  }
}
