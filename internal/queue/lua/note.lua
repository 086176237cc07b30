#!lua flags=allow-oom
-- Moves the end of the lease and sets fields of the state, if the lease is still held.
-- KEYS: state
-- ARGV: token, ms from now at which the lease ends, then fields and values
local state = KEYS[1]
if redis.call('HGET', state, 'token') ~= ARGV[1] then
  return redis.error_reply('LEASE lost')
end
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
redis.call('HSET', state, 'expires', now + ARGV[2], 'noted', now, unpack(ARGV, 3))
return 1
