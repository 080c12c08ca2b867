-- What every algorithm shares. src/store/redis/protocol/script.cc joins the files that a batch needs
-- into one script, where each sees the locals of those before it.
--
-- A local in capitals must be set to a literal, on one line: its uses are replaced by its value,
-- since Redis would otherwise allocate it anew in every call. CORRECTS, SHARES, CROSS_SLOT and
-- MAY_GET are replaced in the same way, from ScriptShape.

local call, pack, unpack_bytes = redis.call, struct.pack, struct.unpack
local byte, min, max = string.byte, math.min, math.max

-- As in src/algorithms/arithmetic.h and quota.h.
local MAX_USED, LONGEST_WAIT = 4e15, 36500 * 86400e6
local NOWHERE, UNCOUNTED, LATEST = -1, -2, -3
-- Below this, doubles divide and take remainders exactly.
local SAFE = 2 ^ 52

-- Raised to fail one entry of the batch. After AGAIN the client sends it again.
local FOREIGN, AGAIN = 'SLUICE_FOREIGN', 'SLUICE_AGAIN'
-- The answer to an entry that came after its deadline.
local LATE = -1

-- By number, each a function of a quota's (limit, window, x, y) that returns:
--   open(stored, correcting)                    -> room, up to four values of state
--   charge(stored, cost, times, state...)       -> value, expiry, mark_at, mark_serial
--   correct(stored, delta, mark_at, mark_serial, state...)  -> value, expiry
-- `stored` is the key's value, or false. An expiry of 0 deletes the key, and nil leaves it alone.
-- An algorithm on a sorted set is given the key's name, and writes to it itself. It also returns
--   summarize(state, need)                      -> the bytes of a Summary
-- Only open may fail, so that no entry is left half done. A Cluster node that is giving a slot away
-- refuses its missing keys, so no later step may empty a key and then write to it.
local algorithms = {}

-- Milliseconds for PXAT, as text: Redis formats a Lua number several times slower than Lua does.
local function expiry_text(micros)
  return string.format('%d', (micros + 999) / 1000 + expiry_shift)
end

local function bounded_delta(delta, part, total)
  return math.max(-part, math.min(delta, MAX_USED - total))
end

-- The quotient and remainder of a * b / c, exactly, for c up to 10^15. A quotient above 8 * 10^15
-- comes back as that.
local function multiply_divide(a, b, c)
  local product = a * b
  if product < SAFE then
    local remainder = product % c
    return (product - remainder) / c, remainder
  end
  local guess = math.floor(product / c)
  if guess >= 8e15 then
    return 8e15, 0
  end
  -- x * y as an exact sum of two doubles (Dekker).
  local function two_product(x, y)
    local rounded, x_scaled, y_scaled = x * y, x * 134217729, y * 134217729
    local x_high, y_high = x_scaled - (x_scaled - x), y_scaled - (y_scaled - y)
    local x_low, y_low = x - x_high, y - y_high
    return rounded, ((x_high * y_high - rounded) + x_high * y_low + x_low * y_high) + x_low * y_low
  end
  local _, product_error = two_product(a, b)
  local back, back_error = two_product(guess, c)
  local excess = (product - back) + (product_error - back_error)
  local remainder = excess % c
  return guess + (excess - remainder) / c, remainder
end
