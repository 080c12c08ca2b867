import type { ServerResponse } from "node:http";
import type { ConnectionOptions } from "node:tls";

/** What rules match on and count by. A null or undefined value is the same as leaving it out. */
export type Attributes = Record<string, string | number | boolean | null | undefined>;
/** A number of requests, or amounts by unit, such as `{ tokens: 900 }`. */
export type Cost = number | Record<string, number>;

export interface ClientOptions {
  token?: string;
  /** The deadline of a call, over all its tries. Default: 200. */
  timeoutMs?: number;
  /** The decision when no server answers in time. Default: "allow". */
  onError?: "allow" | "deny";
  /** False spares Redis a record of each admission, but a lost request is then not retried. */
  ids?: boolean;
  /** For https: `ca`, `cert`, `key` and the like. */
  tls?: ConnectionOptions;
  /** Takes the client's warnings. Default: `console.warn`. */
  log?: (message: string) => void;
}

/** The state of one rule that applied. */
export interface Limit {
  name: string;
  allowed: boolean;
  limit: number;
  used: number;
  remaining: number;
  resetAfterMs: number;
  shadow: boolean;
}

export interface Decision {
  allowed: boolean;
  reason: string;
  /** The HTTP status that fits: 200, 429 or 503. */
  status: number;
  /** Whether a failure policy answered: the server's `on_failure`, or the client's `onError`. */
  degraded: boolean;
  /** Null if waiting will not help. */
  retryAfterMs: number | null;
  /** Retry-After, RateLimit and the like, with lower-case names, to pass on to an end client. */
  headers: Record<string, string>;
  limits: Limit[];
  detail?: string;
  ticket?: string;
  renewAfterMs?: number;
}

export interface CallOptions {
  cost?: Cost;
  /** How long to wait for room. Default: 0. */
  maxWaitMs?: number;
  /** Aborting it frees the slot, and rejects with its reason. */
  signal?: AbortSignal;
}

/** A call that is holding its quota. Its methods need not be awaited. */
export interface Call {
  readonly decision: Decision;
  /** Whether the lease ran out, so that another call may have the slot. */
  readonly lost: boolean;
  /** Ends the call now, with its real cost. */
  settle(cost?: Cost, options?: { success?: boolean }): Promise<void>;
  /** Ends a call that the upstream refused for its rate, so that rules with `adapt` slow down. */
  throttled(retryAfterMs?: number): Promise<void>;
}

export interface WrapOptions<Arguments extends unknown[], Result> {
  attributes: Attributes | ((...args: Arguments) => Attributes | Promise<Attributes>);
  cost?: Cost | ((...args: Arguments) => Cost | Promise<Cost>);
  maxWaitMs?: number;
  signal?: (...args: Arguments) => AbortSignal | undefined;
  /** The real cost, from the tool's result. */
  used?: (result: Result) => Cost | Promise<Cost>;
  /** Whether an error is an upstream's 429: true, or the milliseconds to pause. */
  throttled?: (error: any) => boolean | number | undefined;
}

/** The items of lists have the fields of the HTTP API. */
export interface Override {
  rule: string;
  attributes: Record<string, string>;
  limit: number;
  burst?: number;
  for_ms?: number;
}

export interface Ban {
  attributes: Record<string, string>;
  for_ms?: number;
  note?: string;
}

export interface Usage {
  attributes: Record<string, string>;
  limit: number;
  used: number;
  remaining: number;
  reset_after_ms: number;
  blocked?: true;
  limit_assumed?: true;
  share?: number;
}

export interface Explanation {
  attributes: Record<string, string>;
  banned: boolean;
  refusal?: string;
  rules: { name: string; applies: boolean; [field: string]: unknown }[];
}

/** Asks the first server at `url` that answers. Make one, and keep it. */
export class Client {
  constructor(url: string | readonly string[], options?: ClientOptions);

  /** Decides and charges. If the decision has a ticket, settle it; `call` does that itself. */
  acquire(attributes: Attributes, options?: CallOptions & { id?: string }): Promise<Decision>;
  /** Decides, and charges nothing. */
  peek(attributes: Attributes, options?: { cost?: Cost }): Promise<Decision>;

  /** Holds the quota while `work` runs, or rejects with Denied. An exception is a failure. */
  call<Result>(
    attributes: Attributes,
    work: (call: Call) => Result | Promise<Result>,
  ): Promise<Result>;
  call<Result>(
    attributes: Attributes,
    options: CallOptions,
    work: (call: Call) => Result | Promise<Result>,
  ): Promise<Result>;
  /** Returns a function that runs `tool` as a `call`. */
  wrap<Arguments extends unknown[], Result>(
    tool: (...args: Arguments) => Result | Promise<Result>,
    options: WrapOptions<Arguments, Result>,
  ): (...args: Arguments) => Promise<Result>;

  /**
   * Ends the call of a ticket from `acquire`, and resolves to the server's status for it.
   * `throttled` reports an upstream's 429, and `retryAfterMs` the pause that it asked for.
   */
  settle(
    ticket: string,
    cost?: Cost,
    options?: { success?: boolean; throttled?: boolean; retryAfterMs?: number },
  ): Promise<string>;
  /** Extends a ticket's leases. Rejects with Refused if they are lost. */
  renew(ticket: string): Promise<void>;
  /** Takes back the request with this id. Resolves to whether it had been charged. */
  cancel(id: string): Promise<boolean>;

  // These need the admin token. A change resolves to whether it changed anything.

  /** Gives one key another limit, for `lifetimeMs` or for good. Null removes it. */
  override(
    rule: string,
    attributes: Attributes,
    limit: number | null,
    options?: { burst?: number; lifetimeMs?: number },
  ): Promise<boolean>;
  /** Adds to a fixed window's current period, once for each `id`. */
  credit(
    rule: string,
    attributes: Attributes,
    amount: number,
    options: { id: string },
  ): Promise<boolean>;
  /** Bans every request that has all these attributes, for `lifetimeMs` or for good. */
  block(attributes: Attributes, options?: { lifetimeMs?: number; note?: string }): Promise<boolean>;
  /** Lifts a ban. */
  unblock(attributes: Attributes): Promise<boolean>;
  /** Clears the counters of `rules`, or of all matching rules, shared counters included. */
  reset(attributes: Attributes, options?: { rules?: string[] }): Promise<Decision>;
  /** Says which rules apply, and why. `request` is an HTTP request as text. */
  explain(attributes: Attributes, options?: { request?: string }): Promise<Explanation>;
  overrides(): Promise<Override[]>;
  blocks(): Promise<Ban[]>;
  /** Lists the keys that have used at least the fraction `above` of their limit. */
  usage(rule: string, options?: { above?: number }): Promise<Usage[]>;

  /** Gives unsent settlements a last try, and closes the connections that are idle. */
  close(): Promise<void>;
}

export interface MiddlewareOptions<Request> {
  /** Null exempts the request. */
  attributes: (request: Request) => Attributes | null | Promise<Attributes | null>;
  cost?: Cost | ((request: Request) => Cost | Promise<Cost>);
  maxWaitMs?: number;
}

/** For Express, and others that take `(request, response, next)`. */
export function middleware<Request = any>(
  limits: Client,
  options: MiddlewareOptions<Request>,
): (request: Request, response: ServerResponse, next: (error?: unknown) => void) => void;

/** For Fastify's `onRequest` or `preHandler` hook. */
export function fastifyHook<Request = any>(
  limits: Client,
  options: MiddlewareOptions<Request>,
): (request: any, reply: any, done: (error?: Error) => void) => void;

/** The call that the middleware made for this request, so that a handler can settle it. */
export function callOf(request: object): Call | undefined;

/** A scoped call was not admitted. */
export class Denied extends Error {
  private constructor();
  readonly decision: Decision;
}

/** The request itself is wrong: its token, its address or a `field`. No retry will help. */
export class Refused extends Error {
  private constructor();
  /** Not called `status`, which a web framework would pass on to the end client. */
  readonly sluiceStatus: number;
  readonly field?: string;
}

/** No server gave an answer in time. A decision follows `onError` instead of throwing this. */
export class Unavailable extends Error {
  private constructor();
}
