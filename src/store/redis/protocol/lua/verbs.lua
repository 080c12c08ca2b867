-- The verbs other than a plain acquire or peek; twins of src/store/memory/memory_backend.cc. Each
-- takes the bounds of its numbers in `program` and the place of its answer in `reply`, and returns
-- how many values it put there. Built on first use, since most calls need none of them.
local function make_verbs()
  local OPEN_TICKET, SETTLED_TICKET, ADMITTED_ID = '\24', '\25', '\26'
  local DONE, REPEATED, LEASE_LOST, ALREADY_SETTLED, UNKNOWN_TICKET = 0, -2, -3, -4, -5
  local TURN_KEPT = -6

  local function remember_id(slot, lifetime, note, first_view, views)
    local parts = { ADMITTED_ID, note, pack('>I7', now) }
    for i = first_view, first_view + views - 1 do
      parts[#parts + 1] = pack('>I3c0', #(reply[i] or ''), reply[i] or '')
    end
    values[slot], expiries[slot] = table.concat(parts), now + lifetime
  end

  -- charging, ticket slot, its lifetime, id slot, its lifetime, note's place in ARGV, checks...
  local function decide_and_record(at, last, out)
    local charging, ticket, id = program[at] == 1, program[at + 1], program[at + 3]
    if values[id] then
      reply[out], reply[out + 1] = REPEATED, values[id]
      return 2
    end
    local checks, admitted = (last - at - 5) / 3, 1
    marks = ''
    if checks > 0 then
      admitted = decide(at + 6, last, out + 1, 1, 1, charging)
    end
    if admitted == 1 and charging then
      if ticket > 0 then
        values[ticket], expiries[ticket] = OPEN_TICKET .. marks, now + program[at + 2]
      end
      if id > 0 then
        remember_id(id, program[at + 4], ARGV[program[at + 5]], out + 1, checks)
      end
    end
    marks = nil
    reply[out] = admitted
    return 1 + checks
  end

  -- slots...
  local function reset(at, last, out)
    for i = at, last do
      local slot = program[i]
      if slot > 0 then
        values[slot], expiries[slot] = false, 0
      else
        call('UNLINK', KEYS[strings - slot])
      end
    end
    reply[out] = DONE
    return 1
  end

  -- Corrects or renews checks of the form (quota, slot, cost, actual, mark_at, mark_serial).
  local function revisit(at, last, renewing)
    local states, status = {}, DONE
    for i = at, last, 6 do
      local quota = quotas[program[i]]
      local wanted = program[i + 3] ~= program[i + 2] and program[i + 4] ~= UNCOUNTED
      if renewing then
        wanted = quota.renew and program[i + 4] >= 0
      end
      states[i] = wanted and { quota.open(program[i + 1]) }
    end
    for i = at, last, 6 do
      local state = states[i]
      if state then
        local number, slot, cost, actual, mark_at, serial = unpack(program, i, i + 5)
        local quota = quotas[number]
        local lost, turn_kept
        if renewing then
          lost = quota.renew(cost, mark_at, serial, state[2])
        else
          lost, turn_kept = quota.correct(slot, actual - cost, mark_at, serial, unpack(state, 2))
        end
        if lost and not quota.shadow then
          status = LEASE_LOST
        elseif turn_kept and quota.takes_turns then
          status = status == DONE and TURN_KEPT or status
        end
      end
    end
    return status
  end

  -- ticket slot, its new lifetime, checks whose marks are to come from the ticket's record...
  local function use_ticket(at, last, renewing)
    local slot = program[at]
    local record = values[slot]
    if record == SETTLED_TICKET then
      return ALREADY_SETTLED
    elseif record and sub(record, 1, 1) ~= OPEN_TICKET then
      error(FOREIGN)
    elseif not record or (#record - 1) / 16 ~= (last - at - 1) / 6 then
      return UNKNOWN_TICKET
    end
    local offset = 2
    for i = at + 2, last, 6 do
      program[i + 4], program[i + 5], offset = unpack_bytes('<dd', record, offset)
    end
    local status = revisit(at + 2, last, renewing)
    values[slot], expiries[slot] = renewing and record or SETTLED_TICKET, now + program[at + 1]
    return status == TURN_KEPT and DONE or status
  end

  -- slot, lifetime (0 to leave), the instance's name's place in ARGV
  local function attend(at)
    local key, lifetime = KEYS[strings - program[at]], program[at + 1]
    call('ZADD', key, now + lifetime, ARGV[program[at + 2]])
    call('ZREMRANGEBYSCORE', key, '-inf', now)
    if lifetime > 0 then
      call('PEXPIREAT', key, expiry_text(now + lifetime))
    end
    return call('ZCARD', key)
  end

  local function answering(verb, renewing)
    return function(at, last, out)
      reply[out] = verb(at, last, renewing)
      return 1
    end
  end

  return {
    [3] = decide_and_record,
    [4] = reset,
    [5] = answering(use_ticket, false),
    [6] = answering(revisit, false),
    [7] = answering(use_ticket, true),
    [8] = answering(attend),
  }
end
