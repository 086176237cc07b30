#!lua flags=no-writes
-- Reads a batch in flight, if the lease is still held.
-- KEYS: state, batches
-- ARGV: token, batch number
-- Returns {id, batch}.
if redis.call('HGET', KEYS[1], 'token') ~= ARGV[1] then
  return redis.error_reply('LEASE lost')
end
return redis.call('HMGET', KEYS[2], ARGV[2] .. ':id', ARGV[2])
