-- Keeps each kind of value that a script's state can hold.
return {
  process = function(record, ctx)
    ctx.state.kinds = { record, { [0.5] = true, name = "x" }, weir.json.decode("[]"), 7 }
    ctx:timer(ctx.time + 60000)
  end,
  on_timer = function() end,
}
