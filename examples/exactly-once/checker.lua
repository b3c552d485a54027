local function listed(numbers)
  return #numbers > 0 and table.concat(numbers, " ") or "none"
end

local function verdict(seen, last)
  local duplicates, gaps = {}, {}
  for n = 1, last do
    if not seen[n] then
      table.insert(gaps, n)
    elseif seen[n] > 1 then
      table.insert(duplicates, n)
    end
  end
  return { events = last, duplicates = listed(duplicates), gaps = listed(gaps) }
end

return function(event, ctx)
  ctx.state.seen = ctx.state.seen or {}
  local seen = ctx.state.seen
  if event.n then
    seen[event.n] = (seen[event.n] or 0) + 1
  elseif event.marker == "end" then
    return verdict(seen, event.last)
  end
end
