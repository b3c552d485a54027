-- The benchmark's scripts. For each job it writes JOB.lua, a copy of this file that returns just that job.
local jobs = {}

jobs.label = function(r)
  if r.door > 0 or r.speed <= 55 then
    r.net = r.boarded - r.alighted
    r.label = r.line .. "/" .. r.bus
    return r
  end
end

local RENAMED, IGNORED = { vehicle = "bus", time = "ts" }, { "driver" }
jobs.reshape = function(r)
  if r.speed < 50 then return weir.map_fields(nil, r, RENAMED, IGNORED) end
end

jobs.slow = function(r)
  if r.speed < 50 then return r end
end

jobs.next_door = function(r)
  r.door = r.door + 1
  return r
end

jobs.patterns = function(r)
  r.number = tonumber(r.bus:match("%-(%d+)$"))
  r.line = r.line:gsub("^L", "Line ")
  return r
end

jobs.paths = function(r)
  r.north = r.gps.lat > 48.15
  return r
end

jobs.doors = function(r)
  for _, door in ipairs(r.doors) do
    door.net = door.count["in"] - door.count.out
  end
  return r
end

jobs.count_fields = function(r)
  local count = 0
  for _ in pairs(r) do count = count + 1 end
  r.fields = count
  return r
end

jobs.rebuild = function(r)
  return { vehicle = r.bus, time = r.ts, counts = { r.boarded, r.alighted }, crew = { driver = r.driver } }
end

jobs.decode = function(r)
  return weir.json.decode(r.line)
end

jobs.describe = function(r)
  r.cell = weir.geo.geohash(r.lat, r.lon, 7)
  r.ts = weir.time.format(r.ts)
  return r
end

jobs.lookup = function(r, ctx)
  local bus = ctx.tables.buses[r.bus]
  r.depot = bus.depot
  r.seats = bus.seats
  return r
end

jobs.counter = function(r, ctx)
  local seen = (ctx.state.seen or 0) + 1
  ctx.state.seen = seen
  r.seen = seen
  return r
end

-- The same, but only probes come out.
jobs.quiet_counter = function(r, ctx)
  ctx.state.seen = (ctx.state.seen or 0) + 1
  if r.probe then return r end
end

jobs.silence = {
  process = function(r, ctx)
    ctx.state.deadline = ctx.time + 6000
    ctx:timer(ctx.state.deadline)
  end,
  on_timer = function(time, ctx)
    if time == ctx.state.deadline then return { bus = ctx.key, silent_at = time } end
  end,
}

jobs.chart = {
  write = function(r)
    io.stdout:write(string.format("%5g %s\n", r.boarded, string.rep("#", r.boarded)))
  end,
}

-- A reducer: the auction with the most of a field, and the lowest such auction.
local function contend(best, most, auction)
  if not best.most or most > best.most or most == best.most and auction < best.auction then
    best.most, best.auction = most, auction
  end
end

jobs.top = {
  options = { by = { type = "text", required = true } },
  add = function(best, r, ctx) contend(best, r[ctx.options.by], r.auction) end,
  merge = function(best, other)
    if other.most then contend(best, other.most, other.auction) end
  end,
  result = function(best) return { auction = best.auction, most = best.most } end,
}

return jobs
