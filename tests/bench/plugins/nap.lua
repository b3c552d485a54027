-- Not in jobs.lua, since a script that names sleep gets one interpreter.
return function(r)
  if r.speed > 65 then weir.sleep(1) end
  return r
end
