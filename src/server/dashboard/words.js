// Puts numbers, times and attributes into words, without rounding away what matters.
/** @import { Attributes, Quota } from "./types.js" */

export const MILLIONTHS = 1e6;
const UNITS = Object.entries({ d: 86_400_000, h: 3_600_000, min: 60_000, s: 1000, ms: 1 });

/** @param {number} value */
export const whole = (value) => value.toLocaleString("en");

/** @param {number} value */
export function rate(value) {
  if (value > 0 && value < 0.1) return "<0.1/s";
  return `${value.toLocaleString("en", { maximumFractionDigits: value < 10 ? 1 : 0 })}/s`;
}

/**
 * @param {number} value
 * @param {string | undefined} unit
 */
export function amount(value, unit) {
  if (unit !== "money") return whole(value);
  const digits = { minimumFractionDigits: 2, maximumFractionDigits: 6 };
  return (value / MILLIONTHS).toLocaleString("en", digits);
}

/**
 * @param {number} value
 * @param {string} unit
 */
export function counted(value, unit) {
  if (unit === "money") return amount(value, unit);
  return `${whole(value)} ${value === 1 && unit === "requests" ? "request" : unit}`;
}

/** @param {number} ms */
export function duration(ms) {
  const parts = [];
  for (const [name, size] of UNITS) {
    if (ms >= size) parts.push(`${whole(Math.floor(ms / size))} ${name}`);
    ms %= size;
  }
  return parts.join(" ") || "0 s";
}

/**
 * Rounded up to seconds, or from an hour on to minutes.
 * @param {number} ms
 */
export function timeLeft(ms) {
  const step = ms > 3_600_000 ? 60_000 : 1000;
  return duration(Math.ceil(ms / step) * step);
}

/** @param {Date} time */
export const clockTime = (time) => time.toLocaleTimeString("en", { hour12: false });

/**
 * @param {Quota} quota
 * @param {string} unit
 */
export function quotaInWords({ limit, window_ms, months, burst, queue }, unit) {
  const count = counted(limit, unit);
  if (!months && !window_ms) return `${count} in flight`;
  const window = months ? `${months} mo` : duration(window_ms ?? 0);
  const hasBurst = burst !== undefined && burst >= 0 && burst !== limit;
  if (queue !== undefined) return `${count} per ${window}, with a queue of ${amount(queue, unit)}`;
  return `${count} per ${window}${hasBurst ? `, burst ${amount(burst, unit)}` : ""}`;
}

/** @param {Iterable<string>} items */
export function listOf(items, most = 8) {
  const all = [...items];
  const shown = all.length > most ? [...all.slice(0, most), `${all.length - most} more`] : all;
  return new Intl.ListFormat("en").format(shown);
}

/**
 * In JSON's quotes if spaces at its ends or invisible characters would otherwise be lost.
 * @param {string} text
 */
export function visible(text) {
  if (!/^$|^[\s"]|\s$|[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/u.test(text)) return text;
  const escape = (/** @type {string} */ unit) =>
    `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return JSON.stringify(text).replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (character) =>
    character.split("").map(escape).join(""),
  );
}

/** @param {Attributes} attributes */
export const pairsOf = (attributes) =>
  Object.entries(attributes).map(([name, value]) => `${visible(name)}=${visible(value)}`);

/** @param {Attributes} attributes */
export const whom = (attributes) => pairsOf(attributes).join(", ") || "everyone";
