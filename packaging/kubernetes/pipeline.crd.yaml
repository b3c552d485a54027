# No part of the spec is left open: an object nested too deep for the controller to read would stop it for everyone.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: pipelines.weir.dev
spec:
  group: weir.dev
  scope: Namespaced
  names: {kind: Pipeline, plural: pipelines, singular: pipeline, categories: [weir]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: Workers, type: integer, jsonPath: .status.workers}
        - {name: Pending, type: integer, jsonPath: .status.pending}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Message, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].message'}
      schema:
        openAPIV3Schema:
          description: A weir pipeline, on as many workers as its backlog calls for.
          type: object
          required: [spec]
          properties:
            metadata:
              type: object
              properties:
                name: {type: string, maxLength: 40, pattern: '^[a-z]([-a-z0-9]*[a-z0-9])?$'}
            spec:
              type: object
              required: [pipeline]
              properties:
                pipeline: {description: The text of the pipeline file., type: string}
                files:
                  description: Scripts and other files that lie beside it, by name.
                  type: object
                  additionalProperties: {type: string}
                  x-kubernetes-validations:
                    - rule: "!('pipeline.conf' in self)"
                      message: pipeline.conf is the name of spec.pipeline
                bufferService:
                  type: string
                  default: default
                  x-kubernetes-validations:
                    - rule: self == oldSelf
                      message: the state would be left behind; make another Pipeline
                image: {description: By default the controller's own., type: string, minLength: 1}
                secrets:
                  description: >-
                    Each key of these Secrets is an environment variable, and the file /etc/weir/secrets/SECRET/KEY.
                  type: array
                  x-kubernetes-list-type: set
                  items: {type: string}
                scale:
                  type: object
                  x-kubernetes-validations:
                    - rule: self.min <= self.max
                      message: min is above max
                  properties:
                    min: {type: integer, minimum: 0, default: 0}
                    max: {type: integer, minimum: 1, maximum: 1000, default: 10}
                    cooldownSeconds:
                      description: The least time between two changes, and how long a worker is spare before it stops.
                      type: integer
                      format: int32
                      minimum: 0
                      default: 30
                    wakeSeconds:
                      description: After this long with no worker, one is started to look at the sources.
                      type: integer
                      format: int32
                      minimum: 1
                      default: 120
                    disabled:
                      description: Leave the count to kubectl scale or a HorizontalPodAutoscaler.
                      type: boolean
                      default: false
                  default: {min: 0, max: 10}
                resources: &resources
                  description: As for a container.
                  type: object
                  properties:
                    requests: &amounts
                      type: object
                      additionalProperties: {x-kubernetes-int-or-string: true}
                    limits: *amounts
                vertices:
                  description: Groups of parts that scale apart. By default there is one, named all.
                  type: array
                  minItems: 1
                  maxItems: 100
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  items:
                    type: object
                    required: [name, parts]
                    properties:
                      name: {type: string, maxLength: 20, pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$'}
                      parts:
                        type: array
                        minItems: 1
                        items: {type: string, pattern: '^[A-Za-z][-_*A-Za-z0-9]*$'}
                      scale:
                        description: Each member that is left out is the Pipeline's.
                        type: object
                        properties:
                          min: {type: integer, minimum: 0}
                          max: {type: integer, minimum: 1, maximum: 1000}
                          cooldownSeconds: {type: integer, format: int32, minimum: 0}
                          wakeSeconds: {type: integer, format: int32, minimum: 1}
                          disabled: {type: boolean}
                      resources: *resources
                paused: {description: 'Read no source, so that the buffers drain.', type: boolean}
                deletionPolicy:
                  description: >-
                    What deleting it does to its buffers and state. Drain removes them once no record waits, Discard
                    removes them at once, and Keep leaves them to a later Pipeline of the same name.
                  type: string
                  enum: [Drain, Discard, Keep]
                  default: Drain
                skipCheck:
                  description: Leave the check to the workers, as when the image has a later weir than the controller.
                  type: boolean
                env:
                  description: As for a container.
                  type: array
                  items:
                    type: object
                    required: [name]
                    properties:
                      name: {type: string}
                      value: {type: string}
                      valueFrom:
                        type: object
                        properties:
                          secretKeyRef: &key
                            type: object
                            properties: {name: {type: string}, key: {type: string}, optional: {type: boolean}}
                          configMapKeyRef: *key
                          fieldRef: {type: object, properties: {fieldPath: {type: string}}}
                serviceAccountName: {type: string}
                imagePullSecrets: {type: array, items: {type: object, properties: {name: {type: string}}}}
                nodeSelector: {type: object, additionalProperties: {type: string}}
                tolerations:
                  type: array
                  items:
                    type: object
                    properties:
                      key: {type: string}
                      operator: {type: string}
                      value: {type: string}
                      effect: {type: string}
                      tolerationSeconds: {type: integer}
            status:
              type: object
              properties:
                observedGeneration: {type: integer}
                phase: {type: string}
                clusterName: {description: Its name in JetStream., type: string}
                workers: {description: Those that are ready., type: integer}
                pending: {type: integer}
                setAside: {type: integer}
                parts:
                  description: Left out while JetStream cannot be reached.
                  type: array
                  items:
                    type: object
                    properties:
                      name: {type: string}
                      stages: {type: array, items: {type: string}}
                      isSource: {type: boolean}
                      pending: {type: integer}
                      heldUp: {type: boolean}
                      wantedWorkers: {type: integer}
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
