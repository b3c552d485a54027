apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: vertices.weir.dev
spec:
  group: weir.dev
  scope: Namespaced
  names: {kind: Vertex, plural: vertices, singular: vertex, categories: [weir]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
        scale:
          specReplicasPath: .spec.replicas
          statusReplicasPath: .status.replicas
          labelSelectorPath: .status.selector
      additionalPrinterColumns:
        - {name: Phase, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - {name: Desired, type: integer, jsonPath: .spec.replicas}
        - {name: Ready, type: integer, jsonPath: .status.readyReplicas}
        - {name: Pending, type: integer, jsonPath: .status.pending}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Parts, type: string, jsonPath: .spec.parts, priority: 1}
      schema:
        openAPIV3Schema:
          description: A group of a Pipeline's workers. The controller makes it, and only replicas is for others to set.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [pipeline, revision, scale, pod]
              properties:
                replicas: {type: integer, format: int32, minimum: 0, default: 1}
                pipeline: {type: string}
                revision: {description: Workers of two revisions never run together., type: string}
                parts: {description: 'Those that it runs, if not all.', type: array, items: {type: string}}
                scale:
                  type: object
                  required: [min, max, cooldownSeconds, wakeSeconds]
                  x-kubernetes-validations:
                    - rule: self.min <= self.max
                      message: min is above max
                  properties:
                    min: {type: integer}
                    max: {type: integer}
                    cooldownSeconds: {type: integer, format: int32}
                    wakeSeconds: {type: integer, format: int32}
                    disabled: {type: boolean}
                pod:
                  description: The spec of each worker's pod.
                  type: object
                  x-kubernetes-map-type: atomic
                  x-kubernetes-preserve-unknown-fields: true
            status:
              type: object
              properties:
                observedGeneration: {type: integer}
                selector: {type: string}
                replicas: {type: integer}
                readyReplicas: {type: integer}
                desiredReplicas: {description: What spec.replicas became at lastScaleTime., type: integer}
                lastScaleTime: {type: string, format: date-time}
                surplusSince: {description: Since when it has had workers to spare., type: string, format: date-time}
                startedRevision: {description: The last of which a worker became ready., type: string}
                pending: {type: integer}
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string}
                      status: {type: string}
                      reason: {type: string}
                      message: {type: string}
                      observedGeneration: {type: integer}
                      lastTransitionTime: {type: string, format: date-time}
