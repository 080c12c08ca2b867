-- Twin of src/algorithms/concurrency.cc. A head (tag, slots held, last serial) has the score -1.
-- Each lease is (tag, time granted, serial, cost), scored by its expiry.
algorithms[7] = function(limit, lease)
  local TAG, HEAD, HEAD_SIZE, LEASE, LEASE_SIZE = 0x17, '>BI7I6', 14, '>BI7I6I7', 21
  local MOST_DROPPED, LOOK_AHEAD = 256, 1024
  local now_text, expiry_score = string.format('%d', now), string.format('%d', now + lease)

  local function cost_of(member)
    if #member ~= LEASE_SIZE or byte(member) ~= TAG then
      error(FOREIGN)
    end
    return (unpack_bytes('>I7', member, 15))
  end

  local function last_expiry(key)
    local last = call('ZRANGE', key, '-1', '-1', 'WITHSCORES')
    return last[1] and cost_of(last[1]) and tonumber(last[2]) or 0
  end

  local function save_head(set)
    if set.held <= 0 then
      set.head = false
      return call('DEL', set.key)
    end
    local head = pack(HEAD, TAG, set.held, set.serial)
    call('ZADD', set.key, '-1', head)
    if set.head then
      call('ZREM', set.key, set.head)
    end
    set.head = head
  end

  local function drop_expired(set)
    local found = call('ZRANGE', set.key, '-inf', now_text, 'BYSCORE', 'LIMIT', '0', '257')
    local head = found[1]
    if not head or #head ~= HEAD_SIZE or byte(head) ~= TAG then
      error(FOREIGN)
    end
    set.head, set.held, set.serial = head, unpack_bytes('>I7I6', head, 2)
    if #found > 1 then
      for i = 2, #found do
        set.held = set.held - cost_of(found[i])
      end
      call('ZREMRANGEBYRANK', set.key, '1', #found - 1)
      save_head(set)
      if #found > MOST_DROPPED then
        error(AGAIN)
      end
    end
  end

  local function open(slot)
    local key = KEYS[strings - slot]
    local set = { key = key, head = false, held = 0, serial = 0, ends = last_expiry(key) }
    if set.ends > 0 then
      drop_expired(set)
    end
    set.found_held, set.found_end, set.found_serial = set.held, set.ends, set.serial
    return limit - set.held, set
  end

  local function extend_key(set)
    set.ends = max(set.ends, now + lease)
    call('PEXPIREAT', set.key, expiry_text(set.ends))
  end

  local function charge(_, cost, times, set)
    for _ = 1, times do
      set.held, set.serial = set.held + cost, set.serial + 1
      call('ZADD', set.key, expiry_score, pack(LEASE, TAG, now, set.serial, cost))
    end
    save_head(set)
    extend_key(set)
    return now, set.serial
  end

  local function correct(_, delta, mark_at, serial, set)
    if call('ZREM', set.key, pack(LEASE, TAG, mark_at, serial, -delta)) == 0 then
      return true
    end
    set.held = set.held + delta
    save_head(set)
  end

  local function renew(cost, mark_at, serial, set)
    local member = pack(LEASE, TAG, mark_at, serial, cost)
    if not call('ZSCORE', set.key, member) then
      return true
    end
    call('ZADD', set.key, 'GT', expiry_score, member)
    extend_key(set)
  end

  local function room_at(set, need)
    local excess = set.held + need - limit
    if excess <= 0 then
      return now
    end
    local leases = call('ZRANGE', set.key, '1', min(excess, LOOK_AHEAD), 'WITHSCORES')
    for i = 1, #leases, 2 do
      excess = excess - cost_of(leases[i])
      if excess <= 0 then
        return tonumber(leases[i + 1])
      end
    end
    return set.ends
  end

  local function summarize(set, need)
    return pack('>I7I7I7I7I6', set.found_held, need and room_at(set, need) or 0, set.found_end, now,
      set.found_serial + 1)
  end

  return open, charge, correct, summarize, renew
end
