-- Twin of src/algorithms/shared_state.cc, and of the shared steps in decide.cc.
local CONCURRENCY, TERMS_TAG, LISTED_SIZE = 7, 0x1F, 11
local lowered_quotas = {}

-- Quota `number` with the limit and the burst in force.
local function lowered(number, state, least)
  local quota = quotas[number]
  if not state or quota.limit == 0 then
    return quota
  end
  local algorithm, _, window, burst = unpack(program, 8 * number - 5, 8 * number - 2)
  local limit, known = limit_in_force(state, quota.limit, least), lowered_quotas[number]
  burst = state[5] >= 1 and min(burst, state[5]) or burst
  local capacity = algorithm == CONCURRENCY and limit or burst
  if not known or known.limit ~= limit or known.capacity ~= capacity then
    local open, charge, correct, summarize, renew = algorithms[algorithm](limit, window, burst, 0)
    lowered_quotas[number] = { open = open, charge = charge, correct = correct, renew = renew,
      summarize = summarize, limit = limit, capacity = capacity }
  end
  return lowered_quotas[number]
end

-- A quota for one decision. It has room for exactly the request, or none, and puts its terms in
-- front of the counter's view.
local function deciding(ceiling, quota, view, is_fair, paused_until, cost, yields, charging)
  local need, closed_until = max(0, min(cost, quota.capacity)), 0
  local retry_within, used, share, place = 0, 0, 0, 0
  if view then
    need, closed_until, retry_within, used, share, place = fair_terms(view, cost, yields)
  end
  closed_until = max(closed_until, paused_until)
  local room
  return {
    capacity = ceiling.capacity, shadow = ceiling.shadow, charge = quota.charge, is_fair = is_fair,
    open = function(stored)
      local a, b, c, d
      room, a, b, c, d = quota.open(stored)
      return room >= need and now >= closed_until and cost or -1, a, b, c, d
    end,
    summarize = quota.summarize and function(set, denied)
      return quota.summarize(set, denied and need)
    end,
    conclude = function(counter, fits, counted, mark_serial)
      if view and view.is_counted and charging then
        if counted then
          admit_member(view, cost)
        elseif not (fits or yields or program.is_hopeless) and cost <= ceiling.capacity then
          local refill = ceil((need - room) * view.window / view.limit)
          deny_member(view, cost, max(0, refill, closed_until - now))
        end
      end
      return pack('<BddddddfBBc0', TERMS_TAG, need, closed_until, retry_within,
        ceiling.limit - quota.limit, quota.summarize and 0 or ceiling.capacity - quota.capacity,
        used, share, place, now < paused_until and 1 or 0, counter or ''),
        counted and mark_serial == 0 and now or mark_serial
    end,
  }
end

-- A quota for one correction or renewal, which also keeps the member's record.
local function revisiting(ceiling, quota, view)
  local own = { open = quota.open, correct = quota.correct, renew = quota.renew,
    shadow = ceiling.shadow }
  if not (view and view.is_counted) then
    return own
  end
  local function renewed_at(key, mark_at, serial, cost)
    local lease_end = call('ZSCORE', key, pack('>BI7I6I7', 0x17, mark_at, serial, cost))
    return lease_end and lease_end - view.window
  end
  function own.correct(stored, delta, mark_at, serial, ...)
    if not view.is_slots then
      correct_member(view, delta, mark_at == LATEST and now or serial)
    else
      local time = renewed_at(stored, mark_at, serial, -delta)
      if time then
        release_slots(view, -delta, mark_at, time)
      end
    end
    return quota.correct(stored, delta, mark_at, serial, ...)
  end
  own.renew = quota.renew and function(cost, mark_at, serial, set)
    local time = renewed_at(set.key, mark_at, serial, cost)
    if time then
      renew_slots(view, cost, time)
    end
    return quota.renew(cost, mark_at, serial, set)
  end
  return own
end

-- Returns what applies a check's push-back once its ticket has been settled.
local function pushing_back(listed, check, quota, state)
  local number, slot, least = program[check], program[listed + 1], program[listed + 2]
  local counter, headroom = program[check + 1], program[listed + 9]
  if counter > 0 then
    -- Fails now if it cannot be read.
    quota.open(values[counter])
  end
  return function()
    local mark_at, serial = program[check + 4], program[check + 5]
    if mark_at == UNCOUNTED then
      return
    end
    local burst = 0
    if counter > 0 then
      local with_headroom = select(2, quota.open(values[counter])) / ((10000 - headroom) / 10000)
      burst = min(quota.capacity, ceil(max(quotas[number].capacity / 10, with_headroom)))
    end
    state = push_back(slot, state, program[listed + 3] == 1, program[listed + 4], quota.limit,
      counter < 0 and mark_at >= 0 and mark_at or serial, burst)
    local after = lowered(number, state, least)
    if after.limit ~= quota.limit and values[counter] then
      -- The bucket has drained at the old rate until now.
      values[counter], expiries[counter] =
        after.charge(false, 0, 1, select(2, quota.open(values[counter])))
    end
  end
end

-- Runs another verb on checks of which some are shared. Its numbers are: that verb, whether it
-- charges, the size of one of its checks, and how many are shared; for each of those, how many
-- checks are left from it on, the adaptation's slot, the floor, the push-back's kind and pause, the
-- crowd's slot, and the member's slot, id, weight, headroom and whether it yields; and then the
-- other verb's numbers. A slot of 0 stands for none.
verbs[12] = function(at, last, out)
  local verb, charging, size, count = unpack(program, at, at + 3)
  local body, pushbacks = at + 4 + LISTED_SIZE * count, nil
  for listed = at + 4, body - 1, LISTED_SIZE do
    local left, slot, least, kind, _, crowd_slot, member_slot, id, weight, headroom, yields =
      unpack(program, listed, listed + 10)
    local check = last + 1 - size * left
    local number = program[check]
    local ceiling, state = quotas[number], read_adaptation(values[slot])
    local quota = lowered(number, state, least)
    local view = crowd_slot > 0 and quota.limit > 0 and open_shares(crowd_slot, member_slot, id,
      weight, headroom, program[check + 1] < 0, quota.capacity, quota.limit, program[8 * number - 3])
    if kind > 0 and quota.limit > 0 then
      pushbacks = pushbacks or {}
      pushbacks[#pushbacks + 1] = pushing_back(listed, check, quota, state)
    end
    program[check] = #quotas + 1
    quotas[#quotas + 1] = size > 3 and revisiting(ceiling, quota, view) or deciding(ceiling, quota,
      view, crowd_slot > 0, state and state[4] or 0, program[check + 2], yields == 1, charging == 1)
  end
  program.is_hopeless = false
  local written = verbs[verb](body, last, out, verb)
  if pushbacks and (reply[out] == DONE or reply[out] == LEASE_LOST) then
    for i = 1, #pushbacks do
      pushbacks[i]()
    end
  end
  return written
end
