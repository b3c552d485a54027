local LAST, FAILS_AT = 80, 60

-- ctx.state is rolled back by the failure, so only a file can remember that it has happened.
local function fail_once()
  local note = io.open("failed-once")
  if note then
    note:close()
    return
  end
  assert(io.open("failed-once", "w")):close()
  weir.fail("failing on purpose before event " .. FAILS_AT)
end

return {
  run = function(ctx)
    if not ctx.state.n then
      ctx.state.n = 0
      ctx:emit({ marker = "start" })
    end
    for n = ctx.state.n + 1, LAST do
      if n == FAILS_AT then fail_once() end
      weir.sleep("20ms")
      ctx.state.n = n
      ctx:emit({ n = n })
    end
    if not ctx.state.ended then
      ctx.state.ended = true
      ctx:emit({ marker = "end", last = LAST })
    end
  end,
}
