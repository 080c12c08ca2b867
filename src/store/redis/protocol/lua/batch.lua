-- Runs a batch that src/store/redis/protocol/batch.cc wrote. The program is:
--   the number of string keys, the number of quotas
--   each quota: algorithm, limit, window, x, y, capacity, shadow, counts attempts
--   each entry: verb, size, deadline, then `size` numbers
-- An acquire (1) or peek (2) has a count of like requests, then (quota, slot, cost) per check.
-- A run (9) has (quota, slot, cost) and a last slot, and is answered as one acquire for each slot.
-- The reply is the time, then for each entry a number and its views, or the text of its error.

local LATE, RUN = -1, 9

local function read_strings()
  values = call('MGET', unpack(KEYS, 1, strings))
  local missing, count = {}, 0
  for slot = 1, strings do
    if not values[slot] then
      count = count + 1
      missing[count] = KEYS[slot]
    end
  end
  -- MGET takes a key of another type for a missing one, and SET would overwrite it.
  if count > 0 and call('EXISTS', unpack(missing)) > 0 then
    for slot = 1, strings do
      if not values[slot] and call('EXISTS', KEYS[slot]) > 0 then
        values[slot] = ''
      end
    end
  end
end

local function write_strings()
  local last_expiry, text
  for slot = 1, strings do
    local expiry = expiries[slot]
    if expiry == 0 then
      call('UNLINK', KEYS[slot])
    elseif expiry then
      if expiry ~= last_expiry then
        last_expiry, text = expiry, expiry_text(expiry)
      end
      call('SET', KEYS[slot], values[slot], 'PXAT', text)
    end
  end
end

local cursor, out, verbs = 3, 2, nil

local function read_quotas()
  for number = 1, program[2] do
    local algorithm, limit, window, x, y, capacity, shadow, attempts =
      unpack(program, cursor, cursor + 7)
    local open, charge, correct, summarize, renew = algorithms[algorithm](limit, window, x, y)
    quotas[number] = { open = open, charge = charge, correct = correct, summarize = summarize,
      renew = renew, limit = limit, capacity = capacity, takes_turns = algorithm == 6,
      shadow = shadow == 1, counts_attempts = attempts == 1 and limit > 0 }
    cursor = cursor + 8
  end
end

-- The last value of `program` is the position that struct.unpack adds.
local program_end = #program

-- What decide would do with each, for a plain quota and a cost that can fit. It goes on from
-- `run_slot`, so that a key that fails costs only its own request.
local run_slot
local function run_each(at)
  local quota, cost = quotas[program[at + 3]], program[at + 5]
  local open, charge, need = quota.open, quota.charge, quota.takes_turns and 1 or cost
  local first, last = run_slot or program[at + 4], program[at + 6]
  if now > program[at + 2] then
    for _ = first, last do
      reply[out] = LATE
      out = out + 1
    end
    return
  end
  for slot = first, last do
    run_slot = slot + 1
    local room, a, b, c, d = open(slot)
    local answers, place, view = reply, out, values[slot] or false
    if room >= need then
      answers[place] = 1
      charge(slot, cost, 1, a, b, c, d)
    else
      answers[place] = 0
    end
    answers[place + 1] = view
    out = place + 2
  end
  run_slot = nil
end

local function run_entries()
  while cursor < program_end do
    local at = cursor
    local verb, size = program[at], program[at + 1]
    local last = at + 2 + size
    cursor = verb == RUN and at or last + 1
    if verb == RUN then
      run_each(at)
      cursor = last + 1
    elseif now > program[at + 2] then
      reply[out] = LATE
      out = out + 1
    elseif verb <= 2 then
      local count = program[at + 3]
      reply[out] = false
      reply[out] = decide(at + 4, last, out + 1, count, count, verb == 1)
      out = out + 1 + (size - 1) / 3
    else
      verbs = verbs or make_verbs()
      out = out + verbs[verb](at + 3, last, out)
    end
  end
end

if strings > 0 then
  read_strings()
end
read_quotas()
-- One protected call serves every entry up to the next that fails.
repeat
  local finished, problem = pcall(run_entries)
  if not finished then
    reply[out] = type(problem) == 'table' and problem.err or tostring(problem)
    out, marks = out + 1, nil
  end
until finished
write_strings()
return reply
