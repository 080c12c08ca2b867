/** @import { Call, Cost, Decision } from "../api.js" */
/** @import { Admissions } from "./admissions.js" */
import { throttling } from "./admissions.js";
import { checked, Refused } from "./errors.js";
import { plainCost } from "./inputs.js";
import { Lease } from "./lease.js";

/**
 * An admitted call, which holds its quota until it is settled.
 * @implements {Call}
 */
export class OpenCall {
  #admissions;
  #lease;
  /** @type {Promise<void> | undefined} Never rejects. */
  #settled;

  /**
   * @param {Admissions} admissions
   * @param {Decision} decision
   */
  constructor(admissions, decision) {
    this.decision = decision;
    this.#admissions = admissions;
    this.#lease = new Lease(admissions.servers, admissions.warn, decision);
  }

  get isSettled() {
    return this.#settled !== undefined;
  }

  get lost() {
    return this.#lease.lost;
  }

  /**
   * @param {Cost} [cost]
   * @param {{success?: boolean}} options
   */
  settle(cost, options = {}) {
    return this.#end({ success: checked(options, ["success"]).success }, cost);
  }

  throttled(retryAfterMs = 0) {
    return this.#end(throttling(retryAfterMs));
  }

  /**
   * Settles the call unless it is settled. Never rejects.
   * @param {boolean | undefined} success Undefined is a hang-up.
   */
  leave(success) {
    if (!this.#settled) void this.#end(success === undefined ? { abandoned: true } : { success });
    return this.#settled;
  }

  /**
   * @param {object} outcome
   * @param {Cost} [cost]
   */
  #end(outcome, cost) {
    if (this.#settled) {
      this.#admissions.warn("A call was settled after its end. The first settlement stands.");
      return this.#settled;
    }
    const sent = this.#send(outcome, cost);
    this.#settled = sent.catch(() => {});
    return sent;
  }

  /**
   * @param {object} outcome
   * @param {Cost} [cost]
   */
  async #send(outcome, cost) {
    const { ticket } = this.decision;
    if (!ticket) return;
    this.#lease.stop();
    const { outbox, warn } = this.#admissions;
    try {
      const body = { ticket, cost: plainCost(cost), ...outcome };
      const reply = await outbox.send({ target: "/v1/settle", body });
      if (reply?.body.status === "lease_lost") this.#lease.lose();
    } catch (error) {
      warn("A call could not be settled, so its estimate stands", error);
      if (error instanceof Refused && error.field === "ticket") return this.#lease.lose();
      // A bad cost must not keep the slot, nor change how the call ended.
      await outbox.send({ target: "/v1/settle", body: { ticket, ...outcome } });
      throw error;
    }
  }
}
