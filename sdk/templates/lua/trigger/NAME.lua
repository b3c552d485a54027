return {
  summary = "Fires once a field's total reaches a limit",
  options = {
    { name = "field", type = "text", required = true, help = "The field to add up" },
    { name = "limit", type = "float", default = 100, help = "The total that fires" },
  },

  -- "fire" ends a result after this record, and "cut" before it. ctx.state belongs to the window's key.
  on_record = function(record, ctx)
    ctx.state.total = (ctx.state.total or 0) + (record[ctx.options.field] or 0)
    if ctx.state.total >= ctx.options.limit then
      ctx.state.total = nil
      return "fire"
    end
  end,
}
