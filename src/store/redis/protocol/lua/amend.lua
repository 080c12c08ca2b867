-- A script of its own, after clock.lua; twin of src/store/memory/amendment_tables.cc. docs/format.md
-- has the layouts.
-- KEYS: a table, its ids by end, the journal, and for a credit its record.
-- ARGV: the table's number, its cap, the record's lifetime, then the members to put. One that has
-- only an id removes.
-- The reply is the time, a verdict, how many ended members were removed, and the places of the
-- changes that made a difference.
local DONE, FULL, REPEATED, OTHER_AMOUNT, PERIOD_OVER = 0, 1, 2, 3, 4
local MOST_SWEPT, JOURNAL_LENGTH, MAX_AMOUNT = 250, 100000, 1e15
local TERMS, TERMS_SIZE, CREDIT_RECORD, FIRST_CHANGE = '>BI7I7I7', 22, 0x1E, 4
local call, members, ends, journal, record = redis.call, KEYS[1], KEYS[2], KEYS[3], KEYS[4]

local function id_of(member)
  return member:sub(1, member:find('\0', 1, true) - 1)
end

local function find(id)
  return call('ZRANGE', members, '[' .. id .. '\0', '(' .. id .. '\1', 'BYLEX')[1]
end

-- Returns whether the member has ended, its end and its amount.
local function read_terms(id, member)
  local _, finish, amount = struct.unpack(TERMS, member, #id + 2)
  return finish > 0 and finish <= now, finish, amount
end

-- Every key is read before any is written, so one of another type changes nothing.
local newest = call('ZRANGE', journal, '-1', '-1')[1]
local stamp = math.max(now, newest and struct.unpack('>I7', newest) or 0)
local size = call('ZCARD', members)
local ended = call('ZRANGE', ends, '0', string.format('%d', now), 'BYSCORE', 'LIMIT', '0', MOST_SWEPT)
local earlier = record and call('MGET', record)[1]

-- Returns whether that made a difference.
local function put(id, member, old)
  local removes = #member == #id + 1
  if member == old or (removes and not old) then
    return false
  end
  local had_ended, old_end, new_end = false, 0, 0
  -- Adding comes before removing, since a Cluster node that is giving the slot away refuses a key
  -- that has become empty.
  if not removes then
    call('ZADD', members, '0', member)
    new_end = select(2, read_terms(id, member))
  end
  if old then
    call('ZREM', members, old)
    had_ended, old_end = read_terms(id, old)
  end
  if new_end > 0 then
    call('ZADD', ends, string.format('%d', new_end), id)
  elseif old_end > 0 then
    call('ZREM', ends, id)
  end
  stamp = stamp + 1
  call('ZADD', journal, string.format('%d', stamp),
    struct.pack('>I7Bc0', stamp, ARGV[1] + 0, member:sub(1, #id + 1 + TERMS_SIZE)))
  return not (removes and had_ended)
end

local function check()
  if record then
    local has_ended, _, amount = read_terms(id_of(ARGV[FIRST_CHANGE]), ARGV[FIRST_CHANGE])
    if earlier then
      return earlier == struct.pack('>BI7', CREDIT_RECORD, amount) and REPEATED or OTHER_AMOUNT
    elseif has_ended then
      return PERIOD_OVER
    end
  end
  local cap, growth = tonumber(ARGV[2]), 0
  if size + #ARGV > cap then
    for i = FIRST_CHANGE, #ARGV do
      local id = id_of(ARGV[i])
      growth = growth + (#ARGV[i] > #id + 1 and 1 or 0) - (find(id) and 1 or 0)
    end
  end
  return growth > 0 and size + growth > cap and FULL or DONE
end

-- Records the credit, and returns its member with the period's earlier credits added.
local function credited(id, member, old)
  local tag, finish, amount, burst = struct.unpack(TERMS, member, #id + 2)
  call('SET', record, struct.pack('>BI7', CREDIT_RECORD, amount), 'PXAT',
    string.format('%d', (now + ARGV[3]) / 1000 + expiry_shift))
  if old and not read_terms(id, old) then
    amount = math.min(MAX_AMOUNT, amount + select(3, read_terms(id, old)))
  end
  return id .. '\0' .. struct.pack(TERMS, tag, finish, amount, burst)
end

for _, id in ipairs(ended) do
  local old = find(id)
  if old then
    put(id, id .. '\0', old)
    size = size - 1
  else
    call('ZREM', ends, id)
  end
end
local reply = { now, check(), #ended }
for i = FIRST_CHANGE, reply[2] == DONE and #ARGV or 0 do
  local id = id_of(ARGV[i])
  local old = find(id)
  if put(id, record and credited(id, ARGV[i], old) or ARGV[i], old) then
    reply[#reply + 1] = i - FIRST_CHANGE
  end
end
call('ZREMRANGEBYRANK', journal, '0', -JOURNAL_LENGTH - 1)
return reply
