-- Runs the entries of the program, and then writes the strings that they changed.

local RUN = 9
local cursor, out = 3 + 8 * program[2], 2
-- The last value of `program` is the position that struct.unpack adds.
local program_end = #program

local function run_to_failure()
  while cursor < program_end do
    local verb, at = program[cursor], cursor + 3
    local last = at + program[cursor + 1] - 1
    cursor = last + 1
    if now <= program[at - 1] then
      out = out + verbs[verb](at, last, out, verb)
    else
      for _ = 0, verb == RUN and program[last] - program[at + 1] or 0 do
        reply[out], out = LATE, out + 1
      end
    end
  end
end

while cursor < program_end do
  local finished, problem = pcall(run_to_failure)
  if not finished then
    reply[out], out = type(problem) == 'table' and problem.err or tostring(problem), out + 1
  end
end

local last_expiry, text
for slot = 1, strings do
  local expiry = expiries[slot]
  if expiry == 0 then
    call('UNLINK', keys[slot])
  elseif expiry then
    if expiry ~= last_expiry then
      last_expiry, text = expiry, expiry_text(expiry)
    end
    if SHARES and type(values[slot]) == 'table' then
      values[slot] = pack_crowd(values[slot])
    end
    call('SET', keys[slot], values[slot], 'PXAT', text)
  end
end
return reply
