-- Twin of src/algorithms/fair_shares.cc. A crowd is one list of numbers: its totals, and then six
-- for each waiter. It stays unpacked in `values` until the batch ends.
local CROWD_START, MEMBER_START, MEMBER_SIZE = '\28\1', '\28\2', 74
local BORN, EXPIRES, EPOCH, MEMBERS, WEIGHT, EARLIER_MEMBERS, EARLIER_WEIGHT = 1, 2, 3, 4, 5, 6, 7
local FRONT, HORIZON, FIRST_WAITER, FULL_CROWD = 8, 9, 10, 105
-- Added to the place of a waiter's id.
local SERVICE, SLOPE, AT, WANTED, UNTIL = 1, 2, 3, 4, 5
local GRACE, LONGEST_MEMORY, SHORTEST_RETRY, SHORTEST_HORIZON = 1.25e6, 3600e6, 1e3, 100e3
local floor, ceil = math.floor, math.ceil

local function pack_crowd(crowd)
  return CROWD_START .. pack('<' .. string.rep('d', #crowd), unpack(crowd))
end

local function unpack_crowd(raw)
  local count = raw and (#raw - 2) / 8
  if raw and (count % 6 ~= 3 or count < 9 or count > FULL_CROWD or raw:sub(1, 2) ~= CROWD_START) then
    error(FOREIGN)
  end
  local found = raw and { unpack_bytes('<' .. string.rep('d', count), raw, 3) }
  if not found or now >= found[EXPIRES] then
    return { now, 0, 0, 0, 0, 0, 0, 0, SHORTEST_HORIZON }
  end
  local size = 9
  for i = FIRST_WAITER, count, 6 do
    if found[i + UNTIL] > now then
      if size + 1 < i then
        for field = 0, 5 do
          found[size + 1 + field] = found[i + field]
        end
      end
      size = size + 6
    end
  end
  for i = count + 1, size + 1, -1 do
    found[i] = nil
  end
  return found
end

-- One member's view of a counter. Nothing is changed before `commit`.
local function open_shares(crowd_slot, slot, id, weight, headroom, is_slots, capacity, limit, window)
  local crowd, raw = values[crowd_slot], values[slot]
  if type(crowd) ~= 'table' then
    crowd = unpack_crowd(crowd)
    values[crowd_slot] = crowd
  end
  if raw and (#raw ~= MEMBER_SIZE or raw:sub(1, 2) ~= MEMBER_START) then
    error(FOREIGN)
  end

  local length = is_slots and 3e6 or max(5e6, min(window, 60e6), window / 4)
  local epoch, members, total, earlier_members, earlier_total = unpack(crowd, EPOCH, EARLIER_WEIGHT)
  local present = floor(now / length)
  if present > epoch then
    local is_next = present == epoch + 1
    earlier_members, earlier_total = is_next and members or 0, is_next and total or 0
    epoch, members, total = present, 0, 0
  end

  local born, seen, old_weight, service, at, wants_until, period, charged, earlier
  if raw then
    born, seen, old_weight, service, at, wants_until, period, charged, earlier =
      unpack_bytes('<ddddddddd', raw, 3)
  end
  local is_new = born ~= crowd[BORN]
    or now >= (seen + 2) * length and not (is_slots and charged + earlier > 0 and now < at + window)
  if is_new then
    seen, at, wants_until, period, charged, earlier = -2, now, 0, 0, 0, 0
  end
  if seen == epoch then
    members, total = members - 1, total - old_weight
  elseif seen == epoch - 1 then
    earlier_members, earlier_total = earlier_members - 1, earlier_total - old_weight
  end
  local is_counted = members + earlier_members < 10000
  members, total = members + 1, total + weight

  local entry
  for i = FIRST_WAITER, #crowd, 6 do
    if crowd[i] == id then
      entry = i
      break
    end
  end
  local front, active = crowd[FRONT], max(weight, total + earlier_total)
  local reach = is_slots and 4 * capacity * crowd[HORIZON] / active or capacity / weight
  local is_wanting = entry or now < wants_until
  headroom = ceil(capacity * headroom / 10000)
  local after_idleness = is_slots and front or front - 2 * headroom / active
  if is_new then
    service = entry and crowd[entry + SERVICE] or after_idleness
  end
  if is_slots then
    service = min(service + (charged + earlier) / weight * max(0, now - at), front + reach)
  end
  service = max(service, is_wanting and front - reach or after_idleness)
  at = max(at, now)
  present = floor(at / window)
  if present ~= period then
    period, charged, earlier = present, 0, present == period + 1 and charged or 0
  end

  return {
    crowd = crowd, crowd_slot = crowd_slot, slot = slot, id = id, weight = weight, entry = entry,
    headroom = headroom, is_slots = is_slots, capacity = capacity, limit = limit, window = window,
    length = length, epoch = epoch, members = members, total = total,
    earlier_members = earlier_members, earlier_total = earlier_total, active = active,
    reach = reach, is_counted = is_counted, is_wanting = is_wanting, service = service, at = at,
    wants_until = wants_until, period = period, charged = charged, earlier = earlier,
  }
end

local function own_rank(view)
  local slope = view.is_slots and (view.charged + view.earlier) / view.weight or 0
  return view.service + slope * view.crowd[HORIZON]
end

local function is_within_share(view, cost)
  if view.is_slots then
    return not view.is_wanting
      and (view.charged + view.earlier + cost) * view.active <= view.capacity * view.weight
  end
  return view.service + (view.is_wanting and cost / view.weight or 0) < view.crowd[FRONT]
end

local function longest_retry(view)
  return view.is_slots and 1e6 or min(60e6, max(5e6, floor(view.window / 6)))
end

-- Returns need, closed_until, longest_retry, and the standing's member_used, share and place.
local function fair_terms(view, cost, yields)
  local crowd, capacity, weight, is_slots = view.crowd, view.capacity, view.weight, view.is_slots
  local rank, entry, horizon = view.is_counted and own_rank(view) or 1 / 0, view.entry, crowd[HORIZON]
  local wanted, place = 0, 0
  for i = FIRST_WAITER, #crowd, 6 do
    if crowd[i + SERVICE] + crowd[i + SLOPE] * (now - crowd[i + AT] + horizon) < rank and i ~= entry
    then
      wanted, place = wanted + crowd[i + WANTED], place + 1
    end
  end
  local has_others = view.members + view.earlier_members > 1 or #crowd > (entry and 15 or 9)

  local need = min(cost, capacity)
  local closed_until = yields and max(now + SHORTEST_RETRY, view.wants_until - GRACE) or 0
  if has_others and not (view.is_counted and is_within_share(view, need)) then
    local spare = view.headroom
    if is_slots then
      if view.is_counted and (view.charged + view.earlier) * view.active < capacity * weight then
        spare = 0
      end
    elseif place > 0 then
      local lead = max(0, (view.service - crowd[FRONT]) * weight)
      spare = max(spare, floor(min(spare + lead, capacity / 2)))
    end
    if need + wanted > capacity then
      local pause = is_slots and GRACE or min(GRACE, ceil(need * view.window / view.limit))
      closed_until = max(closed_until, now + max(SHORTEST_RETRY, pause))
    end
    need = min(capacity, need + wanted + spare)
  end
  local earlier_part = is_slots and 1 or view.period + 1 - view.at / view.window
  return need, min(closed_until, now + LONGEST_MEMORY), has_others and longest_retry(view) or 0,
    min(MAX_USED, floor(view.charged + view.earlier * earlier_part)), weight / view.active, place
end

local function commit(view)
  local crowd, entry, held = view.crowd, view.entry, view.charged + view.earlier
  local expiry = (view.epoch + 2) * view.length
  if view.is_slots and held > 0 then
    expiry = max(expiry, view.at + view.window)
  end
  crowd[EXPIRES], crowd[EPOCH] = max(crowd[EXPIRES], expiry), view.epoch
  crowd[MEMBERS], crowd[WEIGHT] = view.members, view.total
  crowd[EARLIER_MEMBERS], crowd[EARLIER_WEIGHT] = view.earlier_members, view.earlier_total
  if entry then
    crowd[entry + SERVICE], crowd[entry + AT] = view.service, now
    crowd[entry + SLOPE] = view.is_slots and held / view.weight or 0
  end
  expiries[view.crowd_slot], expiries[view.slot] = crowd[EXPIRES], expiry
  values[view.slot] = pack('<c2ddddddddd', MEMBER_START, crowd[BORN], view.epoch, view.weight,
    view.service, view.at, view.wants_until, view.period, view.charged, view.earlier)
end

-- The steps from here on are only for a member that is counted.
local function admit_member(view, cost)
  local crowd, least, entry = view.crowd, view.service, view.entry
  for i = FIRST_WAITER, #crowd, 6 do
    if i == entry then
      crowd[i + WANTED] = max(0, crowd[i + WANTED] - cost)
      crowd[i + UNTIL] = min(crowd[i + UNTIL], now + GRACE)
    else
      local service = crowd[i + SERVICE] + crowd[i + SLOPE] * (now - crowd[i + AT])
      least = service < least and service or least
    end
  end
  crowd[FRONT] = max(crowd[FRONT], least, view.service - view.reach)
  if not view.is_slots then
    view.service = view.service + cost / view.weight
  end
  view.charged, view.wants_until = view.charged + cost, min(view.wants_until, now + GRACE)
  commit(view)
end

local function deny_member(view, cost, wait)
  local crowd, entry = view.crowd, view.entry
  view.wants_until = now + GRACE + (view.is_slots and 0 or min(wait, longest_retry(view)))
  if not entry and #crowd < FULL_CROWD then
    entry = #crowd + 1
  elseif not entry then
    local highest, horizon = own_rank(view), crowd[HORIZON]
    for i = FIRST_WAITER, #crowd, 6 do
      local rank = crowd[i + SERVICE] + crowd[i + SLOPE] * (now - crowd[i + AT] + horizon)
      if rank > highest then
        highest, entry = rank, i
      end
    end
  end
  if entry then
    for i = entry, entry + AT do
      crowd[i] = view.id
    end
    crowd[entry + WANTED] = min(cost, view.capacity)
    crowd[entry + UNTIL] = view.wants_until
    view.entry, crowd[EXPIRES] = entry, max(crowd[EXPIRES], view.wants_until)
  end
  commit(view)
end

local function take_off(view, amount, charged_at)
  local age = view.period - floor(charged_at / view.window)
  if age <= 0 then
    view.charged = max(0, view.charged - amount)
  elseif age == 1 then
    view.earlier = max(0, view.earlier - amount)
  end
end

local function correct_member(view, delta, admitted_at)
  view.service = view.service + delta / view.weight
  if delta > 0 then
    view.charged = view.charged + delta
  else
    take_off(view, -delta, admitted_at)
  end
  commit(view)
end

local function release_slots(view, slots, admitted_at, renewed_at)
  view.crowd[HORIZON] = max(SHORTEST_HORIZON, view.crowd[HORIZON] * 0.98, now - admitted_at)
  take_off(view, slots, renewed_at)
  commit(view)
end

local function renew_slots(view, slots, renewed_at)
  take_off(view, slots, renewed_at)
  view.charged = view.charged + slots
  commit(view)
end
