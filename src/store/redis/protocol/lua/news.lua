-- A script of its own, after clock.lua; twin of src/store/memory/news_list.h. KEYS[1] is a sorted
-- set of news, scored in order of arrival, with an empty member at 0 that keeps it in being.
-- ARGV: the lifetime of news, 1 to listen, the last score read or -1, and this instance's news.
-- The reply is the time, whether anyone was listening, the last score, and the news that were read.

local MOST_KEPT = 1024
local key, lifetime, listening = KEYS[1], tonumber(ARGV[1]), ARGV[2] == '1'
local last = tonumber(redis.call('ZRANGE', key, '-1', '-1', 'WITHSCORES')[2])
local reply = { now, last and 1 or 0, last or 0 }

if listening then
  redis.call('ZADD', key, '0', '')
  redis.call('PEXPIREAT', key, string.format('%d', (now + lifetime) / 1000 + expiry_shift))
end
if ARGV[4] ~= '' and (last or listening) then
  reply[3] = math.max(now, reply[3] + 1)
  redis.call('ZADD', key, string.format('%d', reply[3]), ARGV[4])
  redis.call('ZREMRANGEBYSCORE', key, '(0', string.format('%d', now - lifetime))
  redis.call('ZREMRANGEBYRANK', key, '1', -MOST_KEPT - 1)
end
if ARGV[3] ~= '-1' then
  for i, news in ipairs(redis.call('ZRANGE', key, '(' .. ARGV[3], '+inf', 'BYSCORE')) do
    reply[3 + i] = news
  end
end
return reply
