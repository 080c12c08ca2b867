-- What list.lua and follow.lua share. Their reply is the time, one of these states, and members.
local AT_END, HAS_MORE, LOST = 0, 1, 2

-- Reads KEYS[1] from after `from`, a few members at a time, until it has enough members or bytes.
-- `bound_after` gives the bound that goes on from a member.
local function page(from, to, order, bound_after)
  local STEP, MOST_MEMBERS, MOST_BYTES = 100, 1000, 65536
  local reply, count, bytes = { now, HAS_MORE }, 0, 0
  while count < MOST_MEMBERS and bytes < MOST_BYTES do
    local some = redis.call('ZRANGE', KEYS[1], from, to, order, 'LIMIT', '0', STEP)
    for i, member in ipairs(some) do
      reply[2 + count + i], bytes = member, bytes + #member
    end
    count = count + #some
    if #some < STEP then
      reply[2] = AT_END
      break
    end
    from = bound_after(some[STEP])
  end
  return reply
end
