-- Reads or replaces a batch of records. It knows nothing of what they say.
--
-- KEYS: for each request, the record and the index of its breaker.
-- ARGV: the channel, then four values for each request:
--   the version to replace ('read' to write nothing, 'any' to write regardless),
--   the new record, its lifetime in milliseconds, and '1' if the index should list it.
-- Reply: the time in seconds and microseconds, then one string for each request. That is the
--   stored value after 'w' if it was written or 'r' if not, or only 'x' if it is not a string.

local channel = ARGV[1]

-- Gives nil for a key of another type. Any other error ends the script, and names the command,
-- because the server's own message often does not.
local function run(command, ...)
  local reply = redis.pcall(command, ...)
  if type(reply) ~= 'table' or not reply.err then return reply end
  if reply.err:find('WRONGTYPE') then return nil end
  error(command .. ' ' .. (... or '') .. ': ' .. reply.err, 0)
end

local function update_index(index, key, is_listed, lifetime, now)
  if not is_listed then
    run('ZREM', index, key)
  elseif run('ZADD', index, now + lifetime, key) then
    run('ZREMRANGEBYSCORE', index, 0, now)
    run('PEXPIRE', index, math.max(lifetime, run('PTTL', index)))
  end
end

local function serve(key, index, replaces, record, lifetime, is_listed, now)
  local stored = run('GET', key)
  if stored == nil then return 'x' end
  stored = stored or ''
  local digits = stored:match('^(%d+) ')
  local version = digits and #digits <= 15 and tonumber(digits) or 0
  if replaces ~= 'any' and tonumber(replaces) ~= version then return 'r' .. stored end

  -- Versions follow the clock, so that they still grow after the record has expired.
  local is_recent = version >= now and version < now + 5000
  stored = string.format('%.0f %s', is_recent and version + 1 or now, record)
  run('SET', key, stored, 'PX', lifetime)
  update_index(index, key, is_listed, lifetime, now)
  run('PUBLISH', channel, stored .. '\n' .. key)
  return 'w' .. stored
end

local succeeded, result = pcall(function()
  local time = run('TIME')
  local now = time[1] * 1000 + math.floor(time[2] / 1000)
  local replies = {}
  for i = 1, #KEYS / 2 do
    local replaces, record, lifetime, is_listed = unpack(ARGV, 4 * i - 2, 4 * i + 1)
    replies[i] =
      serve(KEYS[2 * i - 1], KEYS[2 * i], replaces, record, tonumber(lifetime), is_listed == '1', now)
  end
  return { time[1], time[2], replies }
end)
return succeeded and result or redis.error_reply('REFUSED ' .. tostring(result))
