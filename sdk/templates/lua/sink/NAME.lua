return {
  summary = "Draws a field as a bar chart on standard output",
  options = {
    { name = "field", type = "text", required = true, help = "The field to draw" },
  },

  -- A restart may repeat a bar. For exactly once, add prepare, commit and abort.
  write = function(record, ctx)
    local length = tonumber(record[ctx.options.field] or "")
    if not length or length < 0 or length > 60 then
      error(ctx.options.field .. " is not a number from 0 to 60")
    end
    io.stdout:write(string.format("%5g %s\n", length, string.rep("#", math.floor(length))))
    io.stdout:flush()
  end,
}
