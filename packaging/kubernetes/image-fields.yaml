# Whatever renames the controller's image also renames it in WEIR_IMAGE, for the workers.
images:
  - {kind: Deployment, path: "spec/template/spec/containers[]/env[]/value"}
