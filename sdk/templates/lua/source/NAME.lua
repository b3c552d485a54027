return {
  summary = "Makes the squares of 1, 2, 3 and so on",
  options = {
    { name = "count", type = "int", default = 10, min = 0, max = 1e9, help = "How many records to make" },
  },

  -- After a restart this runs anew with the checkpointed ctx.state, so update that before each emit.
  run = function(ctx)
    for n = (ctx.state.made or 0) + 1, ctx.options.count do
      ctx.state.made = n
      ctx:emit({ n = n, square = n * n })
    end
  end,
}
