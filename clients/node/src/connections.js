/** @import { ConnectionOptions } from "node:tls" */
/** @import { Stop } from "./stop.js" */
import http from "node:http";
import https from "node:https";

// Below the server's 75 s, so that it does not close a connection as a request sets out.
const IDLE_MS = 60_000;
const TICKS_IN_A_DEADLINE = 4;

/** @typedef {{status: number, headers: Record<string, unknown>, text: string}} Response */

/** Kept-alive connections to one server. */
export class Connections {
  #url;
  #headers;
  #agent;

  /**
   * @param {URL} url
   * @param {Record<string, string>} headers
   * @param {ConnectionOptions} [tls]
   */
  constructor(url, headers, tls) {
    this.#url = url;
    this.#headers = headers;
    const Agent = url.protocol === "https:" ? https.Agent : http.Agent;
    this.#agent = new Agent({ ...tls, keepAlive: true, timeout: IDLE_MS });
  }

  /**
   * @param {string} target
   * @param {string | undefined} content Undefined makes it a GET.
   * @param {number} timeoutMs
   * @param {Stop} [stop]
   * @returns {Promise<Response>}
   */
  exchange(target, content, timeoutMs, stop) {
    return new Promise((resolve, reject) => {
      const request = (this.#url.protocol === "https:" ? https : http).request(this.#url, {
        path: this.#url.pathname.replace(/\/+$/, "") + target,
        method: content === undefined ? "GET" : "POST",
        headers: this.#headers,
        agent: this.#agent,
      });
      /** @param {unknown} error */
      const fail = (error) => {
        clearInterval(timer);
        request.destroy();
        reject(error);
      };
      // A stall of this process uses up one tick, and so is not taken for a silent server.
      let ticks = 0;
      const timer = setInterval(() => {
        if (++ticks === TICKS_IN_A_DEADLINE)
          fail(new Error(`no answer within ${Math.round(timeoutMs)} ms`));
      }, timeoutMs / TICKS_IN_A_DEADLINE);
      if (stop) stop.onStop = () => fail(stop.reason);
      request.on("error", fail).on("response", (response) => {
        let text = "";
        response.setEncoding("utf8").on("data", (chunk) => (text += chunk));
        response.on("error", fail).on("end", () => {
          clearInterval(timer);
          if (stop) stop.onStop = undefined;
          resolve({ status: response.statusCode ?? 0, headers: response.headers, text });
        });
      });
      request.end(content);
    });
  }

  closeIdle() {
    for (const socket of Object.values(this.#agent.freeSockets).flat()) socket?.destroy();
  }
}
