-- Passengers on board, per bus.
return function(stop, ctx)
  ctx.state.load = (ctx.state.load or 0) + stop.boarded - stop.alighted
  stop.load = ctx.state.load
  return stop
end
