-- Twin of src/algorithms/decide.cc. It only decides and charges. The reply carries each counter as
-- it was found, and the client works out what remains and when to retry, which spares Redis.

local quotas, reply = {}, { now }
-- Set while deciding for a ticket: where each charge went.
local marks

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
-- admit `admitted`. Puts the counters' views at reply[out..], and returns how many requests pass.
-- Recursing opens every counter before any is charged, and keeps their state without a table.
local function decide(at, last, out, count, admitted, charging)
  local quota, slot, cost = quotas[program[at]], program[at + 1], program[at + 2]
  local room, a, b, c, d = quota.open(slot)
  reply[out] = values[slot] or false

  local fitting = count
  if room < cost * count or cost > quota.capacity then
    fitting = how_many_fit(quota, room, cost, count)
    if fitting < admitted and not quota.shadow then
      admitted = fitting
    end
  end
  if at + 3 <= last then
    admitted = decide(at + 3, last, out + 1, count, admitted, charging)
  end

  local times = quota.counts_attempts and count or fitting < admitted and fitting or admitted
  local mark_at, mark_serial = UNCOUNTED, 0
  if charging and times > 0 then
    mark_at = NOWHERE
    if cost > 0 then
      mark_at, mark_serial = quota.charge(slot, cost, times, a, b, c, d)
    end
  end
  if marks then
    marks = pack('<dd', mark_at, mark_serial) .. marks
  end
  if slot < 0 then
    local may_be_denied = (fitting < count or quota.counts_attempts) and cost <= quota.capacity
    reply[out] = quota.summarize(a, may_be_denied and cost)
  end
  return admitted
end
