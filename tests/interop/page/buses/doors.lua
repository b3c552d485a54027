-- Made-up door counts of five buses, each on a loop of its own. A few counts are unreadable.
local BUSES, STOPS, EVENTS_PER_STOP = 5, 22, 60

local function place(bus, stop)
  local angle, side = 2 * math.pi * stop / STOPS + bus, 2 * math.pi * bus / BUSES
  local reach = 1 + 0.22 * math.sin(3 * angle + bus) + 0.1 * math.cos(5 * angle)
  return 52.52 + 0.011 * math.sin(side) + 0.008 * reach * math.sin(angle),
    13.405 + 0.024 * math.cos(side) + 0.015 * reach * math.cos(angle)
end

local function rounded(degrees)
  return math.floor(degrees * 1e5) / 1e5
end

return {
  run = function(ctx)
    for n = 1, math.huge do
      for bus = 1, BUSES do
        local lat, lon = place(bus, (n + 13 * bus) // EVENTS_PER_STOP)
        if math.random() < 0.75 + 0.2 * math.sin(n / 90) then
          ctx:emit({
            bus = "bus-" .. bus, ts = os.time(), lat = rounded(lat), lon = rounded(lon),
            boarded = math.random(1500) == 1 and "n/a" or math.random(0, 2), alighted = math.random(0, 2),
          })
        end
      end
      weir.sleep("50ms")
    end
  end,
}
