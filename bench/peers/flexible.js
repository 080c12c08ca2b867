// Usage: flexible.js PORT KEYS CALLERS DECISIONS SECONDS. Prints decisions, admissions and seconds.
import Redis from "ioredis";
import { RateLimiterRedis } from "rate-limiter-flexible";

const [port, keys, callers, decisions, seconds] = process.argv.slice(2).map(Number);
const storeClient = new Redis(port, "127.0.0.1");
const limiter = new RateLimiterRedis({ storeClient, points: 1e9, duration: 86400 });

async function load(decisions, seconds) {
  const start = performance.now();
  const elapsed = () => (performance.now() - start) / 1000;
  let asked = 0;
  const caller = async () => {
    while (asked < decisions || elapsed() < seconds) {
      await limiter.consume(String((asked++ * 7919) % keys));
    }
  };
  await Promise.all(Array.from({ length: callers }, caller));
  return { asked, seconds: elapsed() };
}

// The rate leaves out the compiler's warm-up; the count does not, since Redis's CPU time has it.
const warm = await load(0, 0.3);
const timed = await load(decisions, seconds);
const all = warm.asked + timed.asked;
console.log(all, all, (timed.seconds * all) / timed.asked);
storeClient.disconnect();
