local function count_in(state, weighted, weight)
  state.weighted = (state.weighted or 0) + weighted
  state.weight = (state.weight or 0) + weight
end

return {
  summary = "Gives the mean of one field, weighted by another",
  options = {
    { name = "value", type = "text", required = true, help = "The field to average" },
    { name = "weight", type = "text", required = true, help = "Its weight" },
  },

  -- `state` belongs to one window. It starts empty, and is checkpointed.
  add = function(state, record, ctx)
    local weight = record[ctx.options.weight]
    count_in(state, record[ctx.options.value] * weight, weight)
  end,

  -- Joins the parts of a sliding window, or two sessions.
  merge = function(into, from, ctx)
    count_in(into, from.weighted or 0, from.weight or 0)
  end,

  result = function(state, ctx)
    return { mean = (state.weight or 0) ~= 0 and state.weighted / state.weight or weir.null }
  end,
}
