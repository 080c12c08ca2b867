-- Settles a success that clears counters and their blocks: a list of blocks as in block.lua, without
-- steps, then the numbers of verb 5.
verbs[11] = function(at, last, out)
  local body = at + 1 + 3 * program[at]
  if CROSS_SLOT then
    -- Fails if a key is out of reach, before anything is changed.
    for i = at + 1, body - 1, 3 do
      local counter = program[body + 3 + 6 * program[i]]
      call('EXISTS', keys[counter > 0 and counter or strings - counter], keys[program[i + 1]])
    end
  end
  verbs[5](body, last, out, 5)
  if reply[out] == DONE or reply[out] == LEASE_LOST then
    for i = at + 1, body - 1, 3 do
      -- Settling has put the ticket's marks into the checks.
      local check = body + 2 + 6 * program[i]
      if program[check + 4] ~= UNCOUNTED then
        erase(program[check + 1])
        erase(program[i + 1])
      end
    end
  end
  return 1
end
