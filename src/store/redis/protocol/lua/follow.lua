-- A script of its own, after page.lua. Reads the journal KEYS[1] from after its member ARGV[1].
-- If that member is gone, or is '' while the journal has members, the reply has the newest one.
if not redis.call('ZSCORE', KEYS[1], ARGV[1]) then
  local newest = redis.call('ZRANGE', KEYS[1], '-1', '-1')[1]
  return { now, (newest or ARGV[1] ~= '') and LOST or AT_END, newest }
end
local function bound_after(member)
  return string.format('(%d', (struct.unpack('>I7', member)))
end
return page(bound_after(ARGV[1]), '+inf', 'BYSCORE', bound_after)
