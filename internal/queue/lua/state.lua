#!lua flags=no-writes
-- Reads a queue's state and sizes at one instant.
-- KEYS: state, list, delayed, priority
-- Returns fields and values, as HGETALL does.
local state, list, delayed, priority = unpack(KEYS)
local out = redis.call('HGETALL', state)
local function put(field, value)
  out[#out + 1] = field
  out[#out + 1] = type(value) == 'number' and string.format('%.0f', value) or value
end

local wrong = {}
local function is(key, want)
  local got = redis.call('TYPE', key).ok
  if got ~= want and got ~= 'none' then
    wrong[#wrong + 1] = key .. ' is a ' .. got .. ', not a ' .. want
  end
  return got == want
end

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
put('now', now)
if is(list, 'list') then put('waiting', redis.call('LLEN', list)) end
if is(priority, 'zset') then put('priority', redis.call('ZCARD', priority)) end
if is(delayed, 'zset') then
  put('delayed', redis.call('ZCARD', delayed))
  put('due', redis.call('ZCOUNT', delayed, '-inf', now))
  put('distant', redis.call('ZCOUNT', delayed, 1e13, '+inf'))
  put('next_due', redis.call('ZRANGE', delayed, 0, 0, 'WITHSCORES')[2])
end
put('wrong_type', table.concat(wrong, '; '))
return out
