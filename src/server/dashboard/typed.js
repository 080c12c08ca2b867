// Reads what the operator types. What is ambiguous is refused, with a message.
/** @import { Attributes } from "./types.js" */
import { MILLIONTHS } from "./words.js";

const UNIT_MS = { s: 1000, m: 60_000, min: 60_000, h: 3_600_000, d: 86_400_000, w: 604_800_000 };

/** @param {string} text */
function unquoted(text) {
  if (!text.startsWith('"')) return text;
  try {
    return /** @type {string} */ (JSON.parse(text));
  } catch {
    throw new Error(`${text} starts with a quote, so it must be one text in JSON's quotes.`);
  }
}

/**
 * @param {string} text
 * @returns {Attributes}
 */
export function readPairs(text) {
  const pairs = new Map();
  for (const line of text.split("\n").filter((one) => one.trim())) {
    const [, name, value] = line.trim().match(/^([^=]+?)\s*=\s*(.*)$/s) ?? [];
    if (!name) throw new Error(`"${line}" must be written as name=value.`);
    if (!value) throw new Error(`${name} has no value. For an empty one, write ${name}="".`);
    if (pairs.has(unquoted(name))) throw new Error(`${name} is given twice.`);
    if (/^[^"].*\s[\w.-]+\s*=/.test(value))
      throw new Error(`Put each name=value on a line of its own, or quote the value of ${name}.`);
    pairs.set(unquoted(name), unquoted(value));
  }
  return Object.fromEntries(pairs);
}

/**
 * Money is typed in whole units of the currency, and counted in millionths.
 * @param {string} text
 * @param {string} unit
 * @param {string} what
 */
export function readAmount(text, unit, what) {
  const isMoney = unit === "money";
  const [, digits] = text.trim().match(isMoney ? /^\p{Sc}?(\d+(\.\d{1,6})?)$/u : /^(\d+)$/) ?? [];
  if (!digits) {
    const form = isMoney ? "an amount like 12.50" : "a whole number";
    throw new Error(`${what} must be ${form}, without separators.`);
  }
  return Math.round(Number(digits) * (isMoney ? MILLIONTHS : 1));
}

/**
 * Milliseconds, or undefined for no end.
 * @param {string} text
 */
export function readLifetime(text) {
  if (!text.trim()) return undefined;
  let ms = 0;
  const rest = text.replace(/(\d+(?:\.\d+)?)\s*(min|[smhdw])(?![a-z])/g, (_, count, unit) => {
    ms += count * UNIT_MS[/** @type {keyof UNIT_MS} */ (unit)];
    return "";
  });
  if (rest.trim() || ms === 0) throw new Error("A time must be like 30s, 90m, 12h or 7d.");
  return Math.ceil(ms);
}
