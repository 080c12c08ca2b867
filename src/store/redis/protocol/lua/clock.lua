-- The only source of time. Tests replace this file, and nothing else, with a manual clock.

-- Read once: in Redis 7.0, TIME moves on within a script.
local server_time = redis.call('TIME')
local now = server_time[1] * 1000000 + server_time[2]
-- Added to every expiry, in milliseconds.
local expiry_shift = 0
