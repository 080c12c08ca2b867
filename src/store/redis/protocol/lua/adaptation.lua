-- Twin of src/algorithms/adaptation.h. The state is { peak, cut_at, rises_from, paused_until, burst }.
local ADAPTATION_START, ADAPTATION_SIZE = '\28\0', 42

local function adaptation_expiry(state)
  return state[1] == 0 and 0 or max(state[3] + 90e6, state[4])
end

local function read_adaptation(raw)
  if raw then
    if #raw ~= ADAPTATION_SIZE or raw:sub(1, 2) ~= ADAPTATION_START then
      error(FOREIGN)
    end
    local state = { unpack_bytes('<ddddd', raw, 3) }
    if now < adaptation_expiry(state) then
      return state
    end
  end
end

local function limit_in_force(state, ceiling, least)
  if not state then
    return ceiling
  end
  local x = max(0, now - state[3]) / 20e6 - 1
  if x > 0 then
    x = x * 2
  end
  local rising = math.floor(state[1] * (10 + 3 * x * x * x) / 10)
  return min(ceiling, max(least > 0 and least or max(1, (ceiling - ceiling % 100) / 100), rising))
end

-- Stores the state that follows, and returns it.
local function push_back(slot, state, is_low, pause, in_force, admitted_at, burst_after_cut)
  state = state or { 0, 0, 0, 0, 0 }
  if pause > 0 then
    state[4] = max(state[4], now + pause)
  end
  if admitted_at > state[2] and now >= state[2] + (is_low and 5e6 or 0.5e6) then
    state[1], state[2], state[3], state[5] = in_force, now, max(now, state[4]), burst_after_cut
  end
  if state[1] > 0 then
    values[slot] = ADAPTATION_START .. pack('<ddddd', unpack(state, 1, 5))
    expiries[slot] = adaptation_expiry(state)
    return state
  end
end
