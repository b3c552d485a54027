return {
  summary = "Multiplies a field by a factor",
  options = {
    { name = "field", type = "text", required = true, help = "The field to change" },
    { name = "factor", type = "float", default = 1, help = "What to multiply it by" },
  },

  -- Return nothing to drop the record. An error sets it aside, and the run goes on.
  process = function(record, ctx)
    local field = ctx.options.field
    record[field] = record[field] * ctx.options.factor
    return record
  end,
}
