import { INSTANCE_ID_LENGTH } from '../owner.ts';
import { FORMATS, MAX_STAMP_BYTES } from '../stamp.ts';
import { FIRST_LEASE_MS, MAX_LOG_RECORDS, MAX_UPDATE_RECORDS, newLogId, type Position, READ_BYTES } from '../store.ts';
import { PURGE_CHANNEL } from './names.ts';
import { Script } from './script.ts';

const KNOWN = `reprise[${FORMATS.join('')}]`;

export const logArguments = (known: Position) => [known.log, String(known.generation), newLogId()];

/**
 * Opens the purge log. KEYS[1] is the log; ARGV[1..3] are the caller's log id and generation, and an unused id.
 *
 * The log is one sorted set of target → generation. Its own id, generation and floor are members too, with negated
 * scores, so that an eviction takes all of it or none. Whatever was stamped before the floor counts as purged.
 */
const LOG = `
local function digits(number) return string.format('%.0f', number) end
local function size(score) return math.abs(tonumber(score or 0)) end
local head = redis.call('ZMSCORE', KEYS[1], '#id', '#generation', '#floor')
local log, generation, floor = head[1] and digits(size(head[1])), size(head[2]), size(head[3])
local known = tonumber(ARGV[2])
-- A log that is behind its caller was restored from a snapshot, and has forgotten purges.
if not log or (log == ARGV[1] and generation < known) then
  log, generation, floor = ARGV[3], 0, 0
  if head[1] then redis.call('UNLINK', KEYS[1]) end
  redis.call('ZADD', KEYS[1], '-' .. log, '#id')
end

local function update()
  local from, purged = generation, {}
  if log == ARGV[1] and known < generation and known >= floor then
    purged = redis.call('ZRANGEBYSCORE', KEYS[1], '(' .. ARGV[2], '+inf', 'WITHSCORES', 'LIMIT', 0, ${MAX_UPDATE_RECORDS + 1})
    if #purged > ${2 * MAX_UPDATE_RECORDS} then purged = {} else from = known end
  end
  return log .. ' ' .. digits(generation) .. ' ' .. digits(from) .. ' ' .. table.concat(purged, ' ')
end
`;

/** Judges a slice of values with at most one command. A slice is small enough for Lua's `unpack`. */
const JUDGE = `
local SLICE = 100
local function judge(values, readerTargets)
  local dead, doubtful, names, place = {}, {}, {}, {}
  for i = 1, #values do
    local id, stamp, targets = string.match(values[i] or '', '^${KNOWN} [btl] (%d+) (%d+) ([^\\n]*)\\n')
    stamp = tonumber(stamp)
    if id and (id ~= log or stamp < floor or stamp > generation) then
      dead[i] = true
    elseif id and stamp < generation then
      doubtful[i] = { stamp, targets .. ' ' .. readerTargets(i) }
      for name in string.gmatch(doubtful[i][2], '%S+') do
        if not place[name] then names[#names + 1] = name; place[name] = #names end
      end
    end
  end
  local purgedAt = #names > 0 and redis.call('ZMSCORE', KEYS[1], unpack(names))
  for i, doubt in pairs(doubtful) do
    for name in string.gmatch(doubt[2], '%S+') do
      if tonumber(purgedAt[place[name]] or 0) > doubt[1] then dead[i] = true end
    end
  end
  return dead
end
`;

/** What a live value, or none, is to a reader: its length, `-` absent, `+` leased to the reader, or `@owner` busy. */
const SLOT = `
local function holderOf(value) return value and string.match(value, '^reprise1 l [^\\n]*\\n([%w-]+)$') end
local function slot(key, value, owner, stamp)
  local holder = holderOf(value)
  if value and not holder then return tostring(#value), value end
  if owner == '' and not holder then return '-', '' end
  if holder and holder:sub(1, ${INSTANCE_ID_LENGTH}) ~= owner:sub(1, ${INSTANCE_ID_LENGTH}) then return '@' .. holder, '' end
  -- A Redis that refuses the lease should still answer the other queries.
  return redis.pcall('SET', key, 'reprise1 l ' .. stamp .. '\\n' .. owner, 'PX', ${FIRST_LEASE_MS}).err and '-' or '+', ''
end
`;

/**
 * KEYS[2..] are entries; each has two arguments, the reader's targets and an owner or ''.
 * Answers the update, a line with a word for each slot, then the values.
 */
export const READ = new Script(`${LOG}${JUDGE}${SLOT}
local words, reply, bytes = {}, { update(), '\\n', '', '\\n' }, 0
local position = log .. ' ' .. digits(generation) .. ' '
for first = 2, #KEYS, SLICE do
  local values = redis.call('MGET', unpack(KEYS, first, math.min(first + SLICE - 1, #KEYS)))
  local dead = judge(values, function(i) return ARGV[2 * (first + i - 1)] end)
  for i = 1, #values do
    local at = first + i - 1
    local word, value = slot(KEYS[at], not dead[i] and values[i], ARGV[2 * at + 1], position .. ARGV[2 * at])
    bytes = bytes + #value
    if bytes > ${READ_BYTES} and #words > 0 then break end
    words[#words + 1], reply[#reply + 1] = word, value
    if bytes > ${READ_BYTES} then break end
  end
  if bytes > ${READ_BYTES} then break end
end
reply[3] = table.concat(words, ' ')
return table.concat(reply)
`);

/**
 * KEYS are entries; each has two arguments, its lifetime and its value. Putting a later entry back, which is rare,
 * saves a command on every other write.
 */
export const WRITE = new Script(`
local STAMP = '^${KNOWN} [bt] (%d+) (%d+) '
for at, key in ipairs(KEYS) do
  local ms, value = ARGV[2 * at - 1], ARGV[2 * at]
  local held = redis.call('SET', key, value, 'PX', ms, 'GET')
  local heldLog, heldGeneration = string.match(held or '', STAMP)
  local log, generation = string.match(value, STAMP)
  if log and heldLog == log and tonumber(heldGeneration) > tonumber(generation) then
    local head = string.match(held, '^[^\\n]*\\n([^\\n]*)')
    local expiresAt = string.match(head, '"expiresAt":(%d+)')
    if expiresAt then redis.call('SET', key, held, 'PXAT', expiresAt) else redis.call('SET', key, held, 'PX', ms) end
  end
end
return ''
`);

/**
 * KEYS[2..] are entries to delete. ARGV[4] is the time, ARGV[5] how long records are kept, ARGV[6..] the targets.
 * A generation is the time of its purge, or one more than the last, so the same score ages a record.
 */
export const PURGE = new Script(`${LOG}
for first = 2, #KEYS, 1000 do redis.call('UNLINK', unpack(KEYS, first, math.min(first + 999, #KEYS))) end
generation = math.max(generation + 1, tonumber(ARGV[4]))
local score = digits(generation)
for first = 6, #ARGV, 1000 do
  local members = { '-' .. score, '#generation' }
  for i = first, math.min(first + 999, #ARGV) do members[#members + 1] = score; members[#members + 1] = ARGV[i] end
  -- A full Redis lets a script add something once it has tried to remove something. A purge is how room is made.
  if type(redis.pcall('ZADD', KEYS[1], unpack(members))) == 'table' then
    redis.call('ZREM', KEYS[1], '#nothing')
    redis.call('ZADD', KEYS[1], unpack(members))
  end
end

local aged = redis.call('ZCOUNT', KEYS[1], 1, digits(math.max(0, tonumber(ARGV[4]) - tonumber(ARGV[5]))))
local excess = math.max(aged, redis.call('ZCOUNT', KEYS[1], 1, '+inf') - ${MAX_LOG_RECORDS})
if excess > 0 then
  local last = redis.call('ZRANGEBYSCORE', KEYS[1], 1, '+inf', 'WITHSCORES', 'LIMIT', excess - 1, 1)
  floor = math.max(floor, tonumber(last[2]))
  redis.call('ZADD', KEYS[1], '-' .. digits(floor), '#floor')
  redis.call('ZREMRANGEBYSCORE', KEYS[1], 1, digits(floor))
end
redis.pcall('PUBLISH', '${PURGE_CHANNEL}', score)
return update()
`);

/** Deletes the dead among KEYS[2..], reading only as far as the longest stamp line. Answers how many. */
export const ERASE = new Script(`${LOG}${JUDGE}
local erased = 0
for first = 2, #KEYS, SLICE do
  local heads, doomed = {}, {}
  for at = first, math.min(first + SLICE - 1, #KEYS) do
    local start = redis.pcall('GETRANGE', KEYS[at], 0, ${MAX_STAMP_BYTES - 1})
    heads[#heads + 1] = type(start) == 'string' and start
  end
  for i in pairs(judge(heads, function() return '' end)) do doomed[#doomed + 1] = KEYS[first + i - 1] end
  if #doomed > 0 then erased = erased + redis.call('UNLINK', unpack(doomed)) end
end
return tostring(erased)
`);

/** KEYS[1] is the entry, ARGV[1] the owner, ARGV[2] the new lifetime. PEXPIRE with 0 deletes. */
export const EXTEND_LEASE = new Script(`${SLOT}
if holderOf(redis.call('GET', KEYS[1])) == ARGV[1] then redis.call('PEXPIRE', KEYS[1], ARGV[2]) end
return ''
`);

// The parts of READ and ERASE, for a cluster.

const LINE = `
local function lineOf(value) return type(value) == 'string' and string.match(value, '^(${KNOWN} [btl] [^\\n]*)\\n') or '' end
local function storedLine() return lineOf(redis.pcall('GETRANGE', KEYS[1], 0, ${MAX_STAMP_BYTES - 1})) end
`;

/**
 * KEYS[1] is an entry. ARGV is a log id and generation, the reader's targets, an owner or '', and a stamp line that is
 * known to be dead. Answers as READ does, with the stamp line of a value or another's lease in place of the update.
 */
export const CLAIM = new Script(`${SLOT}${LINE}
local held = redis.call('MGET', KEYS[1])[1]
local line = lineOf(held)
if line ~= '' and line == ARGV[5] then held = false end
local word, value = slot(KEYS[1], held, ARGV[4], ARGV[1] .. ' ' .. ARGV[2] .. ' ' .. ARGV[3])
return ((word == '+' or word == '-') and '' or line) .. '\\n' .. word .. '\\n' .. value
`);

/** ARGV[4..] are stamp lines, each with its reader's targets. Answers the update, and a line with the places of the dead. */
export const VERDICTS = new Script(`${LOG}${JUDGE}
local places, count = {}, (#ARGV - 3) / 2
for before = 0, count - 1, SLICE do
  local lines = {}
  for i = 1, math.min(SLICE, count - before) do lines[i] = ARGV[2 * (before + i) + 2] .. '\\n' end
  local dead = judge(lines, function(i) return ARGV[2 * (before + i) + 3] end)
  for i in pairs(dead) do places[#places + 1] = digits(before + i - 1) end
end
return update() .. '\\n' .. table.concat(places, ' ')
`);

export const STAMP_LINE = new Script(`${LINE}return storedLine()`);

/** Deletes KEYS[1] if its stamp line is still ARGV[1]. */
export const DROP = new Script(
  `${LINE}return tostring(storedLine() == ARGV[1] and redis.call('UNLINK', KEYS[1]) or 0)`,
);
