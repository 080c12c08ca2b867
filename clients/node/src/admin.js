/** @import * as Api from "../api.js" */
/** @import { Warn } from "./errors.js" */
/** @import { Servers } from "./servers.js" */
import { decisionIn } from "./admissions.js";
import { checked, Unavailable } from "./errors.js";
import { plain } from "./inputs.js";
import { complaintOf } from "./messages.js";

// These may scan Redis, and no end client waits for them.
const TIMEOUT_MS = 30_000;

/** The routes that need the admin token. api.d.ts describes them. */
export class Admin {
  #servers;
  #warn;

  /**
   * @param {Servers} servers
   * @param {Warn} warn
   */
  constructor(servers, warn) {
    this.#servers = servers;
    this.#warn = warn;
  }

  /** @type {Api.Client["override"]} */
  async override(rule, attributes, limit, options = {}) {
    const { burst, lifetimeMs } = checked(options, ["burst", "lifetimeMs"]);
    const body = { rule, attributes: plain(attributes), limit, burst, for_ms: lifetimeMs };
    return this.#change("/v1/override", body);
  }

  /** @type {Api.Client["credit"]} */
  async credit(rule, attributes, amount, options) {
    const { id } = checked(options, ["id"]);
    return this.#change("/v1/credit", { rule, attributes: plain(attributes), amount, id });
  }

  /** @type {Api.Client["block"]} */
  async block(attributes, options = {}) {
    const { lifetimeMs, note } = checked(options, ["lifetimeMs", "note"]);
    // Leaving out an undefined value would ban more than was meant. The server refuses a null.
    const all = Object.entries(plain(attributes)).map(([name, value]) => [name, value ?? null]);
    return this.#change("/v1/block", {
      attributes: Object.fromEntries(all),
      for_ms: lifetimeMs,
      note,
    });
  }

  /** @type {Api.Client["unblock"]} */
  unblock(attributes) {
    return this.block(attributes, { lifetimeMs: 0 });
  }

  /** @type {Api.Client["reset"]} */
  async reset(attributes, options = {}) {
    const { rules } = checked(options, ["rules"]);
    const reply = await this.#ask("/v1/reset", { attributes: plain(attributes), rules });
    if (reply.status >= 500) throw new Unavailable(complaintOf(reply));
    const decision = decisionIn(reply);
    if (decision.limits.length === 0)
      this.#warn("A reset cleared nothing: no rule of Sluice matches its attributes.");
    return decision;
  }

  /** @type {Api.Client["explain"]} */
  async explain(attributes, options = {}) {
    const { request } = checked(options, ["request"]);
    const reply = await this.#ask("/v1/explain", { attributes: plain(attributes), request });
    return /** @type {Api.Explanation} */ (reply.body);
  }

  /** @type {Api.Client["overrides"]} */
  overrides() {
    return this.#list("/v1/overrides", {});
  }

  /** @type {Api.Client["blocks"]} */
  blocks() {
    return this.#list("/v1/blocks", {});
  }

  /** @type {Api.Client["usage"]} */
  async usage(rule, options = {}) {
    return this.#list("/v1/usage", { rule, above: `${checked(options, ["above"]).above ?? 0}` });
  }

  /**
   * @param {string} target
   * @param {object} [body]
   */
  #ask(target, body) {
    const timeoutMs = Math.max(TIMEOUT_MS, this.#servers.timeoutMs);
    return this.#servers.ask({ target, body, timeoutMs });
  }

  /**
   * @param {string} path
   * @param {object} body
   */
  async #change(path, body) {
    const { changed, warning } = (await this.#ask(path, body)).body;
    if (warning) this.#warn(`Sluice warns of ${path}`, warning);
    return changed > 0;
  }

  /**
   * @param {string} path
   * @param {Record<string, string>} query
   */
  async #list(path, query) {
    const pages = [];
    do {
      const { items, cursor } = (await this.#ask(`${path}?${new URLSearchParams(query)}`)).body;
      pages.push(items);
      query.cursor = cursor;
    } while (query.cursor);
    return pages.flat();
  }
}
