import { setMaxListeners } from "node:events";

/** Interrupts the step that a call is at. An AbortSignal for each request would cost far more. */
export class Stop {
  isStopped = false;
  /** @type {unknown} */
  reason;
  /** @type {(() => void) | undefined} */
  onStop;

  /** @param {unknown} [reason] */
  stop(reason) {
    if (this.isStopped) return;
    this.isStopped = true;
    this.reason = reason;
    this.onStop?.();
  }

  throwIfStopped() {
    if (this.isStopped) throw this.reason;
  }

  /**
   * Rejects at once when stopped, and leaves `step` running.
   * @template T
   * @param {T} step
   * @returns {Promise<Awaited<T>>}
   */
  race(step) {
    return new Promise((resolve, reject) => {
      this.onStop = () => reject(this.reason);
      if (this.isStopped) this.onStop();
      Promise.resolve(step).then(resolve, reject);
    });
  }

  /**
   * @template T
   * @param {AbortSignal | undefined} signal
   * @param {(stop: Stop) => Promise<T>} work
   */
  static async following(signal, work) {
    signal?.throwIfAborted();
    const stop = new Stop();
    const onAbort = () => stop.stop(signal?.reason);
    // Many calls may share one signal, which Node would take for a leak.
    if (signal) setMaxListeners(0, signal);
    signal?.addEventListener("abort", onAbort);
    try {
      return await work(stop);
    } finally {
      signal?.removeEventListener("abort", onAbort);
    }
  }
}
