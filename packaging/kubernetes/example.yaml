apiVersion: weir.dev/v1alpha1
kind: BufferService
metadata:
  name: default
spec:
  jetstream: {}
---
apiVersion: weir.dev/v1alpha1
kind: Pipeline
metadata:
  name: buses
spec:
  scale: {max: 8}
  pipeline: |
    sources = { doors = { use = "nats"; url = "${WEIR_CLUSTER}"; stream = "doors"; }; };
    transforms = { load = { use = "./load.lua"; key = "bus"; }; };
    sinks = { loads = { use = "nats"; url = "${WEIR_CLUSTER}"; stream = "loads"; }; };
  files:
    load.lua: |
      return function(stop, ctx)
        ctx.state.load = (ctx.state.load or 0) + stop.boarded - stop.alighted
        stop.load = ctx.state.load
        return stop
      end
