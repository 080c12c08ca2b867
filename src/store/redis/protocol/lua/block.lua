-- Twin of src/algorithms/block.h, and of apply_block in decide.cc.
local BLOCK_TAG, BLOCK_FORMAT, BLOCK_SIZE, REMEMBERED_FOR = 0x1B, '>BI7I7', 15, 86400e6

-- A quota for one check, which fits nothing while the block in `slot` holds. Once it is opened,
-- `next_step` is set if a block has to start.
local function with_block(quota, slot, cost, charging)
  local own = setmetatable({}, { __index = quota })
  function own.open(stored)
    local raw, block_end, count = values[slot], 0, 0
    if raw then
      if #raw ~= BLOCK_SIZE or byte(raw) ~= BLOCK_TAG then
        error(FOREIGN)
      end
      block_end, count = unpack_bytes('>I7I7', raw, 2)
    end
    local room, a, b, c, d = quota.open(stored)
    if now < block_end then
      own.capacity, own.counts_attempts = -1, false
    elseif charging and cost <= quota.capacity and how_many_fit(quota, room, cost, 1) == 0 then
      own.next_step, own.counts_attempts = now < block_end + REMEMBERED_FOR and count or 0, false
    end
    return room, a, b, c, d
  end
  return own
end

local function start_block(slot, steps, wanted_step)
  local step = min(wanted_step, #steps / 8 - 1)
  local block_end = now + unpack_bytes('<d', steps, 8 * step + 1)
  values[slot] = pack(BLOCK_FORMAT, BLOCK_TAG, block_end, step + 1)
  expiries[slot] = block_end + REMEMBERED_FOR
end

-- Decides one request that has blocks: their number, then for each (its check's place from 0, its
-- slot, the place in ARGV of its steps as doubles), then the numbers of verb 3. Unless the id is a
-- repeat, the blocks follow that verb's answer, as they were found.
verbs[10] = function(at, last, out)
  local body = at + 1 + 3 * program[at]
  for i = at + 1, body - 1, 3 do
    local check = body + 6 + 3 * program[i]
    quotas[#quotas + 1] =
      with_block(quotas[program[check]], program[i + 1], program[check + 2], program[body] == 1)
    program[check] = #quotas
  end
  local size = verbs[3](body, last, out)
  if reply[out] == REPEATED then
    return size
  end
  for i = at + 1, body - 1, 3 do
    local check, slot = body + 6 + 3 * program[i], program[i + 1]
    local next_step = quotas[program[check]].next_step
    reply[out + size], size = values[slot], size + 1
    if next_step then
      erase(program[check + 1])
      start_block(slot, ARGV[program[i + 2]], next_step)
    end
  end
  return size
end
