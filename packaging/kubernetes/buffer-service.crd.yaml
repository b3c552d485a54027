apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: bufferservices.weir.dev
spec:
  group: weir.dev
  scope: Namespaced
  names: {kind: BufferService, plural: bufferservices, singular: bufferservice, categories: [weir]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Message, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].message'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: A JetStream cluster, which holds the buffers and the state of Pipelines.
          type: object
          required: [spec]
          properties:
            metadata:
              type: object
              properties:
                name: {type: string, maxLength: 40, pattern: '^[a-z]([-a-z0-9]*[a-z0-9])?$'}
            spec:
              type: object
              x-kubernetes-validations:
                - rule: has(self.jetstream) != has(self.existing)
                  message: give either jetstream or existing
                - rule: has(self.jetstream) == has(oldSelf.jetstream)
                  message: the data would be left behind; make another BufferService
              properties:
                jetstream:
                  description: Servers for the controller to provision.
                  type: object
                  x-kubernetes-validations:
                    - rule: >-
                        self.replicas == oldSelf.replicas && self.storage == oldSelf.storage &&
                        has(self.storageClassName) == has(oldSelf.storageClassName) &&
                        (!has(self.storageClassName) || self.storageClassName == oldSelf.storageClassName)
                      message: replicas, storage and storageClassName cannot be changed
                  properties:
                    replicas: {type: integer, enum: [1, 3, 5], default: 3}
                    image:
                      description: It must have nats-server 2.10 or later on its PATH.
                      type: string
                      default: nats:2.10-alpine
                    storage: {description: The size of each server's volume., type: string, maxLength: 32, default: 10Gi}
                    storageClassName: {type: string, maxLength: 253}
                    syncAlways:
                      description: Sync each write, so that what is acknowledged survives a power cut.
                      type: boolean
                      default: true
                    resources:
                      description: As for a container.
                      type: object
                      properties:
                        requests: &amounts
                          type: object
                          additionalProperties: {x-kubernetes-int-or-string: true}
                        limits: *amounts
                existing:
                  description: Servers that run already.
                  type: object
                  x-kubernetes-validations:
                    - rule: has(self.url) != has(self.urlSecret)
                      message: give either url or urlSecret
                    - rule: has(self.certSecret) == has(self.keySecret)
                      message: certSecret and keySecret go together
                  properties:
                    url:
                      description: URL[,URL...]. One with a password belongs in urlSecret.
                      type: string
                      pattern: '^(nats|tls)://[^@]+$'
                    urlSecret: &key
                      type: object
                      required: [name, key]
                      properties:
                        name: {type: string, maxLength: 253, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                        key: {type: string, maxLength: 253, pattern: '^[-._a-zA-Z0-9]+$'}
                    credentialsSecret: *key
                    caSecret: *key
                    certSecret: *key
                    keySecret: *key
            status:
              type: object
              properties:
                observedGeneration: {type: integer}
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
