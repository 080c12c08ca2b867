-- What every algorithm shares. The files of this folder are joined into one script, in the order
-- given in cmake/script.cmake, and each sees the locals of those before it.

local call, pack, unpack_bytes = redis.call, struct.pack, struct.unpack
local byte, sub, min, max = string.byte, string.sub, math.min, math.max

-- As in src/algorithms/arithmetic.h and quota.h.
local MAX_USED, LONGEST_WAIT = 4e15, 36500 * 86400e6
local NOWHERE, UNCOUNTED, LATEST = -1, -2, -3
-- Below this, doubles divide and take remainders exactly.
local SAFE = 2 ^ 52

-- Raised to fail one entry of the batch. After AGAIN the client sends it again.
local FOREIGN, AGAIN = 'SLUICE_FOREIGN', 'SLUICE_AGAIN'

-- The call's numbers, all doubles. batch.lua describes them.
local program = { unpack_bytes('<' .. string.rep('d', #ARGV[1] / 8), ARGV[1]) }

-- Slots 1..strings are the keys that hold strings: read at once, kept here and written at the end.
-- Slots -1, -2, ... are the sorted sets that follow them in KEYS.
local strings = program[1]
local values, expiries = {}, {}

-- By number, each a function of a quota's (limit, window, x, y) that returns:
--   open(slot)                                      -> room, up to four values of state
--   charge(slot, cost, times, state...)             -> mark_at, mark_serial
--   correct(slot, delta, mark_at, mark_serial, state...)  -> true if a lease was lost
-- and, for sorted sets, summarize(state, need) -> the bytes of a Summary.
-- Only open may fail, so that no entry is left half done.
local algorithms = {}

-- Milliseconds for PXAT, as text: Redis formats a Lua number several times slower than Lua does.
local function expiry_text(micros)
  return string.format('%d', (micros + 999) / 1000 + expiry_shift)
end

local function bounded_delta(delta, part, total)
  return max(-part, min(delta, MAX_USED - total))
end

-- a * b as an exact sum of two doubles (Dekker).
local function two_product(a, b)
  local product, a_scaled, b_scaled = a * b, a * 134217729, b * 134217729
  local a_high, b_high = a_scaled - (a_scaled - a), b_scaled - (b_scaled - b)
  local a_low, b_low = a - a_high, b - b_high
  return product, ((a_high * b_high - product) + a_high * b_low + a_low * b_high) + a_low * b_low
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
  local _, product_error = two_product(a, b)
  local back, back_error = two_product(guess, c)
  local excess = (product - back) + (product_error - back_error)
  local remainder = excess % c
  return guess + (excess - remainder) / c, remainder
end
