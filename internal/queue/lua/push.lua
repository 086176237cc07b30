#!lua
-- Adds all the entries or none. Having no flags, the script is refused when Redis is full.
-- KEYS: state, list, and if there is a limit or a sorted entry: priority, delayed, delayed ids
-- ARGV: generation of the layout that routed the entries, limit of the backlog or 0, number
--   of list entries, those entries, then for each sorted entry: place, score, "@id", entry
-- Returns -1 if it added them, -2 if the gate is closed, else how many would fit.
local state, list, priority, delayed, delayedIDs = unpack(KEYS)
local last = 3 + ARGV[3]

local gate = redis.call('HGET', state, 'gate')
if gate and tonumber(gate) > tonumber(ARGV[1]) then
  return -2
end

local now
if priority then
  local time = redis.call('TIME')
  now = time[1] * 1000 + math.ceil(time[2] / 1000)
  -- A script is not rolled back on an error, so keys of the wrong type must fail here.
  local sorted = last < #ARGV
  local function count(...)
    local n = (sorted and redis.call or redis.pcall)(...)
    return type(n) == 'number' and n or 0
  end
  local backlog = redis.call('LLEN', list) + (redis.call('HGET', state, 'flying') or 0) +
    count('ZCARD', priority) + count('ZCOUNT', delayed, '-inf', now)
  if ARGV[2] ~= '0' and backlog + ARGV[3] + (#ARGV - last) / 4 > tonumber(ARGV[2]) then
    return math.max(ARGV[2] - backlog, 0)
  end
  -- A resent push may change nothing else, and WAIT waits only for a command that wrote.
  if sorted then redis.call('HINCRBY', state, 'sorted_pushes', 1) end
end

for i = 4, last, 1000 do -- unpack() fails near 8000
  redis.call('RPUSH', list, unpack(ARGV, i, math.min(i + 999, last)))
end
for i = last + 1, #ARGV, 4 do
  local place, score, id, entry = unpack(ARGV, i, i + 3)
  if place == 'after' then score = now + score end
  if place == 'priority' then
    redis.call('ZADD', priority, 'NX', score, entry)
  elseif redis.call('ZADD', delayed, 'NX', score, entry) == 1 and id ~= '' then
    if redis.call('ZADD', delayedIDs, 'NX', score, id) == 0 then
      -- The id has several entries, and its score leads to only one. No id holds this byte.
      redis.call('ZADD', delayedIDs, 'GT', score, id .. '\255')
    end
  end
end
return -1
