/** @import { ConnectionOptions } from "node:tls" */
/** @import { Stop } from "./stop.js" */
import { Pool, util } from "undici";

// Below the server's 75 s, so that it does not close a connection as a request sets out.
const IDLE_MS = 60_000;
const TICKS_IN_A_DEADLINE = 4;

/** @typedef {{status: number, headers: Record<string, unknown>, text: string}} Response */

/** Kept-alive connections to one server. node:http and fetch would add twice the time of undici. */
export class Connections {
  #prefix;
  #headers;
  #openPool;
  /** @type {Pool | undefined} */
  #pool;

  /**
   * @param {URL} url
   * @param {Record<string, string>} headers
   * @param {ConnectionOptions} [tls]
   */
  constructor(url, headers, tls) {
    this.#prefix = url.pathname.replace(/\/+$/, "");
    this.#headers = Object.entries(headers).flat();
    const timeouts = { keepAliveTimeout: IDLE_MS, headersTimeout: 0, bodyTimeout: 0 };
    this.#openPool = () => new Pool(url.origin, { ...timeouts, connect: { ...tls } });
  }

  /**
   * @param {string} target
   * @param {string | undefined} body Undefined makes it a GET.
   * @param {number} timeoutMs
   * @param {Stop} [stop]
   * @returns {Promise<Response>}
   */
  exchange(target, body, timeoutMs, stop) {
    return new Promise((resolve, reject) => {
      let isOver = false;
      /** @type {(() => void) | undefined} */
      let abort;
      /** @param {unknown} error */
      const fail = (error) => {
        if (isOver) return;
        isOver = true;
        clearInterval(timer);
        reject(error);
        abort?.();
      };
      // A stall of this process uses up one tick, and so is not taken for a silent server.
      let ticks = 0;
      const timer = setInterval(() => {
        if (++ticks === TICKS_IN_A_DEADLINE)
          fail(new Error(`no answer within ${Math.round(timeoutMs)} ms`));
      }, timeoutMs / TICKS_IN_A_DEADLINE);
      if (stop) stop.onStop = () => fail(stop.reason);

      const response = { status: 0, headers: {}, text: "" };
      /** @type {Buffer[]} */
      const chunks = [];
      const method = body === undefined ? "GET" : "POST";
      (this.#pool ??= this.#openPool()).dispatch(
        { path: this.#prefix + target, method, headers: this.#headers, body },
        {
          onConnect: (abortRequest) => (isOver ? abortRequest() : (abort = abortRequest)),
          onError: fail,
          onHeaders(status, headers) {
            response.status = status;
            response.headers = util.parseHeaders(headers);
            return true;
          },
          onData: (chunk) => chunks.push(chunk) > 0,
          onComplete() {
            isOver = true;
            clearInterval(timer);
            response.text = Buffer.concat(chunks).toString();
            resolve(response);
          },
        },
      );
    });
  }

  /** Those in use are closed when they are done. */
  closeIdle() {
    this.#pool?.close(() => {});
    this.#pool = undefined;
  }
}
