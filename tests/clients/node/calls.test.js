import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { Denied } from "../../../clients/node/src/index.js";
import { eventually, freeze, startRedis } from "../../end_to_end/support/processes.js";
import { connect, repeat, startServer } from "./support.js";

const TEAM = { team: "a" };

async function setUp(t, options) {
  const server = await startServer(t);
  return { server, limits: connect(t, server.url, options) };
}

test("a call holds its quota until it is settled", async (t) => {
  const { server, limits } = await setUp(t);
  await limits.call(TEAM, { cost: { tokens: 900 } }, async (call) => {
    assert.deepEqual(await server.used(TEAM), { slots: 1, tokens: 900 });
    await call.settle({ tokens: 400 });
    assert.deepEqual(await server.used(TEAM), { slots: 0, tokens: 400 });
    await call.settle({ tokens: 1 });
  });
  assert.equal(await limits.call(TEAM, { cost: { tokens: 100 } }, () => "result"), "result");
  await limits.call(TEAM, { cost: { tokens: 100 } }, (call) => void call.settle({ tokens: 3 }));
  assert.deepEqual(await server.used(TEAM), { slots: 0, tokens: 503 });
  assert.match(limits.logged.join("\n"), /^A call was settled after its end.*$/);
});

test("an exception is a failure, and a denial is thrown", async (t) => {
  const { limits } = await setUp(t);
  const login = (work) => limits.call({ email: "a" }, work);
  await repeat(3, () => login(() => {}));
  await repeat(2, () =>
    assert.rejects(
      login(() => JSON.parse("")),
      SyntaxError,
    ),
  );
  const denied = await login(assert.fail).catch((error) => error);
  assert.ok(denied instanceof Denied && denied.decision.status === 429);
  assert.match(denied.message, /over_limit \(login\); try again in/);
});

test("a bad cost is thrown, and still frees the slot", async (t) => {
  const { server, limits } = await setUp(t);
  for (const tokens of [-1, NaN, undefined]) {
    const call = limits.call({ ...TEAM, buyer: "a" }, { cost: { tokens: 9 } }, (call) =>
      call.settle({ tokens }),
    );
    await assert.rejects(call, /tokens/);
  }
  assert.deepEqual(await server.used({ ...TEAM, buyer: "a" }), { slots: 0, tokens: 27, paid: 3 });
});

test("a long call renews its lease, and learns if it is lost", async (t) => {
  const { server, limits } = await setUp(t);
  await limits.call({ job: "a" }, async (call) => {
    await sleep(1500);
    assert.deepEqual([await server.used({ job: "a" }), call.lost], [{ short: 1 }, false]);
    await freeze(server.child);
    await eventually(() => call.lost);
    await sleep(100);
    server.child.kill("SIGCONT");
    await eventually(() => /lost its lease/.test(limits.logged));
  });
});

test("a call waits for room beyond the deadline", async (t) => {
  const { limits } = await setUp(t, { timeoutMs: 400 });
  const { ticket } = await limits.acquire({ only: "a" });
  setTimeout(() => limits.settle(ticket), 800);
  const decision = await limits.call({ only: "a" }, { maxWaitMs: 20_000 }, (call) => call.decision);
  assert.equal(decision.degraded, false);
});

test("1,000 calls cancelled at random moments leave no slot held", async (t) => {
  const server = await startServer(t, (await startRedis(t)).flags);
  const limits = connect(t, server.url);
  let seed = 1;
  const random = () => (seed = (seed * 48271) % 2147483647) / 2147483647;
  const pick = (...choices) => choices[Math.floor(random() * choices.length)];
  const reached = { waiting: 0, working: 0, leaving: 0 };
  async function cancelOne() {
    const controller = new AbortController();
    let progress = "waiting";
    const options = { signal: controller.signal, maxWaitMs: pick(0, 30_000) };
    const call = limits.call(TEAM, options, async () => {
      progress = "working";
      await sleep(20 * random());
      progress = "leaving";
    });
    const ended = call.catch((error) => assert.match(error.name, /AbortError|Denied/));
    await pick(
      () => {},
      () => new Promise(setImmediate),
      () => sleep(40 * random()),
    )();
    controller.abort();
    reached[progress]++;
    await ended;
  }
  await Promise.all(Array.from({ length: 25 }, () => repeat(40, cancelOne)));
  assert.ok(reached.waiting > 0 && reached.working > 0, JSON.stringify(reached));
  assert.equal((await server.used(TEAM)).slots, 0);
});

for (const ids of [true, false]) {
  test(`a call cancelled before its turn frees its slot, with ids: ${ids}`, async (t) => {
    const { server, limits } = await setUp(t, { ids });
    await limits.acquire({ queue: "q" });
    const call = limits.call(
      { queue: "q", ...TEAM },
      { signal: AbortSignal.timeout(300) },
      assert.fail,
    );
    await assert.rejects(call, { name: "TimeoutError" });
    assert.equal((await server.used(TEAM)).slots, 0);
  });
}

test("a wrapped tool settles its cost, and reports throttling", async (t) => {
  const { server, limits } = await setUp(t);
  const agent = {
    found: 7,
    search: limits.wrap(
      async function search(team, source) {
        if (source === "busy") throw Object.assign(new Error("slow down"), { pauseMs: 30_000 });
        return this.found;
      },
      {
        attributes: (team, source) => ({ team, model: source }),
        cost: { tokens: 100 },
        used: (result) => ({ tokens: result }),
        throttled: (error) => error.pauseMs,
      },
    ),
  };
  assert.deepEqual([agent.search.name, await agent.search("a", "web")], ["search", 7]);
  await assert.rejects(agent.search("a", "busy"), /slow down/);
  await assert.rejects(agent.search("a", "busy"), /provider.*try again in (2|3)\d/);
  assert.deepEqual(await server.used(TEAM), { slots: 0, tokens: 7 });
  for (const isThrottling of [false, true]) {
    const options = { attributes: { model: "m" }, throttled: () => isThrottling };
    await assert.rejects(limits.wrap(() => JSON.parse(""), options)(), SyntaxError);
    assert.equal((await limits.peek({ model: "m" })).limits[0].limit < 100, isThrottling);
  }
  assert.throws(() => limits.wrap(async function* () {}, { attributes: TEAM }), /generator/);
});
