return {
  summary = "Reads and writes lines of words such as bus=M41 boarded=3, with values as text",

  -- An error sets the line aside, and the run goes on.
  decode = function(line, ctx)
    local record = weir.record() -- unlike a plain table, a record keeps its fields in order
    for word in line:gmatch("[^ ]+") do
      local name, value = word:match("^(.-)=(.*)$")
      assert(name, "expected a line such as name=value name=value")
      record[name] = value
    end
    return record
  end,

  encode = function(record, ctx)
    local words = {}
    for name, value in pairs(record) do
      local text = type(value) == "string" and value or weir.json.encode(value)
      assert(not name:find("[= \r\n]") and not text:find("[ \r\n]"), "a name or value holds a separator")
      table.insert(words, name .. "=" .. text)
    end
    return table.concat(words, " ")
  end,
}
