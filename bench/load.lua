-- wrk's side of a load. There is no response(), which would make wrk copy every header and body into Lua.
-- Arguments: a file with the request, the number of repeated prompts, every how many requests comes a new prompt
-- (0: never), and eight characters that no other run uses.
local format = string.format
local before, between, after, repeated, every, run
local ready = {}
local sent = 0
new_prompts = 0

function init(args)
  local template = io.open(args[1], "rb"):read("*a")
  repeated, every, run = tonumber(args[2]), tonumber(args[3]), args[4]
  local label_from, label_to = template:find("@+")
  local id_from, id_to = template:find("#+")
  before = template:sub(1, label_from - 1)
  between = template:sub(label_to + 1, id_from and id_from - 1)
  -- A request with no place for an id is repeated byte for byte.
  after = id_from and template:sub(id_to + 1)
  for index = 0, repeated - 1 do
    ready[index] = before .. format("%016d", index) .. between
  end
end

function request()
  sent = sent + 1
  local start
  if every > 0 and sent % every == 0 then
    new_prompts = new_prompts + 1
    start = before .. format("%s%08x", run, sent) .. between
  else
    start = ready[math.random(repeated) - 1]
  end
  if not after then return start end
  return start .. format("%s%08x", run, sent) .. after
end

local only_thread

function setup(thread)
  only_thread = thread
end

function done(summary, latency)
  local errors = summary.errors
  print(format(
    '{"requests":%d,"seconds":%f,"p50Ms":%f,"p99Ms":%f,"newPrompts":%d,"badStatuses":%d,"broken":%d}',
    summary.requests, summary.duration / 1e6, latency:percentile(50) / 1e3,
    latency:percentile(99) / 1e3, only_thread:get("new_prompts"), errors.status,
    errors.connect + errors.read + errors.write + errors.timeout))
end
