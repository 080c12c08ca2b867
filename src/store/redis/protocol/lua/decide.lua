-- Twin of src/algorithms/decide.cc. It only decides and charges. The reply carries each counter as
-- it was found, and the client works out what remains and when to retry, which spares Redis.

local function how_many_fit(quota, room, cost, count)
  local need = cost
  if quota.takes_turns then
    need = cost > 0 and 1 or 1 - quota.limit
  end
  if cost > quota.capacity or room < need then
    return 0
  end
  return cost == 0 and count or min(count, (room - need - (room - need) % cost) / cost + 1)
end

-- Decides `count` like requests against the checks at program[at..last], of which those before
-- admit `admitted`. Puts the counters' views at reply[out..], and returns how many requests pass
-- and, if `marks` is a string, where each charge went.
-- Recursing opens every counter before any is charged, and keeps their state without a table.
local function decide(at, last, out, count, admitted, charging, marks)
  local quota, slot, cost = quotas[program[at]], program[at + 1], program[at + 2]
  local stored = slot < 0 and keys[strings - slot] or values[slot]
  local room, a, b, c, d = quota.open(stored)
  reply[out] = stored

  local fitting = count
  if room < cost * count or cost > quota.capacity then
    fitting = how_many_fit(quota, room, cost, count)
    if fitting < admitted and not quota.shadow then
      admitted = fitting
    end
    if SHARES and fitting == 0 and not (quota.shadow or quota.is_fair) then
      program.is_hopeless = true
    end
  end
  if at + 3 <= last then
    admitted, marks = decide(at + 3, last, out + 1, count, admitted, charging, marks)
  end

  local times = quota.counts_attempts and count or fitting < admitted and fitting or admitted
  local mark_at, mark_serial = UNCOUNTED, 0
  if charging and times > 0 then
    mark_at = NOWHERE
    if cost > 0 then
      local value, expiry
      value, expiry, mark_at, mark_serial = quota.charge(stored, cost, times, a, b, c, d)
      if expiry then
        values[slot], expiries[slot] = value, expiry
      end
    end
  end
  if slot < 0 then
    local may_be_denied = (fitting < count or quota.counts_attempts) and cost <= quota.capacity
    reply[out] = quota.summarize(a, may_be_denied and cost)
  end
  if SHARES and quota.conclude then
    reply[out], mark_serial =
      quota.conclude(reply[out], fitting > 0, mark_at ~= UNCOUNTED, mark_serial)
  end
  return admitted, marks and pack('<ddc0', mark_at, mark_serial, marks)
end

-- Acquire and peek: a count of like requests, then (quota, slot, cost) for each check.
verbs[1] = function(at, last, out, verb)
  reply[out] = false
  reply[out] = decide(at + 1, last, out + 1, program[at], program[at], verb == 1)
  return 1 + (last - at) / 3
end
verbs[2] = verbs[1]
